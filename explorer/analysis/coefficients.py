"""Weights on directed edges: GCN's normalisation coefficients, or GAT's attention."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from explorer.models.sparse import CSRStructure
    from explorer.training.context import ModelContext

type NodeSubset = tuple[int, ...] | None  # node indices, hashable for the analysis cache; None is every node


class WeightedEdges(NamedTuple):
    edge_index: np.ndarray  # [2, num_edges] as (source, target), with self-loops
    weights: np.ndarray  # [num_edges]

    def to_dense(self, nodes: np.ndarray) -> np.ndarray:
        """Return the [target, source] matrix in the order of `nodes`, which must include every endpoint."""
        order = nodes.argsort()
        sorted_indices = nodes[order].searchsorted(self.edge_index)
        sources, targets = order[sorted_indices]
        matrix = np.zeros((len(nodes), len(nodes)), dtype=np.float32)
        matrix[targets, sources] = self.weights
        return matrix


def compute_coefficients(context: ModelContext, nodes: NodeSubset) -> WeightedEdges:
    """Return the entries of the propagation matrix among `nodes`. They do not depend on the epoch."""
    adj = context.basic_gnn.get_adj(context.graph)
    return select_weighted_edges(nodes, adj.structure, adj.values.numpy())


def select_weighted_edges(nodes: NodeSubset, structure: CSRStructure, weights: np.ndarray) -> WeightedEdges:
    """Return the entries of `structure` with both endpoints in `nodes`, and a copy of their `weights`."""
    edge_index = to_edge_index(structure).astype(np.int32)
    selected = slice(None) if nodes is None else np.isin(edge_index, nodes).all(axis=0)
    return WeightedEdges(edge_index[:, selected], weights[selected].copy())


def to_edge_index(structure: CSRStructure) -> np.ndarray:
    """Return the entries of `structure` as [2, num_edges] (source, target), in storage order."""
    sources, targets = structure.indices.numpy(), structure.row_indices.numpy()
    return np.stack([sources, targets])
