"""Paired comparison of two sets of scores that come from the same seeds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

CONFIDENCE_LEVEL = 0.95


class PairedDifference(NamedTuple):
    """The mean of the paired differences and its confidence interval [`low`, `high`]."""

    mean: float
    low: float
    high: float
    pair_count: int

    @property
    def sign(self) -> int:
        """+1 if the interval lies above zero, -1 if it lies below, and 0 if it contains zero."""
        return int(self.low > 0) - int(self.high < 0)

    @property
    def is_significant(self) -> bool:
        return self.sign != 0


def compute_paired_difference(
    first: Sequence[float | None], second: Sequence[float | None]
) -> PairedDifference:
    """Return the mean of `first - second` with its Student's t interval.

    Pairs with a missing score are skipped. With fewer than two pairs, the interval is unbounded.
    """
    differences = np.array(first, dtype=float) - np.array(second, dtype=float)
    differences = differences[~np.isnan(differences)]
    pair_count = len(differences)
    mean = float(differences.mean()) if pair_count else math.nan
    if pair_count < 2:
        return PairedDifference(mean, -math.inf, math.inf, pair_count)
    t_quantile = stdtrit(pair_count - 1, (1 + CONFIDENCE_LEVEL) / 2)
    margin = float(t_quantile * differences.std(ddof=1) / math.sqrt(pair_count))
    return PairedDifference(mean, mean - margin, mean + margin, pair_count)
