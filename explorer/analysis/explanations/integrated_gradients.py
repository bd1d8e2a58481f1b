"""Integrated gradients (Sundararajan et al., 2017) of a function of a mask, from zeros to ones."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

STEP_COUNTS = (4, 12, 36, 108)
COMPLETENESS_TOLERANCE = 0.03  # relative to the sum of the absolute attributions


def integrate_gradients(
    compute_scores: Callable[[Tensor], Tensor], size: int, batch_size: int = 1
) -> np.ndarray:
    """Return ∫₀¹ ∂score/∂mask (t · 1) dt, [size], by Gauss–Legendre quadrature.

    `compute_scores` maps up to `batch_size` masks, [count, size], to their scores, [count].
    The exact integrals sum to score(1) − score(0). The number of steps rises through `STEP_COUNTS` until
    the estimates do so within `COMPLETENESS_TOLERANCE`.
    """
    if not size:
        return np.zeros(0)
    with torch.no_grad():
        endpoints = torch.tensor([[0.0], [1.0]]).expand(2, size)
        expected_sum = float(torch.cat(list(map(compute_scores, endpoints.split(batch_size)))).diff())
    # Steps that fit in one batch cost about as much as one, so smaller counts are skipped.
    first_count = max((count for count in STEP_COUNTS if count <= batch_size), default=0)
    for step_count in (count for count in STEP_COUNTS if count >= first_count):
        integrals = np.zeros(size)
        for steps in _get_quadrature(step_count).split(batch_size):
            masks = steps[:, :1].repeat(1, size).requires_grad_()
            # A scalar, because `grad_outputs` makes torch import SymPy, which takes half a second.
            weighted_sum = compute_scores(masks) @ steps[:, 1]
            [gradients] = torch.autograd.grad(weighted_sum, masks, materialize_grads=True)
            integrals += gradients.sum(0).numpy()
        if abs(integrals.sum() - expected_sum) <= COMPLETENESS_TOLERANCE * np.abs(integrals).sum():
            break
    return integrals


@cache
def _get_quadrature(step_count: int) -> Tensor:
    """Return [step_count, 2]: the positions in [0, 1] and their weights."""
    positions, weights = np.polynomial.legendre.leggauss(step_count)
    return torch.tensor(np.column_stack([(positions + 1) / 2, weights / 2]), dtype=torch.float32)
