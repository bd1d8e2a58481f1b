"""Multilayer perceptron: the baseline that ignores the edges."""

from torch import nn

from explorer.config import RunSpec
from explorer.models.activations import ConvActivations
from explorer.models.base import BasicGNN, Linear, OptionalGenerator, get_layer_sizes
from explorer.models.graph import Features, Graph
from explorer.models.sparse import SparseMatrix


class MLPLayer(nn.Module):
    """X' = X W + b, from [num_nodes, in_channels] to [num_nodes, out_channels]."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin = Linear(in_channels, out_channels)

    def forward(self, x: Features, adj: SparseMatrix, generator: OptionalGenerator = None) -> ConvActivations:
        return ConvActivations(adj=adj, pre_activation=self.lin(x))


class MLP(BasicGNN):
    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        super().__init__(graph, out_channels, spec)
        self.layers = nn.ModuleList(MLPLayer(*size) for size in get_layer_sizes(graph, out_channels, spec))

    def get_adj(self, graph: Graph) -> SparseMatrix:
        return graph.get_cached(_build_empty_adj)


def _build_empty_adj(graph: Graph) -> SparseMatrix:
    return SparseMatrix.from_edges(graph.edge_index[:, :0], None, graph.num_nodes)
