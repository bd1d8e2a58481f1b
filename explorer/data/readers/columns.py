"""Parses a table's columns into typed values and unique ids."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config import InputError
from explorer.config.formatting import quote_text
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.table import Table
from explorer.data.readers.units import infer_unit, remove_units
from explorer.data.readers.values import (
    ParsedColumn,
    infer_decimal_mark,
    is_missing,
    parse_categories,
    parse_column,
    parse_numbers,
)
from explorer.data.readers.workbook import check_formula_values


def parse_columns(table: Table, options: ReaderOptions) -> dict[str, ParsedColumn]:
    """Parse every column with one decimal mark, inferred without the ignored, categorical and id columns."""
    check_formula_values(table, options)
    categorical = {table.require_column(name) for name in options.categorical}
    skipped = {table.match_column(str(name)) for name in (*options.ignore, *categorical, options.id) if name}
    units = {name: infer_unit(cells) for name, cells in table.columns.items() if name not in skipped}
    table = remove_units(table, units)
    decimal = options.decimal or infer_decimal_mark(
        table, [column for column in table.columns if column not in skipped]
    )
    columns = {}
    for name, cells in table.columns.items():
        if unit := units.get(name):
            columns[name] = replace(parse_numbers(cells, decimal), unit=unit)
        elif name in categorical or _holds_padded_codes(cells):
            columns[name] = parse_categories(cells)
        else:
            columns[name] = parse_column(cells, decimal)
    return columns


def read_ids(table: Table, column: str | None) -> pa.Array:
    """Return the ids in `column` as strings, or the row indices if it is None. Ids must be unique."""
    if column is None:
        return pa.array(np.arange(len(table))).cast(pa.string())
    ids = table.get_text(column)
    if ids.null_count:
        row = pc.index(ids.is_null(), True).as_py()
        raise InputError(f"{table.format_location(row)}: the id in {quote_text(column)} is empty.")
    duplicate_rows = np.flatnonzero(ids.to_pandas().duplicated())
    if len(duplicate_rows):
        duplicate_id = ids[duplicate_rows[0]]
        first_row_number = table.row_numbers[pc.index(ids, duplicate_id).as_py()]
        raise ReaderError(
            f"{table.format_location(duplicate_rows[0])}: the id {quote_text(duplicate_id.as_py())} is also "
            f"in {table.row_unit} {first_row_number}. Ids must be unique.",
            OptionHint("group", "keep several rows of one subject together"),
        )
    return ids


def _holds_padded_codes(cells: pa.Array) -> bool:
    """Return whether `cells` are digit strings of which some have a leading zero, such as postcodes."""
    if not pa.types.is_string(cells.type) or not pc.any(pc.match_substring_regex(cells, "^0[0-9]")).as_py():
        return False
    return pc.all(pc.ascii_is_decimal(cells.filter(~is_missing(cells)))).as_py()
