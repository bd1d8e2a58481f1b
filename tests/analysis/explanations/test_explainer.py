import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

import explorer
from explorer.analysis.explanations import integrated_gradients
from explorer.analysis.explanations.ground_truth import (
    find_motif_nodes,
    get_motif_edge_mask,
    score_attributions,
)
from explorer.analysis.hops import compute_hop_distances
from explorer.analysis.links import compute_link_scores
from explorer.analysis.what_if import predict_edited_graph
from explorer.data.dataset import VALIDATION
from explorer.training.context import ModelContext, build_graph

NODE = 16  # at the periphery of the karate club, so most edges are outside its receptive field
FIXED_GRAPH_MODELS = [
    ("gcn", {}),
    ("gcn", {"layers": 3, "residual": True}),
    ("gat", {}),
    ("gatv2", {}),
    ("gin", {}),
    ("gat", {"root_weight": True, "layer_norm": True}),
    *(("sage", {"aggregator": aggregator}) for aggregator in ("mean", "gcn", "pool", "lstm")),
    *(("mpnn", {"aggregate": aggregate}) for aggregate in ("sum", "mean", "max")),
]


@cache
def train_run(data, model, task=None, epochs=8, **settings):
    return explorer.train(data, model, task, epochs=epochs, **settings)


def create_context(run):
    return ModelContext(run.dataset, run.spec, run.get_snapshot().weights)


def to_pairs(table):
    return tuple(
        (int(source), int(target)) for source, target in zip(table.source, table.target, strict=True)
    )


def compute_log_odds(logits, class_index):
    probability = logits.double().softmax(0)[class_index]
    return (probability / (1 - probability)).log()


@pytest.mark.parametrize(("model", "settings"), FIXED_GRAPH_MODELS)
def test_attributions_are_zero_outside_receptive_field(model, settings):
    run = train_run("karate", model, **settings)
    explanation, hops = explorer.explain_prediction(run, node=NODE), compute_hop_distances(run.data, NODE)
    is_inside = hops[run.data.edge_index].min(axis=0) < run.spec.layers
    assert not is_inside.all()
    actual_edges = {tuple(sorted(pair)) for pair in to_pairs(explanation.edges)}
    assert actual_edges and actual_edges <= set(map(tuple, run.data.edge_index.T[is_inside].tolist()))
    # Feature i of this graph is non-zero only at node i.
    feature_values = explanation.features.set_index("feature").attribution[list(run.data.feature_names)]
    assert not feature_values[hops > run.spec.layers].any() and feature_values[hops == 1].any()


@pytest.mark.parametrize(("model", "settings"), [*FIXED_GRAPH_MODELS, ("graphnet", {}), ("mlp", {})])
def test_fidelity_equals_prediction_on_edited_graph(model, settings):
    run = train_run("karate", model, **settings)
    explanation = explorer.explain_prediction(run, node=NODE, top_k=2)
    top_edges = {tuple(sorted(pair)) for pair in to_pairs(explanation.top_edges)}
    other_edges = set(map(tuple, run.data.edge_index.T.tolist())) - top_edges
    class_index = run.get_snapshot().outputs[NODE].argmax()
    expected = [
        predict_edited_graph(create_context(run), tuple(deleted))[NODE, class_index]
        for deleted in ((), top_edges, other_edges)
    ]
    assert explanation.fidelity == pytest.approx(expected, abs=1e-5)
    assert (explanation.top_edges.attribution > 0).all()


@pytest.mark.parametrize(
    ("data", "model", "settings"),
    [
        *(("karate", model, settings) for model, settings in FIXED_GRAPH_MODELS),
        ("karate", "glgnn", {}),
        ("wine", "glgnn", {"force_out": "hue"}),
        ("karate", "graphnet", {}),
        ("motifs", "graphnet", {"epochs": 1}),
    ],
)
def test_unit_masks_reproduce_model_outputs(data, model, settings):
    context, rows = create_context(train_run(data, model, **settings)), torch.tensor([NODE])
    forward = context.model.build_masked_forward(context.graph, rows)
    masks = torch.ones(context.graph.features.shape[1]), torch.ones(forward.edge_index.shape[1])
    expected = context.evaluate()[0]
    torch.testing.assert_close(forward.compute_outputs(*masks), expected[rows], atol=1e-4, rtol=1e-4)
    unedited = context.model.predict_on_edges(context.graph, lambda pairs: pairs[0] >= 0)
    torch.testing.assert_close(unedited, expected, atol=1e-4, rtol=1e-4)


def build_pyg_layer(model, layer):
    """Return PyG's layer with the weights of `layer`."""
    if model == "sage":
        conv = SAGEConv(*layer.lin_root.weight.shape)
        weights = {"lin_l.weight": layer.lin_message.weight.T, "lin_r.weight": layer.lin_root.weight.T}
        conv.load_state_dict(weights | {"lin_l.bias": layer.bias})
        return conv
    weights = {"lin.weight": layer.lin.weight.T, "bias": layer.bias}
    if model == "gcn":
        conv = GCNConv(*layer.lin.weight.shape)
    else:
        conv = GATConv(len(layer.lin.weight), layer.att_src.shape[1], layer.heads, layer.concat)
        weights |= {"att_src": layer.att_src[None], "att_dst": layer.att_dst[None]}
    conv.load_state_dict(weights)
    return conv


@pytest.mark.parametrize("model", ["gcn", "gat", "sage"])
def test_edge_attributions_match_pyg_masks_on_whole_graph(model, monkeypatch):
    monkeypatch.setattr(integrated_gradients, "STEP_COUNTS", (40,))
    run = explorer.train("karate", model, epochs=8)
    context, explanation = create_context(run), explorer.explain_prediction(run, node=NODE)
    network, edge_index = context.model, context.graph.edge_index
    convs = torch.nn.ModuleList(build_pyg_layer(model, layer) for layer in network.layers)
    expected = np.zeros((34, 34))
    for position in (np.arange(40) + 0.5) / 40:  # the midpoint rule
        mask = torch.full((edge_index.shape[1],), position, requires_grad=True)
        set_masks(convs, mask, edge_index, apply_sigmoid=False)
        x = context.graph.features.to_dense()
        for conv in convs:
            x = network.apply_activation(conv(x, edge_index), conv is convs[-1])
        logits = (network.head(x) if model == "sage" else x)[NODE]
        [gradient] = torch.autograd.grad(
            compute_log_odds(logits, run.data.classes.index(explanation.label)), mask
        )
        expected[*edge_index.numpy()] += gradient.numpy() / 40
    actual = np.zeros((34, 34))
    actual[*np.array(to_pairs(explanation.edges)).T] = explanation.edges.attribution
    np.testing.assert_allclose(actual + actual.T, expected + expected.T, atol=0.02 * np.abs(expected).max())
    assert ((actual + actual.T == 0) == (expected + expected.T == 0)).all()


class CachedGCN(torch.nn.Module):
    """A user's module that caches its normalised graph and returns log-probabilities."""

    def __init__(self, convs):
        super().__init__()
        self.first, self.second = convs
        self.first.cached = self.second.cached = True

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index).log_softmax(1)


def test_wrapped_module_gets_the_explanation_of_equal_builtin(monkeypatch):
    monkeypatch.setattr(integrated_gradients, "STEP_COUNTS", (12,))
    run = explorer.train("karate", "gcn", epochs=8)
    context = create_context(run)
    module = CachedGCN(build_pyg_layer("gcn", layer) for layer in context.model.layers)
    data = Data(context.graph.features.to_dense(), context.graph.edge_index, y=torch.tensor(run.data.labels))
    module(data.x, data.edge_index)
    wrapped_run = explorer.wrap_model(module, data)
    expected, actual = (explorer.explain_prediction(source, node=NODE) for source in (run, wrapped_run))
    pd.testing.assert_frame_equal(actual.edges, expected.edges, atol=1e-4)
    np.testing.assert_allclose(actual.features.attribution, expected.features.attribution, atol=1e-4)
    assert actual.fidelity == pytest.approx(expected.fidelity, abs=1e-5)

    masks = explorer.explain_prediction(wrapped_run, node=NODE, method="gnnexplainer")
    assert set(map(frozenset, to_pairs(masks.edges))) == set(map(frozenset, to_pairs(expected.edges)))
    assert all(parameter.grad is None for parameter in module.parameters())


def test_regression_attributions_sum_to_change_in_label_units():
    run = train_run("weather", "mpnn", aggregate="sum")
    context, explanation = create_context(run), explorer.explain_prediction(run, node=run.data.ids[3])
    prediction = run.get_snapshot().outputs[3, 0]
    for table, baseline in (
        (explanation.edges, run.data.select_edges(np.arange(0))),
        (explanation.features, replace(run.data, features=0 * run.data.features)),
    ):
        expected = prediction - context.task.postprocess(context.evaluate(build_graph(baseline))[0])[3, 0]
        assert table.attribution.sum() == pytest.approx(expected, abs=0.03 * table.attribution.abs().sum())
    assert explanation.fidelity.prediction == pytest.approx(prediction)


def test_other_class_of_two_negates_attributions():
    run = train_run("karate", "gcn")
    first, second = (explorer.explain_prediction(run, node=NODE, label=label) for label in run.data.classes)
    np.testing.assert_allclose(first.edges.attribution, -second.edges.attribution, atol=1e-6)
    assert first.fidelity.prediction + second.fidelity.prediction == pytest.approx(1)


def test_link_fidelity_equals_score_on_edited_graph():
    run = train_run("karate", "gcn", "link")
    explanation, pair = explorer.explain_prediction(run, link=(4, 5)), np.array([[4], [5]])
    edited = predict_edited_graph(create_context(run), to_pairs(explanation.top_edges))
    expected = [compute_link_scores(outputs, pair)[0] for outputs in (run.get_snapshot().outputs, edited)]
    assert explanation.fidelity[:2] == pytest.approx(expected, abs=1e-5)
    assert expected[1] < expected[0]


def test_graph_attributions_cover_its_edges_and_sum_to_their_effect():
    run = train_run("motifs", "graphnet", epochs=1)
    context, explanation = create_context(run), explorer.explain_prediction(run, graph=7)
    data, attributions = run.data, explanation.attributions
    assert (data.node_graph_index[attributions.edge_index] == 7).all()
    assert len(explanation.edges) == (data.node_graph_index[data.edge_index[0]] == 7).sum()
    full, edgeless = (
        compute_log_odds(context.evaluate(graph)[0][7], attributions.class_index).item()
        for graph in (context.graph, build_graph(data.select_edges(np.arange(0))))
    )
    values = explanation.edges.attribution
    assert values.sum() == pytest.approx(full - edgeless, abs=0.03 * values.abs().sum())


def test_glgnn_attributes_learned_neighbors_and_kept_features():
    run = train_run("wine", "glgnn", force_out="hue")
    explanation, record = explorer.explain_prediction(run, node=run.data.ids[NODE]), run.get_snapshot().record
    sources, targets = explanation.attributions.edge_index
    assert (record.neighbors[:, targets] == sources[:, None]).any(axis=(0, 2)).all()
    assert (targets[explanation.attributions.top_edges] == NODE).any()
    assert explanation.features.set_index("feature").attribution["hue"] == 0
    assert explanation.fidelity.without_top_edges < explanation.fidelity.prediction


@pytest.mark.parametrize("method", ["integrated_gradients", "gnnexplainer"])
def test_explanation_is_deterministic_and_preserves_global_generator(method):
    tables = []
    for seed in range(2):
        run = explorer.train("karate", epochs=8)
        state = torch.manual_seed(seed).get_state()
        explanation = explorer.explain_prediction(run, node=NODE, method=method)
        assert torch.equal(torch.get_rng_state(), state)
        tables.append((explanation.edges.to_csv(), explanation.features.to_csv()))
    assert tables[0] == tables[1] and explanation.edges.attribution.nunique() > 2


def test_gnnexplainer_explains_features_without_edges():
    explanation = explorer.explain_prediction(train_run("karate", "mlp"), node=NODE, method="gnnexplainer")
    assert explanation.edges.empty
    assert explanation.features.query("attribution > 0").feature.tolist() == [f"is member {NODE}"]


def test_attributions_recover_planted_houses():
    run = train_run("houses", "gcn", epochs=200, layers=3)
    nodes = find_motif_nodes(run.data, VALIDATION)[:10]
    assert all(get_motif_edge_mask(run.data, node, run.data.edge_index).sum() == 6 for node in nodes)
    aurocs = [
        score_attributions(run.data, explorer.explain_prediction(run, node).attributions) for node in nodes
    ]
    assert np.nanmean(aurocs) > 0.8


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"node": 34}, "no node called"),
        ({"node": -1}, "no node called"),
        ({}, "pass node="),
        ({"link": (0, 1)}, "pass node="),
        ({"node": 0, "label": "x"}, "is not a class"),
        ({"node": 0, "method": "lime"}, "gnnexplainer"),
        ({"node": 0, "top_k": 0}, "top_k must be a positive integer"),
    ],
)
def test_invalid_arguments_raise_input_error(arguments, expected_message):
    with pytest.raises(explorer.InputError, match=expected_message):
        explorer.explain_prediction(train_run("karate", "gcn"), **arguments)


def test_first_explanation_imports_neither_sympy_nor_pyg():
    code = """import sys, explorer
run = explorer.train("karate", epochs=1)
explorer.explain_prediction(run, run.data.ids[0])
sys.exit("sympy" in sys.modules or "torch_geometric" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
