"""Parses inference input with the training preprocessor, and indexes it against the reference rows.

The reference rows are the training rows that a saved model stores.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list, quote_text
from explorer.config.limits import check_counts
from explorer.data.dataset import Features, create_empty_edge_index
from explorer.data.edges import build_adjacency, encode_edges, orient_edges
from explorer.data.messages import Message
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.readers import is_dataset_or_builtin, load_dataset, read_source_tables
from explorer.data.readers.adjacency import resolve_node_indices
from explorer.data.readers.bipartite import add_id_prefixes
from explorer.data.readers.columns import read_ids
from explorer.data.readers.conventions import choose_decimal_marks, read_new_dates
from explorer.data.readers.edge_list import get_attribute_columns, list_node_ids, read_edges
from explorer.data.readers.encoding import ColumnEncoding, describe_cell_repairs, encode_columns
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.table import Table, build_table
from explorer.data.readers.units import remove_units
from explorer.data.readers.values import ParsedColumn
from explorer.data.transforms.diffusion_features import propagate_features_to_new_nodes
from explorer.data.transforms.knn import find_nearest_neighbors


@dataclass(frozen=True)
class Preprocessor:
    """The column encodings and parsing conventions fitted on the training data."""

    encodings: tuple[ColumnEncoding, ...]  # one per input column; noise columns have none
    id_column: str | None = None
    weight_scale: float = 1.0  # the divisor of the edge weights
    optional_columns: tuple[str, ...] = ()  # columns that affect no prediction, and so may be missing
    dropped_columns: tuple[str, ...] = ()  # optional columns whose training values are not stored
    weight_column: str | None = None  # the `weight` option in training
    weight_decimal: str = ""  # the edge weights' decimal mark in training; empty if they showed none
    name_column: str | None = None
    id_prefixes: dict[str, str] = field(default_factory=dict)  # by endpoint column, in a bipartite graph


@dataclass(frozen=True, eq=False)
class NewRows:
    """Inference input. Indices below the reference row count denote reference rows; `features` follows."""

    ids: list[str]
    labels: list[str | None]  # the label column's text, or None where it is absent
    node_indices: np.ndarray  # [len(ids)]
    features: Features  # scaled; only the rows that match no reference row
    edge_index: np.ndarray
    edge_weights: np.ndarray
    messages: list[Message]
    edge_features: np.ndarray | None = None  # None if the new edges have none; they then get zeros
    names: list[str | None] | None = None  # the name column's text, if the input has one

    def append_to_graph(self, reference: PreprocessedDataset) -> PreprocessedDataset:
        """Return `reference` with these nodes and edges. A duplicate edge keeps its reference attributes."""
        edge_index = np.hstack([reference.edge_index, self.edge_index])
        _, first_indices = np.unique(encode_edges(edge_index), return_index=True)
        blocks = [reference.features, self.features]
        edge_weights, edge_features = reference.edge_weights, reference.edge_features
        if edge_weights is not None:
            edge_weights = np.append(edge_weights, self.edge_weights)[first_indices]
        if edge_features is not None:
            zeros = np.zeros((self.edge_index.shape[1], edge_features.shape[1]), dtype=np.float32)
            new_edge_features = zeros if self.edge_features is None else self.edge_features
            edge_features = np.vstack([edge_features, new_edge_features])[first_indices]
        return replace(
            reference,
            features=sparse.vstack(blocks, format="csr") if reference.is_sparse else np.vstack(blocks),
            edge_index=edge_index[:, first_indices],
            edge_weights=edge_weights,
            edge_features=edge_features,
        )

    def append_with_knn(self, reference: PreprocessedDataset, k: int) -> PreprocessedDataset:
        """Return `reference` with these rows, each connected to its `k` nearest reference rows."""
        neighbors = find_nearest_neighbors(self.features, reference.features, k)
        new_indices = reference.num_nodes + np.arange(len(neighbors))
        targets = np.repeat(new_indices, neighbors.shape[1])
        edge_index = np.stack([neighbors.ravel(), targets])
        return replace(self, edge_index=edge_index).append_to_graph(reference)

    def append_each_with_knn(self, reference: PreprocessedDataset, k: int) -> Iterator[PreprocessedDataset]:
        """Yield `append_with_knn` for each new row separately."""
        for row in range(self.features.shape[0]):
            yield replace(self, features=self.features[row : row + 1]).append_with_knn(reference, k)


def read_new_rows(
    source: Any,
    edges: Any,
    options: ReaderOptions,
    reference: PreprocessedDataset,
    preprocessor: Preprocessor,
) -> NewRows:
    """Read `source` and `edges`, which take the same forms as in `load_dataset`."""
    table_options = replace(options, kind="table") if preprocessor.encodings else options
    node_table, edge_table = _read_tables(source, edges, table_options)
    if edge_table is not None:
        edge_table = add_id_prefixes(edge_table, preprocessor.id_prefixes)
    table = node_table or _build_id_table(edge_table)
    check_counts(table.name, nodes=len(table))
    messages = list(table.messages)
    if options.id:
        id_column: str | None = table.require_column(options.id)
    else:
        id_column = table.match_column(preprocessor.id_column or "id") or table.match_column("id")
    ids = read_ids(table, id_column).to_pylist()
    unscaled, comparable_indices = _encode_features(table, options, reference, preprocessor, messages)

    node_indices = _match_reference_rows(
        table, ids if id_column else None, unscaled, comparable_indices, reference, preprocessor
    )
    new_rows = np.flatnonzero(node_indices < 0)
    node_indices[new_rows] = reference.num_nodes + np.arange(len(new_rows))
    if matched_count := len(ids) - len(new_rows):
        messages.append(
            Message(f"Already known to the model: {format_count(matched_count, reference.node_noun)}.")
        )

    edge_index, edge_weights, edge_features = create_empty_edge_index(), np.zeros(0), None
    if edge_table is not None and reference.has_graph:
        edge_table = resolve_node_indices(edge_table, pa.array(ids, pa.string()))
        index_by_id = reference.index_by_id | dict(zip(ids, node_indices, strict=True))
        edge_options = replace(
            _get_edge_options(edge_table, options, preprocessor), directed=reference.directed
        )
        feature_columns = _find_edge_feature_columns(edge_table, reference, messages)
        edge_list = read_edges(
            edge_table, pa.array(list(index_by_id), pa.string()), edge_options, feature_columns
        )
        edge_features = edge_list.features
        all_indices = np.array(list(index_by_id.values()))
        edge_index = orient_edges(all_indices[edge_list.edge_index], reference.directed)
        if edge_list.weights is None:
            edge_weights = np.ones(edge_index.shape[1])
        else:
            edge_weights = edge_list.weights / preprocessor.weight_scale
        messages += edge_list.messages
    elif edge_table is not None:
        messages.append(Message("The model uses no graph, so the edges are not used."))

    if reference.scaler is None:
        adjacency = build_adjacency(edge_index, reference.num_nodes + len(new_rows))
        features = propagate_features_to_new_nodes(reference.features, adjacency)
    else:
        features = reference.scaler.transform(unscaled[new_rows])
    label_column = table.match_column(reference.label_name)
    labels = table.get_text(label_column).to_pylist() if label_column else [None] * len(ids)
    name_column = table.match_column(options.names or preprocessor.name_column or "name")
    names = table.get_text(name_column).to_pylist() if name_column and name_column != id_column else None
    used_columns = {table.match_column(encoding.column) for encoding in preprocessor.encodings}
    used_columns |= {id_column, label_column, name_column}
    if unused := tuple(column for column in table.columns if column not in used_columns):
        text = f"Columns that the model does not use: {format_list(unused)}."
        messages.append(Message(text, mentioned_columns=unused, omitted_counts={"column": len(unused)}))
    return NewRows(
        ids, labels, node_indices, features, edge_index, edge_weights, messages, edge_features, names
    )


def _match_reference_rows(
    table: Table,
    ids: list[str] | None,
    unscaled: Features,
    comparable_indices: np.ndarray,
    reference: PreprocessedDataset,
    preprocessor: Preprocessor,
) -> np.ndarray:
    """Return each row's index among the reference rows, or -1. A match reuses that row's prediction.

    A row matches if its id and its features at `comparable_indices` are equal. Without a graph, equal
    features suffice, provided that `table` has every stored column.
    """
    reference_keys = _compute_row_keys(reference.unscaled_features[:, comparable_indices])
    row_keys = _compute_row_keys(unscaled[:, comparable_indices])
    indices = np.full(len(table), -1)
    for row, node_id in enumerate(ids or ()):
        index = reference.index_by_id.get(node_id)
        if index is not None and reference_keys[index] == row_keys[row]:
            indices[row] = index
    has_all_columns = all(
        table.match_column(encoding.column)
        for encoding in preprocessor.encodings
        if encoding.column not in preprocessor.dropped_columns
    )
    if not reference.has_graph and len(comparable_indices) and has_all_columns:
        first_index_by_key = {key: index for index, key in reversed(list(enumerate(reference_keys)))}
        for row in np.flatnonzero(indices < 0).tolist():
            indices[row] = first_index_by_key.get(row_keys[row], -1)
    return indices


def _compute_row_keys(features: Features) -> list[bytes]:
    """Return one hashable key per row. Equal rows have equal keys."""
    if not sparse.issparse(features):
        return [row.tobytes() for row in features]
    features = features.sorted_indices()
    entries = np.column_stack([features.indices, features.data])
    return [row.tobytes() for row in np.split(entries, features.indptr[1:-1])]


def _find_edge_feature_columns(
    edge_table: Table, reference: PreprocessedDataset, messages: list[Message]
) -> tuple[str, ...]:
    """Return the edge feature columns of training if `edge_table` has them all. Otherwise add a warning."""
    columns = tuple(reference.edge_feature_names)
    if set(columns) <= set(edge_table.columns):
        return columns
    messages.append(
        Message("the new edges lack edge features of the training data, so they get zeros.", "warning")
    )
    return ()


def _get_edge_options(edge_table: Table, options: ReaderOptions, preprocessor: Preprocessor) -> ReaderOptions:
    """Complete `options` with the weight column and its decimal mark from training."""
    weight, training_weight = options.weight, preprocessor.weight_column
    if weight is None and (training_weight == "" or edge_table.match_column(training_weight or "")):
        weight = training_weight
    decimal = options.decimal
    columns = [edge_table.require_column(weight)] if weight else get_attribute_columns(edge_table)
    if decimal is None and weight != "" and columns and preprocessor.weight_decimal:
        training_marks = dict.fromkeys(columns, preprocessor.weight_decimal)
        decimal = choose_decimal_marks(edge_table, training_marks, {}, [])[columns[0]]
    return replace(options, weight=weight, decimal=decimal)


def _read_tables(source: Any, edges: Any, options: ReaderOptions) -> tuple[Table | None, Table | None]:
    """Return the node table and the edge table. At least one is not None."""
    if not is_dataset_or_builtin(source):
        tables = read_source_tables(source, edges, options)
        return tables.nodes, tables.edges
    dataset = load_dataset(source, edges=edges)
    if dataset.source_tables:
        return dataset.source_tables.nodes, dataset.source_tables.edges
    features = dataset.features.toarray() if dataset.is_sparse else dataset.features
    node_columns = [("id", list(dataset.ids)), *zip(dataset.feature_names, features.T, strict=True)]
    node_table = build_table(dataset.name, node_columns)
    if not dataset.has_graph:
        return node_table, None
    endpoint_ids = np.array(dataset.ids)[dataset.edge_index]
    return node_table, build_table(dataset.name, zip(("source", "target"), endpoint_ids, strict=True))


def _build_id_table(edge_table: Table | None) -> Table:
    """Return a node table of the ids in `edge_table`, for input that has no node table."""
    assert edge_table is not None
    node_ids = list_node_ids(edge_table)
    return Table("the edges", {"id": node_ids}, np.arange(len(node_ids)))


def _encode_features(
    table: Table,
    options: ReaderOptions,
    reference: PreprocessedDataset,
    preprocessor: Preprocessor,
    messages: list[Message],
) -> tuple[Features, np.ndarray]:
    """Return the unscaled features, and the indices of those that both `table` and `reference` hold."""
    encodings = preprocessor.encodings
    table_names = {
        encoding.column: name
        for encoding in encodings
        if (name := table.match_column(encoding.column)) is not None
    }
    available_columns = {*table_names, *preprocessor.optional_columns}
    if missing := [encoding.column for encoding in encodings if encoding.column not in available_columns]:
        raise InputError(
            f"{table.name} lacks {format_count(len(missing), 'column')} that the model needs: "
            f"{format_list(missing, 20)}."
        )
    units = {table_names[item.column]: item.unit for item in encodings if item.column in table_names}
    table = remove_units(table, units)
    decimal_marks = _get_decimal_marks(table, table_names, options, preprocessor)
    parsed_columns = {}
    for encoding in encodings:
        name = table_names.get(encoding.column, "")
        if name and encoding.kind == "date":
            parsed_columns[encoding.column] = read_new_dates(table, name, encoding.date_format)
        else:
            cells = table.columns[name] if name else pa.nulls(len(table), pa.string())
            parsed_columns[encoding.column] = encoding.parse_cells(cells, decimal_marks.get(name, "."))
    messages += describe_cell_repairs(
        table, {name: parsed_columns[column] for column, name in table_names.items()}
    )
    for encoding in encodings:
        messages += _validate_column(table, encoding, parsed_columns[encoding.column])

    features = encode_columns(encodings, parsed_columns, len(table), reference.is_sparse)
    if reference.is_sparse:
        features.resize(len(table), reference.features.shape[1])
    elif reference.scaler is not None:  # Noise columns are filled with their training mean.
        noise_means = reference.scaler.mean[features.shape[1] :].astype(np.float32)
        noise_features = np.tile(noise_means, (len(table), 1))
        features = np.hstack([features, noise_features])
    comparable_columns = table_names.keys() - set(preprocessor.dropped_columns)
    column_mask = np.zeros(len(reference.columns), dtype=bool)
    column_mask[: len(encodings)] = [encoding.column in comparable_columns for encoding in encodings]
    return features, np.flatnonzero(column_mask[reference.feature_column_index])


def _get_decimal_marks(
    table: Table, table_names: dict[str, str], options: ReaderOptions, preprocessor: Preprocessor
) -> dict[str, str]:
    """Return each numeric column's decimal mark. `table_names` maps training columns to those of `table`."""
    numeric_encodings = {
        table_names[encoding.column]: encoding
        for encoding in preprocessor.encodings
        if encoding.kind == "number" and encoding.column in table_names
    }
    if options.decimal:
        return dict.fromkeys(numeric_encodings, options.decimal)
    # A dropped column's mark still shows the convention of the training file.
    default_mark = next((encoding.decimal for encoding in preprocessor.encodings if encoding.decimal), "")
    training_marks = {name: encoding.decimal or default_mark for name, encoding in numeric_encodings.items()}
    fill_values = {name: encoding.fill_value for name, encoding in numeric_encodings.items()}
    used_columns = {*table_names.values(), table.match_column(options.id or preprocessor.id_column or "id")}
    unused_columns = [name for name in table.columns if name not in used_columns]
    return choose_decimal_marks(table, training_marks, fill_values, unused_columns)


def _validate_column(table: Table, encoding: ColumnEncoding, parsed: ParsedColumn) -> list[Message]:
    """Raise InputError if most cells failed to parse. Return a warning if there are unseen categories."""
    encoding.check_parsed_cells(table, parsed)
    level_indices = encoding.get_level_indices(parsed.levels)
    unseen_levels = [level for level, index in zip(parsed.levels, level_indices, strict=True) if index < 0]
    if not unseen_levels:
        return []
    text = (
        f"{quote_text(encoding.column)} has categories that the model never saw, which count as none: "
        f"{format_list(unseen_levels)}."
    )
    return [Message(text, "warning", mentioned_columns=(encoding.column,))]
