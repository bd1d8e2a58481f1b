"""The fitted encoding of a collection, which a saved model applies to new graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from explorer.data.readers.encoding import ColumnEncoding
from explorer.data.readers.table import Table
from explorer.data.readers.values import ParsedColumn, infer_decimal_mark


@dataclass(frozen=True, kw_only=True)
class CollectionEncoder:
    """Exactly one of `smiles_column` and `graph_id_column` is set."""

    smiles_column: str | None = None
    graph_id_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None  # of the node table, or of the table of molecules
    name_column: str | None = None  # holds each graph's name
    encodings: tuple[ColumnEncoding, ...] = ()  # of the node table, or of the table of molecules
    edge_encodings: tuple[ColumnEncoding, ...] = ()
    is_sparse: bool = False
    directed: bool = False
    weight_scale: float = 1.0


def parse_encoded_columns(
    table: Table, encodings: Sequence[ColumnEncoding], decimal: str | None
) -> Mapping[str, ParsedColumn]:
    """Parse the columns of `encodings` in a new `table` as the kinds that they had in training."""
    columns = {}
    for encoding in encodings:
        column = table.require_column(encoding.column)
        mark = decimal or encoding.decimal or infer_decimal_mark(table, [column])
        columns[encoding.column] = encoding.parse_cells(table.columns[column], mark)
        encoding.check_parsed_cells(table, columns[encoding.column])
    return columns


def describe_features(encodings: Sequence[ColumnEncoding]) -> tuple[list[str], np.ndarray]:
    """Return the feature names of `encodings`, and the index in `encodings` of each feature."""
    names = [name for encoding in encodings for name in encoding.feature_names]
    widths = np.array([len(encoding.feature_names) for encoding in encodings], dtype=int)
    return names, np.repeat(np.arange(len(encodings)), widths)
