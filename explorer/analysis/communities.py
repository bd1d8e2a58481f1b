"""Community detection, used to colour graphs that have no labels."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from explorer.training.context import ModelContext

_MAX_EDGES = 60_000  # larger graphs are subsampled, which finds similar communities within seconds


def detect_communities(context: ModelContext) -> np.ndarray:
    """Return each node's Louvain community, numbered from 0 in order of decreasing size."""
    import networkx as nx

    graph = nx.empty_graph(context.data.num_nodes)
    shuffled_edges = np.random.default_rng(0).permutation(context.data.edge_index.T)
    graph.add_edges_from(shuffled_edges[:_MAX_EDGES].tolist())
    communities = nx.community.louvain_communities(graph, threshold=1e-3, seed=0)
    membership = np.zeros(len(graph), dtype=np.int64)
    for index, members in enumerate(sorted(communities, key=len, reverse=True)):
        membership[list(members)] = index
    return membership
