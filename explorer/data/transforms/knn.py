"""The k-nearest-neighbor graph that fixed-graph models use on a table.

The metric is Euclidean distance for dense features, and TF-IDF cosine similarity for sparse ones.
"""

import numpy as np
from scipy import sparse

from explorer.data.dataset import Features
from explorer.data.edges import to_undirected
from explorer.neighbors import MAX_EXACT_ROWS, compute_candidate_products, find_candidates

_DISTANCE_CHUNK_SIZE = 4_000_000  # entries of the distance matrix
_CANDIDATES_PER_NEIGHBOR, _NUM_PROBES = 4, 32


def find_nearest_neighbors(
    queries: Features, reference: Features, k: int, self_indices: np.ndarray | None = None
) -> np.ndarray:
    """Return exact indices [num_queries, k] into `reference`, unordered within a row.

    `self_indices` gives each query's index in `reference`, which is excluded from its neighbors.
    """
    reference_count = reference.shape[0]
    k = min(k, reference_count - (self_indices is not None))
    queries, reference, offsets = _embed_rows(queries, reference)
    neighbors = np.zeros((queries.shape[0], k), dtype=np.int64)
    chunk_rows = max(1, _DISTANCE_CHUNK_SIZE // reference_count)
    for start in range(0, len(neighbors) if k else 0, chunk_rows):
        chunk = slice(start, start + chunk_rows)
        products = queries[chunk] @ reference.T
        distances = offsets - (products.toarray() if sparse.issparse(products) else products)
        if self_indices is not None:
            distances[np.arange(len(distances)), self_indices[chunk]] = np.inf
        neighbors[chunk] = np.argpartition(distances, k - 1, axis=1)[:, :k]
    return neighbors


def find_neighbors_within(features: Features, k: int) -> np.ndarray:
    """Return each row's `k` nearest other rows, [num_rows, k]: approximate above `MAX_EXACT_ROWS` rows."""
    rows = np.arange(features.shape[0])
    if len(rows) <= MAX_EXACT_ROWS:
        return find_nearest_neighbors(features, features, k, rows)
    _, points, offsets = _embed_rows(features, features)
    candidates = find_candidates(points, _CANDIDATES_PER_NEIGHBOR * k + 1, _NUM_PROBES)
    distances = offsets[candidates] - compute_candidate_products(points, points, candidates)
    distances[candidates == rows[:, None]] = np.inf
    nearest = np.argpartition(distances, k - 1, axis=1)[:, :k]
    return np.take_along_axis(candidates, nearest, axis=1)


def build_knn_edges(features: Features, k: int, inductive_mask: np.ndarray | None = None) -> np.ndarray:
    """Return the undirected kNN edge index. Rows in `inductive_mask` are queries, but never neighbors."""
    if inductive_mask is None:
        inductive_mask = np.zeros(features.shape[0], dtype=bool)
    visible_rows, inductive_rows = np.flatnonzero(~inductive_mask), np.flatnonzero(inductive_mask)
    visible, blocks = features[visible_rows], []
    for rows, neighbors in (
        (visible_rows, find_neighbors_within(visible, k)),
        (inductive_rows, find_nearest_neighbors(features[inductive_rows], visible, k)),
    ):
        sources = np.repeat(rows, neighbors.shape[1])
        targets = visible_rows[neighbors.ravel()]
        blocks.append(np.stack([sources, targets]))
    return to_undirected(np.hstack(blocks))


def _embed_rows(queries: Features, reference: Features) -> tuple[Features, Features, np.ndarray]:
    """Return q, r and offsets such that `offsets[r] − q·r` has the same order in r as the metric."""
    if not sparse.issparse(reference):
        return queries, reference, (reference**2).sum(axis=1) / 2
    reference_count = reference.shape[0]
    document_frequency = (reference != 0).sum(axis=0)
    idf = sparse.diags_array(np.log((1 + reference_count) / (1 + document_frequency)) + 1)
    queries, reference = (queries @ idf).tocsr(), reference @ idf
    norms = np.sqrt(reference.multiply(reference).sum(axis=1))
    unit_reference = sparse.diags_array(1 / np.maximum(norms, 1e-12)) @ reference
    return queries, unit_reference.tocsr(), np.zeros(reference_count)
