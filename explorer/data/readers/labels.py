"""Reads the label column and the split column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list, quote_text
from explorer.config.limits import MAX_COUNTS, check_counts
from explorer.data.dataset import TEST, TRAIN, UNUSED, VALIDATION
from explorer.data.messages import Message
from explorer.data.readers.encoding import describe_merged_spellings
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.table import Table, format_cell, normalize_name
from explorer.data.readers.values import ParsedColumn, parse_categories

SPLIT_BY_NAME = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST, "none": UNUSED}
SPLIT_BY_NAME |= dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION)
_MAX_ARBITRARY_CLASS_NUMBERS = 12
_MIN_SCORED_CLASS_SIZE = 5


@dataclass(frozen=True, eq=False)
class LabelColumn:
    name: str
    labels: np.ndarray  # [num_rows]: class indices with -1 for missing, or floats with NaN for missing
    classes: Sequence[str]  # empty for regression
    messages: list[Message]


def holds_classes(parsed: ParsedColumn) -> bool:
    """Return whether `parsed` holds categories, a few integers, or consecutive integers from 0 or 1."""
    parsed = _mask_unlabeled_marker(parsed)
    count, numbers = parsed.unique_count, parsed.valid_numbers
    if parsed.kind != "number" or count <= 2:
        return 1 < count <= MAX_COUNTS["classes"]
    is_consecutive = numbers.min() in (0, 1) and np.ptp(numbers) == count - 1
    is_repeating = count <= max(5, len(numbers) / 2)
    has_few_values = count <= _MAX_ARBITRARY_CLASS_NUMBERS or (
        is_consecutive and count <= MAX_COUNTS["classes"]
    )
    return parsed.is_integer and is_repeating and has_few_values


def read_labels(table: Table, column: str, parsed: ParsedColumn, label_type: str | None) -> LabelColumn:
    """Read `column` as "classes" or as a "number", which is inferred if `label_type` is None."""
    subject = f"{table.name}: the label {quote_text(column)}"
    if not parsed.unique_count:
        raise ReaderError(f"{subject} is empty.", OptionHint("label", "select another column"))
    is_regression = label_type == "number" or (
        label_type is None
        and parsed.kind == "number"
        and parsed.unique_count > 1
        and not holds_classes(parsed)
    )
    if is_regression:
        if parsed.kind != "number":
            raise InputError(f"{subject} does not hold numbers, so it cannot be a regression target.")
        label = _read_regression_labels(table, column, parsed)
        is_unlabeled = np.isnan(label.labels)
    else:
        label = _read_class_labels(table, column, parsed)
        check_counts(subject, classes=len(label.classes))
        is_unlabeled = label.labels < 0
    if not is_unlabeled.any():
        return label
    markers = table.get_text(column).filter(is_unlabeled).drop_null().unique().to_pylist()
    suffix = f", counting {format_list(markers)} as empty" if markers else ""
    text = f"Without a label, and so only predicted: {format_count(is_unlabeled.sum(), 'row')}{suffix}."
    return replace(label, messages=[*label.messages, Message(text)])


def read_split(table: Table, column: str) -> np.ndarray:
    """Return TRAIN, VALIDATION, TEST or UNUSED for each row. An empty cell is UNUSED."""
    parsed = parse_categories(table.columns[column])
    for index, level in enumerate(parsed.levels):
        if normalize_name(level) not in SPLIT_BY_NAME:
            row = int(np.argmax(parsed.numbers == index))
            raise InputError(
                f"{table.format_location(row)}: the split must be train, val, test or empty, "
                f"not {quote_text(level)}."
            )
    splits = [SPLIT_BY_NAME[normalize_name(level)] for level in parsed.levels]
    codes = np.nan_to_num(parsed.numbers, nan=-1).astype(int)
    return np.array([*splits, UNUSED], dtype=np.int8)[codes]


def _mask_unlabeled_marker(parsed: ParsedColumn) -> ParsedColumn:
    """Treat -1 beside non-negative class numbers as missing, except in the scales -1/+1 and -1/0/+1."""
    numbers = parsed.valid_numbers
    if not parsed.is_integer or parsed.unique_count < 3 or numbers.min() != -1 or numbers.max() < 2:
        return parsed
    return replace(parsed, numbers=np.where(parsed.numbers == -1, np.nan, parsed.numbers))


def _read_regression_labels(table: Table, column: str, parsed: ParsedColumn) -> LabelColumn:
    if len(parsed.unparsed_rows):
        row = parsed.unparsed_rows[0]
        cell = quote_text(table.columns[column][row].as_py())
        raise InputError(
            f"{table.format_location(row)}: the label {cell} is not a number, but the other labels are."
        )
    message = Message("The label is a number to predict.", option="label_type", hint="classes says otherwise")
    return LabelColumn(column, parsed.numbers, [], [message])


def _read_class_labels(table: Table, column: str, parsed: ParsedColumn) -> LabelColumn:
    messages = []
    if parsed.kind != "number" or len(parsed.unparsed_rows):
        parsed = parse_categories(table.columns[column])
    elif parsed.unique_count > 2:
        text = "The label's numbers are read as classes."
        messages.append(Message(text, option="label_type", hint="number says otherwise"))
        parsed = _mask_unlabeled_marker(parsed)
        if np.unique(parsed.valid_numbers).tolist() == [-1, 0, 1]:
            text = "the label -1 is read as a class. If it marks unlabelled rows, empty those cells."
            messages.append(Message(text, "warning"))
    class_values, class_sizes = np.unique(parsed.valid_numbers, return_counts=True)
    classes = list(parsed.levels or (str(format_cell(value)) for value in class_values))
    if len(classes) == 1:
        text = "the label has only one class, so there is nothing to tell apart."
        messages.append(Message(text, "warning"))
    if rare := [
        name for name, size in zip(classes, class_sizes, strict=True) if size < _MIN_SCORED_CLASS_SIZE
    ]:
        text = (
            f"Classes with under five members are trained on, but can hardly be scored: {format_list(rare)}."
        )
        messages.append(Message(text))
    class_indices = np.searchsorted(class_values, parsed.numbers)
    labels = np.where(np.isnan(parsed.numbers), -1, class_indices)
    return LabelColumn(column, labels, classes, messages + describe_merged_spellings({column: parsed}))
