"""Assigns each column a role, from the options or else from its name and values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config import InputError
from explorer.config.formatting import quote_text
from explorer.data.dataset import TRAIN
from explorer.data.readers.labels import SPLIT_BY_NAME, holds_classes
from explorer.data.readers.options import ROLE_OPTIONS, ReaderOptions
from explorer.data.readers.subjects import find_subject_ids, infer_subject_id
from explorer.data.readers.table import Table, normalize_name
from explorer.data.readers.values import ParsedColumn

_ID_NAMES = ("id", "nodeid", "node", "编号", "序号", "学号")
_ID_NAME_PATTERN = (
    r"(?i:(.*[\W_])?(id|uuid|key)|index|unnamed: 0|subject|patient|participant|.*(编号|序号))|.*[a-z](Id|ID)"
)
LABEL_NAMES = ("label", "class", "target", "outcome", "diagnosis", "标签", "类别", "分类")
_GRAPH_LABEL_NAMES = ("category", "community", "group", "modularityclass")
# Names that suggest a label, but that a feature may have too.
_OUTCOME_NAME_PATTERN = (
    "(is|has)?(surviv(ed|al)|churn(ed)?|default(ed)?|fraud|spam|died|death|disease|exited|attrition|approved"
    "|admitted|converted|purchased|clicked|passed|left|result|response|status|species|variety|quality|grade"
    "|rating|score|(sale)?price|sentiment|category|kind|type)|.*(label|class|target|outcome|diagnosis)"
)
_SPLIT_COLUMN_NAMES = ("split", "set", "subset", "partition", "fold")


@dataclass
class ColumnRoles:
    by_column: dict[str, str] = field(default_factory=dict)  # "feature", "ignored" or a key of ROLE_OPTIONS
    reasons: dict[str, str] = field(default_factory=dict)  # why each ignored column is ignored
    subject_column: str | None = None  # groups the split; its role is "group", or "ignored" on request
    label_candidates: tuple[str, ...] = ()  # best first; empty unless the label is a weak guess

    def get_column(self, role: str) -> str | None:
        return next(iter(self.get_columns(role)), None)

    def get_columns(self, role: str) -> list[str]:
        return [column for column, column_role in self.by_column.items() if column_role == role]

    def get_ignored_columns(self, reason: str) -> tuple[str, ...]:
        return tuple(column for column, column_reason in self.reasons.items() if column_reason == reason)

    def ignore_columns(self, columns: list[str], reason: str) -> ColumnRoles:
        ignored, reasons = dict.fromkeys(columns, "ignored"), dict.fromkeys(columns, reason)
        return replace(self, by_column=self.by_column | ignored, reasons=self.reasons | reasons)


def assign_roles(
    table: Table, columns: Mapping[str, ParsedColumn], options: ReaderOptions, endpoint_ids: pa.Array | None
) -> ColumnRoles:
    """Return the role of every column. `endpoint_ids` are the ids in the edge list, or None without one."""
    roles = _get_explicit_roles(table, options)
    assigned, is_graph = roles.by_column, endpoint_ids is not None

    def assign_first(role: str, candidates: list[str]) -> None:
        available = [name for name in candidates if name not in assigned]
        if available and getattr(options, ROLE_OPTIONS[role]) is None:
            assigned[available[0]] = role

    free_text = [name for name, parsed in columns.items() if _is_free_text(parsed)]
    id_like = [name for name, parsed in columns.items() if _is_id_like(name, parsed)]
    split_candidates = table.find_columns(_SPLIT_COLUMN_NAMES)
    assign_first("split", [name for name in split_candidates if _holds_splits(columns[name])])
    id_candidates = [*table.find_columns(_ID_NAMES), *id_like, *free_text]
    assign_first("id", _rank_id_candidates(table, id_candidates, endpoint_ids))

    unused = {name: parsed for name, parsed in columns.items() if assigned.get(name, "ignored") == "ignored"}
    subject_ids = find_subject_ids(unused, include_generic=not is_graph)
    if not is_graph:
        repeating = [
            name for name in id_like if columns[name].unique_count < len(columns[name].valid_numbers)
        ]
        subject_ids += [name for name in repeating if name in unused]
    id_like += subject_ids
    if options.group is None and subject_ids:
        roles.subject_column = subject_ids[0]
        assign_first("group", subject_ids[:1])
    # Gephi stores a node's display name as "label".
    name_candidates = table.find_columns(("label", "name", "title") if is_graph else ("name", "title"))
    assign_first("name", [name for name in name_candidates if _is_mostly_unique(columns[name])])

    ignore_reasons = {
        name: _get_ignore_reason(parsed, is_id_like=name in id_like, is_free_text=name in free_text)
        for name, parsed in columns.items()
    }
    for name, parsed in columns.items():
        if re.fullmatch(r"split\d+", normalize_name(name)) and _holds_splits(parsed):
            ignore_reasons[name] = "it is another split"
    if options.label is None:
        unassigned = [name for name in columns if name not in assigned]
        usable = [name for name in unassigned if not ignore_reasons[name]]
        candidates, is_weak = _rank_label_candidates(table, columns, unassigned, usable, is_graph)
        assign_first("label", candidates)
        roles.label_candidates = tuple(candidates) if is_weak else ()
    if options.group is None and not subject_ids and not is_graph:
        remaining = {name: parsed for name, parsed in columns.items() if name not in assigned}
        if (inferred := infer_subject_id(remaining)) is not None:
            assign_first("group", [inferred])
    roles.subject_column = roles.get_column("group") or roles.subject_column

    for name, reason in ignore_reasons.items():
        if name not in assigned:
            assigned[name] = "ignored" if reason else "feature"
            if reason:
                roles.reasons[name] = reason
        elif assigned[name] == "feature" and columns[name].kind == "ambiguous_date":
            raise InputError(f"{table.name}: {quote_text(name)} cannot be a feature: {reason}.")
    return replace(roles, by_column={name: assigned[name] for name in table.columns})


def _get_explicit_roles(table: Table, options: ReaderOptions) -> ColumnRoles:
    """Return the roles that `options` assign. Raise InputError for an unknown column or a conflict."""
    requested = [
        (name, role)
        for role, option in ROLE_OPTIONS.items()
        if (name := getattr(options, option)) not in (None, "")
    ]
    requested += [(name, "ignored") for name in options.ignore]
    requested += [(name, "feature") for name in options.feature]
    roles = ColumnRoles()
    for name, role in requested:
        column = table.require_column(name)
        if (first_role := roles.by_column.setdefault(column, role)) != role:
            raise InputError(
                f"The column {quote_text(column)} has two roles, {first_role} and {role}. Choose one."
            )
    roles.reasons = dict.fromkeys(roles.get_columns("ignored"), "as asked")
    return roles


def _rank_id_candidates(table: Table, candidates: list[str], endpoint_ids: pa.Array | None) -> list[str]:
    """Return the unique `candidates` of a table. For a graph, rank by the number of matching endpoints.

    In a graph, the first column also qualifies if it is unique and contains an endpoint.
    """

    def is_unique(column: str) -> bool:
        return pc.count_distinct(table.columns[column]).as_py() == len(table)

    if endpoint_ids is None:
        return [column for column in candidates if is_unique(column)]
    match_counts = {
        column: pc.sum(pc.is_in(endpoint_ids, table.get_text(column)), min_count=0).as_py()
        for column in dict.fromkeys([*candidates, next(iter(table.columns))])
    }
    eligible = [
        column
        for column, count in match_counts.items()
        if column in candidates or (count and is_unique(column))
    ]
    return sorted(eligible, key=lambda column: -match_counts[column])


def _rank_label_candidates(
    table: Table,
    columns: Mapping[str, ParsedColumn],
    unassigned: list[str],
    usable: list[str],
    is_graph: bool,
) -> tuple[list[str], bool]:
    """Return the candidate label columns, best first, and whether the best is only a weak guess.

    A guess is strong with a conventional name, or when two weaker signs agree: the first or last position,
    an outcome-like name, and being the only column of classes. A graph's attributes have no position.
    """
    label_names = list(LABEL_NAMES)
    if not table.find_columns(["x"]):  # beside x, y is a coordinate
        label_names.append("y")
    if is_graph:
        label_names += _GRAPH_LABEL_NAMES
    if named := [
        name for name in table.find_columns(label_names) if columns[name].unique_count and name in unassigned
    ]:
        return named, False
    classes = [name for name in usable if columns[name].kind != "date" and holds_classes(columns[name])]
    categorical = [name for name in classes if columns[name].kind == "category"]
    last, first = usable[-1:], usable[:1]
    unnamed_first = first if first == ["column 1"] else []
    outermost = [name for name in last + first if name in categorical]
    outermost += [name for name in last + unnamed_first if name in classes]
    numeric = []
    if not is_graph:  # A graph is usable without a label, so a numeric attribute is never assumed to be one.
        numeric = [name for name in usable if columns[name].kind == "number"]
        outermost += [name for name in last if name in numeric]
    if is_graph and not outermost + categorical:
        return [], False
    outcomes = [
        name for name in classes + numeric if re.fullmatch(_OUTCOME_NAME_PATTERN, normalize_name(name))
    ]
    outermost_outcomes = [name for name in last + first if name in outcomes and name in outermost]
    likely_classes = [name for name in outcomes + outermost if name in classes]
    ranked = outermost_outcomes + likely_classes + outcomes + outermost + categorical + classes
    if not ranked:
        return [], False
    best = ranked[0]
    sign_count = (is_graph or best in outermost) + (best in outcomes) + (classes == [best])
    return list(dict.fromkeys(ranked)), sign_count < 2


def _get_ignore_reason(parsed: ParsedColumn, *, is_id_like: bool, is_free_text: bool) -> str:
    """Return why the column is not a feature by default, as text for a message, or "" if it is one."""
    if len(parsed.valid_numbers) < 2:
        return "it is empty, or nearly"
    if parsed.unique_count == 1 and len(parsed.valid_numbers) == len(parsed.numbers):
        return "every row has the same value"
    if parsed.kind == "ambiguous_date":
        return "its dates could be day first or month first, so write them as 2024-01-31"
    if is_id_like:
        return "it looks like an id"
    return "it is free text, or differs in nearly every row" if is_free_text else ""


def _is_id_like(name: str, parsed: ParsedColumn) -> bool:
    """Return whether the column has an id-like name and many discrete values, or is a row counter."""
    row_count = len(parsed.numbers)
    if re.fullmatch(_ID_NAME_PATTERN, name) and (parsed.is_integer or parsed.kind == "category"):
        return parsed.unique_count >= min(row_count, max(10, row_count / 50))
    return row_count >= 20 and parsed.numbers[0] in (0, 1) and bool((np.diff(parsed.numbers) == 1).all())


def _is_free_text(parsed: ParsedColumn) -> bool:
    count = parsed.unique_count
    has_high_cardinality = count > max(20, len(parsed.valid_numbers) / 2) or count == len(parsed.numbers) > 3
    return parsed.kind == "category" and has_high_cardinality


def _is_mostly_unique(parsed: ParsedColumn) -> bool:
    return parsed.kind == "category" and parsed.unique_count > max(2, 0.8 * len(parsed.valid_numbers))


def _holds_splits(parsed: ParsedColumn) -> bool:
    return any(SPLIT_BY_NAME.get(normalize_name(level)) == TRAIN for level in parsed.levels)
