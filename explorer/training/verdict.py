"""Decides whether a model learned anything. Pages, the command and the exports all report this verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from explorer.config.formatting import format_count

_MIN_Z_SCORE = 2.72  # one-sided p ≈ 1/150, Bonferroni-corrected for testing both the outputs and their ranks
# The metric chose the epoch and the threshold on the same rows, so its test is stricter: p = 1/500.
_PERMUTATION_COUNT = 499
_MIN_TESTABLE_ROWS = 10  # with fewer rows, even perfect predictions barely reach _MIN_Z_SCORE
_MIN_CONCLUSIVE_ROWS = 30  # with fewer rows, the tests often miss a useful model


@dataclass(frozen=True)
class Verdict:
    learned: bool | None  # None if there are too few rows to decide
    supports_selection: bool  # whether kept and dropped columns may be listed
    text: str

    @property
    def warning(self) -> str:
        """The reason why no columns are listed, or ""."""
        return "" if self.supports_selection else self.text


def decide_verdict(
    outputs: np.ndarray,
    labels: np.ndarray,
    compute_score: Callable[[np.ndarray], float],
    *,
    row_noun: str = "validation row",
    has_no_significant_feature: bool = False,
    is_early: bool = False,
) -> Verdict:
    """Test predictions for rows that the model did not train on against permuted labels.

    Args:
        outputs: Class probabilities [num_rows, num_classes], or regression outputs [num_rows, 1].
        labels: Class indices or regression targets [num_rows].
        compute_score: Maps a permutation of `labels` to the run's metric.
        row_noun: Names the rows in the text.
        has_no_significant_feature: The model tested its columns, and none is associated with the label.
        is_early: Most of the training is still to come.
    """
    rows = format_count(len(labels), row_noun)
    is_testable = len(labels) >= _MIN_TESTABLE_ROWS and len(np.unique(labels)) > 1
    is_significant = is_testable and _reject_null_hypothesis(outputs, labels, compute_score)
    if not is_significant and is_testable and len(labels) >= _MIN_CONCLUSIVE_ROWS:
        prefix = "Nothing was learned yet" if is_early else "Nothing was learned"
        return Verdict(False, False, f"{prefix}: on {rows} the predictions are no better than chance.")
    if has_no_significant_feature:
        text = "No feature is significantly associated with the label, so there is no basis for a selection."
        # The model can still have learned, from its graph or from many weak columns.
        return Verdict(is_significant or None, False, text)
    if is_significant:
        return Verdict(True, True, f"On {rows} the predictions are better than chance.")
    text = f"With {rows}, the predictions cannot be distinguished from chance."
    return Verdict(None, not is_testable, text)


def _reject_null_hypothesis(
    outputs: np.ndarray, labels: np.ndarray, compute_score: Callable[[np.ndarray], float]
) -> bool:
    """Return whether the outputs, their ranks or the metric follow `labels` more than permuted labels.

    The rank test is a test of the ROC AUC. It detects a model that ranks a rare class well, even if it never
    predicts that class.
    """
    import pandas as pd  # deferred, so that the server listens sooner

    num_outputs = outputs.shape[1]
    targets = np.eye(num_outputs)[labels] if num_outputs > 1 else labels[:, None]
    ranks = pd.DataFrame(outputs).rank().to_numpy()
    if _has_significant_covariance(outputs, targets) or _has_significant_covariance(ranks, targets):
        return True
    score, rng = compute_score(labels), np.random.default_rng(0)
    return all(compute_score(rng.permutation(labels)) < score for _ in range(_PERMUTATION_COUNT))


def _has_significant_covariance(predictions: np.ndarray, targets: np.ndarray) -> bool:
    """The normal approximation of a permutation test on the summed cross-covariance."""
    predictions = predictions.astype(np.float64)
    predictions, targets = predictions - predictions.mean(axis=0), targets - targets.mean(axis=0)
    scatter_product = (targets.T @ targets) * (predictions.T @ predictions)
    null_variance = scatter_product.sum() / (len(targets) - 1)
    statistic = (targets * predictions).sum()
    return bool(statistic > _MIN_Z_SCORE * np.sqrt(null_variance) > 0)
