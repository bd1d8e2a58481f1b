"""The network of graphs: its nodes are the sub-modules, and its edges are attention between their outputs.

    e_mn = a₁ cos(Z_m, Z_n) + a₂ log std(Z_n) + b_n
    α_mn = softmax_n e_mn
    Z    = Σ_n mean_m(α_mn) Z_n

Z holds logits, so the fusion is a product of experts: complementary sub-modules multiply their odds.
"""

import torch
from torch import Tensor, nn


class FusionAttention(nn.Module):
    """Computes α. If `trainable` is false, α is uniform and the fusion is a mean."""

    def __init__(self, num_modules: int, trainable: bool) -> None:
        super().__init__()
        self.a = nn.Parameter(torch.tensor([float(trainable), 0.0]), requires_grad=trainable)
        self.b = nn.Parameter(torch.zeros(num_modules), requires_grad=trainable)

    def forward(self, module_outputs: Tensor) -> Tensor:
        """Return α, [M, M], for `module_outputs` [M, N, out_channels], which get no gradient through α."""
        outputs = module_outputs.detach()
        centered = (outputs - outputs.mean(1, keepdim=True)).flatten(1)
        covariance = centered @ centered.T / centered.shape[1]
        std = (covariance.diagonal() + 1e-8).sqrt()
        cosine = covariance / std / std[:, None]
        return (self.a[0] * cosine + self.a[1] * std.log() + self.b).softmax(1)


def fuse_outputs(module_outputs: Tensor, attention: Tensor) -> Tensor:
    """Return Z, [N, out_channels]."""
    return torch.tensordot(attention.mean(0), module_outputs, dims=1)
