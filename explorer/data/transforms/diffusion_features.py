"""Structural node features for a graph without input features."""

import numpy as np
from scipy import sparse

from explorer.data.edges import build_adjacency
from explorer.data.transforms.normalization import normalize_symmetric

_DIFFUSION_STEPS = (8, 32, 128)
_FEATURES_PER_SCALE = 32
_ROW_NORM = 0.3  # A small norm keeps a model from overfitting its few labels.


def compute_diffusion_features(
    edge_index: np.ndarray, num_nodes: int, weights: np.ndarray | None
) -> np.ndarray:
    """Return Gaussian signals [num_nodes, 96] diffused by P = 0.25 I + 0.75 D^-1/2 A D^-1/2.

    Each block of 32 features stops after one of _DIFFUSION_STEPS, so nodes of one community are similar at
    any community size. A fixed number of eigenvectors would suit one size, which is unknown.
    """
    adjacency = build_adjacency(edge_index, num_nodes, weights)
    operator = 0.25 * sparse.eye_array(num_nodes) + normalize_symmetric(adjacency, 0.75)
    operator = operator.astype(np.float32).tocsr()
    shape = (num_nodes, _FEATURES_PER_SCALE * len(_DIFFUSION_STEPS))
    signals = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    sqrt_degree = np.sqrt(adjacency.sum(axis=1))
    signals[sqrt_degree == 0] = 0
    # Every signal converges to the leading eigenvector, which therefore carries no information.
    leading_eigenvector = sqrt_degree / (np.linalg.norm(sqrt_degree) or 1)
    blocks = []
    for step_count in np.diff(_DIFFUSION_STEPS, prepend=0):
        for _ in range(step_count):
            signals = operator @ signals
        projection = np.outer(leading_eigenvector, leading_eigenvector @ signals)
        signals = signals - projection.astype(np.float32)
        signals /= abs(signals).max() or 1  # prevents underflow in a graph with a large spectral gap
        blocks.append(_normalize_rows(signals[:, :_FEATURES_PER_SCALE]))
        signals = np.ascontiguousarray(signals[:, _FEATURES_PER_SCALE:])
    return _normalize_rows(np.hstack(blocks))


def propagate_features_to_new_nodes(
    features: np.ndarray, adjacency: sparse.csr_array, num_hops: int = 3
) -> np.ndarray:
    """Return the normalized neighbor mean for each node of `adjacency` after the rows of `features`."""
    new_features = np.zeros((adjacency.shape[0] - len(features), features.shape[1]), dtype=np.float32)
    for _ in range(num_hops):
        all_features = np.vstack([features, new_features])
        new_features = _normalize_rows(adjacency[len(features) :] @ all_features)
    return new_features


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (_ROW_NORM * vectors / np.maximum(norms, 1e-12)).astype(np.float32)
