"""Builds a run's result tables, with the user's own ids and column names."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from explorer.analysis.full_graph import EDGE_SPLIT_NAMES, get_full_graph
from explorer.analysis.layer_tables import compute_all_attention, compute_embeddings
from explorer.analysis.selection import FeatureSelection
from explorer.analysis.substitutes import Substitutes, find_substitutes
from explorer.config import RunSpec
from explorer.data.dataset import SPLIT_NAMES
from explorer.data.examples import decode_labels, get_example_ids, get_example_names
from explorer.data.new_graphs import NewGraphs
from explorer.data.new_rows import NewRows
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.readers.columns import parse_columns
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.table import Table, deduplicate_names
from explorer.models.records import FeatureSelectionRecord, LearnedGraphRecord, require_record
from explorer.storage.saved_model import SavedModel
from explorer.training.classification_metrics import DecisionThreshold, predict_classes
from explorer.training.records import Snapshot
from explorer.training.run import Run, get_column_weights

type _Columns = dict[str, Any]


def build_prediction_table(run: Run, snapshot: Snapshot) -> pd.DataFrame:
    data = run.data
    columns: _Columns = {
        "id": get_example_ids(data),
        "split": _decode_indices(SPLIT_NAMES, data.split),
        "label": decode_labels(data),
        **_build_prediction_columns(snapshot.outputs, data.classes, snapshot.threshold),
    }
    if names := get_example_names(data):
        columns["name"] = names
    return pd.DataFrame(columns | _build_probability_columns(snapshot.outputs, data.classes))


def build_new_prediction_table(
    saved_model: SavedModel, new_rows: NewRows | NewGraphs, outputs: np.ndarray
) -> pd.DataFrame:
    """Return one row per input row. A row without a valid graph has a `message` and no prediction."""
    columns: _Columns = {"id": new_rows.ids, "split": "new"}
    if isinstance(new_rows, NewRows):
        columns["split"] = np.where(new_rows.node_indices < len(saved_model.data.ids), "known", "new")
    columns["label"] = new_rows.labels
    columns |= _build_prediction_columns(outputs, saved_model.data.classes, saved_model.threshold)
    if new_rows.names is not None:
        columns["name"] = new_rows.names
    table = pd.DataFrame(columns | _build_probability_columns(outputs, saved_model.data.classes))
    if isinstance(new_rows, NewGraphs):
        table["prediction"] = table["prediction"].where(new_rows.is_valid)
        table["message"] = pd.Series(new_rows.error_messages, dtype="str")
    return table


def build_selection_table(run: Run, snapshot: Snapshot) -> pd.DataFrame:
    """Return one row per input column, in order of decreasing selection weight, and then of rank."""
    data, record = run.data, require_record(snapshot.record, FeatureSelectionRecord)
    weights = np.asarray(get_column_weights(snapshot))
    columns: _Columns = {"column": data.columns, "weight": weights}
    columns["status"] = np.where(weights > 0, "kept", "dropped")
    columns |= _split_columns("module", record.selection.T)
    if data.noise_column_mask.any():
        columns["planted"] = data.noise_column_mask
    selection = FeatureSelection.from_snapshot(snapshot)
    columns |= {"drop_reason": selection.drop_reasons, "rank": selection.ranks, "p_value": np.nan}
    if selection.log_p_values is not None:
        columns["p_value"] = 10 ** -selection.log_p_values.astype(np.float64)
    substitutes_by_column = find_substitutes(data, selection)
    substitutes = [substitutes_by_column.get(column, Substitutes()) for column in range(len(weights))]
    columns["substitute"] = ["; ".join(data.columns[index] for index in item.columns) for item in substitutes]
    columns["substitute_r2"] = [item.r_squared for item in substitutes]
    return pd.DataFrame(columns).iloc[selection.rank_columns()].reset_index(drop=True)


def build_kept_columns_table(run: Run, snapshot: Snapshot, *, verbatim: bool = False) -> pd.DataFrame:
    """Return the input table, reduced to the id, the selected columns, the label and the split.

    With `verbatim`, cells keep their text, such as "1.60". Otherwise a column of plain numbers is numeric.
    The selection used the training labels, so only the same split evaluates it without leakage.
    """
    data, source_tables = run.data, run.dataset.source_tables
    kept_indices = _list_kept_indices(run, snapshot)
    names, labels = [data.columns[index] for index in kept_indices], decode_labels(data)
    if source_tables and (nodes := source_tables.nodes) is not None:
        if verbatim:
            columns: list[Any] = [nodes.get_text(name).to_pandas() for name in names]
            labels = (
                nodes.get_text(data.label_name).to_pandas() if data.label_name in nodes.columns else labels
            )
        else:
            columns = _read_source_columns(nodes, source_tables.options, names)
    else:
        features = data.unscaled_features[:, kept_indices]
        columns = list((features.toarray() if data.is_sparse else features).T)
    id_name = (source_tables and source_tables.roles.get_column("id")) or "id"
    # The id is named last, so that a name collision renames it instead of a user's column.
    names += [data.label_name, "split", id_name]
    columns += [labels, _decode_indices(SPLIT_NAMES, data.split), data.ids]
    table = pd.DataFrame(dict(zip(deduplicate_names(names), columns, strict=True)))
    return table[[table.columns[-1], *table.columns[:-1]]]


def iter_user_texts(run: Run, snapshot: Snapshot) -> Iterator[object]:
    """Yield the input's text that the result tables contain, without building them."""
    data, source_tables = run.data, run.dataset.source_tables
    yield from data.ids
    if run.spec.task_info.predicts_labels:
        yield from (*get_example_ids(data), *(get_example_names(data) or ()), *data.classes)
    if not run.spec.model_info.selects_features:
        return
    yield from (*data.columns, data.label_name)
    if source_tables and source_tables.encodings and source_tables.nodes is not None:
        for index in _list_kept_indices(run, snapshot):
            cells = source_tables.nodes.get_text(data.columns[index])
            yield from cells.filter(pc.match_substring_regex(cells, r"^\W")).unique().to_pylist()


def has_edge_splits(run: Run) -> bool:
    """Return whether the run held out, removed or rewired edges of its graph."""
    data = run.data
    return bool(data.held_out_pairs or data.removed_edge_index.size or run.spec.get(RunSpec.rewire, False))


def build_edge_table(run: Run, snapshot: Snapshot) -> pd.DataFrame:
    """Return the learned graph, or else the full graph, with a `split` column unless every edge trained."""
    data = run.data
    if isinstance(snapshot.record, LearnedGraphRecord):
        return _build_learned_edge_table(data, snapshot.record)
    graph = get_full_graph(run) if has_edge_splits(run) else None
    if graph is None:
        edge_index, weights, noise_mask = data.edge_index, data.edge_weights, data.noise_edge_mask
    else:
        edge_index, weights, noise_mask = graph.edge_index, graph.weights, graph.noise_mask
    columns = _build_endpoint_columns(data, edge_index)
    if weights is not None:
        columns["weight"] = weights
    if noise_mask.any():
        columns["planted"] = noise_mask
    if graph is not None:
        columns["split"] = _decode_indices(EDGE_SPLIT_NAMES, graph.split)
    return pd.DataFrame(columns)


def build_embedding_table(run: Run, snapshot: Snapshot) -> pd.DataFrame:
    """Return the model's outputs if they are embeddings, and otherwise its last hidden states."""
    if run.spec.task_info.learns_embeddings:
        embeddings = snapshot.outputs
    else:
        embeddings = run.analyze(snapshot, compute_embeddings)
    ids = get_example_ids(run.data)
    return pd.DataFrame({"id": ids, **_split_columns("dimension", embeddings)})


def build_attention_table(run: Run, snapshot: Snapshot) -> pd.DataFrame:
    """Return each edge's attention coefficients, which sum to 1 over the edges into a target."""
    edge_index, attention_by_layer = run.analyze(snapshot, compute_all_attention)
    columns = _build_endpoint_columns(run.data, edge_index)
    for number, attention in enumerate(attention_by_layer, start=1):
        columns |= _split_columns(f"layer_{number}_head", attention)
    return pd.DataFrame(columns)


def _build_prediction_columns(
    outputs: np.ndarray, classes: Sequence[str], threshold: DecisionThreshold | None
) -> _Columns:
    if not classes:  # regression has no confidence
        return {"prediction": outputs[:, 0], "confidence": np.nan}
    predictions = predict_classes(outputs, threshold)
    confidence = outputs[np.arange(len(outputs)), predictions]
    return {"prediction": _decode_indices(classes, predictions), "confidence": confidence}


def _build_probability_columns(outputs: np.ndarray, classes: Sequence[str]) -> _Columns:
    return {f"probability_{name}": outputs[:, index] for index, name in enumerate(classes)}


def _list_kept_indices(run: Run, snapshot: Snapshot) -> list[int]:
    is_selected = np.asarray(get_column_weights(snapshot)) > 0
    if run.get_selection_warning(snapshot):  # There is no basis for removing any column.
        is_selected[:] = True
    return np.flatnonzero(is_selected & ~run.data.noise_column_mask).tolist()


def _read_source_columns(table: Table, options: ReaderOptions, names: list[str]) -> list[Any]:
    parsed_columns = parse_columns(table, options)
    columns = []
    for name in names:
        column = parsed_columns[name]
        # A column with cells such as "<0.5" is exported as text, because they have no numeric value.
        if column.kind == "number" and not len(column.unparsed_rows) and not column.unit:
            columns.append(pd.Series(column.numbers).convert_dtypes())
        else:
            columns.append(table.get_text(name).to_pylist())
    return columns


def _build_learned_edge_table(data: PreprocessedDataset, record: LearnedGraphRecord) -> pd.DataFrame:
    """Return an edge from each node to each neighbour, with its fused weight and each sub-module's."""
    num_modules, num_nodes, _ = record.neighbors.shape
    modules, rows, _ = np.indices(record.neighbors.shape).reshape(3, -1)
    codes, edge_ids = np.unique(rows * num_nodes + record.neighbors.ravel(), return_inverse=True)
    module_weights = np.zeros((len(codes), num_modules), dtype=np.float32)
    module_weights[edge_ids, modules] = record.neighbor_weights.ravel()
    edge_index = np.stack(np.divmod(codes, num_nodes))
    columns = _build_endpoint_columns(data, edge_index)
    columns["weight"] = module_weights @ record.fusion_weights
    return pd.DataFrame(columns | _split_columns("module", module_weights))


def _build_endpoint_columns(data: PreprocessedDataset, edge_index: np.ndarray) -> _Columns:
    sources, targets = _decode_indices(data.ids, edge_index)
    return {"source": sources, "target": targets}


def _decode_indices(names: Sequence[str | None], indices: np.ndarray) -> np.ndarray:
    return np.array(names, dtype=object)[indices]


def _split_columns(prefix: str, matrix: np.ndarray) -> _Columns:
    """Return the columns of `matrix`, named prefix_1, prefix_2, …"""
    return {f"{prefix}_{number}": column for number, column in enumerate(matrix.T, start=1)}
