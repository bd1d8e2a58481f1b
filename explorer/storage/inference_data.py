"""Reduces a run's data and preprocessor to what inference reads."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from explorer.data.dataset import UNUSED, Features
from explorer.data.new_rows import Preprocessor
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.readers.encoding import ColumnEncoding
from explorer.data.transforms.scaling import FeatureScaler


def select_inference_data(data: PreprocessedDataset, *, needs_training_rows: bool) -> PreprocessedDataset:
    """Copy only the fields of `data` that inference reads: no names, labels or split, and no ids of a table.

    Without input features (`data.scaler` is None), a new node's features are computed from the training
    nodes that its edges name, so every model keeps those nodes.
    """
    row_count = data.num_nodes if needs_training_rows or data.scaler is None else 0
    has_graph = data.has_graph and row_count > 0
    edge_slice = slice(None if needs_training_rows else 0)
    return PreprocessedDataset(
        name=data.name,
        node_noun=data.node_noun,
        ids=data.ids if has_graph else [""] * row_count,
        features=data.features[:row_count],
        unscaled_features=data.unscaled_features[:row_count],
        scaler=data.scaler,
        columns=data.columns,
        feature_column_index=data.feature_column_index,
        feature_names=(),
        label_name=data.label_name,
        classes=data.classes,
        labels=np.full(row_count, -1 if data.classes else np.nan),
        split=np.full(row_count, UNUSED),
        inductive_mask=np.zeros(row_count, dtype=bool),
        has_graph=has_graph,
        directed=data.directed,
        edge_index=data.edge_index[:, edge_slice],
        edge_weights=None if data.edge_weights is None else data.edge_weights[edge_slice],
        edge_features=None if data.edge_features is None else data.edge_features[edge_slice],
        edge_feature_names=data.edge_feature_names,
        noise_column_mask=data.noise_column_mask,
        noise_edge_mask=np.zeros_like(data.noise_edge_mask[edge_slice]),
    )


def erase_columns(
    data: PreprocessedDataset, preprocessor: Preprocessor, dropped_mask: np.ndarray
) -> tuple[PreprocessedDataset, Preprocessor]:
    """Replace the columns in `dropped_mask` by zeros under placeholder names, preserving every shape.

    Word counts keep their names, because each new row is divided by its total over all words.
    """
    if data.scaler is None or not dropped_mask.any():
        return data, preprocessor
    columns, encodings = list(data.columns), list(preprocessor.encodings)
    for index in np.flatnonzero(dropped_mask[: len(encodings)]).tolist():
        encoding = encodings[index]
        if data.is_sparse:
            encodings[index] = replace(encoding, fill_value=0.0)
        else:
            columns[index] = f"(dropped column {index + 1})"
            levels = ("",) * len(encoding.feature_names)
            encodings[index] = ColumnEncoding(columns[index], "category", levels, decimal=encoding.decimal)
    for index in range(len(encodings), len(columns)):  # A noise column's name includes its source column's.
        columns[index] = f"(noise column {index + 1})"
    feature_mask = ~dropped_mask[data.feature_column_index]
    mean = np.where(feature_mask, data.scaler.mean, 0)
    scale = np.where(feature_mask, data.scaler.scale, 1)
    data = replace(
        data,
        columns=columns,
        features=_mask_features(data.features, feature_mask),
        unscaled_features=_mask_features(data.unscaled_features, feature_mask),
        scaler=FeatureScaler(mean, scale),
    )
    names = tuple(columns[index] for index in np.flatnonzero(dropped_mask))
    return data, replace(
        preprocessor, encodings=tuple(encodings), optional_columns=names, dropped_columns=names
    )


def _mask_features(features: Features, feature_mask: np.ndarray) -> Features:
    """Return a copy of `features` with zeros where `feature_mask` [num_features] is False."""
    if not sparse.issparse(features):
        return np.where(feature_mask, features, np.float32(0))
    masked = features.copy()
    masked.data[~feature_mask[masked.indices]] = 0
    masked.eliminate_zeros()
    return masked
