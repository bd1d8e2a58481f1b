"""Builds a `Dataset` from a node table, an edge table or both, and reports each decision as a message."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list
from explorer.config.limits import check_counts
from explorer.data.dataset import TRAIN, Dataset, Features
from explorer.data.messages import Message
from explorer.data.readers.accounting import reconcile_counts
from explorer.data.readers.adjacency import resolve_node_indices
from explorer.data.readers.biadjacency import warn_if_bipartite
from explorer.data.readers.bipartite import (
    add_id_prefixes,
    assign_node_roles,
    assign_sides,
    detect_bipartition,
    list_unlisted_side,
)
from explorer.data.readers.columns import parse_columns, read_ids
from explorer.data.readers.descriptions import LABEL_COPY_REASON, describe_roles, describe_split
from explorer.data.readers.edge_list import EdgeList, list_node_ids, read_edges
from explorer.data.readers.encoding import (
    ColumnEncoding,
    are_word_counts,
    describe_cell_repairs,
    describe_encodings,
    encode_columns,
)
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.graphs import describe_added_nodes
from explorer.data.readers.groups import build_groups
from explorer.data.readers.labels import LabelColumn, read_labels, read_split
from explorer.data.readers.leakage import find_label_copies, find_leaking_columns
from explorer.data.readers.options import ROLE_OPTIONS, ReaderOptions
from explorer.data.readers.roles import ColumnRoles
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.table import Table
from explorer.data.readers.values import ParsedColumn

_MIN_MEDIAN_WEIGHT, _MAX_MEDIAN_WEIGHT = 0.05, 100


@dataclass(frozen=True, eq=False)
class _EncodedFeatures:
    encodings: tuple[ColumnEncoding, ...]
    matrix: Features  # [num_nodes, num_features]
    names: list[str]
    column_index: np.ndarray  # [num_features], the index in `encodings` of each feature
    messages: list[Message]


def build_node_dataset(source_tables: SourceTables) -> Dataset:
    """Assign column roles, encode features and labels, and attach the edges and the split.

    The order of the messages is part of `Dataset.fingerprint`.
    """
    edge_table, options = source_tables.edges, source_tables.options
    tables = [table for table in (source_tables.nodes, edge_table) if table is not None]
    messages = [message for table in tables for message in table.messages]
    endpoint_ids = bipartition = None
    if edge_table is not None:
        bipartition = detect_bipartition(source_tables.nodes, edge_table, options)
        source_tables = replace(source_tables, id_prefixes=bipartition.prefixes if bipartition else {})
        edge_table = add_id_prefixes(edge_table, source_tables.id_prefixes)
        # Row indices are no evidence of which column holds the ids.
        endpoint_ids = list_node_ids(edge_table)[: 0 if edge_table.indexed_node_count else None]
    table = source_tables.nodes
    if table is None:
        table = Table(tables[0].name, {"id": endpoint_ids}, np.arange(len(endpoint_ids or ())) + 1, "node")
    _check_row_count(table, has_graph=edge_table is not None)

    columns = parse_columns(table, options)
    roles = assign_node_roles(bipartition, table, columns, options, endpoint_ids)
    ids = read_ids(table, roles.get_column("id"))
    if edge_table is not None:
        edge_table = resolve_node_indices(edge_table, ids)
        if not roles.get_columns("feature"):
            table, ids = _add_edge_only_nodes(table, ids, endpoint_ids, messages)
        elif (side_ids := list_unlisted_side(bipartition, edge_table)) is not None:
            table, ids = _add_edge_only_nodes(table, ids, pa.concat_arrays([ids, side_ids]), messages)
        if len(table) > len(source_tables.nodes or table):
            columns = parse_columns(table, options)
    split_column = roles.get_column("split")
    split = None if split_column is None else read_split(table, split_column)
    label, roles = _read_label_column(table, roles, columns, options, split)
    if source_tables.nodes is not None:
        messages += describe_roles(roles, options)
    else:
        messages.append(Message("Read as a list of edges.", option="kind", hint="table says otherwise"))

    feature_columns = {name: columns[name] for name in roles.get_columns("feature")}
    features = _encode_features(table, feature_columns)
    if not feature_columns and edge_table is None:
        raise _build_no_features_error(table.name, roles)
    name_column = roles.get_column("name")
    dataset = Dataset(
        name=table.name,
        ids=ids.to_pylist(),
        node_names=None if name_column is None else pc.coalesce(table.get_text(name_column), ids).to_pylist(),
        features=features.matrix,
        columns=list(feature_columns),
        feature_column_index=features.column_index,
        feature_names=features.names,
        labels=label.labels,
        classes=label.classes,
        label_name=label.name,
        split=split,
        node_noun="row" if edge_table is None else "node",
        messages=messages + features.messages + label.messages,
        source_tables=replace(source_tables, roles=roles, encodings=features.encodings, weight_scale=1.0),
    )
    if edge_table is not None:
        edge_columns = source_tables.edge_feature_columns
        dataset = replace(dataset, directed=bool(options.directed), edge_feature_names=edge_columns)
        dataset = _attach_edges(dataset, read_edges(edge_table, ids, options, edge_columns))
        if bipartition:
            sides, message = assign_sides(bipartition, table, ids, edge_table)
            dataset = replace(dataset, node_sides=sides, messages=[*dataset.messages, message])
    elif options.directed:
        raise ReaderError(
            f"{table.name} is read as a table, so it has no edges to keep directed.",
            OptionHint("kind", "read it as an edge list", "--kind edges"),
        )
    dataset = warn_if_bipartite(dataset, table)
    return _reconcile_dataset(_attach_groups(dataset, table, roles, list(feature_columns.values())), table)


def _reconcile_dataset(dataset: Dataset, table: Table) -> Dataset:
    """Reconcile `dataset` with its node `table` and its edge table, whose own messages come first."""
    source = dataset.source_tables
    reader_message_count = sum(
        len(item.messages) for item in (source.nodes, source.edges) if item is not None
    )
    input_counts = {"row": len(table), "column": len(table.columns), "edge": len(source.edges or ())}
    role_column_count = sum(source.roles.get_column(role) is not None for role in ROLE_OPTIONS)
    used_counts = {
        "row": dataset.num_nodes,
        "column": len(dataset.columns) + role_column_count,
        "edge": dataset.num_edges,
    }
    messages = reconcile_counts(
        table.name, input_counts, used_counts, dataset.messages[reader_message_count:]
    )
    return replace(dataset, messages=[*dataset.messages[:reader_message_count], *messages])


def _check_row_count(table: Table, *, has_graph: bool) -> None:
    check_counts(table.name, nodes=len(table))
    if len(table) < 2 and not has_graph:
        raise InputError(f"{table.name} has {format_count(len(table), 'row')}; a table needs at least two.")
    if not len(table):
        raise InputError(f"{table.name} has no nodes.")


def _add_edge_only_nodes(
    table: Table, ids: pa.Array, endpoint_ids: pa.Array, messages: list[Message]
) -> tuple[Table, pa.Array]:
    """Append an empty row for each endpoint that is not in `ids`, and report that in `messages`.

    A node table without features may list only the labelled nodes. If no endpoint is in `ids`, the id column
    is probably wrong, so nothing is added and `read_edges` raises.
    """
    new_ids = endpoint_ids.filter(pc.invert(pc.is_in(endpoint_ids, ids)))
    if len(new_ids) in (0, len(endpoint_ids)):
        return table, ids
    check_counts(table.name, nodes=len(ids) + len(new_ids))
    messages.append(describe_added_nodes(len(new_ids), new_ids[0].as_py()))
    columns = {
        name: pa.concat_arrays([cells, pa.nulls(len(new_ids), cells.type)])
        for name, cells in table.columns.items()
    }
    row_numbers = np.pad(table.row_numbers, (0, len(new_ids)))
    return replace(table, columns=columns, row_numbers=row_numbers), pa.concat_arrays([ids, new_ids])


def _encode_features(table: Table, columns: dict[str, ParsedColumn]) -> _EncodedFeatures:
    check_counts(table.name, features=len(columns))
    is_word_counts = are_word_counts(list(columns.values()))
    encodings = tuple(
        ColumnEncoding.fit(name, parsed, is_word_count=is_word_counts) for name, parsed in columns.items()
    )
    widths = np.array([len(encoding.feature_names) for encoding in encodings], dtype=int)
    num_features = int(widths.sum())
    check_counts(f"{table.name}, once encoded,", features=num_features, cells=num_features * len(table))
    messages = describe_cell_repairs(table, columns) + describe_encodings(encodings, columns)
    if is_word_counts:
        messages.append(Message("The columns are many and mostly zero, so they are treated as word counts."))
    return _EncodedFeatures(
        encodings=encodings,
        matrix=encode_columns(encodings, columns, len(table), is_word_counts),
        names=[name for encoding in encodings for name in encoding.feature_names],
        column_index=np.repeat(np.arange(len(columns)), widths),
        messages=messages,
    )


def _build_no_features_error(table_name: str, roles: ColumnRoles) -> ReaderError:
    if copies := roles.get_ignored_columns(LABEL_COPY_REASON):
        return ReaderError(
            f"{table_name} has no feature besides copies of the label: {format_list(copies)}.",
            OptionHint("label", "select another label"),
            OptionHint("feature", "restore a copy as a feature"),
        )
    return ReaderError(
        f"{table_name} has no column left to use as a feature.",
        OptionHint("kind", "read it as an edge list", "--kind edges"),
    )


def _read_label_column(
    table: Table,
    roles: ColumnRoles,
    columns: dict[str, ParsedColumn],
    options: ReaderOptions,
    split: np.ndarray | None,
) -> tuple[LabelColumn, ColumnRoles]:
    """Return the labels, and `roles` with the copies of the label ignored."""
    label_name = roles.get_column("label")
    if label_name is None:
        return LabelColumn("class", np.full(len(table), -1), (), []), roles
    label = read_labels(table, label_name, columns[label_name], options.label_type)
    visible_labels = label.labels
    if split is not None:  # Held-out labels must not select features, so the leakage checks never see them.
        missing_label = -1 if label.classes else np.nan
        visible_labels = np.where(split == TRAIN, label.labels, missing_label)
    requested = {table.require_column(name) for name in options.feature}
    optional = {name: columns[name] for name in roles.get_columns("feature") if name not in requested}
    roles = roles.ignore_columns(find_label_copies(optional, visible_labels), LABEL_COPY_REASON)
    remaining = {name: columns[name] for name in roles.get_columns("feature")}
    if leaking := find_leaking_columns(remaining, visible_labels):
        text = (
            f"the label can be read off {format_list(leaking)} alone. "
            "Ignore any column that is not known before the label is."
        )
        warning = Message(text, "warning", mentioned_columns=tuple(leaking))
        label = replace(label, messages=[*label.messages, warning])
    return label, roles


def _attach_edges(dataset: Dataset, edges: EdgeList) -> Dataset:
    """Add `edges`. Extreme weights are divided by their median, since models add self-loops of weight 1."""
    messages = [*dataset.messages, *edges.messages]
    if isolated_count := dataset.num_nodes - len(np.unique(edges.edge_index)):
        messages.append(Message(f"Kept {format_count(isolated_count, 'node')} without any edge."))
    weights, weight_scale = edges.weights, 1.0
    if weights is not None and weights.any():
        median = np.median(weights[weights > 0])
        if not _MIN_MEDIAN_WEIGHT < median < _MAX_MEDIAN_WEIGHT:
            weights, weight_scale = weights / median, float(median)
            text = f"Divided the edge weights by their median, {weight_scale:.4g}, to bring them near one."
            messages.append(Message(text))
    if not dataset.columns:
        text = "The nodes have no features, so models get some that are read off the edges."
        if dataset.directed:
            text += " These features ignore the direction of the edges."
        messages.append(Message(text))
    return replace(
        dataset,
        has_graph=True,
        edge_index=edges.edge_index,
        edge_weights=weights,
        edge_features=edges.features,
        messages=messages,
        source_tables=replace(dataset.source_tables, weight_scale=weight_scale),
    )


def _attach_groups(
    dataset: Dataset, table: Table, roles: ColumnRoles, features: Sequence[ParsedColumn]
) -> Dataset:
    """Report the split, and add the groups of rows that must stay in one split."""
    subject_column = roles.subject_column if dataset.labeled_mask.any() else None
    # Nodes with equal features still differ in their edges, so a graph has no duplicate rows.
    compared_features = [] if dataset.has_graph else features
    groups, group_messages = build_groups(table, subject_column, compared_features, dataset.split)
    messages = [*dataset.messages, *describe_split(dataset, roles.get_column("split")), *group_messages]
    return replace(dataset, messages=messages, groups=groups)
