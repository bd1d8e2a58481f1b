"""Reads a matrix of one side of a bipartite graph against the other, and detects tables that may be one."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config.limits import check_counts
from explorer.data.dataset import Dataset
from explorer.data.messages import Message
from explorer.data.readers.accounting import reconcile_table
from explorer.data.readers.adjacency import parse_matrix
from explorer.data.readers.edge_list import MIN_SIDE_SIZE, has_entity_pairs
from explorer.data.readers.endpoint_names import get_entity_name
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.table import Table


def read_biadjacency_table(table: Table, options: ReaderOptions) -> Table | None:
    """Return the edge list of `table` if `options` request two sides and it has a matrix's layout."""
    if not options.bipartite or options.kind not in (None, "adjacency") or not _has_matrix_layout(table):
        return None
    id_column, *names = table.columns
    entries = parse_matrix(table, names, options).tocsr().tocoo()
    check_counts(table.name, edges=entries.nnz)
    messages = [*reconcile_table(table).messages, Message(f"Read {table.name} as a matrix of two sides.")]
    empty_counts = np.subtract(entries.shape, [len(np.unique(indices)) for indices in entries.coords])
    if empty_counts.any():
        text = "left out the rows ({:,}) and columns ({:,}) without any edge.".format(*empty_counts)
        messages.append(Message(text, "warning"))
    row_entity = get_entity_name(id_column)
    columns = {
        "row" if row_entity in ("", "column", "weight") else row_entity: table.get_text(id_column).take(
            entries.row
        ),
        "column": pa.array(names).take(entries.col),
        "weight": pa.array(entries.data),
    }
    return Table(table.name, columns, table.row_numbers[entries.row], messages=messages)


def warn_if_bipartite(dataset: Dataset, table: Table) -> Dataset:
    """Add a warning if `dataset` is a table without a certain label whose layout also fits a graph."""
    source = dataset.source_tables
    has_certain_label = source.roles.get_column("label") and not source.roles.label_candidates
    if dataset.has_graph or source.options.kind or source.options.bipartite is False:
        return dataset
    if has_entity_pairs(table) and not source.options.label:
        layout = "its first two columns could be the edges of a bipartite graph"
    elif not has_certain_label and _has_matrix_layout(table) and _is_sparse_and_nonnegative(dataset):
        layout = "it could be a matrix of one side of a bipartite graph against the other"
    else:
        return dataset
    text = f"{table.name} is read as a table, but {layout}."
    message = Message(text, "warning", "bipartite", "reads that graph", is_hashed=False)
    return replace(dataset, messages=[*dataset.messages, message])


def _has_matrix_layout(table: Table) -> bool:
    """Return whether `table` has a unique name in each row, and is too wide to be an edge list."""
    row_ids = next(iter(table.columns.values()))
    return len(table.columns) > MIN_SIDE_SIZE and pc.count_distinct(row_ids).as_py() == len(table)


def _is_sparse_and_nonnegative(dataset: Dataset) -> bool:
    features = dataset.features
    is_numeric = len(dataset.columns) == features.shape[1]
    return bool(
        is_numeric and not (features < 0).sum() and 2 * (features > 0).sum() < np.prod(features.shape)
    )
