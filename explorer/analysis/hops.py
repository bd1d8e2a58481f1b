"""Hop distances from a node, its receptive field, and its computation tree.

In a directed graph, the neighbours of a node are the sources of its incoming edges.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from explorer.data.dataset import TRAIN
from explorer.data.edges import build_adjacency
from explorer.data.preprocessed import PreprocessedDataset

type SampledNeighbors = Callable[[int, int], np.ndarray]  # (node, hop) → the neighbours that it aggregates
type TreeNodeStatus = Literal["aggregated", "not sampled", "held out"]

_UNMIXED_PENALTY = 2.5  # in units of degree difference


class TreeNode(NamedTuple):
    """One entry of a computation tree. A graph node can appear in several entries."""

    node: int  # −1 for a placeholder that stands for `omitted_count` neighbours
    parent: int  # index in the tree; −1 for the root
    depth: int
    omitted_count: int = 0
    status: TreeNodeStatus = "aggregated"  # only a placeholder can have another


@lru_cache(maxsize=4)
def _get_adjacency(data: PreprocessedDataset) -> sparse.csr_array:
    return build_adjacency(data.edge_index, data.num_nodes, directed=data.directed)


def get_neighbors(data: PreprocessedDataset, node: int) -> np.ndarray:
    adj = _get_adjacency(data)
    return adj.indices[adj.indptr[node] : adj.indptr[node + 1]]


def get_degrees(data: PreprocessedDataset) -> np.ndarray:
    return np.diff(_get_adjacency(data).indptr)


@lru_cache(maxsize=8)
def compute_hop_distances(data: PreprocessedDataset, node: int) -> np.ndarray:
    """Return each node's shortest-path length to `node`, or infinity if there is no path."""
    return dijkstra(_get_adjacency(data), indices=node, unweighted=True)


def compute_receiver_distances(data: PreprocessedDataset, node: int, edge_index: np.ndarray) -> np.ndarray:
    """Return, for each edge, the hop distance to `node` of the nearest endpoint that receives its message."""
    distances = compute_hop_distances(data, node)[edge_index]
    return distances[1] if data.directed else distances.min(axis=0)


def compute_receptive_field_sizes(data: PreprocessedDataset, node: int, max_hops: int) -> np.ndarray:
    """Return the number of nodes within 0, 1, … `max_hops` hops of `node`."""
    sorted_distances = np.sort(compute_hop_distances(data, node))
    return sorted_distances.searchsorted(np.arange(max_hops + 1), side="right")


def sort_nodes_by_distance(data: PreprocessedDataset, node: int) -> np.ndarray:
    """Return all nodes by ascending hop distance from `node`, then by descending degree."""
    return np.lexsort((-get_degrees(data), compute_hop_distances(data, node)))


def find_example_node(data: PreprocessedDataset, degree: int, training: bool = False) -> int:
    """Return a labelled node with about `degree` neighbours, in the training split if `training`, else not.

    A node is preferred if between a third and a half of its neighbours have another label.
    """
    degrees = get_degrees(data)
    source_labels, target_labels = data.labels[data.message_edge_index]
    cross_label_targets = data.message_edge_index[1, source_labels != target_labels]
    cross_label_degrees = np.bincount(cross_label_targets, minlength=len(degrees))
    is_mixed = (degrees <= 3 * cross_label_degrees) & (2 * cross_label_degrees <= degrees)
    is_ineligible = ~data.labeled_mask | ((data.split == TRAIN) != training)
    costs = np.abs(degrees - degree) + _UNMIXED_PENALTY * ~is_mixed
    return int(np.lexsort((costs, is_ineligible))[0])


def build_computation_tree(
    data: PreprocessedDataset,
    root: int,
    max_children: Sequence[int],
    get_sampled_neighbors: SampledNeighbors | None = None,
    held_out_mask: np.ndarray | None = None,
) -> list[TreeNode]:
    """Return the computation tree of `root` in breadth-first order.

    A node's children are the node itself, up to `max_children[depth]` of the neighbours that it aggregates,
    and placeholders that count the rest. Without `get_sampled_neighbors`, it aggregates all its neighbours.
    `held_out_mask` marks the nodes that were absent from the graph that was sampled.
    """
    tree = [TreeNode(root, -1, 0)]
    for index, (node, _, depth, *_) in enumerate(tree):  # `tree` is also the queue.
        if node < 0 or depth >= len(max_children):
            continue
        neighbors = get_neighbors(data, node)
        sources = get_sampled_neighbors(node, depth) if get_sampled_neighbors else neighbors
        shown_sources = sources[: max_children[depth]]
        tree += [TreeNode(int(source), index, depth + 1) for source in (node, *shown_sources)]
        if truncated_count := len(sources) - len(shown_sources):
            tree.append(TreeNode(-1, index, depth + 1, truncated_count))
        held_out_count = 0 if held_out_mask is None else int(held_out_mask[neighbors].sum())
        if unsampled_count := len(neighbors) - len(sources) - held_out_count:
            tree.append(TreeNode(-1, index, depth + 1, unsampled_count, "not sampled"))
        if held_out_count:
            tree.append(TreeNode(-1, index, depth + 1, held_out_count, "held out"))
    return tree
