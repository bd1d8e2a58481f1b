from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from explorer.config.graphnet import MESSAGE_PATHS
from explorer.data.dataset import TRAIN
from explorer.data.datasets.registry import load_builtin
from explorer.data.edges import to_undirected
from explorer.panels.graphnet.analysis.edits import (
    NO_EDGE,
    Edit,
    format_edits,
    parse_edits,
    predict_edited_graph,
)
from explorer.panels.graphnet.analysis.states import compute_subgraph_states, get_first_batch
from explorer.training.context import ModelContext
from explorer.training.run import train_in_process


@pytest.fixture(scope="module")
def run():
    dataset = replace(load_builtin("motifs"), generator=None, generator_parameters={})
    return train_in_process(dataset, dataset.create_spec(epochs=3))


def test_edited_graph_prediction_matches_equivalent_dataset(run):
    data, snapshot, node = run.dataset, run.get_snapshot(), run.data.index_by_id["3:0"]
    edits = Edit(node + 1, node, NO_EDGE), Edit(node, node + 2, 0), Edit(node, node, 1)
    kept_edges = data.edge_index[:, ([node, node + 1] != data.edge_index.T).any(axis=1)]
    features = data.features.toarray()
    features[node] = [0, 1]
    edge_index = to_undirected(np.column_stack([kept_edges, [node, node + 2]]))
    reference_context = ModelContext(
        replace(data, edge_index=edge_index, features=sparse.csr_array(features)), run.spec, snapshot.weights
    )

    assert run.analyze(snapshot, predict_edited_graph, node, ()) == pytest.approx(
        snapshot.outputs[3], abs=1e-5
    )
    probabilities = run.analyze(snapshot, predict_edited_graph, node, edits)
    assert probabilities == pytest.approx(reference_context.evaluate()[0][3].softmax(0).numpy(), abs=1e-5)
    assert probabilities != pytest.approx(snapshot.outputs[3], abs=1e-3)


def test_parse_edits_skips_invalid_edits(run):
    valid_edits = Edit(0, 1, NO_EDGE), Edit(2, 2, 1)
    invalid_edits = Edit(0, 500, 0), Edit(0, 10**8, 0), Edit(0, 0, NO_EDGE), Edit(0, 0, 2), Edit(0, 1, 1)
    assert parse_edits(format_edits(invalid_edits + valid_edits) + "_nonsense", run.data, 0) == valid_edits


def test_first_batch_is_block_diagonal_and_holds_training_graphs(run):
    graphs, edge_index, node_batch_index = run.analyze(run.get_snapshot(), get_first_batch, 2)

    assert len(graphs) == run.spec.batch_size and (run.data.split[graphs] == TRAIN).all()
    assert np.array_equal(*node_batch_index[edge_index]) and (np.diff(node_batch_index) >= 0).all()
    assert np.array_equal(np.bincount(node_batch_index), np.bincount(run.data.node_graph_index)[graphs])


@pytest.mark.parametrize("is_enabled", [False, True])
def test_equal_nodes_differ_only_with_message_paths(is_enabled):
    dataset = load_builtin("motifs")
    states = compute_subgraph_states(
        ModelContext(dataset, dataset.create_spec(size=30, **dict.fromkeys(MESSAGE_PATHS, is_enabled))), 0
    )
    differences = np.ptp(states.nodes.vectors[:, :5], axis=1).max(axis=1)  # of the five core nodes
    assert (differences > 1e-4).tolist() == [False, is_enabled, is_enabled, is_enabled]
