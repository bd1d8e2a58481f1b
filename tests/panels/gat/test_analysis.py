from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.stats import entropy

from explorer.data.datasets.registry import load_builtin
from explorer.data.edges import build_adjacency
from explorer.panels.gat.analysis import (
    compute_attention_history,
    compute_edge_attention,
    compute_node_attention,
)
from explorer.training.run import train_in_process

NODES = np.arange(34)


@pytest.fixture(scope="module")
def run():
    data = load_builtin("karate")
    return train_in_process(data, data.create_spec("gat", epochs=30, heads=2, lr=0.1, noise_edges=0.5))


def test_edge_attention_and_history_match_dense_matrix(run):
    data, snapshot = run.data, run.snapshots[-1]
    with_loops = build_adjacency(data.edge_index, 34).toarray() + np.eye(34)
    edges, normalized_entropy = run.analyze(snapshot, compute_edge_attention, 0, 1, None)
    matrix = edges.to_dense(NODES)
    assert np.array_equal(matrix > 0, with_loops > 0)
    assert matrix.sum(axis=1) == approx(1)
    assert normalized_entropy == approx(
        entropy(matrix, axis=1).sum() / entropy(with_loops, axis=1).sum(), rel=1e-5
    )

    history = run.analyze(run.snapshots[0], compute_attention_history, 0, (run.snapshots[0], snapshot))
    is_noise = build_adjacency(data.edge_index[:, data.noise_edge_mask], 34).toarray() > 0
    is_input, same = with_loops - np.eye(34) - is_noise > 0, data.labels[:, None] == data.labels
    edge_masks = {
        "same class": is_input & same,
        "other class": is_input & ~same,
        "planted": is_noise,
        "itself": np.eye(34) > 0,
    }
    uniform = with_loops / with_loops.sum(axis=1, keepdims=True)
    expected = {edge_type: matrix[mask].sum() / uniform[mask].sum() for edge_type, mask in edge_masks.items()}
    assert {edge_type: values[-1, 1] for edge_type, values in history.attention_ratios.items()} == approx(
        expected, rel=1e-5
    )
    assert history.normalized_entropy[0, 1] > history.normalized_entropy[-1, 1] == normalized_entropy


def test_attention_is_uniform_with_zero_attention_vectors(run):
    weights = {name: values * (".att_" not in name) for name, values in run.get_snapshot().weights.items()}
    history = run.analyze(
        run.snapshots[0], compute_attention_history, 0, (replace(run.get_snapshot(), weights=weights),)
    )
    assert np.array([history.normalized_entropy, *history.attention_ratios.values()]) == approx(1, rel=1e-5)


def test_node_attention_has_every_source(run):
    snapshot, degrees = run.snapshots[-1], np.bincount(run.data.edge_index.ravel()) + 1
    node_attention = run.analyze(snapshot, compute_node_attention, 33)[1]
    row = run.analyze(snapshot, compute_edge_attention, 1, 0, None)[0].to_dense(NODES)[33]
    assert len(node_attention.sources) == degrees[33]
    assert node_attention.attention[:, 0] == approx(row[node_attention.sources])
    assert node_attention.gcn_coefficients == approx(
        1 / np.sqrt(degrees[33] * degrees[node_attention.sources])
    )
