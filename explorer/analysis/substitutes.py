"""Finds the kept columns that substitute for a redundant one, by forward selection in a linear regression.

Only the features of training rows are used. A column can be redundant without a substitute: it is then
associated with the label, but adds too little to the kept columns for the validation rows to detect.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from explorer.analysis.selection import FeatureSelection
from explorer.data.dataset import TRAIN
from explorer.data.preprocessed import PreprocessedDataset

MAX_SUBSTITUTES = 3
MIN_R_SQUARED = 0.3  # of all substitutes together; below it, none is reported
_MIN_R_SQUARED_GAIN = 0.05  # of each substitute
_MAX_ROWS, _MAX_CANDIDATE_COLUMNS = 2000, 500


class Substitutes(NamedTuple):
    columns: tuple[int, ...] = ()  # in order of selection; empty if the kept columns do not predict it
    r_squared: float = np.nan  # adjusted for the number of features


def find_substitutes(
    data: PreprocessedDataset, selection: FeatureSelection, columns: Sequence[int] | None = None
) -> dict[int, Substitutes]:
    """Return the substitutes of the redundant ones among `columns`, which defaults to all columns."""
    redundant = np.flatnonzero(selection.drop_reasons == "redundant")
    if columns is not None:
        redundant = np.intersect1d(redundant, columns)
    if not len(redundant):
        return {}
    rows = data.get_split_indices(TRAIN)
    features = data.features[np.random.default_rng(0).permutation(rows)[:_MAX_ROWS]]

    def get_centered_features(mask: np.ndarray) -> np.ndarray:
        block = features[:, np.flatnonzero(mask)]
        values = (block.toarray() if data.is_sparse else block).astype(np.float64)
        return values - values.mean(axis=0)

    by_rank = np.argsort(selection.ranks)
    kept = by_rank[~selection.dropped_mask[by_rank]][:_MAX_CANDIDATE_COLUMNS]
    kept_mask = np.isin(data.feature_column_index, kept)
    candidates = get_centered_features(kept_mask)
    candidates /= np.linalg.norm(candidates, axis=0).clip(min=1e-12)
    candidate_columns = data.feature_column_index[kept_mask]
    return {
        column: _select_forward(
            get_centered_features(data.feature_column_index == column), candidates, candidate_columns
        )
        for column in redundant.tolist()
    }


def _select_forward(target: np.ndarray, candidates: np.ndarray, candidate_columns: np.ndarray) -> Substitutes:
    """Regress `target` on whole columns of `candidates`, by orthogonal matching pursuit."""
    num_rows, total_squares = len(target), np.square(target).sum()
    result, residuals = Substitutes((), 0.0), target
    while total_squares and candidates.size and len(result.columns) < MAX_SUBSTITUTES:
        feature_gains = np.square(candidates.T @ residuals).sum(axis=1)
        columns = (*result.columns, int(np.bincount(candidate_columns, feature_gains).argmax()))
        design = candidates[:, np.isin(candidate_columns, columns)]
        coefficients, _, rank, _ = np.linalg.lstsq(design, target, rcond=1e-5)
        residuals = target - design @ coefficients
        degrees_of_freedom = num_rows - 1 - int(rank)
        if degrees_of_freedom < 1:
            break
        r_squared = 1 - np.square(residuals).sum() / total_squares * (num_rows - 1) / degrees_of_freedom
        if r_squared < result.r_squared + _MIN_R_SQUARED_GAIN:
            break
        result = Substitutes(columns, float(r_squared))
    return result if result.r_squared >= MIN_R_SQUARED else Substitutes()
