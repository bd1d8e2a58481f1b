"""The intermediate representation of every input format: named Arrow columns of strings or numbers."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config import InputError
from explorer.config.formatting import format_list, quote_text
from explorer.config.limits import check_counts
from explorer.data.messages import Message

_MAX_INTEGER_MAGNITUDE = 2.0**63


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: dict[str, pa.Array]  # an empty cell is null
    row_numbers: np.ndarray  # the 1-based position of each row in the input, for messages
    row_unit: str = "row"  # what `row_numbers` count: "row", "column", "node" or "edge"
    messages: Sequence[Message] = field(default_factory=list)
    is_undirected: bool = False  # an edge table whose source declares that the endpoints have no order
    # If set, the endpoints are row indices into a node table of this length, as in a matrix without names.
    indexed_node_count: int | None = None
    # The number of items in the input, by unit, counted before it was interpreted; see `accounting`.
    input_counts: Mapping[str, int] = field(default_factory=dict)
    derived_column_count: int = 0  # columns beyond one per input column, such as a vector's components

    def __len__(self) -> int:
        return len(self.row_numbers)

    def format_location(self, row: int | np.integer) -> str:
        """Return, for example, "data.csv, row 7"."""
        return f"{self.name}, {self.row_unit} {self.row_numbers[row]}"

    def format_cell_example(self, value: object, row: int | np.integer) -> str:
        """Return, for example, "“n/a” in row 7"."""
        return f"{quote_text(value)} in {self.row_unit} {self.row_numbers[row]}"

    def get_text(self, column: str) -> pa.Array:
        return cast_to_text(self.columns[column])

    def match_column(self, name: str) -> str | None:
        """Return the column called `name`, or else the only one with the same normalised name, or None."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if normalize_name(column) == normalize_name(name)]
        return matches[0] if len(matches) == 1 else None

    def require_column(self, name: str) -> str:
        """Return `match_column(name)`, or raise InputError with the closest column name."""
        if (column := self.match_column(str(name))) is not None:
            return column
        if closest := difflib.get_close_matches(str(name), self.columns, n=1):
            suggestion = f"Did you mean {quote_text(closest[0])}?"
        else:
            suggestion = f"It has {format_list(self.columns, 12)}."
        raise InputError(f"{self.name} has no column {quote_text(name)}. {suggestion}")

    def find_columns(self, normalized_names: Iterable[str]) -> list[str]:
        """Return the first column that matches each of `normalized_names`, in the order of those names."""
        column_by_name = {normalize_name(column): column for column in reversed(self.columns)}
        return [column_by_name[name] for name in normalized_names if name in column_by_name]


def normalize_name(name: str) -> str:
    """Return `name` in NFKC, case-folded, and without whitespace, underscores, dots and hyphens."""
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", name).casefold())


def normalize_cells(cells: pa.Array) -> pa.Array:
    """Trim whitespace and zero-width characters, normalise to NFC, and replace empty strings by null."""
    cells = pc.utf8_trim(pc.utf8_trim_whitespace(cells), "\0\u200b\ufeff")
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.utf8_normalize(cells, "NFC")
    return pc.if_else(pc.equal(cells, ""), None, cells)


def cast_to_text(cells: pa.Array) -> pa.Array:
    """Return `cells` as strings. Arrow alone would write the float id 13800000000 as 1.38e+10."""
    if not pa.types.is_floating(cells.type):
        return cells.cast(pa.string())
    is_integer = pc.and_(pc.equal(cells, pc.floor(cells)), pc.less(pc.abs(cells), _MAX_INTEGER_MAGNITUDE))
    integers = pc.if_else(is_integer, cells, None).cast(pa.int64())
    return pc.coalesce(integers.cast(pa.string()), cells.cast(pa.string()))


def format_cell(value: Any) -> str | None:
    """Return `value` as a string, or None if it is missing. 7.0 becomes "7", so both are one node id."""
    if isinstance(value, float | np.floating):
        if float(value).is_integer() and abs(float(value)) < _MAX_INTEGER_MAGNITUDE:
            return str(int(value))
        return None if math.isnan(value) else str(value)
    return None if value is None or value is pd.NA or value is pd.NaT else str(value)


def deduplicate_names(names: Iterable[str | None]) -> list[str]:
    """Return unique column names. At position n, an empty name is "column n" and a repeat gets " (n)"."""
    unique_names: dict[str, None] = {}
    for position, name in enumerate(names, start=1):
        name = " ".join((name or "").split()) or f"column {position}"
        while name in unique_names:
            name += f" ({position})"
        unique_names[name] = None
    return list(unique_names)


def build_table(name: str, columns: Iterable[tuple[Any, Any]], row_unit: str = "row") -> Table:
    """Build a table from (name, values) pairs. A column of n-vectors is expanded into n columns."""
    column_names, arrays, input_columns = [], [], list(columns)
    for column, values in input_columns:
        series = pd.Series(values, dtype=object) if isinstance(values, list) else values
        for suffix, array in _convert_column(name, series):
            column_names.append(f"{column}{suffix}")
            arrays.append(array)
    row_count = len(arrays[0]) if arrays else 0
    named_arrays = dict(zip(deduplicate_names(column_names), arrays, strict=True))
    derived_count = len(arrays) - len(input_columns)
    return Table(name, named_arrays, np.arange(row_count) + 1, row_unit, derived_column_count=derived_count)


def convert_records(name: str, records: Sequence[Mapping[Any, Any]], row_unit: str) -> Table:
    keys = dict.fromkeys(key for record in records for key in record)
    check_counts(name, features=len(keys), cells=len(keys) * len(records))
    return build_table(name, ((key, [record.get(key) for record in records]) for key in keys), row_unit)


def convert_dataframe(name: str, frame: pd.DataFrame) -> Table:
    """Convert `frame`. The levels of a non-default index become the last columns."""
    check_counts(name, cells=frame.size)
    index = frame.index
    if index.equals(pd.RangeIndex(len(frame))) and index.name is None:
        return build_table(name, frame.items())
    levels = [(label or "index", index.get_level_values(level)) for level, label in enumerate(index.names)]
    return build_table(name, [*frame.items(), *levels])


def _convert_column(table_name: str, values: Any) -> list[tuple[str, pa.Array]]:
    """Return (name suffix, array) pairs: one pair, or one per component if `values` holds vectors."""
    if isinstance(values.dtype, pd.SparseDtype):
        values = np.asarray(values)
    if values.dtype.kind in "iuf":
        if values.dtype == "float16":
            values = np.asarray(values, np.float32)
        array = pa.array(values, from_pandas=True)
        return [("", array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)]
    cells = list(values)
    widths = {len(cell) if isinstance(cell, list | np.ndarray) else 0 for cell in cells if cell is not None}
    if len(widths) == 1 and (width := widths.pop()):
        check_counts(table_name, features=width, cells=width * len(cells))
        return [
            (f" {index}", _build_text_array(None if cell is None else cell[index] for cell in cells))
            for index in range(width)
        ]
    return [("", _build_text_array(cells))]


def _build_text_array(values: Iterable[Any]) -> pa.Array:
    return normalize_cells(pa.array(map(format_cell, values), pa.string()))
