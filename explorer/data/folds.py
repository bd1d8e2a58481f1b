"""Builds the folds of a cross-validation: one data set per fold, encoded without its held-out rows."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from explorer.config import InputError, RunSpec, Setting
from explorer.config.formatting import format_count
from explorer.data.dataset import TEST, TRAIN, UNUSED, VALIDATION, Dataset
from explorer.data.readers.columns import parse_columns
from explorer.data.readers.encoding import ColumnEncoding, encode_columns
from explorer.data.readers.leakage import find_label_copies
from explorer.data.readers.values import ParsedColumn

FOLD_COUNT = Setting("folds", "Folds", 5, "The number of cross-validation folds.", 2, 20)
_INNER_FOLD_COUNT = 5  # one fifth of the rows outside a fold become its validation split
_MAX_REGRESSION_STRATA = 5


class Fold(NamedTuple):
    dataset: Dataset  # its test split is the held-out fold
    spec: RunSpec


def create_folds(dataset: Dataset, spec: RunSpec, fold_count: int) -> list[Fold]:
    """Return stratified, grouped folds that train with the settings and the seed of `spec`.

    Raises `InputError` if the task or the data cannot be cross-validated.
    """
    if spec.is_pretrained:
        raise InputError("Cross-validation retrains the model, so it needs a factory, not a trained module.")
    if not spec.task_info.predicts_labels:
        raise InputError(f"Cross-validation needs a task that predicts labels, not task={spec.task}.")
    if spec.get(RunSpec.train_fraction, RunSpec.train_fraction.default) != RunSpec.train_fraction.default:
        raise InputError(
            f"label_share={spec.train_fraction} does not apply to cross-validation, in which the number of "
            "folds determines the training fraction."
        )
    if dataset.generator:
        dataset = dataset.generator(*(spec.values[key] for key in dataset.generator_parameters))
    dataset = replace(dataset, generator=None, split_sizes=None, is_fold=True)
    if spec.get(RunSpec.shuffle_labels, False):  # before the split, so that the folds remain stratified
        labels = dataset.labels.copy()
        rng = np.random.default_rng(spec.seed)
        labels[dataset.labeled_mask] = rng.permutation(labels[dataset.labeled_mask])
        dataset = replace(dataset, labels=labels)
        spec = replace(spec, settings=tuple((spec.values | {RunSpec.shuffle_labels.key: False}).items()))
    splits = draw_fold_splits(dataset, FOLD_COUNT.parse(fold_count), spec.seed)
    source = dataset.source_tables
    columns = parse_columns(source.nodes, source.options) if source and source.encodings else {}
    folds = []
    for split in splits:
        fold_dataset = replace(dataset, split=split)
        if columns:
            fold_dataset = _refit_encodings(fold_dataset, columns)
        folds.append(Fold(fold_dataset, replace(spec, data_fingerprint=fold_dataset.fingerprint)))
    return folds


def draw_fold_splits(dataset: Dataset, fold_count: int, seed: int) -> list[np.ndarray]:
    """Return one split per fold. Each labelled row is a test row in exactly one of them.

    A fixed split is replaced, except that its unused rows stay unused.
    """
    is_used = dataset.labeled_mask
    if dataset.split is not None:
        is_used = is_used & (dataset.split != UNUSED)
    rows = np.flatnonzero(is_used)
    unit_count = _count_units(dataset, rows)
    if unit_count < (min_count := max(4 if fold_count == 2 else 3, fold_count)):
        noun = "labelled row" if dataset.groups is None else "group"
        raise InputError(
            f"folds={fold_count} needs at least {format_count(min_count, noun)}, "
            f"and {dataset.name} has {unit_count:,}."
        )
    splits = []
    for test_rows in _partition_rows(dataset, rows, fold_count, seed):
        remaining_rows = np.setdiff1d(rows, test_rows)
        split = np.full(len(dataset.labels), UNUSED, dtype=np.int8)
        split[remaining_rows], split[test_rows] = TRAIN, TEST
        if (inner_count := min(_INNER_FOLD_COUNT, _count_units(dataset, remaining_rows))) > 1:
            split[_partition_rows(dataset, remaining_rows, inner_count, seed)[0]] = VALIDATION
        splits.append(split)
    return splits


def _count_units(dataset: Dataset, rows: np.ndarray) -> int:
    """Return the number of groups in `rows`. Without groups, each row is one."""
    return len(rows) if dataset.groups is None else len(np.unique(dataset.groups[rows]))


def _partition_rows(dataset: Dataset, rows: np.ndarray, part_count: int, seed: int) -> list[np.ndarray]:
    """Partition `rows` into `part_count` non-empty parts, stratified unless the strata are too small."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

    strata = dataset.labels[rows]
    if not dataset.classes:
        stratum_count = min(_MAX_REGRESSION_STRATA, len(rows) // part_count)
        ranks = strata.argsort(kind="stable").argsort()
        strata = ranks * stratum_count // len(rows)
    groups = rows if dataset.groups is None else dataset.groups[rows]

    def split_rows(splitter_class: type) -> list[np.ndarray]:
        splitter = splitter_class(part_count, shuffle=True, random_state=seed)
        # scikit-learn warns about classes with fewer rows than folds, and about unused `groups`.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return [rows[indices] for _, indices in splitter.split(rows, strata, groups)]

    if np.bincount(strata).max() >= part_count:
        parts = split_rows(StratifiedKFold if dataset.groups is None else StratifiedGroupKFold)
        if all(map(len, parts)):
            return parts
    return split_rows(GroupKFold)


def _refit_encodings(dataset: Dataset, columns: Mapping[str, ParsedColumn]) -> Dataset:
    """Fit the column encodings, and repeat the label-copy check, without the test rows of `dataset`.

    A column that is a copy of the label in the remaining rows becomes constant, so that the columns of all
    folds stay aligned.
    """
    assert dataset.split is not None
    row_mask = dataset.split != TEST
    label_mask = row_mask
    if dataset.node_graph_index is not None:
        row_mask = row_mask[dataset.node_graph_index]
    visible = {
        name: replace(columns[name], numbers=columns[name].numbers[row_mask]) for name in dataset.columns
    }
    encodings = [_fit_encoding(name, parsed, dataset.is_sparse) for name, parsed in visible.items()]
    if dataset.node_graph_index is None:
        source = dataset.source_tables
        requested = {source.nodes.match_column(str(name)) for name in source.options.feature}
        optional = {name: parsed for name, parsed in visible.items() if name not in requested}
        zeros = ParsedColumn("number", np.zeros(dataset.num_nodes))
        copies = dict.fromkeys(find_label_copies(optional, dataset.labels[label_mask]), zeros)
        encodings = [ColumnEncoding(item.column) if item.column in copies else item for item in encodings]
        columns = {**columns, **copies}
    widths = [len(encoding.feature_names) for encoding in encodings]
    return replace(
        dataset,
        features=encode_columns(encodings, columns, dataset.num_nodes, dataset.is_sparse),
        feature_names=[name for encoding in encodings for name in encoding.feature_names],
        feature_column_index=np.repeat(np.arange(len(encodings)), widths),
        source_tables=None,
    )


def _fit_encoding(column: str, parsed: ParsedColumn, is_word_count: bool) -> ColumnEncoding:
    """Like `ColumnEncoding.fit`, for a subset of the rows in which some levels may not occur."""
    if parsed.kind != "category":
        return ColumnEncoding.fit(column, parsed, is_word_count=is_word_count)
    codes, compact_codes = np.unique(parsed.valid_numbers.astype(int), return_inverse=True)
    if not len(codes):
        return ColumnEncoding(column, "category", ("",))  # matches no cell, so the feature is constant
    levels = tuple(parsed.levels[code] for code in codes)
    return ColumnEncoding.fit(column, replace(parsed, numbers=compact_codes.astype(float), levels=levels))
