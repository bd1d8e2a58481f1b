"""Ragged rows of cells, before any header is identified, and their reader for delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config import InputError
from explorer.config.formatting import format_list
from explorer.config.limits import MAX_COUNTS, check_counts
from explorer.data.messages import Message
from explorer.data.readers.table import normalize_cells

_MAX_ROWS = 2 * MAX_COUNTS["edges"] + 1000  # an edge list may contain both directions
_CELL_CHUNK_SIZE = 50_000
_DELIMITER_SAMPLE_SIZE = 200
_ROW_TYPE = pa.list_(pa.string())


class _Chunk(NamedTuple):
    cells: pa.Array
    lengths: np.ndarray
    filled_counts: np.ndarray
    trimmed_lengths: np.ndarray


class Grid:
    """Ragged rows in one flat Arrow array, which takes a tenth of the memory of Python strings.

    Attributes:
        delimiter: The field separator, or None for a worksheet.
        cells: All cells in row-major order. An empty cell is null.
        offsets: [num_rows], the index in `cells` of each row's first cell.
        lengths: [num_rows], the number of cells.
        filled_counts: [num_rows], the number of non-empty cells.
        trimmed_lengths: [num_rows], the number of cells up to the last non-empty one.
    """

    def __init__(
        self, name: str, rows: Iterator[Sequence[str | None]] | Iterator[str], delimiter: str | None = None
    ) -> None:
        """Each of `rows` is a list of cells, or a line without quotes, which Arrow splits faster."""
        self.name, self.delimiter = name, delimiter
        self.messages: list[Message] = []
        chunks, row_count, cell_count, rows_per_chunk = [_build_chunk(pa.array([], _ROW_TYPE))], 0, 0, 20
        while batch := list(islice(rows, rows_per_chunk)):
            is_lines = isinstance(batch[0], str)
            lists = pc.split_pattern(pa.array(batch), delimiter) if is_lines else pa.array(batch, _ROW_TYPE)
            row_count += len(batch)
            cell_count += len(lists.values)
            check_counts(name, cells=cell_count)
            if row_count > _MAX_ROWS:
                raise build_row_limit_error(name)
            chunks.append(_build_chunk(lists))
            rows_per_chunk = min(1000, 1 + _CELL_CHUNK_SIZE * row_count // (cell_count + 1))
        self.cells = pa.concat_arrays([chunk.cells for chunk in chunks])
        self.lengths: np.ndarray = np.concatenate([chunk.lengths for chunk in chunks])
        self.filled_counts: np.ndarray = np.concatenate([chunk.filled_counts for chunk in chunks])
        self.trimmed_lengths: np.ndarray = np.concatenate([chunk.trimmed_lengths for chunk in chunks])
        self.offsets: np.ndarray = np.cumsum(self.lengths) - self.lengths

    def get_row(self, row: int | np.integer) -> list[str | None]:
        """Return the cells of `row`, without trailing empty ones."""
        return self.cells.slice(self.offsets[row], self.trimmed_lengths[row]).to_pylist()

    def get_column(self, column: int | np.integer, rows: np.ndarray) -> pa.Array:
        """Return the cells of `column` in `rows`, with null where a row is too short."""
        return self.cells.take(pa.array(self.offsets[rows] + column, mask=self.lengths[rows] <= column))


def build_row_limit_error(name: str) -> InputError:
    limits = f"{MAX_COUNTS['nodes']:,} rows for a table and {MAX_COUNTS['edges']:,} edges for a graph"
    return InputError(f"{name} has too many rows; the limit is {limits}.")


def read_delimited(name: str, text: str) -> Grid:
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO takes four bytes per character
    delimiter = _infer_delimiter(list(islice(lines, _DELIMITER_SAMPLE_SIZE)))
    lines.seek(0)
    if delimiter != " " and '"' not in text:
        return Grid(name, lines, delimiter)
    normalized_lines = map(_normalize_whitespace_line, lines) if delimiter == " " else lines
    grid = Grid(name, _iter_csv_rows(name, normalized_lines, delimiter), delimiter)
    if delimiter == " " and (keys := sorted(set(re.findall(r"'([^'\n]+)': ", text)) - {"weight"})):
        grid.messages.append(Message(f"Edge attributes not read: {format_list(keys)}.", is_hashed=False))
    return grid


def _build_chunk(lists: pa.ListArray) -> _Chunk:
    cells = normalize_cells(lists.values)
    offsets: np.ndarray = lists.offsets.to_numpy()
    filled_indices = np.flatnonzero(cells.is_valid().to_numpy(zero_copy_only=False))
    filled_offsets: np.ndarray = np.searchsorted(filled_indices, offsets)
    filled_counts = np.diff(filled_offsets)
    padded_indices = np.append(filled_indices, 0)  # keeps index -1 valid when no cell is filled
    last_filled = padded_indices[filled_offsets[1:] - 1]
    trimmed_lengths = np.where(filled_counts, last_filled + 1 - offsets[:-1], 0)
    return _Chunk(cells, np.diff(offsets), filled_counts, trimmed_lengths)


def _normalize_whitespace_line(line: str) -> str:
    """Replace tabs by spaces, and a trailing NetworkX dictionary such as {'weight': 2} by its weight."""
    line = line.strip().replace("\t", " ")
    if line.endswith("}") and " {" in line:
        endpoints, _, attributes = line.partition(" {")
        return " ".join([endpoints, *re.findall(r"'weight': (?:np\.\w+\()?([^,})]+)", attributes)])
    return line


def _iter_csv_rows(name: str, lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    lines = (
        _remove_stray_quotes(line, delimiter) if line.startswith(("# ", "% ")) else line for line in lines
    )
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    row_number = 0
    try:
        for row_number, row in enumerate(reader, start=1):  # noqa: B007
            yield row
    except csv.Error as error:
        # `csv.Error` has no subclasses or codes, so only its text identifies the field size limit.
        cause = "a cell is too long" if "limit" in str(error) else "a quoted cell is not closed properly"
        raise InputError(f"{name}, row {row_number + 1}: {cause}. Check its quotation marks.") from None


def _remove_stray_quotes(line: str, delimiter: str) -> str:
    """Return a possible comment without its quotes if they are invalid, and would absorb the next rows."""
    try:
        next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        if (
            not re.search(f"[{delimiter}][+-]?[\\d.]+[{delimiter}]", line) or delimiter == " "
        ):  # no numeric cell
            return line.replace('"', "")
    return line


def _infer_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits the most `lines` into equally many cells.

    The comma has the lowest priority in a tie, because it may be a decimal mark.
    """
    lines = [
        line[:100_000].partition(" {'")[0]
        for line in lines
        if line.strip() and not re.match(r"[#%]+\s", line)
    ]

    def count_consistent_lines(delimiter: str) -> int:
        widths = (
            len(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for line in lines
            if delimiter in line
        )
        return max(Counter(width for width in widths if width > 1).values(), default=0)

    best = max("\t;|,", key=count_consistent_lines)
    return best if 2 * count_consistent_lines(best) >= count_consistent_lines(" ") else " "
