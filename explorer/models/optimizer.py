"""torch's fused Adam, with its state as NumPy arrays that are passed between training chunks."""

from typing import Any

import numpy as np
import torch

type Moments = list[list[np.ndarray]]  # per parameter: first moment, second moment and step count


class Adam:
    """Calls the kernel directly, because on small graphs `torch.optim`'s overhead exceeds the update."""

    def __init__(
        self, groups: list[dict[str, Any]], lr: float, weight_decay: float, moments: Moments | None
    ) -> None:
        self.groups = [{"lr": lr, "weight_decay": weight_decay, **group} for group in groups]
        parameters = [parameter for group in self.groups for parameter in group["params"]]
        if moments is None:
            moments = [
                [np.zeros(shape, np.float32) for shape in (parameter.shape, parameter.shape, ())]
                for parameter in parameters
            ]
        self.state = {
            parameter: list(map(torch.from_numpy, arrays))
            for parameter, arrays in zip(parameters, moments, strict=True)
        }

    def get_moments(self) -> Moments:
        return [[tensor.numpy() for tensor in tensors] for tensors in self.state.values()]

    def step(self) -> None:
        """Apply the gradients and clear them."""
        for group in self.groups:
            parameters = [parameter for parameter in group["params"] if parameter.grad is not None]
            if not parameters:
                continue
            first_moments, second_moments, step_counts = (
                [self.state[parameter][index] for parameter in parameters] for index in range(3)
            )
            torch._foreach_add_(step_counts, 1)
            torch._fused_adam_(
                parameters,
                [parameter.grad.contiguous() for parameter in parameters],
                first_moments,
                second_moments,
                [],
                step_counts,
                lr=group["lr"],
                weight_decay=group["weight_decay"],
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
            for parameter in parameters:
                parameter.grad = None
