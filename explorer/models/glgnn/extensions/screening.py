"""Tests of the columns against the training labels alone, run once before the first epoch."""

import numpy as np

from explorer.models.glgnn.extensions.association import (
    compute_fdr_threshold,
    compute_gamma_log_p,
    compute_product_statistics,
    test_association,
    whiten_pca,
)
from explorer.models.glgnn.features import FeatureMatrix

MAX_CANDIDATE_FEATURES = 400  # to condition on, and to test in pairs
BASIS_PENALTIES = (0, 0.5, 1, 1)  # the multiple-testing penalty of each basis function, in log₁₀ units


def expand_basis(ranks: FeatureMatrix, nonlinear: bool) -> list[FeatureMatrix]:
    """Return `ranks` and, if `nonlinear`, a quadratic and two sinusoids for non-monotonic effects."""
    if not nonlinear:
        return [ranks]
    is_interior = (ranks > ranks.min(axis=0)) & (ranks < ranks.max(axis=0))
    is_nonbinary = is_interior.any(axis=0)
    expansions = ranks**2, np.sin(1.5 * np.pi * ranks), np.cos(2 * np.pi * ranks)
    return [ranks, *(expansion * is_nonbinary for expansion in expansions)]


def test_marginal_association(
    expansions: list[FeatureMatrix], target: np.ndarray, feature_column_index: np.ndarray, sample_size: int
) -> np.ndarray:
    """Return each column's largest penalised log p-value over the `expansions` from `expand_basis`."""
    log_p_values = [
        test_association(expansion, target, feature_column_index, sample_size)[0] - penalty
        for expansion, penalty in zip(expansions, BASIS_PENALTIES, strict=False)
    ]
    return np.max(log_p_values, axis=0)


def test_conditional_association(
    expansions: list[np.ndarray],
    target: np.ndarray,
    feature_column_index: np.ndarray,
    log_p_values: np.ndarray,
    fdr: float,
) -> np.ndarray:
    """Return the marginal `log_p_values`, raised where a column matters only together with others.

    With 30 rows or more, two rounds test partial correlation given the significant columns. Pairwise
    products are then tested against the residual target.
    """
    num_rows, residual_target = len(target), target
    for _ in range(2 if num_rows >= 30 else 0):
        candidates = _get_top_features(log_p_values, feature_column_index)
        threshold = compute_fdr_threshold(log_p_values, fdr)
        candidate_log_p_values: np.ndarray = log_p_values[feature_column_index[candidates]]
        is_significant = candidate_log_p_values > threshold
        significant = candidates[is_significant]
        covariates = [expansion[:, significant] for expansion in expansions[:2]]
        basis = whiten_pca(np.hstack(covariates), num_rows // 4)
        residuals = [values - basis @ (basis.T @ values) / num_rows for values in (target, *expansions)]
        residual_target = whiten_pca(residuals[0])
        if not residual_target.size:
            return log_p_values
        sample_size = num_rows - basis.shape[1]
        partial = test_marginal_association(residuals[1:], residual_target, feature_column_index, sample_size)
        log_p_values = np.maximum(log_p_values, partial - 0.5)
    return _test_interactions(expansions[0], residual_target, feature_column_index, log_p_values)


def _test_interactions(
    ranks: np.ndarray, target: np.ndarray, feature_column_index: np.ndarray, log_p_values: np.ndarray
) -> np.ndarray:
    """Return `log_p_values`, raised by each column's best product with another, Bonferroni-corrected."""
    candidates = _get_top_features(log_p_values, feature_column_index)
    centered = ranks[:, candidates] - ranks[:, candidates].mean(axis=0)
    columns, num_components = feature_column_index[candidates], target.shape[1]
    statistics = sum(compute_product_statistics(centered * values[:, None], centered) for values in target.T)
    is_distinct_pair = columns[:, None] != columns
    max_statistics = (statistics * is_distinct_pair).max(axis=1)
    uncorrected = compute_gamma_log_p(max_statistics, num_components, 2 * num_components)
    corrected = uncorrected - np.log10(4 * len(candidates))
    result = log_p_values.copy()
    np.maximum.at(result, columns, corrected)
    return result


def _get_top_features(log_p_values: np.ndarray, feature_column_index: np.ndarray) -> np.ndarray:
    return np.argsort(-log_p_values[feature_column_index], kind="stable")[:MAX_CANDIDATE_FEATURES]
