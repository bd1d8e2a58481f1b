"""Reads a table with one row per graph: its ids, names, labels, split and groups."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explorer.data.dataset import Dataset
from explorer.data.messages import Message
from explorer.data.readers.columns import parse_columns, read_ids
from explorer.data.readers.descriptions import describe_roles, describe_split
from explorer.data.readers.groups import build_groups, merge_partitions
from explorer.data.readers.labels import LabelColumn, read_labels, read_split
from explorer.data.readers.options import ROLE_OPTIONS, ReaderOptions
from explorer.data.readers.roles import ColumnRoles, assign_roles
from explorer.data.readers.table import Table
from explorer.data.readers.values import ParsedColumn

LABEL_NAMES = ("label", "graphlabel", "class", "target", "y")
# Such a column is often another target, or a prediction of the label, so it is a feature only on request.
_GRAPH_COLUMN_REASON = "it describes a whole graph, so it may reveal the label"


@dataclass(frozen=True, eq=False)
class GraphTable:
    table: Table
    roles: ColumnRoles
    columns: Mapping[str, ParsedColumn]
    ids: list[str]
    names: list[str] | None
    label: LabelColumn
    split: np.ndarray | None
    messages: list[Message]

    def get_dataset_fields(self) -> dict[str, Any]:
        return {
            "graph_ids": self.ids,
            "graph_names": self.names,
            "labels": self.label.labels,
            "classes": self.label.classes,
            "label_name": self.label.name,
            "split": self.split,
        }

    def remove_label_messages(self, dataset: Dataset) -> Dataset:
        """Return `dataset` without the messages on the label, which concern training and not inference."""
        messages = [item for item in dataset.messages if item.option != "label"]
        return replace(dataset, messages=[item for item in messages if item not in self.label.messages])

    def attach_groups(self, dataset: Dataset, copies: Table | None = None) -> Dataset:
        """Report the split, and group the graphs of one subject, and those with equal cells in `copies`."""
        messages = [*dataset.messages, *describe_split(dataset, self.roles.get_column("split"))]
        sources = [(self.table, self.roles.subject_column)]
        if copies is not None:
            sources.append((copies, next(iter(copies.columns))))
        partitions = []
        for table, column in sources:
            groups, group_messages = build_groups(table, column, [], self.split)
            partitions += [] if groups is None else [groups]
            messages += group_messages
        return replace(dataset, messages=messages, groups=merge_partitions(partitions))


def select_cells(table: Table, columns: Collection[str], rows: np.ndarray | None = None) -> Table:
    """Return `columns` of `table` at the indices `rows`, or at every row, without its messages."""
    rows = np.arange(len(table)) if rows is None else rows
    cells = {name: table.columns[name].take(rows) for name in columns}
    return Table(table.name, cells, table.row_numbers[rows], table.row_unit, (), table.is_undirected)


def restrict_options(options: ReaderOptions, table: Table, columns: Collection[str]) -> ReaderOptions:
    """Return `options` without the columns of `table` that are not in `columns`."""
    changes: dict[str, Any] = {}
    for option in ROLE_OPTIONS.values():
        if (name := getattr(options, option)) and table.require_column(name) not in columns:
            changes[option] = ""
    for option, names in vars(options).items():
        if isinstance(names, tuple):
            changes[option] = [name for name in names if table.require_column(name) in columns]
    return replace(options, **changes)


def read_graph_table(table: Table, options: ReaderOptions, default_ids: list[str]) -> GraphTable:
    """Assign the roles of `table`. `default_ids` apply if it has no id column."""
    columns = parse_columns(table, options)
    roles = _assign_graph_roles(table, columns, options)
    id_column, name_column, label_column, split_column = map(
        roles.get_column, ("id", "name", "label", "split")
    )
    ids = default_ids if id_column is None else read_ids(table, id_column).to_pylist()
    names = (
        None if name_column is None else pc.coalesce(table.get_text(name_column), pa.array(ids)).to_pylist()
    )
    label = LabelColumn("class", np.full(len(table), -1), (), [])
    if label_column is not None:
        label = read_labels(table, label_column, columns[label_column], options.label_type)
    split = None if split_column is None else read_split(table, split_column)
    messages = [*describe_roles(roles, options), *label.messages]
    return GraphTable(table, roles, columns, ids, names, label, split, messages)


def _assign_graph_roles(
    table: Table, columns: Mapping[str, ParsedColumn], options: ReaderOptions
) -> ColumnRoles:
    """The label is certain only if it is requested, has a conventional name, or is the only candidate."""
    if not columns:
        return ColumnRoles()
    roles = assign_roles(table, columns, options, None)
    id_column = roles.get_column("id")
    if options.label is None and options.id is None and table.find_columns(LABEL_NAMES) == [id_column]:
        options = replace(options, label=id_column)  # Sorted integer targets resemble a row counter.
        roles = assign_roles(table, columns, options, None)
    requested = {table.require_column(name) for name in options.feature}
    unassigned = [name for name in roles.get_columns("feature") if name not in requested]
    if options.label is None:
        candidates = [*roles.get_columns("label"), *reversed(unassigned)]
        named = [name for name in table.find_columns(LABEL_NAMES) if name in candidates]
        label_columns = (named or candidates)[:1]
        is_ambiguous = len(named or candidates) > 1
        unassigned = [name for name in columns if name in candidates and name not in label_columns]
        roles = replace(
            roles,
            by_column=roles.by_column | dict.fromkeys(label_columns, "label"),
            label_candidates=tuple(dict.fromkeys(named + candidates)) if is_ambiguous else (),
        )
    return roles.ignore_columns(unassigned, _GRAPH_COLUMN_REASON)
