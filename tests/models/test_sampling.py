from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, ks_2samp

from explorer.data.datasets.registry import load_builtin
from explorer.models.graph import Graph
from explorer.models.sampling import get_layer_inputs, sample_blocks
from explorer.training.context import ModelContext


def from_networkx(network):
    edges = torch.tensor(list(network.to_directed().edges), dtype=torch.long).view(-1, 2).T
    return Graph(torch.zeros(len(network), 1), edges)


def get_sampled_neighbors(block, index):
    structure = block.adj.structure
    return block.sources[structure.indices[structure.row_indices == index]].tolist()


@given(st.integers(0, 999), st.lists(st.none() | st.integers(1, 4), min_size=1, max_size=3))
def test_sample_blocks_draws_distinct_neighbors_up_to_fanout(seed, fanouts):
    network, rng = nx.gnm_random_graph(20, 35, seed), np.random.default_rng(seed)
    targets = rng.permutation(20)[:3].tolist()
    blocks = sample_blocks(from_networkx(network).adj, torch.tensor(targets), fanouts, rng)
    for block, fanout in zip(blocks, fanouts, strict=True):
        neighbors = [get_sampled_neighbors(block, index) for index in range(len(targets))]
        for target, sampled in zip(targets, neighbors, strict=True):
            assert set(sampled) <= set(network[target])
            assert len(set(sampled)) == len(sampled) == min(network.degree[target], fanout or 20)
        assert sorted(block.sources.tolist()) == sorted(set(targets).union(*neighbors))
        assert block.sources[: len(targets)].tolist() == targets
        targets = block.sources.tolist()


def test_sample_blocks_is_uniform_over_neighbor_subsets():
    stars = from_networkx(nx.disjoint_union_all([nx.star_graph(5)] * 1000))
    [block] = sample_blocks(stars.adj, torch.arange(0, 6000, 6), [2], np.random.default_rng(0))
    counts = Counter(
        tuple(sorted(node % 6 for node in get_sampled_neighbors(block, hub))) for hub in range(1000)
    )
    assert chisquare([counts[pair] for pair in combinations(range(1, 6), 2)]).pvalue > 0.01


def test_sampled_output_distribution_is_permutation_invariant():
    data = load_builtin("communities")
    context = ModelContext(data, data.create_spec("sage", fanout=2, hidden=8))
    graph, rng = context.graph, np.random.default_rng(0)
    order = torch.from_numpy(rng.permutation(graph.num_nodes))
    permuted = Graph(graph.features[order], order.argsort()[graph.edge_index])

    def sample_outputs(graph, node):
        samples = (context.model.sample_blocks(graph, node[None], rng) for _ in range(200))
        return [
            context.model.apply_layers(*get_layer_inputs(graph, blocks))[0, 0].item() for blocks in samples
        ]

    expected = sample_outputs(graph, order[0])
    assert ks_2samp(expected, sample_outputs(permuted, torch.tensor(0))).pvalue > 0.01
    assert (
        ks_2samp(expected, sample_outputs(permuted, torch.tensor(1))).pvalue < 0.01
    )  # control: another node
