"""The training, validation and test split of the labeled rows."""

import numpy as np

from explorer.config import RunSpec
from explorer.data.dataset import (
    TEST,
    TRAIN,
    TRAIN_FRACTION,
    UNUSED,
    VALIDATION,
    VALIDATION_FRACTION,
    Dataset,
)

_REGRESSION_QUANTILES = (0.2, 0.4, 0.6, 0.8)  # the boundaries of a numeric label's strata


def draw_split(dataset: Dataset, spec: RunSpec, rng: np.random.Generator) -> np.ndarray:
    """Return TRAIN, VALIDATION, TEST or UNUSED for each label. Unlabeled rows are UNUSED."""
    rows = np.flatnonzero(dataset.labeled_mask)
    split = np.full(len(dataset.labels), UNUSED, dtype=np.int8)
    if not len(rows):
        return split
    if dataset.split is not None:
        split[rows] = dataset.split[rows]
    else:
        train_fraction = spec.get(RunSpec.train_fraction, TRAIN_FRACTION)
        split[rows] = _draw_stratified_split(dataset, rows, train_fraction, rng)
    if labels_per_class := spec.get(RunSpec.labels_per_class, 0):
        _resample_training_rows(split, dataset, labels_per_class, rng)
    return split


def _draw_stratified_split(
    dataset: Dataset, rows: np.ndarray, train_fraction: float, rng: np.random.Generator
) -> np.ndarray:
    """Order the groups so that every interval holds the strata in proportion, then cut that order.

    Without `dataset.groups`, each row is a group. `train_fraction` does not change validation or test rows.
    """
    strata = dataset.labels[rows]
    if not dataset.classes:
        boundaries = np.quantile(strata, _REGRESSION_QUANTILES)
        strata = np.digitize(strata, boundaries)
    groups = rows if dataset.groups is None else dataset.groups[rows]
    _, first_rows, row_group_index, group_sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )

    group_strata = strata[first_rows]
    sort_keys = np.empty(len(group_sizes))
    for stratum in np.unique(group_strata):
        members = rng.permutation(np.flatnonzero(group_strata == stratum))
        sort_keys[members] = (np.arange(len(members)) + rng.random()) / len(members)
        sort_keys[members[0]] = -1  # Every stratum has at least one training group.
    order = np.argsort(sort_keys, kind="stable")
    row_offsets = np.empty(len(group_sizes), dtype=np.int64)
    row_offsets[order] = np.cumsum(group_sizes[order]) - group_sizes[order]

    default_sizes = round(TRAIN_FRACTION * len(rows)), round(VALIDATION_FRACTION * len(rows))
    train_size, validation_size = dataset.split_sizes or default_sizes
    cut_points = [
        round(train_size * train_fraction / TRAIN_FRACTION),
        train_size,
        train_size + validation_size,
    ]
    intervals = np.digitize(row_offsets, cut_points)
    group_split = np.array([TRAIN, UNUSED, VALIDATION, TEST])[intervals]
    group_split[sort_keys < 0] = TRAIN
    if dataset.groups is not None:
        _fill_empty_splits(group_split, order)
    return group_split[row_group_index]


def _fill_empty_splits(group_split: np.ndarray, order: np.ndarray) -> None:
    """Move one group into the test or validation split if a few large groups have left it empty."""
    for split in (TEST, VALIDATION):
        group_counts = np.bincount(group_split, minlength=UNUSED + 1)
        is_movable: np.ndarray = group_counts[group_split] > 1
        movable_groups = [group for group in order.tolist() if is_movable[group]]
        if not group_counts[split] and movable_groups:
            group_split[movable_groups[-1]] = split


def _resample_training_rows(
    split: np.ndarray, dataset: Dataset, labels_per_class: int, rng: np.random.Generator
) -> None:
    """Modify `split` so that each class has up to `labels_per_class` training rows."""
    for label in range(len(dataset.classes)):
        members = rng.permutation(np.flatnonzero(dataset.labels == label))
        train, unused, test = (members[split[members] == value] for value in (TRAIN, UNUSED, TEST))
        # `split_sizes` leaves no row unused, so up to half of the test rows become candidates.
        test_candidates = test[: len(test) // 2 if dataset.split_sizes else 0]
        candidates = np.concatenate([train, unused, test_candidates])
        split[train] = UNUSED
        split[candidates[:labels_per_class]] = TRAIN
