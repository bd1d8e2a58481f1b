"""Label agreement between the endpoints of edges, and prediction agreement between two runs."""

import math
from typing import NamedTuple

import numpy as np

from explorer.data.dataset import TEST
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.classification_metrics import DecisionThreshold, predict_classes

# Two regression predictions disagree if they differ by more than this many standard deviations of the label.
REGRESSION_DISAGREEMENT_STD = 0.5


class Disagreement(NamedTuple):
    mask: np.ndarray  # [num_nodes]: where the predictions disagree
    test_count: int  # how many of those nodes are in the test split of both runs
    win_counts: tuple[int, int]  # on how many of those test nodes each run has the lower error


def compute_edge_homophily(data: PreprocessedDataset, edge_index: np.ndarray) -> float:
    """Return the fraction of same-class edges among those with two labelled endpoints; NaN if undefined."""
    is_labeled = data.labeled_mask[edge_index].all(axis=0)
    source_labels, target_labels = data.labels[edge_index[:, is_labeled]]
    if not data.classes or not source_labels.size:
        return math.nan
    return float((source_labels == target_labels).mean())


def compute_disagreement(
    first_data: PreprocessedDataset,
    first_outputs: np.ndarray,
    second_data: PreprocessedDataset,
    second_outputs: np.ndarray,
    thresholds: tuple[DecisionThreshold | None, DecisionThreshold | None] = (None, None),
) -> Disagreement:
    """Compare two runs' outputs for the same nodes. Each run's error is measured against its own labels."""
    if first_data.classes:
        first_predictions = predict_classes(first_outputs, thresholds[0])
        second_predictions = predict_classes(second_outputs, thresholds[1])
        mask = first_predictions != second_predictions
        first_errors = first_predictions != first_data.labels
        second_errors = second_predictions != second_data.labels
    else:
        first_predictions, second_predictions = first_outputs[:, 0], second_outputs[:, 0]
        threshold = REGRESSION_DISAGREEMENT_STD * np.nanstd(first_data.labels)
        mask = np.abs(first_predictions - second_predictions) > threshold
        first_errors = np.abs(first_predictions - first_data.labels)
        second_errors = np.abs(second_predictions - second_data.labels)
    test_mask = mask & (first_data.split == TEST) & (second_data.split == TEST)
    first_wins = test_mask & (first_errors < second_errors)
    second_wins = test_mask & (second_errors < first_errors)
    return Disagreement(mask, int(test_mask.sum()), (int(first_wins.sum()), int(second_wins.sum())))
