"""Encodes parsed columns as features. A fitted encoding is stored with a model and applied to new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list, quote_text
from explorer.data.dataset import Features
from explorer.data.messages import Message
from explorer.data.readers.table import Table
from explorer.data.readers.units import TIME_UNITS, remove_unit
from explorer.data.readers.values import (
    ColumnKind,
    ParsedColumn,
    normalize_category,
    parse_categories,
    parse_dates,
    parse_numbers,
)

MAX_LEVELS = 50
_MAX_MESSAGES_PER_KIND = 5
_MIN_WORD_COLUMNS = 100
_MIN_MISSING_COUNT, _MIN_MISSING_FRACTION = 5, 0.02  # both are required for a missing indicator


@dataclass(frozen=True)
class ColumnEncoding:
    """One-hot encoding for a category. Median imputation, and optionally log(1 + x), for other kinds."""

    column: str
    kind: ColumnKind = "number"
    levels: Sequence[str] = ()  # one feature per level; any other value encodes as all zeros
    date_format: str = ""
    fill_value: float = 0.0  # replaces a missing value
    missing_indicator: bool = False  # a second feature is 1 where the value is missing
    log_transform: bool = False
    decimal: str = ""  # the decimal mark in training; empty if the cells showed none
    unit: str = ""  # the unit or time notation of the cells in training
    offset: float = 0.0  # subtracted in float64, where the cast to float32 would merge distinct values

    @classmethod
    def fit(cls, column: str, parsed: ParsedColumn, *, is_word_count: bool = False) -> ColumnEncoding:
        """Fit an encoding to `parsed`. A word count gets neither a missing indicator nor a log transform."""
        numbers, row_count = parsed.valid_numbers, len(parsed.numbers)
        if parsed.kind == "category":
            level_counts = np.bincount(numbers.astype(int))
            most_frequent = np.argsort(-level_counts, kind="stable")[:MAX_LEVELS]
            return cls(column, "category", tuple(parsed.levels[index] for index in sorted(most_frequent)))
        if not len(numbers):
            return cls(column)
        median = float(np.median(numbers))
        has_long_tail = (
            numbers.min() >= 0 and numbers.max() > 100 and np.quantile(numbers, 0.95) > 8 * (median + 1)
        )
        min_missing_count = max(_MIN_MISSING_COUNT, _MIN_MISSING_FRACTION * row_count)
        return cls(
            column,
            parsed.kind,
            date_format=parsed.date_format,
            fill_value=median,
            missing_indicator=not is_word_count and row_count - len(numbers) >= min_missing_count,
            log_transform=not is_word_count and parsed.kind == "number" and bool(has_long_tail),
            decimal=parsed.decimal,
            unit=parsed.unit,
            offset=median if not is_word_count and _loses_precision(numbers) else 0.0,
        )

    @property
    def feature_names(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.column} = {level}" for level in self.levels]
        name = f"log(1 + {self.column})" if self.log_transform else self.column
        if self.offset:
            name += f" {'−' if self.offset > 0 else '+'} {abs(self.offset):.15g}"
        return [name, f"{self.column} is empty"] if self.missing_indicator else [name]

    def parse_cells(self, cells: pa.Array, decimal: str) -> ParsedColumn:
        """Parse new `cells` as the kind that this column had in training."""
        if self.kind == "category":
            return parse_categories(cells)
        if self.kind == "date":
            return parse_dates(cells, self.date_format)
        return parse_numbers(remove_unit(cells, self.unit), decimal)

    def check_parsed_cells(self, table: Table, parsed: ParsedColumn) -> None:
        """Raise InputError if most new cells of this column in `table` failed to parse."""
        if len(parsed.unparsed_rows) > len(parsed.valid_numbers):
            raise InputError(
                f"{table.format_location(int(parsed.unparsed_rows[0]))}: {quote_text(self.column)} should "
                f"hold {self.kind}s, written as they were in training."
            )

    def transform(self, parsed: ParsedColumn) -> np.ndarray:
        """Return the features of `parsed`, of shape [num_rows, len(feature_names)]."""
        is_missing = np.isnan(parsed.numbers)
        if self.kind == "category":
            codes = np.where(is_missing, -1, parsed.numbers).astype(int)
            level_indices = np.array([*self.get_level_indices(parsed.levels), -1])  # code -1 selects the last
            return level_indices[codes, None] == np.arange(len(self.levels))
        numbers = np.where(is_missing, self.fill_value, parsed.numbers) - self.offset
        if self.log_transform:
            numbers = np.log1p(np.maximum(numbers, 0))
        if self.missing_indicator:
            return np.column_stack([numbers, is_missing])
        return numbers[:, None]

    def get_level_indices(self, levels: Sequence[str]) -> list[int]:
        """Return the index of each of `levels` in `self.levels`, or -1 for an unseen level."""
        index_by_key = {normalize_category(level): index for index, level in enumerate(self.levels)}
        return [index_by_key.get(normalize_category(level), -1) for level in levels]


def _loses_precision(numbers: np.ndarray) -> bool:
    """Return whether float32 rounds `numbers` by more than 0.1 % of their standard deviation."""
    rounding_error = abs(numbers - numbers.astype(np.float32)).max()
    return bool(np.ptp(numbers) and rounding_error > 1e-3 * numbers.std())


def encode_columns(
    encodings: Sequence[ColumnEncoding], columns: Mapping[str, ParsedColumn], row_count: int, as_sparse: bool
) -> Features:
    """Return the float32 feature matrix, of shape [row_count, num_features]."""
    blocks: list[np.ndarray] = [np.zeros((row_count, 0), np.float32)]
    blocks += [encoding.transform(columns[encoding.column]).astype(np.float32) for encoding in encodings]
    features = np.hstack(blocks)
    return sparse.csr_array(features) if as_sparse else features


def are_word_counts(columns: Sequence[ParsedColumn]) -> bool:
    """Return whether there are 100 or more sparse, non-negative columns, none with 20 % of the total."""
    if len(columns) < _MIN_WORD_COLUMNS:
        return False
    if any(parsed.kind != "number" or (parsed.valid_numbers < 0).any() for parsed in columns):
        return False
    totals = np.array([parsed.valid_numbers.sum() for parsed in columns])
    densities = [np.count_nonzero(parsed.numbers) / len(parsed.numbers) for parsed in columns]
    return has_word_count_statistics(totals, float(np.mean(densities)))


def has_word_count_statistics(column_totals: np.ndarray, density: float) -> bool:
    """Like `are_word_counts`, for non-negative columns. `density` is the fraction of non-zero cells."""
    is_wide = len(column_totals) >= _MIN_WORD_COLUMNS
    return bool(is_wide and density < 0.15 and column_totals.max() < 0.2 * column_totals.sum())


def describe_cell_repairs(table: Table, columns: Mapping[str, ParsedColumn]) -> list[Message]:
    """Report the cells of `columns` that were unparsable, missing, or spelled inconsistently."""
    messages = _describe_unparsed_cells(table, columns)
    for is_category, template in (
        (False, "Filled {} with the median, in {}."),
        (True, "Left {} without a category, in {}."),
    ):
        missing_counts = {
            name: count
            for name, parsed in columns.items()
            if (parsed.kind == "category") == is_category
            and (count := len(table) - len(parsed.valid_numbers))
        }
        if missing_counts:
            total = format_count(sum(missing_counts.values()), "empty cell")
            text = template.format(total, format_list(missing_counts))
            messages.append(Message(text, mentioned_columns=tuple(missing_counts)))
    return messages + describe_merged_spellings(columns)


def describe_merged_spellings(columns: Mapping[str, ParsedColumn]) -> list[Message]:
    return [
        Message(
            f"In {quote_text(name)}, read {format_list(parsed.merged_spellings, 3)} "
            "as the commoner spelling of the same word.",
            mentioned_columns=(name,),
        )
        for name, parsed in columns.items()
        if parsed.merged_spellings
    ][:_MAX_MESSAGES_PER_KIND]


def describe_encodings(
    encodings: Sequence[ColumnEncoding], columns: Mapping[str, ParsedColumn]
) -> list[Message]:
    selections = {
        "Encoded as one feature a category, kept or dropped together: {}.": [
            encoding.column for encoding in encodings if encoding.kind == "category"
        ],
        f"Only the {MAX_LEVELS} commonest categories have a feature in {{}}.": [
            encoding.column for encoding in encodings if len(columns[encoding.column].levels) > MAX_LEVELS
        ],
        "Read as dates, and counted in days: {}.": [
            encoding.column for encoding in encodings if encoding.kind == "date"
        ],
        "Read as numbers, without the unit in each cell: {}.": [
            encoding.column for encoding in encodings if encoding.unit not in ("", *TIME_UNITS)
        ],
        **{
            f"Read as times ({unit} or h:mm:ss), and counted in seconds: {{}}.": [
                encoding.column for encoding in encodings if encoding.unit == unit
            ]
            for unit in TIME_UNITS
        },
        "Subtracted the median, to keep small differences between large values: {}.": [
            encoding.column for encoding in encodings if encoding.offset
        ],
        "Being empty may itself be a signal, so it is a feature too in {}.": [
            encoding.column for encoding in encodings if encoding.missing_indicator
        ],
        "Put on a log scale, because a few values dwarf the rest: {}.": [
            encoding.column for encoding in encodings if encoding.log_transform
        ],
    }
    return [
        Message(template.format(format_list(names)), mentioned_columns=tuple(names))
        for template, names in selections.items()
        if names
    ]


def _describe_unparsed_cells(table: Table, columns: Mapping[str, ParsedColumn]) -> list[Message]:
    names = [name for name, parsed in columns.items() if len(parsed.unparsed_rows)]
    messages = []
    for name in names[:_MAX_MESSAGES_PER_KIND]:
        rows = columns[name].unparsed_rows
        example = table.format_cell_example(table.columns[name][rows[0]].as_py(), rows[0])
        text = (
            f"{quote_text(name)} holds {columns[name].kind}s, so {format_count(len(rows), 'other cell')}, "
            f"such as {example}, counted as empty."
        )
        messages.append(Message(text, "warning", mentioned_columns=(name,)))
    if remaining := tuple(names[_MAX_MESSAGES_PER_KIND:]):
        text = f"the same goes for {format_list(remaining)}."
        messages.append(Message(text, "warning", mentioned_columns=remaining))
    return messages
