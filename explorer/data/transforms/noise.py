"""Noise injection. The masks of the injected columns and edges are ground truth for evaluating a model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
from scipy import sparse

from explorer.data.edges import canonicalize_edges, encode_edges, rewire_edges, sample_non_edges
from explorer.data.preprocessed import PreprocessedDataset


def get_noise_column_names(columns: Sequence[str], count: int) -> list[str]:
    """Return the names of the first `count` noise columns. None of them is in `columns`."""
    names, input_columns = [], set(columns)
    for index, source_name in zip(range(count), cycle(columns)):
        name = f"noise {index + 1} ({source_name})"
        while name in input_columns:
            name += "′"
        names.append(name)
    return names


def add_noise_columns(data: PreprocessedDataset, count: int, rng: np.random.Generator) -> PreprocessedDataset:
    """Append `count` row-permuted copies of the input columns, cycling through them in order."""
    features = data.features.tocsc() if data.is_sparse else data.features
    # Inductive rows are permuted separately, so that their values do not leak into training.
    row_partitions = np.flatnonzero(~data.inductive_mask), np.flatnonzero(data.inductive_mask)
    blocks, columns, feature_column_index = [features], list(data.columns), list(data.feature_column_index)
    feature_names = list(data.feature_names)
    for noise_index, name in enumerate(get_noise_column_names(data.columns, count)):
        source_column = noise_index % len(data.columns)
        source_features = np.flatnonzero(data.feature_column_index == source_column).tolist()
        permutation = np.arange(data.num_nodes)
        for rows in row_partitions:
            permutation[rows] = rng.permutation(rows)
        blocks.append(features[:, source_features][permutation])
        if len(source_features) == 1:
            feature_names.append(name)
        else:
            feature_names += [f"{name}: {data.feature_names[index]}" for index in source_features]
        feature_column_index += [len(columns)] * len(source_features)
        columns.append(name)
    return replace(
        data,
        features=sparse.hstack(blocks).tocsr() if data.is_sparse else np.hstack(blocks),
        columns=columns,
        feature_column_index=np.array(feature_column_index),
        feature_names=feature_names,
        noise_column_mask=np.arange(len(columns)) >= len(data.columns),
    )


def perturb_edges(
    data: PreprocessedDataset, added_fraction: float, removed_fraction: float, rng: np.random.Generator
) -> PreprocessedDataset:
    """Add random edges and remove input edges. Both fractions are relative to `data.num_edges`."""
    num_edges = data.num_edges
    noise_edges = sample_non_edges(
        data.edge_index,
        data.num_nodes,
        round(added_fraction * num_edges),
        rng,
        directed=data.directed,
        node_sides=data.node_sides,
    )
    is_kept = rng.permutation(num_edges) >= round(removed_fraction * num_edges)
    edge_index = np.hstack([data.edge_index, noise_edges])
    is_noise = np.arange(edge_index.shape[1]) >= num_edges
    extended = replace(
        data,
        edge_index=edge_index,
        noise_edge_mask=is_noise,
        removed_edge_index=data.edge_index[:, ~is_kept],
        edge_weights=_append_resampled(data.edge_weights, noise_edges.shape[1], rng),
        edge_features=_append_resampled(data.edge_features, noise_edges.shape[1], rng),
    )
    is_selected = np.append(is_kept, is_noise[num_edges:])
    order = np.argsort(encode_edges(edge_index))
    return extended.select_edges(order[is_selected[order]])


def rewire_dataset(data: PreprocessedDataset, rng: np.random.Generator) -> PreprocessedDataset:
    if data.node_sides is None:
        return replace(data, edge_index=rewire_edges(data.edge_index, rng, directed=data.directed))
    # Directed swaps exchange only targets, so edges that leave the same side stay across the two sides.
    is_reversed = data.node_sides[data.edge_index[0]] == 1
    forward, backward = data.edge_index[:, ~is_reversed], data.edge_index[:, is_reversed]
    groups = [forward, backward] if data.directed else [np.hstack([forward, backward[::-1]])]
    rewired = np.hstack([rewire_edges(group, rng, directed=True) for group in groups])
    return replace(data, edge_index=canonicalize_edges(rewired, data.directed))


def _append_resampled(values: np.ndarray | None, count: int, rng: np.random.Generator) -> np.ndarray | None:
    """Append `count` rows resampled from `values`, so that attributes do not identify the noise edges."""
    if values is None:
        return None
    resampled = rng.choice(values, count)
    return np.concatenate([values, resampled])
