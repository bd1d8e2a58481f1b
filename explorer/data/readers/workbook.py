"""Reads a worksheet of an xlsx workbook as a grid.

python-calamine reads the values. It reports neither a sheet's extent before allocating it nor formulas, so
both are taken from the sheet's XML.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import product
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list, quote_text
from explorer.config.limits import check_counts
from explorer.data.messages import Message
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.grid import Grid
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.table import Table, format_cell, normalize_name

type Rows = list[list[Any]]
type CellPosition = tuple[int, int]  # row index, column index

_UNSAVED_FORMULA = "(formula without a saved value)"  # the text of such a cell in a table
# A cell that is only formatted has a self-closing tag, which these patterns do not match.
_CELL_COLUMN = re.compile(rb' r="([A-Z]+)\d+"[^>/]*>')
_CELL_ROW = re.compile(rb' r="[A-Z]+(\d+)"[^>/]*>')
_FORMULA_CELL = re.compile(
    rb' r="([A-Z]+)(\d+)"([^>/]*)>\s*<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>\s*)?(?:<(?:\w+:)?v>([^<]*))?'
)


def read_sheet(name: str, content: bytes, requested_title: str | None) -> Grid:
    """Read the sheet `requested_title`, or else the first with more than three rows of several cells."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    candidates = [
        sheet.name
        for sheet in sorted(sheets, key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)
        if requested_title is None or normalize_name(sheet.name) == normalize_name(requested_title)
    ]
    if not candidates:
        raise InputError(
            f"{name} has no sheet {quote_text(requested_title)}. It has {format_list(titles, 12)}."
        )
    archive = zipfile.ZipFile(io.BytesIO(content))
    for title in candidates:
        grid = _read_grid(name, workbook, archive, title)
        if np.count_nonzero(grid.filled_counts > 1) > 3:
            break
    else:
        title = candidates[0]
        grid = _read_grid(name, workbook, archive, title)
    if other_titles := [other for other in titles if other != title]:
        text = f"Read the sheet {quote_text(title)}, not {format_list(other_titles)}."
        grid.messages.append(Message(text, option="sheet", hint="chooses"))
    return grid


def check_formula_values(table: Table, options: ReaderOptions) -> None:
    """Raise InputError if a column outside `options.ignore` has a formula without a saved value."""
    ignored = {table.match_column(str(name)) for name in options.ignore}
    marker = pa.scalar(_UNSAVED_FORMULA)
    columns = [
        name
        for name, cells in table.columns.items()
        if name not in ignored and cells.type == marker.type and pc.any(pc.equal(cells, marker)).as_py()
    ]
    if columns:
        raise ReaderError(
            f"{table.name} has formulas without saved values in {format_list(columns)}. "
            "Open it in a spreadsheet program and save it, which computes them.",
            OptionHint("ignore", "read the table without these columns"),
        )


def _read_grid(name: str, workbook: CalamineWorkbook, archive: zipfile.ZipFile, title: str) -> Grid:
    xml = _read_sheet_xml(archive, title)
    height = max(map(int, set(_CELL_ROW.findall(xml))), default=0)
    width = max(map(_parse_column_number, set(_CELL_COLUMN.findall(xml))), default=0)
    check_counts(f"{name}, up to the last cell of the sheet {quote_text(title)},", cells=height * width)
    sheet = workbook.get_sheet_by_name(title, load_merged_cells=True)
    rows: Rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row, column in _find_unsaved_formulas(xml):
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = _UNSAVED_FORMULA
    filled_count = sum(_fill_merged_range(rows, *corners) for corners in sheet.merged_cell_ranges)
    grid = Grid(name, map(_format_row, rows))
    if filled_count:
        text = f"Gave {format_count(filled_count, 'merged cell')} the value of the range's first cell."
        grid.messages.append(Message(text, is_hashed=False))
    return grid


def _read_sheet_xml(archive: zipfile.ZipFile, title: str) -> bytes:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == title)
    relationship_id = next(value for key, value in attributes.items() if key.endswith("}id"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(item.attrib["Target"] for item in relationships if item.get("Id") == relationship_id)
    return archive.read("xl/" + target.removeprefix("/").removeprefix("xl/"))


def _find_unsaved_formulas(xml: bytes) -> Iterator[CellPosition]:
    """Yield the formula cells without a value. XlsxWriter, which computes nothing, stores 0 in every one."""
    formulas = _FORMULA_CELL.findall(xml) if re.search(rb"f[ >]", xml) else []
    has_only_zeros = len(formulas) > 3 and all(value == b"0" for *_, value in formulas)
    for letters, row_number, attributes, value in formulas:
        if has_only_zeros or not (value or b't="str"' in attributes):  # a text result may be empty
            yield int(row_number) - 1, _parse_column_number(letters) - 1


def _fill_merged_range(rows: Rows, start: CellPosition, end: CellPosition) -> int:
    """Copy a merged range's value to its other cells, and return their count.

    Only a row with a number is filled sideways, so that a merged title stays one cell.
    """
    (top, left), (bottom, right) = start, end
    if top >= len(rows) or left >= len(rows[top]) or (value := rows[top][left]) == "":
        return 0
    if not any(isinstance(cell, int | float) for cell in rows[top]):
        right = left
    cells = product(rows[top : bottom + 1], range(left, min(right + 1, len(rows[top]))))
    filled_count = -1
    for row, column in cells:
        row[column : column + 1] = [value]
        filled_count += 1
    return filled_count


def _format_row(row: list[Any]) -> list[str | None]:
    return [cell.value if type(cell) is CellError else format_cell(cell) for cell in row]


def _parse_column_number(letters: bytes) -> int:
    """Return 1 for A, and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
