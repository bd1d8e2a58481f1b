"""Scores the points of the regularisation path on validation rows, and tests each against the best so far.

Points are compared by the paired difference in squared error (the Brier score), which is far less noisy than
a difference in accuracy. The run's metric must agree within its own standard error.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from explorer.models.glgnn.extensions.labeled_rows import LabeledRows
from explorer.models.glgnn.extensions.selection_path import SelectionPath
from explorer.models.records import PathRecord

MAX_VALIDATION_ROWS, MAX_REFERENCE_ROWS = 1000, 1024
MAX_STANDARD_ERRORS, LENIENT_STANDARD_ERRORS = 1.0, 1.5
# A larger difference is still negligible if it is at most this fraction of the best loss, or of a constant
# prediction's loss, and also at most this fraction of what the best point gains over that constant.
BEST_LOSS_TOLERANCE, CONSTANT_LOSS_TOLERANCE, GAIN_TOLERANCE = 0.05, 0.015, 0.1
MIN_SCORE_TOLERANCE = 0.01


class PathValidation(nn.Module):
    points: Tensor  # [num_ramp_steps + 1, 3]: number of kept columns, λ and score; NaN where not evaluated
    best_row_losses: Tensor
    best_score: Tensor

    def __init__(self, num_ramp_steps: int) -> None:
        super().__init__()
        self.register_buffer("points", torch.full((num_ramp_steps + 1, 3), torch.nan))
        self.register_buffer("best_row_losses", torch.full((MAX_VALIDATION_ROWS,), torch.inf))
        self.register_buffer("best_score", torch.zeros(()))

    def evaluate_point(
        self,
        path: SelectionPath,
        references: LabeledRows,
        constant_prediction: Tensor,
        validation: LabeledRows,
        compute_score: Callable[[Tensor], float],
        min_gain_standard_errors: float,
        is_lenient: bool,
    ) -> bool:
        """Record the current point of `path`. Return whether `validation` cannot tell it from the best one.

        Returns False until the best point beats a constant prediction by `min_gain_standard_errors`.
        If `is_lenient`, the loss must be significantly larger for a point to fail.
        """
        predictions = path.predict(validation, references)
        losses, score = validation.compute_row_losses(predictions), compute_score(predictions)
        self.points[path.ramp_step] = torch.tensor([path.num_kept, path.sparsity, score])
        best_losses = self.best_row_losses[: len(validation)]
        if losses.mean() < best_losses.mean():
            best_losses.copy_(losses)
            self.best_score.fill_(score)

        constant_losses = validation.compute_row_losses(constant_prediction)
        gain, gain_error = _compute_mean_and_error(constant_losses - best_losses)
        excess, excess_error = _compute_mean_and_error(losses - best_losses)
        negligible = max(
            BEST_LOSS_TOLERANCE * float(best_losses.mean()),
            CONSTANT_LOSS_TOLERANCE * float(constant_losses.mean()),
        )
        num_errors = LENIENT_STANDARD_ERRORS if is_lenient else MAX_STANDARD_ERRORS
        loss_tolerance = max(num_errors * excess_error, min(negligible, GAIN_TOLERANCE * gain))
        score_tolerance = max(
            MIN_SCORE_TOLERANCE, 0.5 / len(validation) ** 0.5
        )  # an accuracy's largest error
        return (
            gain > min_gain_standard_errors * gain_error
            and excess <= loss_tolerance
            and not score < float(self.best_score) - score_tolerance  # a score may be NaN
        )

    def get_record(self, chosen_step: int, allows_redundancy: bool) -> PathRecord:
        """Return one point for each number of kept columns: the one at `chosen_step`, or else the last."""
        points = self.points.numpy()
        steps = np.flatnonzero(~np.isnan(points[:, 0])).tolist()
        steps.sort(key=lambda step: step == chosen_step)
        step_by_count = {int(points[step, 0]): step for step in steps}
        num_kept, sparsity, scores = points[sorted(step_by_count.values())].T
        return PathRecord(
            num_kept=num_kept.astype(np.int64),
            sparsity=sparsity,
            validation_scores=scores,
            allows_redundancy=allows_redundancy,
        )


def _compute_mean_and_error(values: Tensor) -> tuple[float, float]:
    """Return the mean of `values` and its standard error, which is infinite for a single value."""
    error = float(values.std()) / len(values) ** 0.5 if len(values) > 1 else torch.inf
    return float(values.mean()), error
