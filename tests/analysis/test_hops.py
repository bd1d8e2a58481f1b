"""A node's receptive field, from hop distances and from gradients."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.analysis.hops import (
    build_computation_tree,
    compute_hop_distances,
    compute_receptive_field_sizes,
)
from explorer.analysis.influence import compute_influence
from explorer.data.datasets.registry import load_builtin
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.training.context import ModelContext


def load_sparsified_karate(seed):
    data = preprocess_dataset(
        load_builtin("karate"), load_builtin("karate").create_spec(seed=seed, missing_edges=0.5)
    )
    graph = nx.empty_graph(34)
    graph.add_edges_from(data.edge_index.T.tolist())
    return data, graph


@given(st.integers(0, 99), st.integers(0, 33))
def test_hop_distances_match_networkx(seed, node):
    data, graph = load_sparsified_karate(seed)
    lengths = nx.single_source_shortest_path_length(graph, node)
    assert compute_hop_distances(data, node).tolist() == [lengths.get(other, np.inf) for other in graph]
    assert compute_receptive_field_sizes(data, node, 4).tolist() == [
        len(nx.ego_graph(graph, node, hops)) for hops in range(5)
    ]


@given(st.integers(0, 99), st.integers(0, 33))
def test_computation_tree_accounts_for_every_neighbor(seed, root):
    data, graph = load_sparsified_karate(seed)
    tree = build_computation_tree(data, root, (3, 2))
    for index, entry in enumerate(tree):
        children = [child for child in tree if child.parent == index]
        if entry.node < 0 or entry.depth == 2:
            assert not children
            continue
        self_node, *neighbors = (child.node for child in children if child.node >= 0)
        assert self_node == entry.node and set(neighbors) <= set(graph[self_node])
        assert len(neighbors) + sum(child.omitted_count for child in children) == graph.degree[self_node]


@pytest.mark.parametrize("name", ["karate", "communities"])  # sparse features, and dense
@pytest.mark.parametrize("model", ["mpnn", "gcn", "gat", "sage"])
@pytest.mark.parametrize("layers", [1, 2])
def test_influence_is_nonzero_exactly_in_receptive_field(name, model, layers):
    context = ModelContext(load_builtin(name), load_builtin(name).create_spec(model, layers=layers))
    influence = compute_influence(context, 16)
    assert np.array_equal(influence > 0, compute_hop_distances(context.data, 16) <= layers)
    assert influence.sum() == pytest.approx(1)


def test_influence_of_linear_model_equals_weight_magnitudes():
    context = ModelContext(
        load_builtin("karate"), load_builtin("karate").create_spec("mpnn", layers=1, aggregate="sum")
    )
    weights, top_class = context.get_weights(), context.evaluate()[0][9].argmax()
    expected = np.zeros(34)
    expected[[2, 33]] = np.abs(weights["layers.0.lin_message.weight"][[2, 33], top_class])
    expected[9] = abs(weights["layers.0.lin_root.weight"][9, top_class])
    assert compute_influence(context, 9) == pytest.approx(expected / expected.sum())
