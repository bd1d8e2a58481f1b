"""Personalised PageRank propagation, as in APPNP (Gasteiger et al., 2019)."""

from typing import Any

import torch
from torch import Tensor

from explorer.models.sparse import SparseMatrix


def propagate_appnp(x: Tensor, adj: SparseMatrix, num_steps: int, teleport_probability: float) -> Tensor:
    """Iterate H ← (1 − α) Â H + α X from H = X, where α is `teleport_probability`.

    One step with α = 0 is the GCN's Â X. `x` is [M, N, channels] and `adj` is [M × N, M × N].
    """
    propagate = _iterate_steps if adj.values.requires_grad else _FixedPropagation.apply
    return propagate(x.flatten(0, 1), adj, num_steps, teleport_probability).view(x.shape)


def _iterate_steps(x: Tensor, adj: SparseMatrix, num_steps: int, teleport_probability: float) -> Tensor:
    hidden = x
    for _ in range(num_steps):
        hidden = (adj @ hidden).lerp_(x, teleport_probability)
    return hidden


class _FixedPropagation(torch.autograd.Function):
    """The result is a polynomial in Â times X, so the gradient of X is the same iteration with Âᵀ."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, adj: SparseMatrix, *schedule: Any) -> Tensor:
        ctx.adj, ctx.schedule = adj, schedule
        return _iterate_steps(x, adj, *schedule)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None, None, None]:
        return _iterate_steps(grad_output, ctx.adj.transposed, *ctx.schedule), None, None, None
