"""Converts sequences of PyG or NetworkX graphs to a node table and an edge table."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list
from explorer.config.limits import MAX_COUNTS, check_counts
from explorer.data.messages import Message
from explorer.data.readers import pyg
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.table import Table, build_table, convert_records, format_cell

_NAME = "the graphs"
_GRAPH_COLUMN = "graph"
_PYG_TEXT_KEYS = ("name", "smiles")  # either one names a graph


def is_graph_sequence(source: Any) -> bool:
    """Return whether `source` is a PyG `Batch` or `Dataset`, or a list or tuple that starts with a graph."""
    if isinstance(source, list | tuple):
        return bool(source) and is_graph(source[0])
    class_names = pyg.get_pyg_class_names(source)
    if "Batch" in class_names:  # With one label per node, it is one graph of several components.
        labels = getattr(source, "y", None)
        return labels is None or not len(labels) == source.num_nodes > source.num_graphs
    return "Dataset" in class_names


def is_graph(source: Any) -> bool:
    return pyg.is_pyg_data(source) or _is_networkx(source)


def convert_graphs(source: Any, options: ReaderOptions) -> SourceTables:
    """Convert the graph sequence `source`. Each graph's id is its index."""
    check_counts(_NAME, graphs=source.num_graphs if hasattr(source, "to_data_list") else len(source))
    graphs = source.to_data_list() if hasattr(source, "to_data_list") else source
    options = replace(options, graph_id=_GRAPH_COLUMN)
    if _is_networkx(graphs[0]):
        nodes, edges = _convert_networkx_graphs(graphs)
    else:
        nodes, edges, options = _convert_pyg_graphs(graphs, options)
    return SourceTables(nodes, edges, options, has_in_memory_input=True)


def _is_networkx(source: Any) -> bool:
    return hasattr(source, "adj") and hasattr(source, "nodes") and not pyg.is_pyg_data(source)


def _enumerate_graphs(graphs: Iterable[Any], *, is_networkx: bool) -> Iterator[tuple[int, Any]]:
    """Yield (index, graph), and raise InputError before a graph that is invalid or exceeds a limit."""
    node_count = edge_count = 0
    for index, graph in enumerate(graphs):
        if not is_graph(graph) or _is_networkx(graph) != is_networkx:
            expected = "NetworkX graph" if is_networkx else "PyG Data"
            raise InputError(f"Item {index} of {_NAME} is a {type(graph).__name__}; expected a {expected}.")
        if not is_networkx:
            pyg.check_homogeneous(graph)
        if not (num_nodes := len(graph) if is_networkx else graph.num_nodes):
            raise InputError(f"Graph {index} has no nodes.")
        node_count += num_nodes
        edge_count += graph.number_of_edges() if is_networkx else graph.num_edges / 2
        if node_count > MAX_COUNTS["nodes"] or edge_count > MAX_COUNTS["edges"]:
            check_counts(f"The collection, up to graph {index},", nodes=node_count, edges=edge_count)
        yield index, graph


def _convert_networkx_graphs(graphs: Iterable[Any]) -> tuple[Table, Table]:
    """The entries of `graph.graph` become columns. One that a node also has gets the prefix "graph "."""
    items = list(_enumerate_graphs(graphs, is_networkx=True))
    node_keys = {key for _, graph in items for _, attributes in graph.nodes(data=True) for key in attributes}
    node_records, edge_records = [], []
    for index, graph in items:
        node_default, edge_default = graph.graph.get("node_default", {}), graph.graph.get("edge_default", {})
        graph_attributes = {
            f"graph {key}" if key in {*node_keys, "id", _GRAPH_COLUMN} else key: value
            for key, value in graph.graph.items()
            if key not in ("node_default", "edge_default")
        }
        for node, attributes in graph.nodes(data=True):
            keys = {_GRAPH_COLUMN: index, "id": format_cell(node)}
            node_records.append(keys | _rename_reserved(node_default | attributes, keys) | graph_attributes)
        for source, target, attributes in graph.edges(data=True):
            keys = {_GRAPH_COLUMN: index, "source": format_cell(source), "target": format_cell(target)}
            edge_records.append(keys | _rename_reserved(edge_default | attributes, keys))
    edges = convert_records(_NAME, edge_records, "edge") if edge_records else _build_empty_edge_table()
    is_undirected = not any(graph.is_directed() for _, graph in items)
    return convert_records(_NAME, node_records, "node"), replace(edges, is_undirected=is_undirected)


def _rename_reserved(attributes: dict[Any, Any], reserved: Iterable[str]) -> dict[Any, Any]:
    return {f"{key} (attribute)" if key in reserved else key: value for key, value in attributes.items()}


def _build_empty_edge_table() -> Table:
    return build_table(_NAME, [(name, []) for name in (_GRAPH_COLUMN, "source", "target")], "edge")


def _convert_pyg_graphs(graphs: Iterable[Any], options: ReaderOptions) -> tuple[Table, Table, ReaderOptions]:
    node_blocks, edge_blocks = [], []
    unused_keys: set[str] = set()
    cell_count = 0
    for index, graph in _enumerate_graphs(graphs, is_networkx=False):
        try:
            node_blocks.append(_read_pyg_nodes(index, graph))
            edge_blocks.append(_read_pyg_edges(index, graph))
        except InputError as error:
            raise InputError(str(error).replace(pyg.DATA_NAME, f"Graph {index}")) from None
        check_counts(_NAME, cells=(cell_count := cell_count + len(node_blocks[-1]) * graph.num_nodes))
        unused_keys.update(graph.keys())
    node_columns = _concatenate_blocks(node_blocks, "x, y and name")
    edge_blocks = [block for block in edge_blocks if len(block["source"])] or edge_blocks[:1]
    edge_columns = _concatenate_blocks(edge_blocks, "edge_attr and edge_weight")

    if options.directed is None and not pyg.has_reverse_edges(edge_columns):
        options = replace(options, directed=True)
    features = [name for name in node_columns if name.startswith("feature ") and name not in options.ignore]
    options = replace(options, feature=[*options.feature, *features])
    if options.label is None and "y" in node_columns:
        # PyG's binary data sets often store their classes as the floats 0 and 1.
        labels = pd.Series(node_columns["y"]).dropna()
        is_number = labels.dtype.kind == "f" and not labels.isin((0, 1)).all()
        label_type = options.label_type or ("number" if is_number else "classes")
        options = replace(options, label="y", label_type=label_type)
    if options.names is None and "name" in node_columns:
        options = replace(options, names="name")
    unused_keys -= {"x", "y", "num_nodes", "edge_index", "adj_t", "adj", "edge_attr", "edge_weight"}
    unused_keys -= set([key for key in _PYG_TEXT_KEYS if key in unused_keys][: "name" in node_columns])
    messages = []
    if unused_keys:
        text = f"attributes not read: {format_list(sorted(unused_keys), len(unused_keys))}."
        messages.append(Message(text, "warning"))
    nodes = replace(build_table(_NAME, node_columns.items(), "node"), messages=messages)
    return nodes, build_table(_NAME, edge_columns.items(), "edge"), options


def _read_pyg_nodes(index: int, graph: Any) -> dict[str, np.ndarray]:
    num_nodes = graph.num_nodes
    columns = {_GRAPH_COLUMN: np.full(num_nodes, index), "id": np.arange(num_nodes)}
    columns |= pyg.read_features(graph, num_nodes)
    if "y" in graph:
        y = pyg.convert_to_array("y", graph["y"])
        if y.size > 1 and len(y) == num_nodes > 1:
            raise InputError(
                f"Graph {index}: y has one row for each of {format_count(num_nodes, 'node')}, but a "
                "collection needs one label per graph. For node labels, pass one graph, such as dataset[0]."
            )
        names = ["y"] if y.size == 1 else [f"y {target}" for target in range(y.size)]
        check_counts(_NAME, cells=y.size * num_nodes)
        columns |= {name: np.full(num_nodes, value) for name, value in zip(names, y.ravel(), strict=True)}
    if key := next((key for key in _PYG_TEXT_KEYS if key in graph and isinstance(graph[key], str)), None):
        columns["name"] = np.full(num_nodes, graph[key], dtype=object)
    return columns


def _read_pyg_edges(index: int, graph: Any) -> dict[str, np.ndarray]:
    if (key := pyg.find_edge_key(graph)) is None or not pyg.read_edges(graph)[0].size:
        return {name: np.zeros(0, dtype=np.int64) for name in (_GRAPH_COLUMN, "source", "target")}
    table = pyg.build_edge_table(graph, key)[0]
    columns = {name: cells.to_numpy(zero_copy_only=False) for name, cells in table.columns.items()}
    endpoints = np.append(columns["source"], columns["target"])
    if endpoints.min() < 0 or endpoints.max() >= graph.num_nodes:
        raise InputError(f"Graph {index}: edge_index must be in the range 0 to {graph.num_nodes - 1}.")
    return {_GRAPH_COLUMN: np.full(len(table), index), **columns}


def _concatenate_blocks(blocks: list[dict[str, np.ndarray]], attribute_names: str) -> dict[str, np.ndarray]:
    for block in blocks:
        if block.keys() != blocks[0].keys():
            first_index, index = blocks[0][_GRAPH_COLUMN][0], block[_GRAPH_COLUMN][0]
            raise InputError(
                f"Graphs {first_index} and {index} differ in the presence or width of {attribute_names}."
            )
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
