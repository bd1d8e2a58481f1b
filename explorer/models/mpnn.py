"""A minimal message passing neural network: message, aggregate, update."""

from torch import nn

from explorer.config import RunSpec
from explorer.models.activations import MPNNActivations
from explorer.models.base import BasicGNN, Linear, OptionalGenerator, get_layer_sizes
from explorer.models.graph import Features, Graph, take_target_rows
from explorer.models.sparse import SparseMatrix


class MPNNLayer(nn.Module):
    """The update

        x'_i = W_root x_i + b + aggregate_{j ∈ N(i)} W_message x_j

    where `aggregate` is sum, mean or max.

    Shapes:
        x: [num_sources, in_channels]
        adj: [num_targets, num_sources]; its values are ignored
        output: [num_targets, out_channels]
    """

    def __init__(self, in_channels: int, out_channels: int, aggregate: str) -> None:
        super().__init__()
        self.aggregate = aggregate
        self.lin_message = Linear(in_channels, out_channels, bias=False)
        self.lin_root = Linear(in_channels, out_channels)

    def forward(self, x: Features, adj: SparseMatrix, generator: OptionalGenerator = None) -> MPNNActivations:
        messages = self.lin_message(x)
        edges, masked_messages = adj.mask_messages(messages)
        aggregated = edges.spmm(None, masked_messages, self.aggregate)
        root = self.lin_root(take_target_rows(x, adj))
        return MPNNActivations(
            adj=adj, pre_activation=root + aggregated, messages=messages, aggregated=aggregated, root=root
        )


class MPNN(BasicGNN):
    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        super().__init__(graph, out_channels, spec)
        sizes = get_layer_sizes(graph, out_channels, spec)
        self.layers = nn.ModuleList(MPNNLayer(*size, spec.aggregate) for size in sizes)
