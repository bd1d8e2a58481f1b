from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.nn import MetaLayer
from torch_geometric.utils import scatter

from explorer.analysis.links import compute_link_scores
from explorer.config.graphnet import MESSAGE_PATHS
from explorer.data.datasets.registry import load_builtin
from explorer.models.batching import batch_graphs
from explorer.models.graph import Graph
from explorer.models.graphnet import STATE_KINDS
from explorer.training.context import ModelContext
from explorer.training.run import train_in_process

NO_MESSAGE_PATHS = dict.fromkeys(MESSAGE_PATHS, False)


def train_context(name="motifs", **settings):
    dataset = load_builtin(name)
    run = train_in_process(dataset, dataset.create_spec("graphnet", **{"epochs": 1} | settings))
    return ModelContext(dataset, run.spec, run.get_snapshot().weights)


@pytest.fixture(scope="module")
def context():
    return train_context(size=30)


def test_layer_equals_pyg_meta_layer(context):
    graph, mlps, layer = context.graph, context.model.layers[1], context.evaluate()[1][1]
    num_edges = graph.edge_index.shape[1] // 2

    def edge_model(source, target, edge, u, batch):
        return edge + mlps["edge"](torch.cat([edge, source + target, u[batch]], 1))

    def node_model(x, edge_index, edge, u, batch):
        aggregated = [scatter(messages, edge_index[1]) for messages in (x[edge_index[0]], edge)]
        return x + mlps["node"](torch.cat([x, *aggregated, u[batch]], 1))

    def global_model(x, edge_index, edge, u, batch):
        aggregated = scatter(x, batch), scatter(edge[:num_edges], batch[edge_index[0, :num_edges]])
        return u + mlps["global"](torch.cat([u, torch.cat(aggregated, 1) / (graph.num_nodes / len(u))], 1))

    reference = MetaLayer()
    reference.edge_model, reference.node_model, reference.global_model = edge_model, node_model, global_model
    edge, x, u = (layer.input_states[kind] for kind in STATE_KINDS)
    x, edge, u = reference(x, graph.edge_index, edge.repeat(2, 1), u, graph.node_graph_index)
    torch.testing.assert_close(
        {"edge": edge[:num_edges], "node": x, "global": u}, layer.output_states, atol=1e-4, rtol=1e-4
    )


@given(st.integers(0, 999))
def test_outputs_are_permutation_invariant(context, seed):
    graph, rng = context.graph, np.random.default_rng(seed)
    order, num_edges = torch.from_numpy(rng.permutation(graph.num_nodes)), graph.edge_index.shape[1] // 2
    edges = order.argsort()[graph.edge_index[:, rng.permutation(num_edges)]]
    shuffled = Graph(
        graph.features[order],
        torch.cat([edges, edges.flip(0)], 1),
        node_graph_index=graph.node_graph_index[order],
    )
    torch.testing.assert_close(context.evaluate(shuffled)[0], context.evaluate()[0], atol=1e-4, rtol=1e-4)


@given(st.lists(st.integers(0, 29), min_size=1, unique=True))
def test_training_outputs_are_independent_of_batch(context, graph_indices):
    outputs = context.model(
        batch_graphs(context.graph, torch.tensor(graph_indices)), np.random.default_rng(0)
    )
    torch.testing.assert_close(outputs, context.evaluate()[0][graph_indices], atol=1e-4, rtol=1e-4)


def test_batch_graphs_preserves_edge_features(load_downloaded):
    load_downloaded("mutag")
    context, graph_indices = train_context("mutag"), torch.tensor([150, 3, 77])
    outputs = context.evaluate(batch_graphs(context.graph, graph_indices))[0]
    torch.testing.assert_close(outputs, context.evaluate()[0][graph_indices], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("path", [None, *MESSAGE_PATHS])
def test_only_enabled_message_path_has_gradient(path):
    context, trace = train_context(size=30, layers=2, **NO_MESSAGE_PATHS | ({path: True} if path else {})), []
    context.model(context.graph, None, trace)
    input_states, output_states = trace[1].input_states, trace[1].output_states

    active_paths = set()
    for target in STATE_KINDS:
        gradients = torch.autograd.grad(
            output_states[target][0].sum(), [*input_states.values()], retain_graph=True, allow_unused=True
        )
        for source, gradient in zip(input_states, gradients, strict=True):
            # Skip the element's own previous state: the residual connection is not a message path.
            if gradient is not None and gradient[int(source == target) :].any():
                active_paths.add((source, target))
    assert active_paths == ({MESSAGE_PATHS[path]} if path else set())


@pytest.mark.parametrize("pooled", [False, True])
def test_edge_features_affect_nodes_only_with_pool_edges(pooled):
    dataset = load_builtin("rivals")
    run = train_in_process(
        dataset, dataset.create_spec("graphnet", epochs=30, pool_edges=pooled, **NO_MESSAGE_PATHS)
    )
    context = ModelContext(dataset, run.spec, run.get_snapshot().weights)
    swapped = replace(context.graph, edge_features=1 - context.graph.edge_features)

    assert torch.equal(context.evaluate(swapped)[0], context.evaluate()[0]) != pooled
    assert run.test > 0.95 if pooled else 0.35 < run.test < 0.65


def test_motif_classification_requires_message_passing():
    dataset = load_builtin("motifs")
    with_messages, pooling_only = (
        train_in_process(dataset, dataset.create_spec(epochs=40, **settings), all_snapshots=False).test
        for settings in ({}, NO_MESSAGE_PATHS)
    )
    assert with_messages > 0.9 and pooling_only < 0.55


def test_link_readout_pools_both_endpoints_and_gives_no_state_to_held_out_edges():
    dataset = load_builtin("rivals")
    context = ModelContext(dataset, dataset.create_spec("graphnet", "link"))
    head = context.model.head.requires_grad_(False)
    for parameter in (head.log_product_weight, head.lin_sum.weight, head.lin_sum.bias):
        parameter.normal_(0, 0.2, generator=torch.Generator().manual_seed(0))
    raw_outputs, trace = context.evaluate()
    pair_counts = [pairs.is_edge.sum() for pairs in context.data.held_out_pairs[1:]]
    assert len(trace[0].output_states["edge"]) == dataset.num_edges - sum(pair_counts) < dataset.num_edges

    outputs, pairs = context.task.postprocess(raw_outputs), context.data.held_out_pairs[-1].edge_index
    states, endpoints = trace[-2].output, torch.from_numpy(pairs)
    embeddings = torch.nn.functional.normalize((states - states.mean(0)) @ head.lin.weight)
    edge_states = torch.cat([embeddings[endpoints].prod(0), states[endpoints].sum(0)], dim=1)
    weight = torch.cat([5 * head.log_product_weight.exp(), head.lin_sum.weight[:, 0]])
    expected = (edge_states @ weight + 2 * head.lin_sum.bias - 2.5).sigmoid()
    for edge_index in (pairs, pairs[::-1]):
        np.testing.assert_allclose(compute_link_scores(outputs, edge_index), expected, atol=1e-5)
