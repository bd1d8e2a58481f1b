"""Evaluates a trained model on a modified graph, without retraining."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from explorer.data.dataset import Features
from explorer.data.edges import canonicalize_edges, encode_edges, orient_edges
from explorer.data.preprocessed import PreprocessedDataset

if TYPE_CHECKING:
    from explorer.training.context import ModelContext

type Edit = tuple[int, int]  # (u, v) toggles the edge from u to v; (u, u) toggles zeroing u's features


class GraphChanges(NamedTuple):
    removed_edge_mask: np.ndarray  # [num_edges]
    added_edge_index: np.ndarray  # [2, num_added]
    zeroed_nodes: np.ndarray


def resolve_edits(data: PreprocessedDataset, edits: tuple[Edit, ...]) -> GraphChanges:
    """Return the net effect of `edits` on `data`. Two equal edits cancel each other."""
    pairs = np.array(edits, dtype=np.int64).reshape(-1, 2).T
    unique_pairs, counts = np.unique(orient_edges(pairs, data.directed), axis=1, return_counts=True)
    toggled_pairs = unique_pairs[:, counts % 2 == 1]
    toggled_edges = canonicalize_edges(toggled_pairs, data.directed)
    toggled_codes, input_codes = encode_edges(toggled_edges), encode_edges(data.edge_index)
    is_input_edge = np.isin(toggled_codes, input_codes)
    removed_edge_mask = np.isin(input_codes, toggled_codes)
    sources, targets = toggled_pairs
    return GraphChanges(removed_edge_mask, toggled_edges[:, ~is_input_edge], sources[sources == targets])


def predict_edited_graph(context: ModelContext, edits: tuple[Edit, ...]) -> np.ndarray:
    changes = resolve_edits(context.data, edits)
    row_scales = np.ones(context.data.num_nodes, dtype=np.float32)
    row_scales[changes.zeroed_nodes] = 0
    data = _add_edges(context.data.select_edges(~changes.removed_edge_mask), changes.added_edge_index)
    return _predict_outputs(context, data, sparse.diags_array(row_scales) @ data.features)


def predict_permuted_graph(context: ModelContext, seed: int) -> np.ndarray:
    """Evaluate with node i relabelled as `sample_permutation(…)[i]`, and return its outputs in row i."""
    import torch

    from explorer.models.pyg.adapter import ModuleAdapter

    data = context.data
    permutation = sample_permutation(data.num_nodes, seed)
    if isinstance(context.model, ModuleAdapter):  # Its inputs may have edges that `data` lacks.
        with torch.no_grad():
            outputs = context.model.predict_permuted(context.graph, torch.from_numpy(permutation))
        return context.task.postprocess(outputs)[permutation]
    permuted_data = replace(data, edge_index=permutation[data.edge_index])
    return _predict_outputs(context, permuted_data, data.features[permutation.argsort()])[permutation]


def sample_permutation(num_nodes: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(num_nodes)


def predict_with_new_node(
    context: ModelContext, neighbors: tuple[int, ...], feature_source: int | None
) -> np.ndarray:
    """Return the outputs after appending a node that is connected to `neighbors`. It is the last row.

    It has the features of the node `feature_source`, or zeros if that is None.
    """
    data = context.data
    new_features = data.features[[feature_source or 0]] * np.float32(feature_source is not None)
    stack_rows = sparse.vstack if data.is_sparse else np.vstack
    new_edge_index = np.array([neighbors, [data.num_nodes] * len(neighbors)], dtype=np.int64)
    features = stack_rows([data.features, new_features])
    return _predict_outputs(context, _add_edges(data, new_edge_index), features)


def score_nodes(context: ModelContext, nodes: tuple[int, ...]) -> float:
    """Return the task's score on the labelled `nodes`, evaluated on the full graph."""
    from explorer.training.tasks.nodes import SupervisedTask

    task, indices = context.task, list(nodes)
    assert isinstance(task, SupervisedTask)
    outputs, _ = context.evaluate()
    labels = task.encode_labels(context.data.labels[indices])
    return task.compute_score(outputs.numpy()[indices], labels.numpy())


def _add_edges(data: PreprocessedDataset, new_edge_index: np.ndarray) -> PreprocessedDataset:
    """Return `data` with more edges, which get the median weight and the median edge features."""

    def append_medians(values: np.ndarray | None) -> np.ndarray | None:
        if values is None:
            return None
        median = np.median(values, axis=0) if len(values) else 1
        new_values = np.full((new_edge_index.shape[1], *values.shape[1:]), median)
        return np.concatenate([values, new_values])

    return replace(
        data,
        edge_index=np.hstack([data.edge_index, new_edge_index]),
        edge_weights=append_medians(data.edge_weights),
        edge_features=append_medians(data.edge_features),
    )


def _predict_outputs(context: ModelContext, data: PreprocessedDataset, features: Features) -> np.ndarray:
    from explorer.training.context import build_graph

    graph = build_graph(replace(data, features=features.tocsr() if data.is_sparse else features))
    return context.task.postprocess(context.evaluate(graph)[0])
