"""User edits to the graphs of a collection, and the trained model's prediction for an edited graph."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from explorer.config import InputError
from explorer.data.graph_types import Types, extract_graph, get_edge_types, get_graph_nodes, get_node_types
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.transforms.degree_features import DEGREE_COLUMNS, compute_degree_features
from explorer.panels.graphnet.analysis.molecule_edits import edit_molecule

if TYPE_CHECKING:
    from explorer.training.context import ModelContext

NO_EDGE = -1
_EDIT_PATTERN = re.compile(r"(\d{1,9})\.(\d{1,9})\.(-1|\d{1,9})")


class Edit(NamedTuple):
    """Sets the type of the edge (`source`, `target`), or of the node if both are equal.

    The type `NO_EDGE` deletes the edge.
    """

    source: int
    target: int
    type_index: int


type Edits = tuple[Edit, ...]


def get_graph_index(data: PreprocessedDataset, node: int) -> int:
    """Return the index of the graph that contains `node`, which is 0 in single-graph data."""
    return 0 if data.node_graph_index is None else int(data.node_graph_index[node])


def split_edits(text: str) -> Edits:
    """Return the edits to all graphs in a URL parameter, without validating them."""
    return tuple(Edit(*map(int, fields)) for fields in _EDIT_PATTERN.findall(text))


def parse_edits(text: str, data: PreprocessedDataset, node: int) -> Edits:
    """Parse a URL parameter, skipping edits that are invalid or outside the graph of `node`."""
    graph_nodes = set(get_graph_nodes(data, get_graph_index(data, node)).tolist())
    node_types = range(len(get_editable_node_types(data)))
    edge_types = range(NO_EDGE, len(get_edge_type_names(data)))
    edits: Edits = ()
    for edit in split_edits(text):
        types = node_types if edit.source == edit.target else edge_types
        if {edit.source, edit.target} <= graph_nodes and edit.type_index in types:
            with suppress(InputError):
                if data.node_symbols:
                    apply_edits(data, node, (*edits, edit))
                edits = (*edits, edit)
    return edits


def format_edits(edits: Edits) -> str:
    return "_".join(".".join(map(str, edit)) for edit in edits)


def get_editable_node_types(data: PreprocessedDataset) -> list[str]:
    """Return the type names that an edit can assign: no degree, and not the element "other"."""
    names = [] if _has_degree_features(data) else get_node_types(data).names
    return names[:-1] if data.node_symbols else names


def get_edge_type_names(data: PreprocessedDataset) -> list[str]:
    return get_edge_types(data).names or ["edge"]


def get_graph_types(data: PreprocessedDataset, graph: PreprocessedDataset) -> tuple[Types, Types]:
    """Return the node and edge types of `graph`, one graph of `data`, among the types of `data`."""
    node_names, edge_names = get_node_types(data).names, get_edge_types(data).names
    edge_features = np.zeros((graph.num_edges, 0)) if graph.edge_features is None else graph.edge_features
    return (
        Types.decode(graph.unscaled_features[:, : len(node_names)], node_names),
        Types.decode(edge_features[:, : len(edge_names)], edge_names),
    )


def apply_edits(data: PreprocessedDataset, node: int, edits: Edits) -> PreprocessedDataset:
    """Return the graph of `node` alone, with nodes renumbered from zero and `edits` applied in order.

    Features that derive from the structure are computed again. Raise InputError for an invalid molecule.
    """
    graph_index = get_graph_index(data, node)
    graph, nodes = extract_graph(data, graph_index), get_graph_nodes(data, graph_index)
    if not edits:
        return graph
    node_types, edge_types = {}, {}
    for edit in edits:
        source, target = np.searchsorted(nodes, [edit.source, edit.target]).tolist()
        if source == target:
            node_types[source] = edit.type_index
        else:
            pair = (source, target) if data.directed or source < target else (target, source)
            edge_types[pair] = edit.type_index
    if data.node_symbols:
        graph = edit_molecule(graph, node_types, edge_types)
    else:
        graph = _edit_edges(graph, edge_types, len(get_edge_types(data).names))
        graph = _edit_nodes(graph, node_types, len(get_node_types(data).names))
    assert graph.scaler is not None
    return replace(
        graph,
        features=graph.scaler.transform(graph.unscaled_features),
        noise_edge_mask=np.zeros(graph.num_edges, dtype=bool),
    )


def predict_edited_graph(context: ModelContext, node: int, edits: Edits) -> np.ndarray:
    """Return the class probabilities, or the predicted number, for the graph of `node` after `edits`."""
    from explorer.training.context import build_graph

    outputs, _ = context.evaluate(build_graph(apply_edits(context.data, node, edits)))
    return context.task.postprocess(outputs)[0]


def _has_degree_features(data: PreprocessedDataset) -> bool:
    return tuple(data.columns[: len(DEGREE_COLUMNS)]) == DEGREE_COLUMNS


def _edit_nodes(graph: PreprocessedDataset, types: dict[int, int], type_count: int) -> PreprocessedDataset:
    features = graph.unscaled_features.toarray() if graph.is_sparse else graph.unscaled_features.copy()
    for node, type_index in types.items():
        features[node, :type_count] = np.arange(type_count) == type_index
    if _has_degree_features(graph):
        degree_features = compute_degree_features(graph)
        features[:, : degree_features.shape[1]] = degree_features
    return replace(graph, unscaled_features=sparse.csr_array(features) if graph.is_sparse else features)


def _edit_edges(
    graph: PreprocessedDataset, types: dict[tuple[int, int], int], type_count: int
) -> PreprocessedDataset:
    """A new edge has the weight 1, and zeros for the features other than its type."""
    old_rows = {(source, target): row for row, (source, target) in enumerate(graph.edge_index.T.tolist())}
    pairs = sorted(pair for pair in {*old_rows, *types} if types.get(pair) != NO_EDGE)
    rows = [old_rows.get(pair, -1) for pair in pairs]  # −1 selects the appended default
    weights, features = graph.edge_weights, graph.edge_features
    if weights is not None:
        weights = np.append(weights, 1)[rows]
    if features is not None:
        features = np.pad(features, ((0, 1), (0, 0)))[rows]
        for row, pair in enumerate(pairs):
            if pair in types:
                features[row, :type_count] = np.arange(type_count) == types[pair]
    edge_index = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return replace(graph, edge_index=edge_index, edge_weights=weights, edge_features=features)
