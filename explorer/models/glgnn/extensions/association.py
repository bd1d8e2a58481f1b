"""Tests of association between columns and a target. Every "log p-value" here is −log₁₀ p."""

import numpy as np
from scipy import sparse, special

from explorer.models.glgnn.features import FeatureMatrix

MAX_TARGET_COMPONENTS = 12  # limits the cost of a label with many classes
NUM_FOLDS = 8
PSEUDO_LABEL_SAMPLE_SIZE = 250  # the effective sample size of all pseudo-labels, per target component


def whiten_pca(values: np.ndarray, max_components: int = MAX_TARGET_COMPONENTS) -> np.ndarray:
    """Return the leading principal components of `values`: centred, uncorrelated and of unit variance."""
    centered = values - values.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh(centered.T @ centered / len(values))
    min_variance = max(1e-9, 1e-6 * variances.max(initial=0))
    components = np.flatnonzero(variances > min_variance)[-max_components:]
    projection = axes[:, components] / np.sqrt(variances[components])
    return (centered @ projection).astype(np.float32)


def compute_gamma_log_p(
    statistic: np.ndarray, null_mean: np.ndarray | float, null_variance: np.ndarray | float
) -> np.ndarray:
    """Return −log₁₀ p of a χ²-like `statistic`, under the gamma distribution with the null's moments."""
    scale = np.maximum(null_variance, 1e-12) / null_mean
    scaled = statistic.astype(np.float64) / scale
    p_values = special.gammaincc(null_mean / scale, scaled)
    clipped = np.maximum(p_values, 1e-300)
    exact = -np.log10(clipped)
    asymptotic = scaled / np.log(10)  # where p underflows
    return np.where(p_values > 1e-300, exact, asymptotic)


def test_association(
    matrix: FeatureMatrix, target: np.ndarray, feature_column_index: np.ndarray, sample_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Test each column against `target`, with Bartlett's χ² for canonical correlation.

    Args:
        matrix: [num_rows, num_features].
        target: [num_rows, num_components], from `whiten_pca`.
        feature_column_index: The column of each feature.
        sample_size: The effective number of independent rows.

    Returns:
        Each column's log p-value, and the R² of the column on `target`. Both are 0 for a constant column.
    """
    num_rows, num_components = target.shape
    if not sparse.issparse(matrix):
        matrix = matrix - matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
    squares = matrix * matrix
    variance = squares.mean(axis=0) - matrix.mean(axis=0) ** 2
    is_varying = variance > 1e-10
    variance = np.where(is_varying, variance, np.inf)
    covariance = matrix.T @ target / num_rows
    r2 = np.minimum((covariance**2).sum(axis=1) / variance, 0.99)
    statistic = -max(0, sample_size - 2 - num_components / 2) * np.log1p(-r2)

    # A rare value and a rare class coincide more often than χ² predicts. The product of their excess
    # kurtoses (Mardia's, for the target) corrects the null variance.
    feature_kurtosis = np.maximum((squares * squares).mean(axis=0) / variance**2 - 3, 0)
    squared_norms = (target**2).sum(axis=1)
    target_kurtosis = max((squared_norms**2).mean() - num_components * (num_components + 2), 0)
    null_variance = 2 * num_components + feature_kurtosis * target_kurtosis / num_rows

    def sum_by_column(values: np.ndarray | float) -> np.ndarray:
        return np.bincount(feature_column_index, values * is_varying)

    num_levels = np.maximum(sum_by_column(1.0), 1)
    dof_fraction = np.maximum(num_levels - 1, 1) / num_levels  # L levels have L − 1 degrees of freedom
    log_p_values = compute_gamma_log_p(
        dof_fraction * sum_by_column(statistic),
        dof_fraction * num_levels * num_components,
        dof_fraction * sum_by_column(null_variance),
    )
    return log_p_values, np.minimum(dof_fraction * sum_by_column(r2), 1)


def compute_product_statistics(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return (Σ xy)² / Σ (xy)² for each feature x of `left` and y of `right`.

    The statistic is self-normalised, so χ²₁ is a valid null even if a few rows dominate the sum.
    """
    return (left.T @ right) ** 2 / ((left**2).T @ right**2 + 1e-12)


def test_pseudo_label_association(
    matrix: FeatureMatrix,
    feature_column_index: np.ndarray,
    pseudo_labels: np.ndarray,
    num_labels: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return `test_association` of each column with `pseudo_labels`, which cover every row.

    That test alone is circular for a column that the model uses. So each column is also tested against a
    cross-fitted target: a linear reconstruction of the pseudo-labels from the columns outside its fold.
    The smaller log p-value is returned.
    """
    target = whiten_pca(pseudo_labels)
    (num_rows, num_components), num_columns = target.shape, int(feature_column_index.max()) + 1
    if not num_components:
        return np.zeros(num_columns), np.zeros(num_columns)
    sample_size = min(num_rows, num_labels + PSEUDO_LABEL_SAMPLE_SIZE * num_components)
    log_p_values, r2 = test_association(matrix, target, feature_column_index, sample_size)

    coefficients = matrix.T @ target / num_rows
    fold_index = np.arange(num_columns) % NUM_FOLDS
    cross_fitted_log_p_values = np.zeros(num_columns)
    for fold in np.unique(fold_index):
        in_fold = fold_index[feature_column_index] == fold
        cross_fitted_target = whiten_pca(matrix @ (coefficients * ~in_fold[:, None]))
        if cross_fitted_target.size:
            columns, local_index = np.unique(feature_column_index[in_fold], return_inverse=True)
            result = test_association(matrix[:, in_fold], cross_fitted_target, local_index, num_rows)
            cross_fitted_log_p_values[columns] = result[0]
    return np.minimum(log_p_values, cross_fitted_log_p_values), r2


def compute_fdr_threshold(log_p_values: np.ndarray, fdr: float) -> float:
    """Return the Benjamini–Hochberg threshold on `log_p_values` at false discovery rate `fdr`."""
    ranks = np.arange(1, len(log_p_values) + 1)
    thresholds = -np.log10(fdr * ranks / len(log_p_values))
    descending = np.sort(log_p_values)[::-1]
    significant = np.flatnonzero(descending > thresholds)
    return float(thresholds[significant[-1] if len(significant) else 0])
