"""Measures how nearly each kept column duplicates a stronger one.

Two copies of a column get the same gradient, so an L1 penalty separates them only slowly. Penalising the
weaker copy more breaks that symmetry.
"""

import torch
from torch import Tensor

MAX_FEATURES = 512  # those with the largest weights are compared
CORRELATION_EXPONENT = 16  # maps |r| = 0.95 to 0.44, and |r| = 0.8 to 0.03


def compute_duplication(x: Tensor, feature_column_index: Tensor, column_weights: Tensor) -> Tensor:
    """Return a value in [0, 1] for each column, which is 1 for a copy of a column with a larger weight."""
    column_ranks = column_weights.argsort(descending=True, stable=True).argsort()
    features = column_ranks[feature_column_index].argsort(stable=True)[:MAX_FEATURES]
    features = features[column_weights[feature_column_index[features]] > 0]
    columns = feature_column_index[features]
    normalized = torch.nn.functional.normalize(x[:, features] - x[:, features].mean(0), dim=0)
    is_stronger = column_ranks[columns] < column_ranks[columns, None]
    similarities = (normalized.T @ normalized * is_stronger) ** CORRELATION_EXPONENT
    largest = similarities.amax(1) if len(features) else torch.zeros(0)
    return torch.zeros_like(column_weights).scatter_reduce(0, columns, largest, "mean", include_self=False)
