"""Extracts the table from a grid: skips comments, titles and footers, and detects the header."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list
from explorer.config.limits import MAX_COUNTS, check_counts
from explorer.data.messages import Message
from explorer.data.readers.edge_list import (
    EXPLICIT_SOURCE_NAMES,
    EXPLICIT_TARGET_NAMES,
    SOURCE_NAMES,
    TARGET_NAMES,
)
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.grid import Grid
from explorer.data.readers.options import ROLE_OPTIONS, ReaderOptions
from explorer.data.readers.table import Table, deduplicate_names, normalize_name
from explorer.data.readers.values import is_missing, is_number
from explorer.data.readers.vectors import expand_vector_columns

type Row = list[str | None]

_SAMPLE_SIZE = 100
_MAX_TESTED_COLUMNS = 50
_MAX_TITLE_ROWS, _MAX_FOOTER_ROWS = 30, 10
# Normalised names that indicate a header. Single letters are excluded, because they are plausible node ids.
_HEADER_NAMES = {*SOURCE_NAMES, *TARGET_NAMES} - {"u", "v"}
_HEADER_NAMES |= {"id", "name", "label", "class", "sample", "gene", "smiles", "graphid"}


def extract_table(grid: Grid, options: ReaderOptions) -> Table:
    messages = list(grid.messages)
    rows = _drop_comments(grid, messages)
    if not len(rows):
        raise InputError(f"{grid.name} is empty.")
    width = _compute_median_length(grid.trimmed_lengths[rows[-_SAMPLE_SIZE:]])
    if options.transpose:
        check_counts(grid.name, nodes=width - len(ROLE_OPTIONS))
    else:
        check_counts(grid.name, features=width - len(ROLE_OPTIONS))
    rows = _drop_titles_and_footers(grid, rows, width, options, messages)

    header, body_rows = grid.get_row(rows[0]), rows[1:]
    has_header = options.header
    if has_header is None:
        has_header = options.transpose or _is_header(grid, header, body_rows, options)
    if not has_header:
        text = f"{grid.name} has no header: its first row is data."
        messages.append(Message(text, option="header", hint="says otherwise"))
        header, body_rows = [], rows
    if not len(body_rows):
        raise InputError(f"{grid.name} has a header but no rows below it.")
    if has_header and not options.transpose:
        body_rows = _drop_extra_headers(grid, header, body_rows, messages)

    has_row_names = has_header and _has_row_names(grid, rows[0], body_rows)
    if has_row_names:
        header, width = ["index", *header], int(grid.lengths[body_rows[0]])
        messages.append(Message("The header is one cell short, so the first column is read as row names."))
    else:
        width = _validate_width(grid, rows[0], body_rows, has_header)
    check_counts(grid.name, cells=width * len(body_rows))
    row_count = int(np.count_nonzero(grid.filled_counts))
    column_count = max(len(header), int(grid.trimmed_lengths[body_rows].max(initial=0)))
    if options.transpose:
        if not has_header:
            header, body_rows = grid.get_row(rows[0]), rows[1:]
        table = _build_transposed_table(grid, header, body_rows, messages)
        return replace(table, input_counts={"row": row_count, "column": column_count - 1})
    table = _build_table(grid, header + [None] * (column_count - len(header)), body_rows, messages)
    table = replace(table, input_counts={"row": row_count - has_header, "column": column_count})
    named_columns = [getattr(options, option) for option in ROLE_OPTIONS.values()]
    named_columns += [*options.ignore, *options.categorical]
    return expand_vector_columns(
        table, _HEADER_NAMES | {normalize_name(str(name)) for name in named_columns if name}
    )


def _build_table(grid: Grid, header: Row, body_rows: np.ndarray, messages: list[Message]) -> Table:
    """Return the table of `body_rows`, without the columns that have neither a name nor a value."""
    columns = {}
    for index, name in enumerate(deduplicate_names(header)):
        cells = grid.get_column(index, body_rows)
        if header[index] or cells.null_count < len(cells):
            columns[name] = cells
    if blank_count := len(header) - len(columns):
        text = f"Skipped {format_count(blank_count, 'blank column')}."
        messages.append(Message(text, omitted_counts={"column": blank_count}, is_hashed=False))
    return Table(grid.name, columns, body_rows + 1, messages=messages)


def _drop_comments(grid: Grid, messages: list[Message]) -> np.ndarray:
    """Return the indices of the rows that are neither empty nor comments.

    `# text` is a comment unless its row resembles the data, as "# of rooms,7,5" may. `#tag` is one only if
    its row has an atypical length, because it may be an id.
    """
    rows = np.flatnonzero(grid.filled_counts)
    if grid.delimiter is None or not len(rows):
        return rows
    first_cells = grid.get_column(0, rows).fill_null("")
    has_prefix = _match_cells(first_cells, "^([#%]|```)")
    has_spaced_prefix = _match_cells(first_cells, r"^(#+|%+)(\s|$)")
    lengths = grid.lengths[rows]
    typical_length = 0.0 if has_prefix.all() else float(np.median(lengths[~has_prefix]))
    has_typical_length = lengths == typical_length
    is_leading = np.logical_and.accumulate(has_prefix) & ~has_prefix.all()
    has_one_cell = grid.filled_counts[rows] == 1
    is_comment = has_spaced_prefix | (has_prefix & ~has_typical_length & (is_leading | has_one_cell))
    candidates = np.flatnonzero(is_comment & has_typical_length & ~has_one_cell)
    if len(candidates) and grid.delimiter != " ":
        is_comment[candidates] = ~_resemble_data(
            grid, rows[candidates], rows[~has_prefix], is_leading[candidates]
        )
        if len(data_rows := rows[candidates[~is_comment[candidates]]]):
            text = (
                f"Read {format_count(len(data_rows), 'row')} with a leading # or % as data, not as comments, "
                f"from row {data_rows[0] + 1}."
            )
            messages.append(Message(text))
    # The last leading comment may be a header such as "#,size" or "# of rooms,price".
    last_comment = int(np.argmin(is_comment)) - 1
    if last_comment >= 0 and has_typical_length[last_comment] and grid.delimiter in ",;":
        is_comment[last_comment] = not _has_number(grid.get_row(rows[last_comment + 1]))
    if comment_count := int(is_comment.sum()):
        text = f"Skipped {format_count(comment_count, 'comment row')}, from row {rows[is_comment][0] + 1}."
        messages.append(Message(text, omitted_counts={"row": comment_count}, is_hashed=False))
    return rows[~is_comment]


def _resemble_data(grid: Grid, rows: np.ndarray, data_rows: np.ndarray, is_leading: np.ndarray) -> np.ndarray:
    """Return whether each of `rows` has a number in a numeric column of `data_rows`.

    A row whose numeric columns are all empty is data unless `is_leading` marks it. If the first column is
    numeric, no row with a comment sign is data.
    """
    sample = data_rows[-_SAMPLE_SIZE:][1:]
    has_number, has_value = np.zeros((2, len(rows)), dtype=bool)
    for index in range(min(int(grid.lengths[sample].max(initial=0)), _MAX_TESTED_COLUMNS)):
        cells = grid.get_column(index, sample)
        if len(cells := cells.filter(~is_missing(cells))) and _is_mostly_numeric(cells):
            if index == 0:
                return has_number
            cells = grid.get_column(index, rows)
            has_number |= is_number(cells)
            has_value |= ~is_missing(cells)
    return has_number | ~(has_value | is_leading)


def _drop_titles_and_footers(
    grid: Grid, rows: np.ndarray, width: int, options: ReaderOptions, messages: list[Message]
) -> np.ndarray:
    """Return `rows` without leading titles and trailing remarks or totals, and report them in `messages`."""
    leading_rows = [grid.get_row(row) for row in rows[:_MAX_TITLE_ROWS]]
    are_titles = (_is_title(row, next_row, width, options) for row, next_row in pairwise([*leading_rows, []]))
    start = next((index for index, is_title in enumerate(are_titles) if not is_title), 0)
    are_footers = (_is_footer(grid, row, width) for row in rows[:start:-1][:_MAX_FOOTER_ROWS])
    stop = len(rows) - next((index for index, is_footer in enumerate(are_footers) if not is_footer), 0)
    for skipped, position in ((rows[:start], "above"), (rows[stop:], "below")):
        if len(skipped):
            examples = format_list((next(filter(None, grid.get_row(row))) for row in skipped), 3)
            text = f"Skipped {format_count(len(skipped), 'row')} {position} the table: {examples}."
            messages.append(Message(text, omitted_counts={"row": len(skipped)}))
    return rows[start:stop]


def _is_footer(grid: Grid, row: int, width: int) -> bool:
    first_cell = grid.get_row(row)[0] or ""
    if re.fullmatch(r"(grand )?totals?:?|合计|总计", first_cell.casefold()):
        return bool(width > 3 or grid.filled_counts[row] < width)
    return bool(grid.trimmed_lengths[row] == 1 < width and " " in first_cell)


def _is_title(row: Row, next_row: Row, width: int, options: ReaderOptions) -> bool:
    """Return whether `row` is a caption, a `sep=` line, a row of column groups or a key-value pair."""
    cells = [cell for cell in row if cell]
    is_caption = cells[0].endswith(":") and len(cells) == 2 and not cells[1].endswith(":")
    if is_caption or cells[0].startswith("sep=") or (len(cells) == 1 and len(row) < width):
        return True
    if options.header is False or _has_number([cells[0]]):
        return False
    next_names = {normalize_name(cell or "") for cell in next_row}
    if next_names.intersection(EXPLICIT_SOURCE_NAMES) and next_names.intersection(EXPLICIT_TARGET_NAMES):
        return True
    is_group_header = width > 3 and len(set(cells)) <= width / 2 and not _has_number([*cells])
    is_key_value = len(cells) == 2 and len(row) < width and (width > 3 or not _has_number(next_row))
    return is_group_header or (is_key_value and normalize_name(cells[0]) not in _HEADER_NAMES)


def _is_header(grid: Grid, first_row: Row, body_rows: np.ndarray, options: ReaderOptions) -> bool:
    """Infer whether `first_row` holds column names. Raise InputError if that is ambiguous."""
    cells = pa.array(first_row, pa.string())
    is_numeric = is_number(cells)
    text_indices = np.flatnonzero(~is_numeric & ~is_missing(cells))[:_MAX_TESTED_COLUMNS]
    if not len(text_indices):
        # A matrix may leave its zeros blank. Node names, unlike its entries, are distinct.
        if len(first_row) == len(body_rows) + 1 and len(set(first_row)) < len(first_row):
            return False
        # pandas writes default column names as 0, 1, 2, ...
        is_range = [cell for cell in first_row if cell] == [str(index) for index in range(is_numeric.sum())]
        return (is_range and len(first_row) > 3) or first_row[0] is None
    texts = [str(first_row[index]) for index in text_indices]
    columns = [grid.get_column(index, body_rows[: MAX_COUNTS["edges"]]).drop_null() for index in text_indices]
    body_values = pa.concat_arrays([column.unique() for column in columns])
    occurs_in_body = pc.is_in(pa.array(texts), body_values).to_pylist()
    header_names = _HEADER_NAMES | {normalize_name(name) for name in (options.label, options.id) if name}
    has_header_name = any(
        normalize_name(text) in header_names and not occurs
        for text, occurs in zip(texts, occurs_in_body, strict=True)
    )
    # An edge with a non-numeric weight is invalid data, not a header.
    is_edge = len(first_row) == 3 and occurs_in_body[:2] == [True, True]
    has_numeric_column = any(len(column) and _is_mostly_numeric(column[:_SAMPLE_SIZE]) for column in columns)
    if has_header_name or (has_numeric_column and not is_edge):
        return True
    if sum(occurs_in_body) >= len(texts) / 2 or (len(first_row) <= 3 and is_numeric.any()):
        return False
    has_categories = any(2 * len(column.unique()) <= len(column) for column in columns if len(column) > 10)
    if has_categories or (len(first_row) > 2 and not is_numeric.any()):
        return True
    raise ReaderError(
        f"{grid.name} starts with {format_list(filter(None, first_row), 3)}, "
        "which could be column names or data.",
        OptionHint("header", "specify which", "--header or --no-header"),
    )


def _drop_extra_headers(
    grid: Grid, header: Row, body_rows: np.ndarray, messages: list[Message]
) -> np.ndarray:
    """Return `body_rows` without a row of units and the repeated headers of concatenated files."""
    is_extra = np.zeros(len(body_rows), dtype=bool)
    matches_last_name = pc.equal(grid.get_column(len(header) - 1, body_rows), header[-1]).fill_null(False)
    for index in np.flatnonzero(matches_last_name.to_numpy(zero_copy_only=False)):
        is_extra[index] = grid.get_row(body_rows[index]) == header
    if len(body_rows) > 5 and not _has_number(second_row := grid.get_row(body_rows[0])):
        text_indices = np.flatnonzero(~is_missing(pa.array(second_row, pa.string())))[:_MAX_TESTED_COLUMNS]
        columns = (grid.get_column(index, body_rows[1:_SAMPLE_SIZE]) for index in text_indices)
        is_extra[0] |= sum(map(_is_mostly_numeric, columns)) > 1 and len(header) > 3
    if is_extra.any():
        text = (
            f"Skipped {format_count(is_extra.sum(), 'row')} of units or repeated names, "
            f"from row {body_rows[is_extra][0] + 1}."
        )
        messages.append(Message(text, omitted_counts={"row": int(is_extra.sum())}))
    return body_rows[~is_extra]


def _has_row_names(grid: Grid, header_row: int, body_rows: np.ndarray) -> bool:
    """Return whether every row starts with a unique name that has no header cell, as R's `write.table` does.

    With commas as separators, an unquoted decimal comma in every row would look the same.
    """
    header_length = grid.lengths[header_row]
    return bool(
        grid.delimiter not in (None, ",")
        and (grid.lengths[body_rows] == header_length + 1).all()
        and (grid.trimmed_lengths[body_rows] > header_length).any()
        and pc.count_distinct(grid.get_column(0, body_rows)).as_py() == len(body_rows)
    )


def _validate_width(grid: Grid, first_row: int, body_rows: np.ndarray, has_header: bool) -> int:
    """Return the column count. Raise InputError for a row of another length, whose cells may be shifted."""
    lengths, trimmed_lengths = grid.lengths[body_rows], grid.trimmed_lengths[body_rows]
    max_trimmed_length = int(trimmed_lengths.max(initial=0))
    if grid.delimiter is None:
        return max(int(grid.trimmed_lengths[first_row]), max_trimmed_length)
    if has_header:
        width, min_length = int(grid.lengths[first_row]), int(grid.trimmed_lengths[first_row])
    else:
        width = min_length = _compute_median_length(lengths)
    if width <= 3 and (not has_header or normalize_name(grid.get_row(first_row)[0] or "") in SOURCE_NAMES):
        # In an edge list, the weight is optional in each row.
        width = width if has_header else max(width, min(3, max_trimmed_length))
        min_length = min(2, width)
    is_invalid = (trimmed_lengths > width) | (lengths < min_length)
    if is_invalid.any():
        row = body_rows[is_invalid][0]
        raise InputError(
            f"{grid.name}, row {row + 1}: {format_count(grid.lengths[row], 'cell')} where {width} were "
            "expected. Check that row for a missing or an extra separator."
        )
    return width


def _build_transposed_table(grid: Grid, header: Row, body_rows: np.ndarray, messages: list[Message]) -> Table:
    """Return the table whose columns are `header` and `body_rows`, each named by its first cell."""
    check_counts(grid.name, features=len(body_rows) + 1 - len(ROLE_OPTIONS))
    names = deduplicate_names([*header[:1], *grid.get_column(0, body_rows).to_pylist()])
    indices = np.arange(1, max(len(header), int(grid.trimmed_lengths[body_rows].max(initial=0))))
    columns = {names[0]: pa.array(header[1:] + [None] * (len(indices) + 1 - len(header)), pa.string())}
    for name, row in zip(names[1:], body_rows, strict=True):
        columns[name] = grid.cells.take(
            pa.array(grid.offsets[row] + indices, mask=indices >= grid.lengths[row])
        )
    message = Message("Transposed: each column of the file is one row here.")
    return Table(grid.name, columns, indices + 1, "column", [*messages, message])


def _compute_median_length(lengths: np.ndarray) -> int:
    """Return the median of `lengths`, rounded half up."""
    return int(np.median(lengths) + 0.5)


def _match_cells(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def _has_number(row: Row) -> bool:
    return bool(is_number(pa.array(row, pa.string())).any())


def _is_mostly_numeric(cells: pa.Array) -> bool:
    return bool(is_number(cells).mean() > 0.9)
