"""Reads NumPy arrays and SciPy sparse matrices as tables, with columns x0, x1, …, or as edges."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from explorer.config import InputError
from explorer.config.limits import check_counts
from explorer.data.readers.adjacency import allows_detection, convert_matrix, is_adjacency_matrix
from explorer.data.readers.options import ROLE_OPTIONS, ReaderOptions
from explorer.data.readers.table import Table, build_table, normalize_name

_LABEL_COLUMN = "y"


def is_array_source(source: Any) -> bool:
    """Return whether `source` is a two-dimensional `X`, or a pair `(X, y)`."""
    X = source[0] if isinstance(source, tuple) and len(source) == 2 else source
    return sparse.issparse(X) or isinstance(X, np.ndarray)


def list_column_names(column_count: int) -> list[str]:
    return [f"x{index}" for index in range(column_count)]


def convert_arrays(
    source: Any, options: ReaderOptions, *, has_edges: bool
) -> tuple[Table, Table | None, ReaderOptions]:
    """Return the node and edge tables, and `options` completed so that no role is guessed.

    `X` holds features, or is an adjacency matrix. `has_edges` means that the edges come separately.
    """
    X, y = source if isinstance(source, tuple) else (source, None)
    if X.ndim != 2:
        raise InputError(f"X must have the shape [rows, columns], not {X.shape}.")
    matrix, edge_table = X.T if options.transpose else X, None
    if not has_edges and (
        options.kind == "adjacency"
        or (allows_detection(options) and is_adjacency_matrix("the array", matrix))
    ):
        _, edge_table = convert_matrix("the array", matrix)
        matrix = np.zeros((matrix.shape[0], 0))
    check_counts("the array", cells=matrix.shape[0] * matrix.shape[1])
    matrix = matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
    names = list_column_names(matrix.shape[1])
    columns = list(zip(names, matrix.T, strict=True))
    if edge_table is not None:
        columns.append(("id", np.arange(len(matrix))))
    if y is not None:
        if options.label is not None:
            raise InputError(f"Pass either y or label={options.label!r}, not both.")
        if np.shape(y) not in ((len(matrix),), (len(matrix), 1)):
            raise InputError(f"y must have the shape ({len(matrix)},), one label per row, not {np.shape(y)}.")
        columns.append((_LABEL_COLUMN, np.ravel(y)))
    options = replace(options, label=options.label or "" if y is None else _LABEL_COLUMN)
    features = list_unassigned_columns(names, options)
    kind = "adjacency" if options.kind == "adjacency" or edge_table is not None else "table"
    return build_table("the array", columns), edge_table, replace(options, feature=features, kind=kind)


def list_unassigned_columns(names: list[str], options: ReaderOptions) -> list[str]:
    """Return the `names` that `options` neither ignore nor give another role than feature."""
    assigned = [*(getattr(options, option) for option in ROLE_OPTIONS.values()), *options.ignore]
    assigned_names = {normalize_name(str(name)) for name in assigned if name}
    return [name for name in names if normalize_name(name) not in assigned_names]


def convert_edge_source(edges: Any, node_count: int, options: ReaderOptions) -> Table:
    """Convert an adjacency matrix or pairs of row indices. A dense 2 × 2 array is two pairs by default."""
    is_square = edges.shape == (node_count, node_count) and node_count != 2
    if is_square or sparse.issparse(edges) or options.kind == "adjacency":
        return convert_matrix("the edge array", edges)[1]
    return convert_edge_array("the edge array", edges)


def convert_edge_array(name: str, edges: np.ndarray) -> Table:
    """Convert pairs of row indices, [2, num_edges] as in PyG or else [num_edges, 2]."""
    if edges.ndim != 2 or 2 not in edges.shape:
        raise InputError(
            "edges must have the shape [2, num_edges], [num_edges, 2] or [num_nodes, num_nodes], "
            f"not {edges.shape}."
        )
    endpoints = edges if len(edges) == 2 else edges.T
    return build_table(name, zip(("source", "target"), endpoints, strict=True))
