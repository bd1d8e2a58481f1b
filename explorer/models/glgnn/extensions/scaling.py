"""Label-free feature transforms: robust scaling for distances, and ranks for the association tests."""

import numpy as np
import torch

from explorer.models.glgnn.features import FeatureMatrix, normalize_l2, to_matrix
from explorer.models.glgnn.steps import select_features
from explorer.models.graph import Features, Graph
from explorer.models.sparse import SparseMatrix

ASINH_KNEE = 2.0  # in robust standard deviations; values beyond it are compressed
NORMAL_INTERDECILE_RANGE = 2.56  # in standard deviations


class RobustScaler:
    """Scales features so that distances between rows are meaningful.

    Dense features: asinh compresses outliers, and the one-hot features of a categorical column together get
    the variance of one column. Sparse word counts: TF-IDF.
    """

    def __init__(self, graph: Graph) -> None:
        x = graph.features
        if isinstance(x, SparseMatrix):
            document_frequency = torch.bincount(x.structure.indices, minlength=x.shape[1])
            self.scale = torch.log((1 + graph.num_nodes) / (1 + document_frequency)) + 1
            return
        quantiles = np.quantile(x.numpy(), [0.1, 0.5, 0.9], axis=0)
        low, self.median, high = torch.tensor(quantiles).float()
        std = x.std(0, correction=0)
        fallback_std = torch.where(std > 0, std, 1)
        robust_std = torch.where(high > low, (high - low) / NORMAL_INTERDECILE_RANGE, fallback_std)
        self.knee = ASINH_KNEE * robust_std
        compressed = torch.asinh((x - self.median) / self.knee)
        num_levels = torch.bincount(graph.feature_column_index)[graph.feature_column_index]
        # The lower bound stops standardisation from amplifying a rare value that asinh has compressed.
        compressed_std = compressed.std(0, correction=0).clamp(min=0.8 / ASINH_KNEE)
        self.mean, self.scale = compressed.mean(0), 1 / (compressed_std * num_levels.sqrt())

    def transform(self, x: Features) -> Features:
        if isinstance(x, SparseMatrix):
            return select_features(x, self.scale)
        return (torch.asinh((x - self.median) / self.knee) - self.mean) * self.scale


def scale_graph_features(graph: Graph, scaler: RobustScaler) -> Features:
    """Return the scaled features of `graph`. The signature suits `Graph.get_cached`."""
    return scaler.transform(graph.features)


def rank_features(graph: Graph) -> FeatureMatrix:
    """Return the outlier-free input of the association tests.

    Dense features become their ranks within each column, in (−1, 1). Word counts become unit TF-IDF rows.
    """
    if isinstance(graph.features, SparseMatrix):
        tfidf = graph.get_cached(scale_graph_features, graph.get_cached(RobustScaler))
        assert isinstance(tfidf, SparseMatrix)
        return to_matrix(normalize_l2(tfidf))
    ranks = np.empty(graph.features.shape, dtype=np.float32)
    for index, values in enumerate(graph.features.numpy().T):
        distinct_values, inverse = np.unique(values, return_inverse=True)  # sorted queries are much faster
        ranks[:, index] = (2 * compute_ecdf(distinct_values, values) - 1)[inverse]
    return ranks


def compute_ecdf(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Return the mid-rank empirical CDF of `sample` at `values`, strictly between 0 and 1."""
    ordered = np.sort(sample)
    num_below, num_at_or_below = ordered.searchsorted(values), ordered.searchsorted(values, "right")
    return (num_below + num_at_or_below + 1) / (2 * len(sample) + 2)
