"""Standardisation of hidden units with frozen statistics."""

import torch
from torch import Tensor, nn


class Standardize(nn.Module):
    """(x − mean) / scale, with statistics that are calibrated once before training and then frozen.

    Pooled sums have a large common offset that hides the differences between graphs. Batch normalisation
    would also remove it, but would make a prediction depend on the other graphs in the batch.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int, epsilon: float = 0.01) -> None:
        super().__init__()
        self.epsilon, self.is_calibrating = epsilon, False
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(()))

    def forward(self, x: Tensor) -> Tensor:
        if self.is_calibrating and len(x) > 1:
            self.mean, self.scale = x.mean(0), (x.var(0, correction=0).mean() + self.epsilon).sqrt()
        self.is_calibrating = False
        return (x - self.mean) / self.scale


def request_calibration(model: nn.Module) -> None:
    """Make each `Standardize` in `model` take its statistics from the next forward pass."""
    for module in model.modules():
        if isinstance(module, Standardize):
            module.is_calibrating = True
