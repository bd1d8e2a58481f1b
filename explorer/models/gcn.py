"""Graph convolutional network (Kipf and Welling, 2017)."""

import torch
from torch import nn

from explorer.config import RunSpec
from explorer.models.activations import GCNActivations
from explorer.models.base import BasicGNN, Linear, OptionalGenerator, get_layer_sizes
from explorer.models.graph import Features, Graph, take_target_rows
from explorer.models.sparse import SparseMatrix, compute_symmetric_scales


def normalize_adjacency(graph: Graph, normalization: str) -> SparseMatrix:
    """Return Â for a `normalization`, where D̃ is the degree matrix of A + I.

    adjacency    A
    self_loops   A + I
    row          D̃⁻¹ (A + I)
    symmetric    D̃^-½ (A + I) D̃^-½
    """
    if normalization == "adjacency":
        return SparseMatrix.from_edges(graph.edge_index, graph.edge_weight, graph.num_nodes)
    adj = graph.adj_with_self_loops
    if normalization == "self_loops":
        return adj
    if normalization == "row":
        return adj.normalize_rows()
    source, target = adj.structure.indices, adj.structure.row_indices
    source_scale, target_scale = compute_symmetric_scales(source, target, adj.values, graph.num_nodes)
    return adj.with_values(target_scale * adj.values * source_scale)


class GCNLayer(nn.Module):
    """The graph convolution

        X' = Â X W + b,   with Â = D̃^-½ (A + I) D̃^-½

    or, for node i with degree d̃_i in A + I,

        x'_i = Σ_{j ∈ N(i) ∪ {i}} x_j W / √(d̃_i d̃_j) + b

    With `root_weight`, X W_root is added, so that a node's own state is not averaged with its neighbours'.

    Shapes:
        x: [num_sources, in_channels]
        adj: Â, [num_targets, num_sources]
        output: [num_targets, out_channels]
    """

    def __init__(self, in_channels: int, out_channels: int, root_weight: bool = False) -> None:
        super().__init__()
        self.lin = Linear(in_channels, out_channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.lin_root = Linear(in_channels, out_channels, bias=False) if root_weight else None

    def forward(self, x: Features, adj: SparseMatrix, generator: OptionalGenerator = None) -> GCNActivations:
        messages = self.lin(x)  # X W
        out = adj @ messages + self.bias  # Â X W + b
        root = None
        if self.lin_root is not None:
            root = self.lin_root(take_target_rows(x, adj))  # X W_root
            out = out + root
        return GCNActivations(adj=adj, pre_activation=out, messages=messages, root=root, bias=self.bias)


class GCN(BasicGNN):
    """H' = ReLU(Â H W + b)."""

    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        super().__init__(graph, out_channels, spec)
        sizes = get_layer_sizes(graph, out_channels, spec)
        self.layers = nn.ModuleList(GCNLayer(*size, spec.root_weight) for size in sizes)
        self.add_layer_norms(spec.hidden)

    def get_adj(self, graph: Graph) -> SparseMatrix:
        return graph.get_cached(normalize_adjacency, self.spec.normalization)
