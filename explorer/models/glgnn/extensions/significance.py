"""Tests which columns are associated with the label, and derives a prior for the selection vector."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from explorer.config import RunSpec
from explorer.models.glgnn.extensions import association, screening
from explorer.models.glgnn.extensions.label_propagation import propagate_labels
from explorer.models.glgnn.extensions.scaling import rank_features
from explorer.models.glgnn.features import FeatureMatrix
from explorer.models.graph import Graph

EFFECTIVE_NUM_TESTS = 2.5  # a column gets its best result of several correlated tests
WEIGHT_EXPONENT = 0.35  # a column's weight is its relative R² to this power
SPARSE_WEIGHT_EXPONENT = 0.1  # lower, because a rare word has a small R² even if it is predictive
MIN_SELECTED_WEIGHT = 0.1
JITTER_SCALE = 0.3  # of the per-sub-module jitter, which decorrelates the learned graphs
SPARSE_JITTER_SCALE = 0.1  # lower, because two documents have few words in common


class AssociationTests(nn.Module):
    """Every buffer but `fdr_threshold` has one entry per column. A log p-value is −log₁₀ p."""

    marginal_log_p_values: Tensor  # from `screen_columns`: against the training labels, without pseudo-labels
    log_p_values: Tensor  # over all tests, corrected for their number
    fdr_threshold: Tensor  # on `log_p_values`; zero if no column is significant

    def __init__(
        self,
        graph: Graph,
        spec: RunSpec,
        initial_selection: Tensor,
        force_in_mask: Tensor,
        force_out_mask: Tensor,
    ) -> None:
        super().__init__()
        self.graph, self.spec = graph, spec
        self.force_in_mask, self.force_out_mask = force_in_mask, force_out_mask
        self.is_sparse = not isinstance(graph.features, Tensor)
        self.feature_column_index, self.num_columns = graph.feature_column_index.numpy(), len(graph.columns)
        jitter_scale = SPARSE_JITTER_SCALE if self.is_sparse else JITTER_SCALE
        self.module_jitter = 1 - jitter_scale * (1 - initial_selection)  # [M, num_columns]
        self.register_buffer("marginal_log_p_values", torch.zeros(self.num_columns))
        self.register_buffer("log_p_values", torch.zeros(self.num_columns))
        self.register_buffer("fdr_threshold", torch.zeros(()))

    @property
    def has_significant_column(self) -> bool:
        return bool(self.fdr_threshold > 0)

    @property
    def associated_mask(self) -> Tensor:
        return (self.log_p_values > self.fdr_threshold) & self.has_significant_column

    @property
    def varying_mask(self) -> Tensor:
        """False for constant and excluded columns."""
        return self.log_p_values > 0

    def screen_columns(self, rows: np.ndarray, labels: np.ndarray) -> None:
        """Test the columns against the `labels` of the training `rows`: one-hot, or one numeric column."""
        spec, column_index = self.spec, self.feature_column_index
        ranks, target = self._get_ranks(), association.whiten_pca(labels)
        if target.size:
            nonlinear = spec.interactions and not self.is_sparse
            expansions = screening.expand_basis(ranks[rows], nonlinear)
            log_p_values = screening.test_marginal_association(expansions, target, column_index, len(rows))
            if nonlinear:
                log_p_values = screening.test_conditional_association(
                    expansions, target, column_index, log_p_values, spec.fdr
                )
            if self.graph.edge_index.numel():
                log_p_values = np.maximum(log_p_values, self._test_propagated_labels(ranks, rows, labels))
            self.marginal_log_p_values[:] = torch.from_numpy(log_p_values)

    def compute_prior(self, pseudo_labels: np.ndarray | None, num_labels: int, is_adaptive: bool) -> Tensor:
        """Update `log_p_values`, and return weights that grow with association, [M, num_columns].

        Args:
            pseudo_labels: [N, out_channels], or None to use the training labels alone.
            num_labels: The number of training labels.
            is_adaptive: Whether to lower the threshold by Storey's correction, for more power.
        """
        ranks, log_p_values = self._get_ranks(), self.marginal_log_p_values.numpy()
        r2 = np.zeros(self.num_columns)
        if pseudo_labels is not None:
            pseudo_label_log_p_values, r2 = association.test_pseudo_label_association(
                ranks, self.feature_column_index, pseudo_labels, num_labels
            )
            log_p_values = np.maximum(log_p_values, pseudo_label_log_p_values)
        selected_mask = self._update_significance(log_p_values, ranks, is_adaptive) | self.force_in_mask
        if not self.fdr_threshold:
            return selected_mask * self.module_jitter

        # χ² ≈ 2 ln 10 × (−log₁₀ p) and R² = 1 − exp(−χ² / n) convert the excess over the threshold to an R².
        excess = (self.marginal_log_p_values - self.fdr_threshold + 0.5).clamp(min=0).numpy()
        label_r2 = -np.expm1(-4.6 * excess / num_labels)
        r2 = np.maximum(r2, label_r2)
        exponent = SPARSE_WEIGHT_EXPONENT if self.is_sparse else WEIGHT_EXPONENT
        weights = torch.from_numpy((r2 / r2.max()) ** exponent).float().clamp(min=MIN_SELECTED_WEIGHT)
        return selected_mask * weights * self.module_jitter

    def _get_ranks(self) -> FeatureMatrix:
        """Return the ranked features, with the `force_out` columns zeroed so that they affect no test."""
        ranks = self.graph.get_cached(rank_features)
        is_allowed = ~self.force_out_mask.numpy()[self.feature_column_index]
        if is_allowed.all():
            return ranks
        return (ranks * is_allowed).tocsr() if self.is_sparse else ranks * is_allowed

    def _test_propagated_labels(
        self, ranks: FeatureMatrix, rows: np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        """Return log p-values against the labels propagated over the input graph, which use no column."""
        seeds = torch.from_numpy(rows), torch.from_numpy(labels), torch.ones(len(rows), 1)
        propagated = propagate_labels(self.graph.edge_index, self.graph.num_nodes, *seeds)
        target = association.whiten_pca(propagated[:, 0].numpy())
        if not target.size:
            return np.zeros(self.num_columns)
        return association.test_association(ranks, target, self.feature_column_index, len(target))[0]

    def _update_significance(
        self, max_log_p_values: np.ndarray, ranks: FeatureMatrix, is_adaptive: bool
    ) -> Tensor:
        """Set `log_p_values` and `fdr_threshold`, and return the mask of the columns above the threshold."""
        ranges = ranks.max(axis=0) - ranks.min(axis=0)
        if sparse.issparse(ranges):
            ranges = ranges.toarray()
        is_varying = np.bincount(self.feature_column_index, ranges) > 0
        corrected = max_log_p_values - np.log10(EFFECTIVE_NUM_TESTS)
        lower_bound = np.minimum(max_log_p_values, 1)  # p-values above 0.1 are left uncorrected
        log_p_values = np.maximum(corrected, lower_bound).clip(1e-3) * is_varying
        self.log_p_values[:] = torch.from_numpy(log_p_values)

        # Storey's adaptive procedure: the level fdr / π₀ still controls the false discovery rate.
        null_fraction = _estimate_null_fraction(self.marginal_log_p_values.numpy()[is_varying])
        fdr = max(self.spec.fdr, min(self.spec.fdr / null_fraction, 0.5)) if is_adaptive else self.spec.fdr
        self.fdr_threshold.zero_()
        if is_varying.any():
            self.fdr_threshold.fill_(association.compute_fdr_threshold(log_p_values[is_varying], fdr))
        if not (self.log_p_values > self.fdr_threshold).any():
            self.fdr_threshold.zero_()  # no column is significant, so every varying column is kept
        return self.log_p_values > self.fdr_threshold


def _estimate_null_fraction(max_log_p_values: np.ndarray) -> float:
    """Return Storey's π₀: twice the fraction of the columns below the median of the null distribution."""
    null_median = -np.log10(1 - 0.5 ** (1 / EFFECTIVE_NUM_TESTS))
    return (1 + 2 * (max_log_p_values < null_median).sum()) / (1 + len(max_log_p_values))
