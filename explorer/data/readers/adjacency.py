"""Detects and reads adjacency matrices. The entry in row i and column j is the weight of the edge i → j."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from explorer.config import InputError
from explorer.config.formatting import format_count, quote_text
from explorer.config.limits import MAX_COUNTS, check_counts
from explorer.data.messages import Message
from explorer.data.readers.accounting import reconcile_table
from explorer.data.readers.edge_list import find_named_endpoint_columns
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.graphs import GraphTables
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.table import Table, build_table, format_cell
from explorer.data.readers.values import infer_decimal_mark, is_missing, parse_numbers

type Matrix = Any  # a NumPy array, or a SciPy sparse array or matrix

_MAX_EDGE_LIST_WIDTH = 4  # source, target, weight and time


def read_adjacency_table(
    table: Table, options: ReaderOptions, *, is_edge_source: bool = False
) -> GraphTables | None:
    """Return the graph whose adjacency matrix is `table`, or None if it is not one.

    `is_edge_source` means that `table` accompanies a node table, and so is a matrix or an edge list.
    """
    if options.kind != "adjacency" and (options.kind or find_named_endpoint_columns(table)):
        return None
    if (id_column := _find_matching_id_column(table)) is not None:
        return _read_labeled_matrix(table, id_column, options, is_edge_source)
    if options.kind == "adjacency":
        return _convert_table(table, *_parse_square_table(table, options))
    if not allows_detection(options) or len(table.columns) - len(table) not in (0, 1):
        return None
    try:
        matrix, ids = _parse_square_table(table, options)
    except InputError:
        return None
    is_too_wide_for_edges = is_edge_source and ids is None and len(table) > _MAX_EDGE_LIST_WIDTH
    if is_too_wide_for_edges or is_adjacency_matrix(table.name, matrix, is_edge_source=is_edge_source):
        return _convert_table(table, matrix, ids)
    return None


def allows_detection(options: ReaderOptions) -> bool:
    """Return whether `options` leave open that the input is an adjacency matrix."""
    return not (options.kind or options.label or options.id or options.feature or options.ignore)


def is_adjacency_matrix(name: str, matrix: Matrix, *, is_edge_source: bool = False) -> bool:
    """Infer from its values whether `matrix` is an adjacency matrix. Raise InputError if ambiguous."""
    size = matrix.shape[0]
    if matrix.shape != (size, size) or size < 3 or matrix.dtype.kind not in "biuf":
        return False
    entries = sparse.csr_array(matrix, dtype=np.float64)
    if not entries.nnz or not (entries.data >= 0).all():
        return False
    has_zero_diagonal, is_symmetric = not entries.diagonal().any(), not (entries != entries.T).nnz
    if size == 3:  # as wide as a weighted edge list
        return is_symmetric and has_zero_diagonal
    if is_symmetric or not has_zero_diagonal or is_edge_source:
        return is_symmetric or has_zero_diagonal
    raise ReaderError(
        f"{name} is square with a zero diagonal, so it could be an adjacency matrix or a table.",
        OptionHint("kind", "specify which", "--kind adjacency or --kind table"),
    )


def convert_matrix(
    name: str, matrix: Matrix, ids: list[str] | None = None, row_numbers: np.ndarray | None = None
) -> GraphTables:
    """Return the tables of a dense or sparse `matrix`. Without `ids`, the nodes are its row indices."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{name} has shape {list(matrix.shape)} and dtype {matrix.dtype}, "
            "but an adjacency matrix is square and holds real numbers."
        )
    size = matrix.shape[0]
    check_counts(name, nodes=size)
    entry_count = matrix.nnz if sparse.issparse(matrix) else np.count_nonzero(matrix)
    if entry_count > 2 * MAX_COUNTS["edges"] + size:  # even if it is symmetric
        check_counts(name, edges=(entry_count - size) / 2)
    entries = sparse.coo_array(matrix, dtype=np.float64, copy=True)
    entries.sum_duplicates()
    entries.data[np.isnan(entries.data)] = 0  # like an empty cell
    entries.eliminate_zeros()
    node_ids = pa.array(ids or np.arange(size)).cast(pa.string())
    sources, targets = node_ids.take(entries.row), node_ids.take(entries.col)
    edges = Table(
        name,
        {"source": sources, "target": targets, "weight": pa.array(entries.data)},
        entries.row + 1 if row_numbers is None else row_numbers[entries.row],
        messages=_describe_matrix(name, entries.tocsr()),
        indexed_node_count=None if ids else size,
    )
    return build_table(name, [("id", node_ids.to_pylist())], "node"), edges


def resolve_node_indices(edges: Table, ids: pa.Array) -> Table:
    """Return `edges` with `ids` as its endpoints, if they are row indices. Otherwise return it unchanged."""
    size = edges.indexed_node_count
    if size is None:
        return edges
    if size != len(ids):
        raise InputError(
            f"{edges.name} is a matrix of {format_count(size, 'node')} without names, but the node table has "
            f"{format_count(len(ids), 'row')}. They must list the same nodes in the same order."
        )
    actual_ids = ids.to_pylist()
    for start in (0, 1):
        counter = [str(index) for index in range(start, start + size)]
        if actual_ids != counter and set(actual_ids) == set(counter):
            raise InputError(
                f"{edges.name} has no node names, so its rows could follow the order of the node table or "
                "of the ids. Sort the node table by id, or name the rows and columns of the matrix."
            )
    endpoints = {name: ids.take(edges.columns[name].cast(pa.int64())) for name in ("source", "target")}
    return replace(edges, columns=edges.columns | endpoints, indexed_node_count=None)


def _find_matching_id_column(table: Table) -> str | None:
    """Return the column whose cells are unique and are all names of other columns, or None."""
    if not 2 <= len(table) < len(table.columns):
        return None
    for column, cells in table.columns.items():
        if format_cell(cells[0].as_py()) in table.columns:
            row_ids = set(table.get_text(column).to_pylist())
            if len(row_ids) == len(table) and row_ids <= table.columns.keys() - {column}:
                return column
    return None


def _read_labeled_matrix(
    table: Table, id_column: str, options: ReaderOptions, is_edge_source: bool
) -> GraphTables | None:
    """Read the columns that `id_column` names as the matrix, and any others as node attributes."""
    ids = table.get_text(id_column).to_pylist()
    matrix_columns = {*ids, id_column}
    attributes = {name: cells for name, cells in table.columns.items() if name not in matrix_columns}
    is_requested = options.kind == "adjacency"
    if not is_requested and table.match_column(options.label or "") in ids:
        return None
    matrix = parse_matrix(table, ids, options)
    # A correlation matrix, for example. As edges, its negative weights are reported as errors.
    if not (is_requested or is_edge_source) and matrix.min() < 0:
        return None
    if "id" in attributes:
        attributes["attribute id"] = attributes.pop("id")
    nodes, edges = _convert_table(table, matrix, ids)
    return replace(nodes, columns=nodes.columns | attributes), edges


def _parse_square_table(table: Table, options: ReaderOptions) -> tuple[sparse.csc_array, list[str] | None]:
    """Return the matrix, and the node names from the first column or else the header, if there are any."""
    names = list(table.columns)
    has_row_ids = len(names) == len(table) + 1 and pc.count_distinct(table.columns[names[0]]).as_py() == len(
        table
    )
    row_ids = table.get_text(names.pop(0)).to_pylist() if has_row_ids else None
    if len(names) != len(table):
        raise ReaderError(
            f"{table.name} has {format_count(len(table), 'row')} and {format_count(len(names), 'column')}, "
            "but an adjacency matrix is square.",
            OptionHint("header", "specify whether the first row holds names", "--header or --no-header"),
        )
    column_ids = None if _are_default_names(names) else names
    if row_ids and column_ids:
        _check_row_ids(table, row_ids, column_ids)
    return parse_matrix(table, names, options), row_ids or column_ids


def _convert_table(table: Table, matrix: sparse.csc_array, ids: list[str] | None) -> GraphTables:
    nodes, edges = convert_matrix(table.name, matrix, ids, table.row_numbers)
    return replace(nodes, messages=reconcile_table(table).messages), edges


def _check_row_ids(table: Table, row_ids: list[str], names: list[str]) -> None:
    """Raise InputError unless `names` are `row_ids` as R writes them in a header: X1 for 1, a.b for a b."""
    for row, (row_id, name) in enumerate(zip(row_ids, names, strict=True)):
        if "".join(filter(str.isalnum, row_id)) not in {name.replace(".", ""), name.replace(".", "")[1:]}:
            raise InputError(
                f"{table.format_location(row)}: the row {quote_text(row_id)} does not match the column "
                f"{quote_text(name)}. An adjacency matrix has the same nodes as rows and as columns."
            )


def _are_default_names(names: list[str]) -> bool:
    """Return whether `names` are the column numbers that this reader, pandas or R generates."""
    return any(
        names == [f"{prefix}{start + index}" for index in range(len(names))]
        for prefix, start in (("column ", 1), ("column ", 2), ("", 0), ("V", 1))
    )


def parse_matrix(table: Table, names: list[str], options: ReaderOptions) -> sparse.csc_array:
    """Return the columns `names` as a matrix, in which an empty cell is zero."""
    decimal = options.decimal or infer_decimal_mark(table, names)
    columns = []
    for name in names:
        cells = table.columns[name]
        numbers = parse_numbers(cells, decimal).numbers
        if len(invalid_rows := np.flatnonzero(np.isnan(numbers) & ~is_missing(cells))):
            row = invalid_rows[0]
            raise ReaderError(
                f"{table.format_location(row)}: {quote_text(cells[row].as_py())} in the column "
                f"{quote_text(name)} is not a finite number, as an adjacency matrix requires.",
                OptionHint("kind", "read the file as a table", "--kind table"),
            )
        columns.append(sparse.csc_array(np.nan_to_num(numbers)[:, None]))
    return sparse.hstack(columns, format="csc")


def _describe_matrix(name: str, matrix: sparse.csr_array) -> list[Message]:
    size = matrix.shape[0]
    text = f"Read {name} as an adjacency matrix of {format_count(size, 'node')}."
    messages = [Message(text, option="kind", hint="table says otherwise")]
    if (matrix != matrix.T).nnz:
        text = "The matrix is not symmetric. Its rows are the sources, and its columns the targets."
        messages.append(Message(text, option="directed", hint="keeps the direction"))
    if size > 3 and matrix.nnz - np.count_nonzero(matrix.diagonal()) == size * (size - 1):
        text = "every pair of nodes is joined. Entries are read as strengths, so distances need converting."
        messages.append(Message(text, "warning"))
    return messages
