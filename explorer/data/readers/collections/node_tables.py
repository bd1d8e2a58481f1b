"""Builds a collection from a node table with a graph id column, and an edge table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list, quote_text
from explorer.config.limits import check_counts
from explorer.data.dataset import Dataset
from explorer.data.messages import Message
from explorer.data.readers.assemble import build_node_dataset
from explorer.data.readers.collections.encoder import (
    CollectionEncoder,
    describe_features,
    parse_encoded_columns,
)
from explorer.data.readers.collections.graph_table import (
    LABEL_NAMES,
    read_graph_table,
    restrict_options,
    select_cells,
)
from explorer.data.readers.columns import parse_columns
from explorer.data.readers.edge_list import get_attribute_columns
from explorer.data.readers.encoding import ColumnEncoding, describe_cell_repairs, encode_columns
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.roles import ColumnRoles
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.table import Table, deduplicate_names
from explorer.data.transforms.degree_features import (
    DEGREE_COLUMNS,
    DEGREE_FEATURE_NAMES,
    compute_degree_features,
)

GRAPH_ID_NAMES = ("graphid", "graph", "graphindex", "graphidx", "gid", "moleculeid", "molid")
_NODE_ID_NAMES = ("nodeid", "id", "node", "nodeindex", "nodeidx", "atomid", "atomindex")
_EDGE_ID_NAMES = ("id", "edgeid")


def find_graph_id_column(source: SourceTables) -> str | None:
    """Return the requested graph id column, or else one with a conventional name in both tables.

    Tables with unique node ids and a label that varies within a graph are one graph with node labels.
    """
    nodes, edges, requested = source.nodes, source.edges, source.options.graph_id
    if nodes is None or edges is None:
        if requested:
            raise InputError(f"graph_id={requested!r} needs both a node table and an edge table.")
        return None
    if requested is not None:
        return nodes.require_column(requested) if requested else None
    shared = (name for name in nodes.find_columns(GRAPH_ID_NAMES) if edges.match_column(name))
    column = next((name for name in shared if pc.count_distinct(nodes.columns[name]).as_py() > 1), None)
    return None if column is None or _has_node_labels(nodes, column, source.options) else column


def _has_node_labels(table: Table, graph_column: str, options: ReaderOptions) -> bool:
    id_column = _find_node_id_column(table, options)
    if id_column is None or pc.count_distinct(table.columns[id_column]).as_py() < len(table):
        return False
    label_columns = (
        [table.require_column(options.label)] if options.label else table.find_columns(LABEL_NAMES)
    )
    graph_ids = table.get_text(graph_column).to_pandas()
    counts = [table.get_text(name).to_pandas().groupby(graph_ids).nunique().max() for name in label_columns]
    return min(counts, default=0) > 1


def read_graph_ids(table: Table, column: str) -> pa.Array:
    ids = table.get_text(column)
    if ids.null_count:
        row = pc.index(ids.is_null(), True).as_py()
        raise InputError(f"{table.format_location(row)}: the graph id in {quote_text(column)} is empty.")
    return normalize_ids(ids)


def normalize_ids(ids: pa.Array) -> pa.Array:
    """Write "7.0" as "7", so that a table whose ids were saved as floats still joins the others."""
    return pc.replace_substring_regex(ids, r"^(-?\d+)\.0+$", r"\1")


def build_collection(source: SourceTables, column: str, encoder: CollectionEncoder | None = None) -> Dataset:
    """Return the graphs that the node column `column` identifies. If `encoder` is None, one is fitted."""
    assert source.nodes is not None
    assert source.edges is not None
    options, ignored_edge_columns = _split_ignored_columns(source.options, source.nodes, source.edges)
    codes, graph_ids = pd.factorize(read_graph_ids(source.nodes, column).to_pandas())
    check_counts(source.nodes.name, graphs=len(graph_ids), nodes=len(codes))
    order = np.argsort(codes, kind="stable")
    graph_index = codes[order].astype(np.int64)
    table = replace(select_cells(source.nodes, source.nodes.columns, order), messages=source.nodes.messages)
    first_rows = np.searchsorted(graph_index, np.arange(len(graph_ids)))

    id_column = _find_node_id_column(table, options)
    graph_columns = _find_graph_columns(table, options, first_rows[graph_index], {column, id_column})
    graph_options = replace(restrict_options(options, table, graph_columns), id=column)
    graphs = read_graph_table(select_cells(table, [column, *graph_columns], first_rows), graph_options, [])
    if id_column is None:
        node_ids = pa.array(np.arange(len(table)) - first_rows[graph_index]).cast(pa.string())
    else:
        node_ids = table.get_text(id_column)
    keys = _join_ids(table.get_text(column), node_ids)

    node_columns = [name for name in table.columns if name not in (column, id_column, *graph_columns)]
    node_options = replace(
        restrict_options(options, table, node_columns),
        label="",
        split_column="",
        group="",
        graph_id="",
        id=id_column or "id",
    )
    node_table = select_cells(table, node_columns)
    edge_graph_column = source.edges.match_column(column)
    if edge_graph_column is None and id_column is None:
        raise InputError(f"{source.edges.name} needs the column {quote_text(column)}, as in {table.name}.")
    lookup_ids = node_ids if edge_graph_column is None else keys
    node_table = replace(node_table, columns={**node_table.columns, str(node_options.id): lookup_ids})
    edge_table, weight_column, edge_encodings = _encode_edge_table(
        source.edges, edge_graph_column, ignored_edge_columns, options, encoder
    )
    edge_feature_columns = tuple(get_attribute_columns(edge_table)[bool(weight_column) :])
    node_source = SourceTables(
        node_table,
        edge_table,
        replace(node_options, weight=weight_column),
        edge_feature_columns=edge_feature_columns,
    )
    dataset = build_node_dataset(node_source)
    _check_edges_within_graphs(dataset, graph_index, source.edges.name)

    node_source, is_inference = dataset.source_tables, encoder is not None
    if encoder is None:
        encoder = CollectionEncoder(
            graph_id_column=column,
            label_column=graphs.roles.get_column("label"),
            id_column=id_column,
            name_column=graphs.roles.get_column("name"),
            encodings=node_source.encodings,
            edge_encodings=edge_encodings,
            is_sparse=dataset.is_sparse,
            directed=dataset.directed,
            weight_scale=node_source.weight_scale,
        )
    else:
        dataset = _apply_encoder(dataset, table, encoder, options)
    if not encoder.encodings:
        dataset = _add_degree_features(dataset)
    by_column = node_source.roles.by_column | graphs.roles.by_column | {column: "graph id"}
    roles = ColumnRoles(
        {name: by_column[name] for name in table.columns},
        node_source.roles.reasons | graphs.roles.reasons,
        graphs.roles.subject_column,
        graphs.roles.label_candidates,
    )
    text = f"Read {format_count(len(graph_ids), 'graph')}, identified by {quote_text(column)}."
    messages = [*table.messages, Message(text, mentioned_columns=(column,))]
    if id_column is None:
        messages.append(Message("There is no node id column, so each graph's nodes are numbered from 0."))
    messages += [*graphs.messages, *(item for item in dataset.messages if item.option != "label")]
    titles = graphs.names or [f"graph {graph_id}" for graph_id in graphs.ids]
    names = dataset.node_names or [f"node {node_id}" for node_id in node_ids.to_pylist()]
    dataset = replace(
        dataset,
        ids=keys.to_pylist(),
        node_names=[f"{titles[graph]}, {name}" for graph, name in zip(graph_index, names, strict=True)],
        node_graph_index=graph_index,
        messages=messages,
        source_tables=replace(
            source, nodes=table, roles=roles, encodings=encoder.encodings, collection_encoder=encoder
        ),
        **graphs.get_dataset_fields(),
    )
    return graphs.remove_label_messages(dataset) if is_inference else graphs.attach_groups(dataset)


def _split_ignored_columns(
    options: ReaderOptions, nodes: Table, edges: Table
) -> tuple[ReaderOptions, list[str]]:
    """Return `options` without the ignored columns that only `edges` has, and all its ignored columns."""
    edge_columns = {name: edges.match_column(str(name)) for name in options.ignore}
    node_columns = [
        name for name in options.ignore if nodes.match_column(str(name)) or not edge_columns[name]
    ]
    return replace(options, ignore=node_columns), [name for name in edge_columns.values() if name]


def _join_ids(graph_ids: pa.Array, node_ids: pa.Array) -> pa.Array:
    """Return ids such as "12:3", for node 3 of graph 12."""
    return pc.binary_join_element_wise(normalize_ids(graph_ids), normalize_ids(node_ids), ":")


def _find_node_id_column(table: Table, options: ReaderOptions) -> str | None:
    if options.id is not None:
        return table.require_column(options.id) if options.id else None
    return next(iter(table.find_columns(_NODE_ID_NAMES)), None)


def _find_graph_columns(
    table: Table, options: ReaderOptions, first_rows: np.ndarray, excluded: set[str | None]
) -> list[str]:
    """Return the columns that are constant within each graph, except requested features.

    `first_rows` is the first row of each node's graph. Raise InputError if a requested graph role varies.
    """
    features = {table.require_column(name) for name in options.feature}
    required = [name for name in (options.label, options.split_column, options.group) if name]
    required = [table.require_column(name) for name in required]
    columns = []
    for name, cells in table.columns.items():
        if name in excluded or name in features:
            continue
        codes = pd.factorize(cells.to_pandas())[0]
        if not len(varying_rows := np.flatnonzero(codes != codes[first_rows])):
            columns.append(name)
        elif name in required:
            row = varying_rows[0]
            raise ReaderError(
                f"{table.format_location(row)}: {quote_text(name)} differs from {table.row_unit} "
                f"{table.row_numbers[first_rows[row]]} of the same graph. It must be constant in a graph.",
                OptionHint("graph_id", "read one graph with node labels", "--graph-id ''"),
            )
    return columns


def _encode_edge_table(
    table: Table,
    graph_column: str | None,
    ignored_columns: list[str],
    options: ReaderOptions,
    encoder: CollectionEncoder | None,
) -> tuple[Table, str, tuple[ColumnEncoding, ...]]:
    """Return a table of endpoint ids, weights and edge features, its weight column or "", and encodings."""
    edges = select_cells(table, [name for name in table.columns if name != graph_column])
    attributes = get_attribute_columns(edges)
    if len(edges.columns) < 2:
        raise InputError(f"{table.name} needs a source column and a target column.")
    columns = {name: edges.get_text(name) for name in edges.columns if name not in attributes}
    if graph_column is not None:
        graph_ids = read_graph_ids(table, graph_column)
        columns = {name: _join_ids(graph_ids, ids) for name, ids in columns.items()}
    weight_column = options.weight
    if weight_column is None:
        weight_column = next(
            (name for name in edges.find_columns(["weight"]) if name not in ignored_columns), ""
        )
    if weight_column:
        weight_column = edges.require_column(weight_column)
        columns[weight_column] = edges.columns[weight_column]
    excluded = {*edges.find_columns(_EDGE_ID_NAMES), *ignored_columns}
    unused = [name for name in attributes if name in excluded and name not in columns]
    if encoder is None:
        feature_table = select_cells(edges, [name for name in attributes if name not in (*columns, *unused)])
        parsed = parse_columns(feature_table, ReaderOptions(decimal=options.decimal))
        encodings = tuple(ColumnEncoding.fit(name, column) for name, column in parsed.items())
    else:
        encodings = encoder.edge_encodings
        empty_columns = {encoding.column: pa.array([], pa.string()) for encoding in encodings}
        feature_table = edges if len(edges) else replace(edges, columns=empty_columns)
        parsed = dict(parse_encoded_columns(feature_table, encodings, options.decimal))
        unused = [name for name in attributes if name not in (*columns, *parsed)]
    names = deduplicate_names([*columns, *describe_features(encodings)[0]])[len(columns) :]
    check_counts(f"{table.name}, once encoded,", cells=len(names) * len(edges))
    features = encode_columns(encodings, parsed, len(edges), False)
    columns |= {name: pa.array(values) for name, values in zip(names, features.T, strict=True)}
    messages = [*table.messages, *describe_cell_repairs(edges, parsed)]
    if unused:
        text = f"Edge columns not used: {format_list(unused)}."
        messages.append(Message(text, mentioned_columns=tuple(unused)))
    return replace(edges, columns=columns, messages=messages), weight_column, encodings


def _check_edges_within_graphs(dataset: Dataset, graph_index: np.ndarray, table_name: str) -> None:
    if dataset.num_nodes > len(graph_index):
        unknown_id = quote_text(dataset.ids[len(graph_index)])
        raise InputError(f"{table_name} has an edge to {unknown_id}, which is not in {dataset.name}.")
    source_graphs, target_graphs = graph_index[dataset.edge_index]
    if len(crossing := np.flatnonzero(source_graphs != target_graphs)):
        endpoint_ids = [dataset.ids[node] for node in dataset.edge_index[:, crossing[0]]]
        raise InputError(f"{table_name}: an edge joins {format_list(endpoint_ids)}, of different graphs.")


def _apply_encoder(
    dataset: Dataset, table: Table, encoder: CollectionEncoder, options: ReaderOptions
) -> Dataset:
    """Replace the features and the weight scale that were fitted to `dataset` by those of `encoder`."""
    columns = parse_encoded_columns(table, encoder.encodings, options.decimal)
    names, column_index = describe_features(encoder.encodings)
    weights = dataset.edge_weights
    scale = dataset.source_tables.weight_scale / encoder.weight_scale
    return replace(
        dataset,
        features=encode_columns(encoder.encodings, columns, len(table), encoder.is_sparse),
        columns=list(columns),
        feature_names=names,
        feature_column_index=column_index,
        edge_weights=None if weights is None else weights * scale,
    )


def _add_degree_features(dataset: Dataset) -> Dataset:
    return replace(
        dataset,
        features=compute_degree_features(dataset),
        columns=DEGREE_COLUMNS,
        feature_names=DEGREE_FEATURE_NAMES,
        feature_column_index=np.repeat([0, 1], [len(DEGREE_FEATURE_NAMES) - 1, 1]),
    )
