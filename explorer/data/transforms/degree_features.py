"""Node features for a collection without any. Unlike spectral features, they mean the same in every graph."""

import numpy as np

from explorer.data.dataset import Dataset

_MAX_DEGREE = 10
DEGREE_COLUMNS = ("degree", "log(1 + degree)")
DEGREE_FEATURE_NAMES = (
    *(f"degree {degree}" for degree in range(_MAX_DEGREE)),
    f"degree {_MAX_DEGREE}+",
    DEGREE_COLUMNS[1],
)


def compute_degree_features(dataset: Dataset) -> np.ndarray:
    """Return [num_nodes, len(DEGREE_FEATURE_NAMES)], from each node's number of incoming messages."""
    degrees = np.bincount(dataset.message_edge_index[1], minlength=dataset.num_nodes)
    one_hot = np.eye(_MAX_DEGREE + 1)[np.minimum(degrees, _MAX_DEGREE)]
    return np.column_stack([one_hot, np.log1p(degrees)]).astype(np.float32)
