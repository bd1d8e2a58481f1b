"""Graph isomorphism network (Xu et al., 2019), from PyG's `GINConv`."""

from torch import Tensor, nn
from torch.nn.functional import dropout
from torch_geometric.nn import GINConv

from explorer.config import RunSpec
from explorer.models.pyg.adapter import BuiltinAdapter


class GINNetwork(nn.Module):
    """Layers x'_i = MLP((1 + ε) x_i + Σ_j x_j) with a learned ε, and a linear output head.

    The head reads the sum of all layers' outputs. Layer normalisation replaces the paper's batch
    normalisation, so that a node's output in training does not depend on the other nodes.
    """

    def __init__(self, in_channels: int, out_channels: int, spec: RunSpec) -> None:
        super().__init__()
        self.dropout, hidden = spec.dropout, spec.hidden
        self.convs = nn.ModuleList(
            GINConv(
                nn.Sequential(
                    nn.Linear(width, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, hidden)
                ),
                train_eps=True,
            )
            for width in [in_channels, *[hidden] * (spec.layers - 1)]
        )
        self.head = nn.Linear(hidden, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        total = x.new_zeros(())
        for conv in self.convs:
            x = dropout(conv(x, edge_index).relu(), self.dropout, self.training)
            total = total + x
        return self.head(total)


class GIN(BuiltinAdapter):
    network_class = GINNetwork
