"""Chooses the decision threshold of a binary classifier on validation rows."""

import numpy as np
from scipy.special import expit, logit

from explorer.config.imbalance import is_imbalanced
from explorer.training.classification_metrics import (
    ClassCounts,
    DecisionThreshold,
    Scorer,
    score_class_counts,
)

_NUM_CANDIDATES = 128
_MIN_PROBABILITY = 1e-6  # float32 cannot resolve probabilities much closer to 1
_MIN_CLASS_ROWS = 2
_MIN_ROWS_TO_RAISE = 30  # positive validation rows
_BANDWIDTH_FACTOR = 0.6  # Silverman's 1.06, divided by the standard deviation of the logistic kernel
# The metric that the threshold maximises if the run's own metric does not depend on it.
_THRESHOLD_METRICS = {"roc_auc": "balanced_accuracy", "average_precision": "macro_f1"}
_CANDIDATE_STEPS = np.linspace(0, 1, _NUM_CANDIDATES)


def choose_threshold(
    scorer: Scorer, probabilities: np.ndarray, labels: np.ndarray
) -> DecisionThreshold | None:
    """Return the threshold that maximises the smoothed metric, or None if the rows cannot determine one.

    The exact maximum would lie directly below one of a few positive rows, and overfit. Each row's log-odds
    are therefore smoothed with a logistic kernel, whose bandwidth shrinks as the rarer class grows.
    """
    is_positive = labels == scorer.positive_class
    positive_probabilities = probabilities[:, scorer.positive_class].astype(np.float64)
    log_odds = logit(positive_probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
    by_class = log_odds[~is_positive], log_odds[is_positive]
    min_count = min(map(len, by_class))
    if min_count < _MIN_CLASS_ROWS or not (span := float(np.ptp(log_odds))):
        return None
    lowest, step = float(log_odds.min()), span / (_NUM_CANDIDATES - 1)
    candidates = lowest + span * _CANDIDATE_STEPS
    deviation = float(by_class[0].std() + by_class[1].std()) / 2
    bandwidth = max(step, _BANDWIDTH_FACTOR * deviation * min_count**-0.2)
    offsets = span * np.concatenate([-_CANDIDATE_STEPS[:0:-1], _CANDIDATE_STEPS])
    kernel = expit(-offsets / bandwidth)

    def count_rows_above(values: np.ndarray) -> np.ndarray:
        bins = ((values - lowest) / step).round().astype(np.int64)
        return np.convolve(np.bincount(bins, minlength=_NUM_CANDIDATES), kernel, "valid")

    false_positives, true_positives = map(count_rows_above, by_class)
    num_negatives, num_positives = map(len, by_class)
    predicted_positives = true_positives + false_positives
    counts = ClassCounts(
        correct=np.column_stack([num_negatives - false_positives, true_positives]),
        actual=np.array([[num_negatives, num_positives]]),
        predicted=np.column_stack([len(labels) - predicted_positives, predicted_positives]),
    )
    metric = _THRESHOLD_METRICS.get(scorer.metric, scorer.metric)
    probability = float(expit(candidates[score_class_counts(metric, counts).argmax()]))
    is_rare = num_positives < min(num_negatives, _MIN_ROWS_TO_RAISE) and is_imbalanced(
        (num_negatives, num_positives)
    )
    if metric == "balanced_accuracy" and is_rare:
        # The optimum is 0.5 with class weights, and lower without them or after overfitting the rare class.
        probability = min(probability, 0.5)
    return DecisionThreshold(scorer.positive_class, probability)
