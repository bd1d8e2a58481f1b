"""Chooses the decimal mark and date format of new rows: those of training, unless the file shows others."""

from collections.abc import Mapping

import numpy as np

from explorer.config import InputError
from explorer.config.formatting import quote_text
from explorer.data.readers.errors import ReaderError
from explorer.data.readers.table import Table
from explorer.data.readers.values import (
    DECIMAL_HINT,
    ParsedColumn,
    find_ambiguous_rows,
    find_decimal_marks,
    infer_dates,
    infer_decimal_mark,
    parse_dates,
    parse_numbers,
)


def choose_decimal_marks(
    table: Table, training_marks: Mapping[str, str], medians: Mapping[str, float], unused_columns: list[str]
) -> dict[str, str]:
    """Return the decimal mark of each column in `training_marks`, or raise InputError if one is ambiguous.

    A training mark is "" where the cells showed none. `medians` holds the columns' training medians.
    `unused_columns` cannot determine the mark, but can contradict it.
    """
    marks = dict(training_marks)
    ambiguous = {column: rows for column in marks if len(rows := find_ambiguous_rows(table.columns[column]))}
    if not ambiguous:
        return dict.fromkeys(marks, ".")

    observed_marks = {column: find_decimal_marks(table.columns[column]) for column in marks}
    file_marks = set().union(*observed_marks.values())
    has_changed = any(observed_marks[column] - {marks[column]} for column in marks)
    if has_changed and len(file_marks) == 1:
        return dict.fromkeys(marks, file_marks.pop())
    unused_marks = set().union(*(find_decimal_marks(table.columns[column]) for column in unused_columns))
    for column, rows in ambiguous.items():
        mark = marks[column]
        if not mark and not has_changed:
            mark = infer_decimal_mark(table, [column])
            has_changed = _is_nearer_as_thousands(table, column, rows, medians.get(column, 0))
        if has_changed or not mark or (not file_marks and unused_marks and mark not in unused_marks):
            raise ReaderError(
                f"{table.format_location(rows[0])}: {quote_text(table.columns[column][rows[0]].as_py())} in "
                f"{quote_text(column)} could hold a decimal mark or a thousands separator, and the file's "
                "number format differs from the training data's.",
                DECIMAL_HINT,
            )
        marks[column] = mark
    return {column: mark or "." for column, mark in marks.items()}


def read_new_dates(table: Table, column: str, training_format: str) -> ParsedColumn:
    """Parse `column` with `training_format`, unless its unparsed cells determine another format."""
    cells = table.get_text(column)
    dates = parse_dates(cells, training_format)
    if not len(dates.unparsed_rows) or (inferred := infer_dates(cells.take(dates.unparsed_rows))) is None:
        return dates
    if inferred.kind == "date":
        alternative = parse_dates(cells, inferred.date_format)
        if np.isin(alternative.unparsed_rows, dates.unparsed_rows).all():
            return alternative
        if not (abs(alternative.numbers - dates.numbers) > 0).any():  # the formats never disagree on a cell
            days = np.fmax(dates.numbers, alternative.numbers)
            unparsed_rows = np.intersect1d(dates.unparsed_rows, alternative.unparsed_rows)
            return ParsedColumn("date", days, date_format=training_format, unparsed_rows=unparsed_rows)
    row = int(dates.unparsed_rows[0])
    raise InputError(
        f"{table.format_location(row)}: {quote_text(cells[row].as_py())} in {quote_text(column)} is not in "
        f"the training data's date format ({training_format}), and the order of day and month is ambiguous. "
        "Write the dates as YYYY-MM-DD."
    )


def _is_nearer_as_thousands(table: Table, column: str, rows: np.ndarray, median: float) -> bool:
    """Return whether cells such as 8.500 are nearer to `median` as 8500 than as 8.5, on a log scale."""
    numbers = parse_numbers(table.columns[column].take(rows), ".").numbers
    return bool(abs(median) > np.median(abs(numbers)) * 1000**0.5)
