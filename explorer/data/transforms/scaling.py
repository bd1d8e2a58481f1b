"""Unsupervised feature scaling."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from explorer.data.dataset import Features


@dataclass(frozen=True)
class FeatureScaler:
    """Standardizes dense features. Sparse rows are L1-normalized instead, without `mean` or `scale`."""

    mean: np.ndarray  # [num_features]
    scale: np.ndarray  # [num_features]

    @classmethod
    def fit(cls, features: Features, feature_column_index: np.ndarray) -> FeatureScaler:
        if sparse.issparse(features):
            return cls(np.zeros(features.shape[1]), np.ones(features.shape[1]))
        std = features.std(axis=0, dtype=np.float64)
        # The one-hot features of a column have one common scale, from their total variance. Standardized
        # separately, thirty rare categories would outweigh thirty numeric columns in every distance.
        column_widths = np.bincount(feature_column_index)
        is_binary = ((features == 0) | (features == 1)).all(axis=0)
        is_one_hot = (column_widths[feature_column_index] > 1) & is_binary
        column_variance = np.bincount(feature_column_index, is_one_hot * std**2)
        column_std = np.sqrt(column_variance)[feature_column_index]
        one_hot_scale = 0.7 * np.maximum(column_std, 0.5)
        scale = np.where(is_one_hot, one_hot_scale, std)
        return cls(features.mean(axis=0, dtype=np.float64), np.where(scale > 0, scale, 1))

    def transform(self, features: Features) -> Features:
        if sparse.issparse(features):
            row_norms = np.asarray(abs(features).sum(axis=1)).ravel()
            divisor = np.where(row_norms > 0, row_norms, 1)
            normalized = sparse.diags_array(1 / divisor) @ features
            return normalized.astype(np.float32).tocsr().sorted_indices()
        return ((features - self.mean) / self.scale).astype(np.float32, order="C")
