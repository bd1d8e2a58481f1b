"""Finds duplicate rows, and tests whether the columns' own distributions explain them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explorer.data.readers.values import ParsedColumn

_MAX_DISCRETE_LEVELS = 20
_MAX_PARENT_CANDIDATES = 40
_MAX_COLUMNS_WITH_PARENTS = 100


def group_duplicate_rows(columns: Sequence[ParsedColumn], row_count: int) -> np.ndarray:
    """Return a group index for each row, equal for rows that agree in all `columns`."""
    groups = np.zeros(row_count, dtype=np.int64)
    for parsed in columns:
        groups = pd.factorize(groups * row_count + _factorize_column(parsed))[0]
        if groups.max() == row_count - 1:
            break
    return groups


def has_excess_duplicates(columns: Sequence[ParsedColumn], groups: np.ndarray) -> bool:
    """Return whether significantly more rows have a duplicate than independently sampled rows would."""
    observed = np.count_nonzero(_count_equal(groups) > 1)
    probabilities = _estimate_row_probabilities(columns, groups)
    expected = (1 - (1 - probabilities) ** (len(groups) - 1)).sum()
    # Collisions come in pairs, which doubles the Poisson variance. The 10 % allows for model error.
    return bool(observed > 1.1 * expected + 3 * np.sqrt(2 * expected))


def _estimate_row_probabilities(columns: Sequence[ParsedColumn], groups: np.ndarray) -> np.ndarray:
    """Return each row's leave-one-out probability under a dependence tree over the columns.

    A discrete column is conditioned on the earlier discrete column that predicts it best, so that
    correlated categories are not mistaken for copying.
    """
    first_rows = np.unique(groups, return_index=True)[1]
    probabilities = np.ones(len(groups))
    parents: list[np.ndarray] = []
    for parsed in columns:
        codes = _factorize_column(parsed)
        is_discrete = parsed.unique_count <= _MAX_DISCRETE_LEVELS
        if not is_discrete and parsed.kind == "number" and not parsed.is_integer:
            # Count a continuous value once per distinct row, or copies would inflate their own probability.
            probabilities *= (np.bincount(codes[first_rows])[codes] - 1) / len(first_rows)
            continue
        marginal = (_count_equal(codes) - 1) / (len(codes) - 1)
        estimates = [marginal]
        if is_discrete and len(columns) <= _MAX_COLUMNS_WITH_PARENTS:
            estimates += [
                (_count_equal(parent * (codes.max() + 1) + codes) - 1 + marginal) / _count_equal(parent)
                for parent in parents[-_MAX_PARENT_CANDIDATES:]
            ]
            parents.append(codes)
        probabilities *= max(estimates, key=_compute_log_likelihood)
    return probabilities


def _compute_log_likelihood(probabilities: np.ndarray) -> float:
    return float(np.log(probabilities + 1e-12).sum())


def _factorize_column(parsed: ParsedColumn) -> np.ndarray:
    return pd.factorize(parsed.numbers, use_na_sentinel=False)[0]


def _count_equal(codes: np.ndarray) -> np.ndarray:
    """Return, for each element of `codes`, how many elements equal it."""
    return np.bincount(codes)[codes]
