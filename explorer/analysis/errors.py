"""A model's largest prediction errors."""

import numpy as np

from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.records import Snapshot


def find_worst_errors(data: PreprocessedDataset, snapshot: Snapshot, count: int) -> np.ndarray:
    """Return up to `count` labelled rows, by descending confidence in a wrong class, or absolute error."""
    if data.classes:
        errors = np.where(snapshot.predicted_classes != data.labels, snapshot.confidence, 0)
    else:
        errors = np.abs(snapshot.outputs[:, 0] - data.labels)
    rows = np.flatnonzero(data.labeled_mask & (errors > 0))
    order = np.argsort(-errors[rows], kind="stable")
    return rows[order[:count]]
