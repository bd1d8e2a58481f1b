"""A model's feature selection, and permutation importance."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from explorer.data.dataset import VALIDATION, Features
from explorer.models.records import FeatureSelectionRecord, PathRecord, require_record
from explorer.training.metrics import compute_auroc
from explorer.training.records import Snapshot

if TYPE_CHECKING:
    from explorer.training.context import ModelContext

_PERMUTATION_REPEATS = 3
_MAX_PERMUTATION_SECONDS = 8  # CPU time


@dataclass(frozen=True)
class FeatureSelection:
    """The selection weights of one snapshot."""

    module_weights: np.ndarray  # [num_modules, num_columns], absolute values
    log_p_values: np.ndarray | None  # [num_columns], -log10 p; None without association tests
    fdr_threshold: float  # Benjamini–Hochberg threshold on log_p_values; 0 if no column is significant
    drop_reasons: np.ndarray  # [num_columns]; "" for a kept column
    ranks: np.ndarray  # [num_columns], from 1
    path: PathRecord | None

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> FeatureSelection:
        record = require_record(snapshot.record, FeatureSelectionRecord)
        return cls(
            np.abs(record.selection),
            record.log_p_values,
            record.fdr_threshold,
            record.drop_reasons,
            record.ranks,
            record.path,
        )

    @property
    def weights(self) -> np.ndarray:
        """Each column's maximum weight over the sub-modules."""
        return self.module_weights.max(axis=0)

    @property
    def dropped_mask(self) -> np.ndarray:
        return self.weights == 0

    def rank_columns(self, module: int | None = None) -> np.ndarray:
        """Return the column indices by descending weight, with ties broken by rank."""
        weights = self.weights if module is None else self.module_weights[module]
        return np.lexsort((self.ranks, -weights))


def compute_selection_auroc(weights: np.ndarray, noise_mask: np.ndarray) -> float:
    """Return the probability that a real column has a higher weight than a noise column (ties count half)."""
    return compute_auroc(weights, ~noise_mask)


def compute_permutation_importance(context: ModelContext, columns: tuple[int, ...]) -> dict[int, float]:
    """Return the mean decrease in validation score when each of `columns` is permuted.

    Columns that are not reached within `_MAX_PERMUTATION_SECONDS` are missing from the result.
    """
    from explorer.models.graph import to_features

    data, rng, start_time = context.data, np.random.default_rng(0), time.process_time()

    def compute_score(features: Features) -> float:
        outputs, _ = context.evaluate(context.graph.with_features(to_features(features)))
        return context.task.score_split(outputs, VALIDATION)

    baseline_score = compute_score(data.features)
    scores: dict[int, list[float]] = {}
    for column in columns * _PERMUTATION_REPEATS:
        if time.process_time() - start_time > _MAX_PERMUTATION_SECONDS:
            break
        column_features = data.features * (data.feature_column_index == column)
        indexable_features = column_features.tocsr() if data.is_sparse else column_features
        permuted = data.features - column_features + indexable_features[rng.permutation(data.num_nodes)]
        score = compute_score(sparse.csr_array(permuted) if data.is_sparse else permuted)
        scores.setdefault(column, []).append(score)
    return {column: baseline_score - float(np.mean(values)) for column, values in scores.items()}
