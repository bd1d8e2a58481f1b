"""The preview tables of the data page: one row per column, and the first rows of a table."""

from explorer.data.readers.encoding import ColumnEncoding
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.table import Table
from explorer.visualization.formatting import truncate_text

COLUMN_SUMMARY_HEADER = ("Column", "Role", "Read as", "First values")
_MAX_SUMMARY_COLUMNS = 100
_MAX_PREVIEW_COLUMNS, _MAX_PREVIEW_ROWS = 8, 5


def summarize_columns(source_tables: SourceTables, table: Table) -> list[tuple[str, ...]]:
    """Return a row under COLUMN_SUMMARY_HEADER for at most 100 columns of `table`, features last."""
    roles = source_tables.roles
    descriptions = {encoding.column: _describe_encoding(encoding) for encoding in source_tables.encodings}
    columns = sorted(table.columns, key=lambda column: roles.by_column.get(column) == "feature")
    return [
        (
            truncate_text(column, 40),
            roles.by_column.get(column, ""),
            descriptions.get(column) or roles.reasons.get(column, ""),
            " · ".join(_format_first_cells(table, column, 4)),
        )
        for column in columns[:_MAX_SUMMARY_COLUMNS]
    ]


def preview_rows(table: Table) -> tuple[list[str], list[tuple[str, ...]]]:
    """Return the header and the first rows of the first columns of `table`."""
    header = list(table.columns)[:_MAX_PREVIEW_COLUMNS]
    columns = [_format_first_cells(table, column, _MAX_PREVIEW_ROWS) for column in header]
    return header, list(zip(*columns, strict=True))


def _format_first_cells(table: Table, column: str, count: int) -> list[str]:
    return [
        "(empty)" if cell is None else truncate_text(str(cell), 14)
        for cell in table.columns[column][:count].to_pylist()
    ]


def _describe_encoding(encoding: ColumnEncoding) -> str:
    if encoding.kind == "category":
        return f"{len(encoding.levels)} categories"
    details = [encoding.unit, "log scale" if encoding.log_transform else ""]
    return ", ".join(filter(None, [f"{encoding.kind}s", *details]))
