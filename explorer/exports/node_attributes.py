"""Adds the user's own node columns to a table of results, for the GraphML export."""

from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from explorer.data.dataset import Dataset
from explorer.data.readers.table import deduplicate_names
from explorer.data.readers.values import is_missing

MAX_ATTRIBUTE_CELLS = 2_000_000  # about 100 MB of GraphML; a larger table is exported without its features


def add_node_attributes(results: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Return `results`, which has one row per node, followed by the columns of the user's node table.

    A column with the name of a result gets the prefix "attribute", unless that result is the column itself.
    """
    results = results.dropna(axis=1, how="all")
    source = dataset.source_tables
    if not source or dataset.node_graph_index is not None:
        return results
    names: list[str] = []
    columns: list[pd.Series] = []
    if table := source.nodes:
        has_features = len(table) * len(table.columns) <= MAX_ATTRIBUTE_CELLS
        for name, role in source.roles.by_column.items():
            is_result = name in results and role == name
            if not is_result and (has_features or role != "feature"):
                names.append(f"attribute {name}" if name in results else name)
                is_text = role == "id" or name in source.options.categorical
                columns.append(_convert_cells(table.get_text(name), is_text=is_text))
    if dataset.node_sides is not None and "bipartite" not in names:
        names.append("bipartite")  # NetworkX's name for the side
        columns.append(pd.Series(dataset.node_sides, dtype="Int64").mask(dataset.node_sides < 0))
    # Nodes that only the edges name follow the table's rows, and get missing values.
    combined = pd.concat([results, *columns], axis=1)
    combined.columns = [*results.columns, *deduplicate_names([*results.columns, *names])[results.shape[1] :]]
    return combined


def _convert_cells(cells: pa.Array, *, is_text: bool) -> pd.Series:
    """Return plain numbers as numbers. Any other column, such as codes with leading zeros, stays as typed."""
    has_codes = pc.any(pc.match_substring_regex(cells, r"^[+-]?(0\w|\d{19,}$)")).as_py()
    if not is_text and not has_codes:
        numbers = pc.if_else(is_missing(cells), None, cells)
        for arrow_type, dtype in ((pa.int64(), "Int64"), (pa.float64(), "float64")):
            with suppress(pa.ArrowInvalid):
                return pd.Series(numbers.cast(arrow_type).to_pylist(), dtype=dtype)
    return pd.Series(cells.to_pylist(), dtype=object)
