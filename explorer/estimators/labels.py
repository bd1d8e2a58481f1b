"""Validates, converts and splits the `y` of an estimator."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import column_or_1d

from explorer.config import InputError
from explorer.data.dataset import TEST, VALIDATION, Dataset
from explorer.data.readers.labels import holds_classes
from explorer.data.readers.values import ParsedColumn
from explorer.data.transforms.node_split import draw_split


def validate_labels(y: Any) -> np.ndarray:
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind == "f":
        assert_all_finite(labels, allow_nan=True, input_name="y")
    return labels


def find_markers(y: np.ndarray, unlabeled_value: Any) -> np.ndarray:
    """Return a mask of `unlabeled_value` in `y`. NumPy turns the −1 in a list of strings into "-1"."""
    markers = [] if unlabeled_value is None else [unlabeled_value, str(unlabeled_value)]
    return pd.Series(y, dtype=object).isin(markers).to_numpy()


def convert_to_numbers(y: np.ndarray) -> np.ndarray:
    return np.where(pd.isna(y), np.nan, y).astype(np.float64)


def infer_label_type(y: np.ndarray) -> str:
    if pd.api.types.infer_dtype(y) not in ("integer", "floating", "mixed-integer-float", "integer-na"):
        return "classes"
    return "classes" if holds_classes(ParsedColumn("number", convert_to_numbers(y))) else "number"


def split_labeled_rows(dataset: Dataset, validation_fraction: float, seed: Any) -> Dataset:
    """Return `dataset` with every labelled row in the training or the validation split."""
    if not 0 <= validation_fraction < 1:
        raise InputError(f"validation_fraction must be at least 0 and below 1, not {validation_fraction!r}.")
    labeled_count = int(dataset.labeled_mask.sum())
    if labeled_count < 2:
        raise InputError(f"y needs two or more labelled rows, but has {labeled_count} sample(s).")
    validation_count = int(validation_fraction * labeled_count)
    dataset = replace(dataset, split_sizes=(labeled_count - validation_count, validation_count))
    if dataset.groups is None:
        return dataset
    # A grouped split always has a test group.
    split = draw_split(dataset, dataset.create_spec(seed=seed), np.random.default_rng(seed))
    split[split == TEST] = VALIDATION
    return replace(dataset, split=split)
