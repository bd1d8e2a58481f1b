"""GATv2 (Brody et al., 2022), from PyG's `GATv2Conv`."""

from torch import Tensor, nn
from torch.nn.functional import dropout, elu
from torch_geometric.nn import GATv2Conv

from explorer.config import RunSpec
from explorer.models.pyg.adapter import BuiltinAdapter


class GATv2Network(nn.Module):
    """GAT's architecture, with the scores e_ij = aᵀ LeakyReLU(W_l x_j + W_r x_i).

    The non-linearity precedes a, so each node can rank the same neighbours differently: dynamic attention.
    """

    def __init__(self, in_channels: int, out_channels: int, spec: RunSpec) -> None:
        super().__init__()
        self.dropout, self.convs = spec.dropout, nn.ModuleList()
        for _ in range(spec.layers - 1):
            self.convs.append(
                GATv2Conv(in_channels, spec.hidden, spec.heads, spec.concat, dropout=spec.dropout)
            )
            in_channels = spec.heads * spec.hidden if spec.concat else spec.hidden
        # The output layer has one head, unless it is the only layer: then it averages all the heads.
        output_heads = 1 if self.convs else spec.heads
        self.convs.append(GATv2Conv(in_channels, out_channels, output_heads, False, dropout=spec.dropout))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for conv in self.convs[:-1]:
            x = dropout(elu(conv(x, edge_index)), self.dropout, self.training)
        return self.convs[-1](x, edge_index)


class GATv2(BuiltinAdapter):
    network_class = GATv2Network
