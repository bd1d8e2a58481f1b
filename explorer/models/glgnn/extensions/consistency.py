"""Consistency regularisation: cross-entropy against each row's own sharpened prediction."""

import torch
from torch import Tensor

INVERSE_TEMPERATURE = 2.0
SINKHORN_ITERATIONS = 3


def compute_consistency_loss(logits: Tensor, labels: Tensor | None) -> Tensor:
    """Return the loss for `logits`, [N, num_classes].

    Sharpening alone collapses to one class, so Sinkhorn iterations hold the targets at the predicted class
    distribution. With one-hot `labels`, that distribution is first clamped to theirs, ± half a label for
    rounding (distribution alignment).
    """
    class_logits = logits.T  # torch's softmax is slow along a short last axis
    with torch.no_grad():
        class_fractions = class_logits.softmax(0).mean(1)
        if labels is not None:
            lower, upper = ((labels.sum(0) + offset) / len(labels) for offset in (-0.5, 0.5))
            class_fractions = class_fractions.clamp(lower, upper)
        targets = (INVERSE_TEMPERATURE * class_logits).softmax(0)
        for _ in range(SINKHORN_ITERATIONS):
            targets = targets * (class_fractions / (targets.mean(1) + 1e-9))[:, None]
            targets = targets / (targets.sum(0) + 1e-12)
    return -(targets * class_logits.log_softmax(0)).sum(0).mean()
