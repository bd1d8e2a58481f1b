"""Metrics, the link decoder and the linear probe. Importable without torch.

The metrics use NumPy directly because they run in every epoch, where scikit-learn's input validation would
cost more than a training step on a small graph. The tests compare them with scikit-learn's.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from explorer.config import InputError
from explorer.data.dataset import TRAIN, Features
from explorer.data.preprocessed import PreprocessedDataset

LOGIT_SCALE = 5.0  # inverse temperature: a cosine in [−1, 1] alone cannot give a confident logit
_MAX_PROBE_CELLS = 10_000_000  # above this, the probe is fitted on a subsample of the training rows


def compute_accuracy(predictions: np.ndarray, targets: np.ndarray) -> float:
    return int(np.count_nonzero(predictions == targets)) / len(targets)


def compute_r2(predictions: np.ndarray, targets: np.ndarray) -> float:
    """Return the coefficient of determination, 1 − MSE / Var(targets), or NaN if `targets` is constant."""
    variance = float(targets.var())
    squared_errors = (predictions - targets) ** 2
    return 1 - float(squared_errors.mean()) / variance if variance else math.nan


def compute_auroc(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """Return the probability that a positive outscores a negative, or NaN if either class is empty.

    A tie counts as one half.
    """
    positive_scores, negative_scores = scores[is_positive], np.sort(scores[~is_positive])
    if not len(positive_scores) or not len(negative_scores):
        return math.nan
    mean_below = float(negative_scores.searchsorted(positive_scores, "left").mean())
    mean_below_or_tied = float(negative_scores.searchsorted(positive_scores, "right").mean())
    return (mean_below + mean_below_or_tied) / 2 / len(negative_scores)


def compute_roc_curve(scores: np.ndarray, is_positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and true positive rates at each distinct threshold, starting at (0, 0)."""
    from sklearn.metrics import roc_curve  # slow to import, and training does not need it

    false_positive_rates, true_positive_rates, _ = roc_curve(is_positive, scores, drop_intermediate=False)
    return false_positive_rates, true_positive_rates


def compute_pair_cosines(embeddings: Any, edge_index: np.ndarray) -> Any:
    """Return z_u · z_v for each pair in `edge_index` [2, pairs], from an array or tensor of unit vectors."""
    return (_select_rows(embeddings, edge_index[0]) * _select_rows(embeddings, edge_index[1])).sum(1)


def compute_link_logits(outputs: Any, edge_index: np.ndarray) -> Any:
    """Return s (z_u · z_v − ½) + b_u + b_v, where s is `LOGIT_SCALE`.

    Each row of `outputs` is a node's embedding z followed by its bias b, which models its degree. z is a
    unit vector, which an `EdgeReadout` scales by its learned weights.
    """
    pair_biases = _select_rows(outputs[:, -1], edge_index[0]) + _select_rows(outputs[:, -1], edge_index[1])
    return LOGIT_SCALE * (compute_pair_cosines(outputs[:, :-1], edge_index) - 0.5) + pair_biases


def _select_rows(values: Any, indices: np.ndarray) -> Any:
    if isinstance(values, np.ndarray):
        return values[indices]
    import torch  # already loaded, because `values` is a tensor

    return values.index_select(0, torch.from_numpy(indices))  # its backward pass is faster than indexing's


class LinearProbe:
    """Ridge regression from fixed embeddings to the training labels, with one-hot targets for classes."""

    def __init__(self, embeddings: Features, data: PreprocessedDataset) -> None:
        self.embeddings, self.data = embeddings, data
        rows = data.get_split_indices(TRAIN)
        if not len(rows):
            raise InputError("The training split has no labelled row, so the embeddings cannot be scored.")
        rows = rows[:: len(rows) * embeddings.shape[1] // _MAX_PROBE_CELLS + 1]
        x = (embeddings[rows].toarray() if sparse.issparse(embeddings) else embeddings[rows]).astype(
            np.float64
        )
        y = self._encode_targets(rows)
        x_mean, y_mean = x.mean(axis=0), y.mean(axis=0)
        x, y = x - x_mean, y - y_mean
        # The penalty is the total variance of the embeddings, which makes the fit scale-invariant.
        penalty = (float((x**2).sum()) / len(x) + 1e-12) * np.eye(min(x.shape))
        if x.shape[1] > len(x):  # the dual form has the same solution and the smaller system
            self.weights = x.T @ np.linalg.solve(x @ x.T + penalty, y)
        else:
            self.weights = np.linalg.solve(x.T @ x + penalty, x.T @ y)
        self.bias = y_mean - x_mean @ self.weights

    def predict_rows(self, rows: np.ndarray) -> np.ndarray:
        return self.embeddings[rows] @ self.weights + self.bias

    def evaluate_split(self, split: int) -> tuple[float, float]:
        """Return the accuracy or R², and the mean squared error. Both are NaN if `split` is empty."""
        rows = self.data.get_split_indices(split)
        if not len(rows):
            return math.nan, math.nan
        predictions, targets = self.predict_rows(rows), self._encode_targets(rows)
        loss = float(((predictions - targets) ** 2).mean())
        if self.data.classes:
            return compute_accuracy(predictions.argmax(axis=1), self.data.labels[rows]), loss
        return compute_r2(predictions, targets), loss

    def _encode_targets(self, rows: np.ndarray) -> np.ndarray:
        labels = self.data.labels[rows]
        return np.eye(len(self.data.classes))[labels] if self.data.classes else labels[:, None]
