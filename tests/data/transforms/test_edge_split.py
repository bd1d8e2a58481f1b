from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.config import InputError
from explorer.data.dataset import TEST, TRAIN, VALIDATION, create_dataset
from explorer.data.datasets.registry import load_builtin
from explorer.data.edges import to_undirected
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.training.context import ModelContext


def create_featureless_dataset(graph):
    """Return `graph` without features or labels, as read from an edge list."""
    num_nodes, edge_index = len(graph), to_undirected(np.array(graph.edges).T)
    return create_dataset(
        "edges", np.zeros((num_nodes, 0)), np.full(num_nodes, -1), [], edge_index=edge_index
    )


def to_pair_set(edge_index):
    return set(map(tuple, np.asarray(edge_index).T.tolist()))


def get_held_out_edges(data):
    return set().union(
        *(to_pair_set(edge_index[:, is_edge]) for edge_index, is_edge in data.held_out_pairs[VALIDATION:])
    )


@given(
    st.integers(0, 999),
    st.sampled_from(["link", "embedding"]),
    st.floats(0.15, 0.6),
    st.sampled_from([{}, {"noise_edges": 0.25}, {"missing_edges": 0.3}]),
)
def test_hold_out_edges_removes_positives_and_samples_non_edges(seed, task, density, settings):
    dataset = create_featureless_dataset(nx.gnp_random_graph(25, density, seed))
    context = ModelContext(dataset, dataset.create_spec("gcn", task, seed, **settings))
    input_edges, held_out_edges = to_pair_set(dataset.edge_index), get_held_out_edges(context.data)

    assert held_out_edges and held_out_edges <= input_edges
    for graph in (context.graph, context.training_graph):
        assert not held_out_edges & (to_pair_set(graph.edge_index) | to_pair_set(graph.edge_index.flip(0)))
    for edge_index, is_edge in context.data.held_out_pairs:
        assert is_edge.any() and not is_edge.all()
        assert (edge_index[0] < edge_index[1]).all()
        assert not to_pair_set(edge_index[:, ~is_edge]) & (input_edges | to_pair_set(context.data.edge_index))
    all_pairs = np.hstack([edge_index for edge_index, _ in context.data.held_out_pairs])
    assert len(to_pair_set(all_pairs)) == all_pairs.shape[1]


def test_hold_out_edges_splits_85_5_10_with_balanced_negatives():
    dataset = create_featureless_dataset(nx.gnm_random_graph(200, 1000, seed=0))
    data = preprocess_dataset(dataset, dataset.create_spec())

    counts = [(is_edge.sum(), (~is_edge).sum()) for _, is_edge in data.held_out_pairs]
    assert [counts[split] for split in (TRAIN, VALIDATION, TEST)] == [(850, 850), (50, 50), (100, 100)]
    assert to_pair_set(data.edge_index) | get_held_out_edges(data) == to_pair_set(dataset.edge_index)


def test_diffusion_features_exclude_held_out_edges():
    dataset = replace(
        load_builtin("karate"), features=np.zeros((34, 0)), columns=[], feature_column_index=np.zeros(0, int)
    )
    data = preprocess_dataset(dataset, dataset.create_spec(task="link"))
    reduced_dataset = replace(dataset, edge_index=data.edge_index)

    assert np.array_equal(
        data.features, preprocess_dataset(reduced_dataset, reduced_dataset.create_spec(task="node")).features
    )
    assert not np.allclose(
        data.features, preprocess_dataset(dataset, dataset.create_spec(task="node")).features
    )


def test_hold_out_edges_rejects_small_or_complete_graph():
    with pytest.raises(InputError, match="at least 10 edges"):
        create_featureless_dataset(nx.path_graph(5)).create_spec(task="link")
    complete, karate = create_featureless_dataset(nx.complete_graph(8)), load_builtin("karate")
    with pytest.raises(InputError, match="Nearly every pair"):
        preprocess_dataset(complete, complete.create_spec())
    with pytest.raises(InputError, match="these settings leave 0"):
        preprocess_dataset(karate, karate.create_spec(task="link", missing_edges=1))
