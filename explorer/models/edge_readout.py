"""The graph network's readout from nodes into edges.

    e_uv = [z_u ⊙ z_v ‖ h_u + h_v]
    logit(u, v) = w · (z_u ⊙ z_v) + a · (h_u + h_v) + c

h is a node's final state, and z its centred projection of unit length. w > 0, a and c are learned.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from explorer.models.base import Linear


class EdgeReadout(nn.Module):
    """A linear head on the edge state, evaluated in factorised form.

    `forward` returns each node's factors, from which `compute_link_logits` gives the logit of any pair.
    Scoring all pairs is then one matrix product, which a head with a hidden layer would not allow.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin = Linear(in_channels, out_channels - 1, bias=False)
        self.log_product_weight = nn.Parameter(torch.zeros(out_channels - 1))
        self.lin_sum = Linear(in_channels, 1)
        nn.init.zeros_(self.lin_sum.weight)

    def forward(self, x: Tensor) -> Tensor:
        """Return [√w ⊙ z ‖ a · h + c / 2], up to the constants of `compute_link_logits`."""
        projection = self.lin(x)
        embeddings = normalize(projection - projection.mean(0))
        return torch.cat([embeddings * (self.log_product_weight / 2).exp(), self.lin_sum(x)], dim=1)
