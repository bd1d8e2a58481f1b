"""Encodes scikit-learn's `X`. Every column is a feature, whatever its name, and is matched by position."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from explorer.config import InputError
from explorer.config.formatting import quote_text
from explorer.config.limits import check_counts
from explorer.data.dataset import Dataset, Features
from explorer.data.readers.columns import parse_columns
from explorer.data.readers.duplicates import group_duplicate_rows, has_excess_duplicates
from explorer.data.readers.encoding import (
    ColumnEncoding,
    are_word_counts,
    encode_columns,
    has_word_count_statistics,
)
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.table import Table, build_table, deduplicate_names
from explorer.data.readers.values import ParsedColumn, parse_categories

type Matrix = pd.DataFrame | np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class MatrixEncoder:
    encodings: tuple[ColumnEncoding, ...]  # one per column of `X`
    is_sparse: bool  # the columns are word counts

    def transform(self, X: Matrix) -> Features:
        """Return the unscaled features of new rows. Raises InputError if a column's kind has changed."""
        if self.is_sparse and sparse.issparse(X):
            return _copy_word_counts(X)
        table = _build_table(X, [encoding.column for encoding in self.encodings])
        columns = {}
        for encoding, cells in zip(self.encodings, table.columns.values(), strict=True):
            parsed = columns[encoding.column] = encoding.parse_cells(cells, encoding.decimal or ".")
            encoding.check_parsed_cells(table, parsed)
        return encode_columns(self.encodings, columns, len(table), self.is_sparse)


def read_matrix(X: Matrix, names: list[str]) -> tuple[Dataset, MatrixEncoder]:
    """Return `X` as an unlabelled data set, and the encoder for new rows. `names` are its column names.

    As for files, the values determine whether the columns are word counts. The storage format does not.
    """
    row_count, names, groups = X.shape[0], deduplicate_names(names), None
    check_counts("X", nodes=row_count, features=len(names))
    if sparse.issparse(X) and _holds_word_counts(features := _copy_word_counts(X)):
        encoder = MatrixEncoder(tuple(map(ColumnEncoding, names)), is_sparse=True)
    else:
        columns = _parse_matrix(X, names)
        parsed_columns = list(columns.values())
        is_sparse = are_word_counts(parsed_columns)
        encodings = (ColumnEncoding.fit(*item, is_word_count=is_sparse) for item in columns.items())
        encoder = MatrixEncoder(tuple(encodings), is_sparse)
        num_features = sum(len(encoding.feature_names) for encoding in encoder.encodings)
        check_counts("X, once encoded,", features=num_features, cells=num_features * row_count)
        features = encode_columns(encoder.encodings, columns, row_count, is_sparse)
        duplicates = group_duplicate_rows(parsed_columns, row_count)
        if not is_sparse and has_excess_duplicates(parsed_columns, duplicates):
            groups = duplicates
    widths = [len(encoding.feature_names) for encoding in encoder.encodings]
    dataset = Dataset(
        name="X",
        ids=[str(index) for index in range(row_count)],
        node_noun="row",
        features=features,
        columns=names,
        feature_column_index=np.repeat(np.arange(len(names)), widths),
        feature_names=[name for encoding in encoder.encodings for name in encoding.feature_names],
        labels=np.full(row_count, -1),
        groups=groups,
    )
    return dataset, encoder


def _build_table(X: Any, names: list[str]) -> Table:
    check_counts("X", cells=X.shape[0] * X.shape[1])
    if isinstance(X, pd.DataFrame):
        columns = [column for _, column in X.items()]
    else:
        columns = list((X.toarray() if sparse.issparse(X) else X).T)
    table = build_table("X", zip(names, columns, strict=True))
    if list(table.columns) != names:
        raise InputError("X has a column of lists or arrays. Expand it into one column per component.")
    return table


def _parse_matrix(X: Matrix, names: list[str]) -> dict[str, ParsedColumn]:
    table = _build_table(X, names)
    columns = parse_columns(table, ReaderOptions())
    dtypes = list(X.dtypes) if isinstance(X, pd.DataFrame) else [X.dtype] * len(names)
    for name, dtype in zip(names, dtypes, strict=True):
        if not columns[name].unique_count:  # An empty column becomes one constant feature.
            columns[name] = ParsedColumn("number", columns[name].numbers)
        elif isinstance(dtype, pd.CategoricalDtype):
            columns[name] = parse_categories(table.columns[name])
        elif columns[name].kind == "ambiguous_date":
            raise InputError(
                f"The dates in {quote_text(name)} may be day-first or month-first. "
                "Convert them with pandas.to_datetime."
            )
    return columns


def _copy_word_counts(X: Any) -> sparse.csr_array:
    """Return `X` as canonical float32 CSR, in which a missing count is zero."""
    counts = sparse.csr_array(X, dtype=np.float32, copy=True)
    counts.sum_duplicates()
    counts.data = np.nan_to_num(counts.data)
    counts.eliminate_zeros()
    return counts


def _holds_word_counts(counts: sparse.csr_array) -> bool:
    density = counts.nnz / (counts.shape[0] * counts.shape[1])
    return not (counts.data < 0).any() and has_word_count_statistics(counts.sum(axis=0), density)
