"""The node types and edge types of a collection, and the extraction of one of its graphs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from explorer.data.dataset import Dataset, Features
from explorer.data.preprocessed import PreprocessedDataset

BOND_ORDERS = {"single": 1.0, "double": 2.0, "triple": 3.0, "aromatic": 1.5}
_MAX_TYPES = 100


class Types(NamedTuple):
    """The leading features of some nodes or edges that are a one-hot encoding."""

    names: list[str]  # empty if there are no such features
    indices: np.ndarray  # [num_rows], into `names`, or −1 for a row without a type

    @classmethod
    def decode(cls, one_hot: Features, feature_names: Sequence[str]) -> Types:
        names = [name.partition(" = ")[2] or name for name in feature_names[: one_hot.shape[1]]]
        return cls(names, (one_hot @ np.arange(1, len(names) + 1)).astype(np.int64) - 1)


def get_node_types(data: PreprocessedDataset) -> Types:
    first_width = int((data.feature_column_index == 0).sum())
    width = first_width if first_width > 1 else _MAX_TYPES
    return _find_types(data.unscaled_features[:, :width], data.feature_names)


def get_edge_types(data: Dataset) -> Types:
    if data.edge_features is None:
        return Types([], np.full(data.num_edges, -1))
    if has_bonds(data):
        return Types.decode(data.edge_features[:, : len(BOND_ORDERS)], data.edge_feature_names)
    return _find_types(data.edge_features, data.edge_feature_names)


def has_bonds(data: Dataset) -> bool:
    return set(data.edge_feature_names[: len(BOND_ORDERS)]) == BOND_ORDERS.keys()


def get_graph_name(data: Dataset, graph: int) -> str:
    """Return the name of `graph`, or else a phrase such as "graph 12"."""
    if data.graph_names:
        return data.graph_names[graph]
    graph_id = data.graph_ids[graph] if data.graph_ids else str(graph)
    return f"graph {graph_id}" if graph_id.isdecimal() else graph_id


def get_graph_nodes(data: Dataset, graph: int) -> np.ndarray:
    return np.flatnonzero(np.asarray(data.node_graph_index) == graph)


def extract_graph(data: PreprocessedDataset, graph: int) -> PreprocessedDataset:
    """Return a collection of `graph` alone, with its nodes renumbered from zero."""
    nodes = get_graph_nodes(data, graph)
    subset = data.select_edges(np.isin(data.edge_index, nodes).all(axis=0))

    def select_texts(texts: Sequence[str] | None) -> list[str] | None:
        return None if texts is None else [texts[node] for node in nodes]

    return replace(
        subset,
        ids=[data.ids[node] for node in nodes],
        node_names=select_texts(data.node_names),
        node_symbols=select_texts(data.node_symbols),
        node_positions=None if data.node_positions is None else data.node_positions[nodes],
        features=data.features[nodes],
        unscaled_features=data.unscaled_features[nodes],
        inductive_mask=data.inductive_mask[nodes],
        edge_index=np.searchsorted(nodes, subset.edge_index),
        node_graph_index=np.zeros(len(nodes), dtype=np.int64),
        graph_ids=None,
        graph_names=[get_graph_name(data, graph)],
        labels=data.labels[graph : graph + 1],
        split=data.split[graph : graph + 1],
        groups=None,
    )


def _find_types(features: Features, feature_names: Sequence[str]) -> Types:
    """The types are the longest prefix of binary features of which at most one is set in each row."""
    values = features.toarray() if sparse.issparse(features) else features
    is_binary = np.isin(values, (0, 1)).all(axis=0)
    is_exclusive = (values.cumsum(axis=1) <= 1).all(axis=0)
    width = int(np.logical_and.accumulate(is_binary & is_exclusive).sum())
    return Types.decode(values[:, : width if width > 1 else 0], feature_names)
