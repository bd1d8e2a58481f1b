"""Confidence intervals of test scores, by the Bayesian bootstrap (Rubin, 1981).

Each sample gives every group of rows an exponentially distributed weight. Unlike resampling with
replacement, this never loses a rare class. An interval reflects the finite test split, not the training seed.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from explorer.config import RunSpec
from explorer.data.dataset import TEST
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.classification_metrics import DecisionThreshold, Scorer, score_ranking
from explorer.training.metrics import LinearProbe, compute_link_logits, compute_pair_cosines
from explorer.training.records import Snapshot

CONFIDENCE_LEVEL = 0.95
_MIN_SAMPLES, _MAX_SAMPLES = 200, 2000
_CHUNK_CELLS = 1_000_000  # samples × rows; bounds the memory, and above `_MIN_SAMPLES` also the time


class ConfidenceInterval(NamedTuple):
    lower: float
    upper: float


def compute_test_interval(
    data: PreprocessedDataset, spec: RunSpec, snapshot: Snapshot
) -> ConfidenceInterval | None:
    """Return the interval of the test score of `snapshot`, on any task."""
    outputs = snapshot.outputs
    if data.held_out_pairs:
        pairs = data.held_out_pairs[TEST]
        if pairs.is_edge.all() or not pairs.is_edge.any():
            return None
        score_pairs = compute_link_logits if spec.task_info.predicts_links else compute_pair_cosines
        compute_scores = partial(
            score_ranking, "roc_auc", score_pairs(outputs, pairs.edge_index), pairs.is_edge
        )
        return _bootstrap_interval(compute_scores, np.arange(len(pairs.is_edge)))
    rows = data.get_split_indices(TEST)
    outputs = (
        LinearProbe(outputs, data).predict_rows(rows) if spec.task_info.learns_embeddings else outputs[rows]
    )
    groups = None if data.groups is None else data.groups[rows]
    if not data.classes:
        return compute_r2_interval(outputs[:, 0], data.labels[rows], groups)
    scorer = Scorer.from_data(data, spec.get(RunSpec.metric, "accuracy"))
    return compute_classification_interval(scorer, outputs, data.labels[rows], snapshot.threshold, groups)


def compute_classification_interval(
    scorer: Scorer,
    probabilities: np.ndarray,
    labels: np.ndarray,
    threshold: DecisionThreshold | None = None,
    groups: np.ndarray | None = None,
) -> ConfidenceInterval | None:
    """Return the interval of `scorer`'s metric, or None if the metric is undefined.

    As a prior, each class gets one correct and one wrong pseudo-row, with a total weight of 1 for each kind.
    Without them, a class whose few rows are all correct would have no variance.
    """
    score = scorer.compute_score(probabilities, labels, threshold)
    if math.isnan(score):
        return None
    classes = np.unique(labels)
    one_hot = np.eye(probabilities.shape[1], dtype=probabilities.dtype)
    wrong_classes = np.roll(classes, 1) if len(classes) > 1 else (classes + 1) % len(one_hot)
    all_probabilities = np.vstack([probabilities, one_hot[classes], one_hot[wrong_classes]])
    all_labels = np.concatenate([labels, classes, classes])
    # Accuracy is a single proportion, and half a pseudo-row of each kind gives its Jeffreys interval.
    prior_weight = (0.5 if scorer.metric == "accuracy" else 1) / len(classes)
    interval = _bootstrap_interval(
        partial(scorer.compute_weighted_scores, all_probabilities, all_labels, threshold),
        np.arange(len(labels)) if groups is None else groups,
        np.full(2 * len(classes), prior_weight),
    )
    return interval and ConfidenceInterval(min(interval.lower, score), max(interval.upper, score))


def compute_r2_interval(
    predictions: np.ndarray, targets: np.ndarray, groups: np.ndarray | None = None
) -> ConfidenceInterval | None:
    if not len(targets) or not targets.var():
        return None
    squared_errors, centered = (predictions - targets) ** 2, targets - targets.mean()

    def compute_scores(weights: np.ndarray) -> np.ndarray:
        total_squares = weights @ centered**2 - (weights @ centered) ** 2 / weights.sum(1)
        return 1 - weights @ squared_errors / total_squares

    return _bootstrap_interval(compute_scores, np.arange(len(targets)) if groups is None else groups)


def _bootstrap_interval(
    compute_scores: Callable[[np.ndarray], np.ndarray],
    groups: np.ndarray,
    prior_weights: np.ndarray | None = None,
) -> ConfidenceInterval | None:
    """Return percentiles of `compute_scores(weights)`, or None for fewer than two groups.

    `weights` is [samples, rows], followed by one column with each mean in `prior_weights`.
    """
    group_ids, group_index = np.unique(groups, return_inverse=True)
    if len(group_ids) < 2:
        return None
    rng = np.random.default_rng(0)
    chunk_size = min(_MAX_SAMPLES, max(1, _CHUNK_CELLS // len(groups)))
    scores = []
    for _ in range(math.ceil(_MIN_SAMPLES / chunk_size)):
        weights = rng.standard_exponential((chunk_size, len(group_ids)))[:, group_index]
        if prior_weights is not None:
            pseudo_row_weights = rng.standard_gamma(prior_weights, (chunk_size, len(prior_weights)))
            weights = np.hstack([weights, pseudo_row_weights])
        scores.append(compute_scores(weights))
    tail = (1 - CONFIDENCE_LEVEL) / 2
    return ConfidenceInterval(*np.quantile(np.concatenate(scores), [tail, 1 - tail]).tolist())
