"""The confidence in each input edge: one minus its local false discovery rate.

The null hypothesis is that the endpoints of an edge are no more similar than two random nodes.
"""

import numpy as np
from scipy import sparse

from explorer.models.glgnn.extensions.scaling import compute_ecdf
from explorer.models.glgnn.features import FeatureMatrix

NUM_RANDOM_PAIRS = 10_000
BIN_EDGES = np.array([0, 0.5, 0.7, 0.85, 0.93, 0.97, 1])  # quantiles of the random pairs' similarity
MIN_CONFIDENCE = 0.1
MAX_NULL_FRACTION = 0.5  # with weak features every edge resembles a random pair, even in a good graph
DISTANCE_CHUNK_SIZE = 4_000_000  # in matrix entries


def compute_edge_confidence(
    edge_index: np.ndarray, embeddings: list[FeatureMatrix], generator: np.random.Generator
) -> np.ndarray:
    """Return the probability that each edge is not a random pair, from its length in each of `embeddings`."""
    num_edges = edge_index.shape[1]
    random_pairs = generator.choice(edge_index.ravel(), (2, NUM_RANDOM_PAIRS))
    pairs = np.hstack([edge_index, random_pairs])
    distances = [_compute_squared_distances(embedding, pairs) for embedding in embeddings]
    p_values = [compute_ecdf(distance, distance[num_edges:]) for distance in distances]
    similarity = -np.log(p_values).sum(axis=0)  # Fisher's method
    quantiles = compute_ecdf(similarity[:num_edges], similarity[num_edges:])
    bin_index = np.digitize(quantiles, BIN_EDGES[1:-1])
    bin_counts = np.bincount(bin_index, minlength=len(BIN_EDGES) - 1) + 0.5
    density_ratio = bin_counts / num_edges / np.diff(BIN_EDGES)  # edges to random pairs
    # With informative features the lowest bin has no true edge, so its ratio is the fraction of false edges.
    null_fraction = min(density_ratio[0], MAX_NULL_FRACTION)
    bin_confidence = np.maximum.accumulate(1 - null_fraction / density_ratio)
    return bin_confidence.clip(MIN_CONFIDENCE)[bin_index].astype(np.float32)


def _compute_squared_distances(embedding: FeatureMatrix, pairs: np.ndarray) -> np.ndarray:
    row_size = embedding.nnz // embedding.shape[0] if sparse.issparse(embedding) else embedding.shape[1]
    chunks = np.array_split(pairs, pairs.shape[1] * row_size // DISTANCE_CHUNK_SIZE + 1, axis=1)
    distances = [((embedding[source] - embedding[target]) ** 2).sum(axis=1) for source, target in chunks]
    return np.concatenate(distances).round(5)  # so that all pairs with no word in common tie
