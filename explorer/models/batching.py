"""Mini-batches of a graph collection."""

import torch
from torch import Tensor

from explorer.models.graph import Graph


def get_batch_nodes(graph: Graph, graph_indices: Tensor) -> tuple[Tensor, Tensor]:
    """Return the nodes of the graphs at the distinct `graph_indices`, and each node's index in that list."""
    assert graph.node_graph_index is not None
    batch_index = torch.full((graph.num_graphs,), -1)
    batch_index[graph_indices] = torch.arange(len(graph_indices))
    node_batch_index = batch_index.index_select(0, graph.node_graph_index)
    nodes = (node_batch_index >= 0).nonzero().squeeze(1)
    node_batch_index, order = node_batch_index[nodes].sort(stable=True)
    return nodes[order], node_batch_index


def batch_graphs(graph: Graph, graph_indices: Tensor) -> Graph:
    """Return the disjoint union of the graphs at `graph_indices` of a collection, in that order."""
    nodes, node_batch_index = get_batch_nodes(graph, graph_indices)
    local_index = torch.full((graph.num_nodes,), -1)
    local_index[nodes] = torch.arange(len(nodes))
    edges = (local_index.index_select(0, graph.edge_index[0]) >= 0).nonzero().squeeze(1)
    return Graph(
        features=graph.features[nodes],
        edge_index=local_index[graph.edge_index[:, edges]],
        edge_weight=None if graph.edge_weight is None else graph.edge_weight[edges],
        edge_features=None if graph.edge_features is None else graph.edge_features[edges],
        node_graph_index=node_batch_index,
        directed=graph.directed,
    )
