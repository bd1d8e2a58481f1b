"""A formula's terms sum to the layer's pre-activation, and match values computed from the weights."""

import networkx as nx
import numpy as np
import pytest
from pytest import approx

from explorer.analysis.formula import MAX_SOURCE_ROWS, compute_formula
from explorer.data.datasets.registry import load_builtin
from explorer.training.context import ModelContext
from explorer.training.run import train_in_process

KARATE_GRAPH = nx.karate_club_graph()
VARIANTS = [
    *(("mpnn", {"aggregate": name}) for name in ("sum", "mean", "max")),
    *(
        ("gcn", {"normalisation": normalization})
        for normalization in ("adjacency", "self_loops", "row", "symmetric")
    ),
    ("gcn", {"layers": 3, "residual": True}),
    ("gat", {"heads": 3}),
    ("gat", {"heads": 3, "concat": False}),
    ("gat", {"heads": 3, "layers": 1}),
    ("gcn", {"layers": 4, "residual": True, "root_weight": True, "layer_norm": True}),
    ("gat", {"heads": 3, "layers": 3, "residual": True, "root_weight": True, "layer_norm": True}),
    ("gat", {"heads": 3, "concat": False, "root_weight": True}),
    ("sage", {"layers": 3, "residual": True, "layer_norm": True}),
    *(("sage", {"aggregator": name}) for name in ("mean", "gcn", "pool", "lstm")),
]


def train_model(model, **settings):
    data = load_builtin("karate")
    run = train_in_process(data, data.create_spec(model, epochs=5, hidden=4, **settings))
    return ModelContext(data, run.spec, run.snapshots[-1].weights)


@pytest.mark.parametrize(("model", "settings"), VARIANTS, ids=str)
def test_formula_terms_sum_to_pre_activation(model, settings):
    context = train_model(model, missing_edges=0.3, **settings)
    degrees, trace = np.bincount(context.data.edge_index.ravel(), minlength=34), context.evaluate()[1]
    assert degrees.min() == 0 and degrees.max() > MAX_SOURCE_ROWS
    for node in (degrees.argmin(), 8, degrees.argmax()):
        for layer, module in enumerate(context.model.layers):
            head = getattr(module, "heads", 1) - 1
            formula = compute_formula(context, node, layer, 1, head)
            output = trace[layer].pre_activation[node, 1 + 4 * head * getattr(module, "concat", False)].item()
            assert formula.pre_activation == output
            extra_sum = sum(term.value for term in formula.extra_terms)
            assert formula.terms.sum() + formula.omitted_sum + extra_sum == approx(output, abs=1e-5)


def test_gcn_terms_are_messages_times_symmetric_coefficients():
    context = train_model("gcn")
    formula = compute_formula(context, 8, 0, 2)
    assert sorted(formula.sources) == sorted([8, *KARATE_GRAPH[8]])
    degrees = np.array([KARATE_GRAPH.degree[source] + 1 for source in formula.sources])
    messages = context.get_weights()["layers.0.lin.weight"][formula.sources, 2]  # the features are one-hot
    assert list(formula.columns[0].values) == list(degrees)
    assert formula.terms == approx(messages / np.sqrt(degrees * 6))


def test_gat_columns_match_attention_computed_from_weights():
    context = train_model("gat", heads=3)
    formula, weights = compute_formula(context, 8, 0, 2, 1), context.get_weights()
    projected = weights["layers.0.lin.weight"][:, 4:8]
    raw = (
        projected[8] @ weights["layers.0.att_dst"][1]
        + projected[formula.sources] @ weights["layers.0.att_src"][1]
    )
    scores = np.maximum(raw, 0.2 * raw)
    alpha = np.exp(scores) / np.exp(scores).sum()
    expected = [raw, scores, alpha, projected[formula.sources, 2]]
    assert np.array([column.values for column in formula.columns]) == approx(np.array(expected), abs=1e-6)


def test_formula_omits_smallest_terms_of_hub():
    context = train_model("mpnn", aggregate="sum")
    formula = compute_formula(context, 33, 0, 0)
    magnitudes = np.sort(
        np.abs(context.get_weights()["layers.0.lin_message.weight"][list(KARATE_GRAPH[33]), 0])
    )[::-1]
    assert (len(formula.sources), formula.omitted_count) == (
        MAX_SOURCE_ROWS - 1,
        KARATE_GRAPH.degree[33] - MAX_SOURCE_ROWS + 1,
    )
    assert np.abs(formula.terms) == approx(magnitudes[: MAX_SOURCE_ROWS - 1])
