"""The classification metrics that the `metric` setting names. They equal scikit-learn's, but are faster.

`weights` [num_samples, num_rows] evaluates a metric under many row weightings at once, for the bootstrap.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from explorer.config import RunSpec
from explorer.config.imbalance import get_positive_class
from explorer.data.dataset import TRAIN
from explorer.data.preprocessed import PreprocessedDataset

RANKING_METRICS = ("roc_auc", "average_precision")  # these do not depend on a decision threshold


class Evaluation(NamedTuple):
    """The settings that a model shares with its baselines."""

    metric: str = "accuracy"
    is_weighted: bool = False  # whether the loss has balanced class weights

    @classmethod
    def from_spec(cls, spec: RunSpec) -> Evaluation:
        return cls(spec.get(RunSpec.metric, "accuracy"), spec.get(RunSpec.class_weight, "none") == "balanced")

    def uses_threshold(self, num_classes: int) -> bool:
        """After unweighted training, the most probable class is already the best prediction for accuracy."""
        return num_classes == 2 and (self.is_weighted or self.metric != "accuracy")


class DecisionThreshold(NamedTuple):
    """Of two classes, predict `positive_class` if its probability is at least `probability`."""

    positive_class: int
    probability: float


class ClassCounts(NamedTuple):
    """Row counts, each [..., num_classes]."""

    correct: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True)
class Scorer:
    """Computes `metric` from class probabilities. With over two classes, it averages one-vs-rest scores."""

    metric: str
    positive_class: int = 1  # of two classes

    @classmethod
    def from_data(cls, data: PreprocessedDataset, metric: str) -> Scorer:
        train_labels = data.labels[data.get_split_indices(TRAIN)]
        return cls(metric, get_positive_class(np.bincount(train_labels, minlength=2).tolist()))

    def compute_score(
        self, probabilities: np.ndarray, labels: np.ndarray, threshold: DecisionThreshold | None = None
    ) -> float:
        """Return the metric, or NaN if it is undefined for `labels`."""
        if not len(labels):
            return math.nan
        return float(self.compute_weighted_scores(probabilities, labels, threshold, None))

    def compute_weighted_scores(
        self,
        probabilities: np.ndarray,
        labels: np.ndarray,
        threshold: DecisionThreshold | None,
        weights: np.ndarray | None,
    ) -> Any:
        num_classes = probabilities.shape[1]
        if self.metric not in RANKING_METRICS:
            counts = count_classes(predict_classes(probabilities, threshold), labels, num_classes, weights)
            return score_class_counts(self.metric, counts)
        present_classes = np.flatnonzero(np.bincount(labels)).tolist()
        if len(present_classes) < 2:
            return math.nan
        scores = [
            score_ranking(self.metric, probabilities[:, index], labels == index, weights)
            for index in ([self.positive_class] if num_classes == 2 else present_classes)
        ]
        return sum(scores) / len(scores)


def predict_classes(probabilities: np.ndarray, threshold: DecisionThreshold | None = None) -> np.ndarray:
    """Return the class index for each row of `probabilities`: by `threshold`, or else the most probable."""
    if threshold is None:
        return probabilities.argmax(axis=-1)
    is_positive = probabilities[..., threshold.positive_class] >= threshold.probability
    return np.where(is_positive, threshold.positive_class, 1 - threshold.positive_class)


def count_classes(
    predictions: np.ndarray, labels: np.ndarray, num_classes: int, weights: np.ndarray | None = None
) -> ClassCounts:
    def sum_by_class(indices: np.ndarray) -> np.ndarray:
        if weights is None:
            return np.bincount(indices, minlength=num_classes + 1)[:-1]
        one_hot = sparse.eye_array(num_classes + 1, format="csr")[indices]
        return (weights @ one_hot)[:, :-1]

    correct_labels = np.where(predictions == labels, labels, num_classes)  # errors go to a discarded bin
    return ClassCounts(sum_by_class(correct_labels), sum_by_class(labels), sum_by_class(predictions))


def score_class_counts(metric: str, counts: ClassCounts) -> Any:
    """Return accuracy, balanced accuracy or macro F1. A mean omits classes whose denominator is 0."""
    if metric == "accuracy":
        return counts.correct.sum(-1) / counts.actual.sum(-1)
    totals = counts.actual if metric == "balanced_accuracy" else (counts.actual + counts.predicted) / 2
    is_present = totals > 0
    class_scores = counts.correct / np.where(is_present, totals, 1)
    return class_scores.sum(-1) / is_present.sum(-1)


def score_ranking(
    metric: str, scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None = None
) -> Any:
    """Return the ROC AUC or the average precision of `scores`. Both classes must be present."""
    order = np.argsort(-scores)
    sorted_scores = scores[order]
    is_last_of_tie = np.append(sorted_scores[1:] != sorted_scores[:-1], True)
    sorted_weights = np.ones(len(order)) if weights is None else weights[:, order]
    true_positives = (sorted_weights * is_positive[order]).cumsum(-1)[..., is_last_of_tie]
    predicted_positives = sorted_weights.cumsum(-1)[..., is_last_of_tie]
    recall_steps = np.diff(true_positives, prepend=0) / true_positives[..., -1:]
    if metric == "average_precision":
        precision = true_positives / np.maximum(predicted_positives, 1e-300)
        return (recall_steps * precision).sum(-1)
    false_positives = predicted_positives - true_positives
    negatives_above = false_positives - np.diff(false_positives, prepend=0) / 2  # a tie counts as one half
    return 1 - (recall_steps * negatives_above).sum(-1) / false_positives[..., -1]


def compute_class_weights(labels: np.ndarray, num_classes: int) -> np.ndarray:
    """Return weights that give each class in `labels` the same total, with a mean of 1 over `labels`."""
    counts = np.bincount(labels, minlength=num_classes)
    return len(labels) / max(1, int(np.count_nonzero(counts))) / counts.clip(min=1)
