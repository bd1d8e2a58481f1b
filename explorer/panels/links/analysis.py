"""An embedding's training samples and quality, and the ROC and precision-recall curves of link scores."""

import math
import warnings
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from scipy import sparse

from explorer.data.dataset import TEST, Features
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.metrics import LinearProbe, compute_roc_curve

if TYPE_CHECKING:
    from explorer.training.context import ModelContext
    from explorer.training.tasks.embedding import Embedding

_MAX_CLUSTERED_NODES = 3000
_MAX_CURVE_POINTS = 300


class EmbeddingQuality(NamedTuple):
    probe_score: float  # the test accuracy or R² of a linear probe
    nmi: float  # normalised mutual information between k-means clusters and classes; NaN without classes


def get_training_sample(context: ModelContext, node: int, epoch: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the random walk from `node` in `epoch`, and the negative samples of its batch.

    Both are empty if `node` has no training edge.
    """
    task = cast("Embedding", context.task)
    for walks, negatives in task.sample_walks(context.create_epoch_rng(epoch)):
        if node in walks[0]:
            return walks[:, walks[0] == node][:, 0], negatives
    return np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)


def find_nearest_nodes(embeddings: np.ndarray, node: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` nodes most similar to `node`, and their cosines. Rows must have unit length."""
    cosines = embeddings @ embeddings[node]
    order = np.argsort(-cosines, kind="stable")
    nearest = order[order != node][:count]
    return nearest, cosines[nearest]


def evaluate_embedding(context: ModelContext) -> EmbeddingQuality:
    return _evaluate_vectors(context.task.postprocess(context.evaluate()[0]), context.data)


def evaluate_input_features(data: PreprocessedDataset) -> EmbeddingQuality:
    """Evaluate the model's input as a baseline. Sparse rows get unit length, as embeddings have."""
    from sklearn.preprocessing import normalize

    return _evaluate_vectors(normalize(data.features) if data.is_sparse else data.features, data)


def compute_roc_points(scores: np.ndarray, is_edge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and true positive rates from (0, 0) to (1, 1), downsampled for plotting."""
    return _downsample_curve(*compute_roc_curve(scores, is_edge))


def compute_precision_recall_points(scores: np.ndarray, is_edge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return recall, increasing from 0, and precision, downsampled for plotting."""
    from sklearn.metrics import precision_recall_curve

    precision, recall, _ = precision_recall_curve(is_edge, scores)
    precision[-1] = precision[-2]  # scikit-learn's precision of 1 at recall 0 belongs to no threshold
    return _downsample_curve(recall[::-1], precision[::-1])


def _downsample_curve(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep the starting point and at most _MAX_CURVE_POINTS evenly spaced thresholds."""
    thresholds = np.linspace(1, len(x) - 1, _MAX_CURVE_POINTS).round().astype(int)
    indices = np.union1d([0], thresholds)
    return x[indices], y[indices]


def _evaluate_vectors(vectors: Features, data: PreprocessedDataset) -> EmbeddingQuality:
    from sklearn.cluster import KMeans
    from sklearn.metrics import normalized_mutual_info_score

    probe_score = LinearProbe(vectors, data).evaluate_split(TEST)[0]
    rows = np.random.default_rng(0).permutation(np.flatnonzero(data.labeled_mask))[:_MAX_CLUSTERED_NODES]
    if not 0 < len(data.classes) <= len(rows):
        return EmbeddingQuality(probe_score, math.nan)
    points = vectors[rows]
    if sparse.issparse(points):
        points.indices, points.indptr = sparse.safely_cast_index_arrays(points)
    with warnings.catch_warnings(action="ignore"):  # KMeans warns of fewer distinct points than clusters
        clusters = KMeans(len(data.classes), n_init=3, random_state=0).fit_predict(points)
    return EmbeddingQuality(probe_score, normalized_mutual_info_score(data.labels[rows], clusters))
