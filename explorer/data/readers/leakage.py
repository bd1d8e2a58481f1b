"""Detects label leakage: columns that re-encode the label, and columns that predict it almost alone."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import gammaln, logsumexp

from explorer.data.readers.values import ParsedColumn

_SAMPLE_SIZE, _MIN_SAMPLE_SIZE = 2000, 20
_MAX_DISCRETE_LABELS = 12
_FALSE_COPY_RATE = 1e-4  # per table, for columns that are independent of the label


def find_leaking_columns(columns: Mapping[str, ParsedColumn], labels: np.ndarray) -> list[str]:
    """Return the columns that almost determine `labels` alone.

    The statistic is the total variation of the labels with the rows sorted by the column: the number of class
    changes, or the sum of absolute rank differences. A random row order gives its null value.
    """
    has_classes = labels.dtype.kind == "i"
    # Shuffled, because files are often sorted by label.
    rows = np.random.default_rng(0).permutation(_find_labeled_rows(labels))[:_SAMPLE_SIZE]
    if len(rows) < _MIN_SAMPLE_SIZE:
        return []
    targets = labels[rows]
    if not has_classes:
        targets = np.argsort(np.argsort(targets))
    target_count = len(np.unique(targets))

    def compute_variation(order: np.ndarray) -> float:
        differences = np.diff(targets[order])
        return float(np.count_nonzero(differences) if has_classes else abs(differences).sum())

    null_variation = compute_variation(np.arange(len(rows)))
    leaking = []
    for column, parsed in columns.items():
        min_variation = max(target_count, len(parsed.levels)) - 1
        threshold = min(min_variation + 0.03 * null_variation, null_variation / 3)
        if compute_variation(np.argsort(parsed.numbers[rows], kind="stable")) <= threshold:
            leaking.append(column)
    return leaking


def find_label_copies(columns: Mapping[str, ParsedColumn], labels: np.ndarray) -> list[str]:
    """Return the columns that are an exact function of `labels`, at a significant level.

    One contradicting row keeps a column, so a strong predictor is not a copy. Empty cells are tested both
    as gaps in the copy and as a value of their own.
    """
    has_classes = labels.dtype.kind == "i"
    rows = _find_labeled_rows(labels)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    sorted_labels = labels[rows]
    is_continuous = not has_classes and len(np.unique(sorted_labels)) > _MAX_DISCRETE_LABELS
    threshold = np.log(_FALSE_COPY_RATE / max(1, len(columns)))
    copies = []
    for column, parsed in columns.items():
        numbers = parsed.numbers[rows]
        is_present = ~np.isnan(numbers)
        present = numbers[is_present], sorted_labels[is_present]
        log_p_values = [_test_constant_per_label(*present)]
        if not is_present.all():
            log_p_values.append(
                _test_constant_per_label(np.where(is_present, numbers, np.inf), sorted_labels)
            )
        if is_continuous:
            log_p_values.append(_test_monotonic(*present, is_ordered=parsed.kind != "category"))
        if min(log_p_values) < threshold:
            copies.append(column)
    return copies


def _test_constant_per_label(numbers: np.ndarray, sorted_labels: np.ndarray) -> float:
    """Return the log probability that independent `numbers` are constant per label, or 0 if they are not."""
    if not len(numbers) or ((numbers[1:] != numbers[:-1]) & (np.diff(sorted_labels) == 0)).any():
        return 0.0
    log_frequencies = np.log(_count_values(numbers) / len(numbers))
    sizes, label_counts = np.unique(_count_values(sorted_labels), return_counts=True)
    return float(label_counts @ logsumexp(np.outer(sizes, log_frequencies), axis=1))


def _test_monotonic(numbers: np.ndarray, sorted_labels: np.ndarray, *, is_ordered: bool) -> float:
    """Return a bound on the log probability that independent `numbers` are monotonic in the label, or 0.

    Ties are allowed, which covers rounding and binning. Categories are ordered by their first label.
    """
    if not is_ordered:
        numbers = pd.factorize(numbers)[0]
    if not (_is_non_decreasing(numbers, sorted_labels) or _is_non_decreasing(-numbers, sorted_labels)):
        return 0.0
    counts = _count_values(numbers)
    log_orders = np.log(2) if is_ordered else gammaln(len(counts) + 1)
    log_ties = gammaln(counts + 1).sum() + gammaln(_count_values(sorted_labels) + 1).sum()
    return float(log_orders + log_ties - gammaln(len(numbers) + 1))


def _is_non_decreasing(numbers: np.ndarray, labels: np.ndarray) -> bool:
    order = np.lexsort((numbers, labels))
    return bool((np.diff(numbers[order]) >= 0).all())


def _find_labeled_rows(labels: np.ndarray) -> np.ndarray:
    is_labeled = labels >= 0 if labels.dtype.kind == "i" else ~np.isnan(labels)
    return np.flatnonzero(is_labeled)


def _count_values(numbers: np.ndarray) -> np.ndarray:
    return np.unique(numbers, return_counts=True)[1]
