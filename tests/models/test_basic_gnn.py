"""Properties of the models that have a fixed graph."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from explorer.data.datasets.registry import load_builtin
from explorer.models.base import Model, apply_dropout
from explorer.models.graph import Graph
from explorer.training.context import ModelContext
from explorer.training.run import train_in_process

VARIANTS = [
    ("mlp", {}),
    *(("mpnn", {"aggregate": aggregate}) for aggregate in ("sum", "mean", "max")),
    *(("gcn", {"normalisation": name}) for name in ("adjacency", "self_loops", "row", "symmetric")),
    ("gcn", {"layers": 4, "residual": True}),
    ("gat", {}),
    ("gat", {"concat": False, "layers": 3}),
    ("gat", {"layers": 1}),
    ("gcn", {"layers": 4, "residual": True, "root_weight": True, "layer_norm": True}),
    ("gat", {"layers": 3, "residual": True, "root_weight": True, "layer_norm": True}),
    ("gat", {"concat": False, "root_weight": True}),
    ("sage", {"fanout": "all", "layers": 3, "residual": True, "layer_norm": True}),
    *(("sage", {"aggregator": name, "fanout": "all"}) for name in ("mean", "gcn", "pool", "lstm")),
]
parametrize_variants = pytest.mark.parametrize(("model", "settings"), VARIANTS, ids=str)


def create_context(model, **settings):
    data = load_builtin("communities")
    return ModelContext(data, data.create_spec(model, **settings))


@parametrize_variants
def test_forward_is_permutation_equivariant(model, settings):
    context = create_context(model, **settings)
    graph = context.graph
    order = torch.from_numpy(np.random.default_rng(1).permutation(graph.num_nodes))
    permuted = Graph(graph.features[order], order.argsort()[graph.edge_index])
    assert_close(context.evaluate(permuted)[0], context.evaluate()[0][order], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("model", "settings"), VARIANTS[:-1], ids=str)  # the LSTM trains in a random order
def test_receptive_field_gradients_equal_full_graph_gradients(model, settings):
    context = create_context(model, dropout=0, labels_per_class=1, **settings)
    rng, parameters = context.create_epoch_rng(1), list(context.model.parameters())
    batch = next(context.task.generate_batches(rng))
    losses = (
        context.model.compute_loss(context.graph, batch, rng),
        Model.compute_loss(context.model, context.graph, batch, rng),
    )
    assert_close(*(torch.autograd.grad(loss, parameters) for loss in losses), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("model", ["gcn", "gat", "sage", "mpnn"])
def test_inductive_nodes_do_not_affect_training(model):
    data = replace(load_builtin("communities"), generator=None, generator_parameters={})
    run = train_in_process(data, data.create_spec(model, unseen=0.5, epochs=10))
    inductive_mask = run.data.inductive_mask
    features = np.where(inductive_mask[:, None], np.float32(9), data.features)
    changed = replace(
        data, features=features, edge_index=data.edge_index[:, ~inductive_mask[data.edge_index].any(axis=0)]
    )
    changed_run = train_in_process(changed, changed.create_spec(model, unseen=0.5, epochs=10))

    assert_close(changed_run.snapshots[-1].weights, run.snapshots[-1].weights, rtol=0, atol=0)
    assert list(changed_run.curve("validation_loss")) == list(run.curve("validation_loss"))
    assert not np.allclose(
        changed_run.snapshots[-1].outputs[inductive_mask], run.snapshots[-1].outputs[inductive_mask]
    )


@pytest.mark.parametrize("model", ["gcn", "gat", "sage", "mpnn"])
def test_gnn_beats_mlp_on_homophilous_graph(model):
    data = load_builtin("communities")
    gnn, mlp = (
        train_in_process(data, data.create_spec(name, epochs=40), all_snapshots=False)
        for name in (model, "mlp")
    )
    assert gnn.test > mlp.test + 0.1


def test_dropout_zeroes_rate_fraction_and_preserves_mean():
    output = apply_dropout(torch.ones(400, 101), 0.3, np.random.default_rng(0))
    assert (output == 0).float().mean().item() == pytest.approx(0.3, abs=0.01)
    assert output.mean().item() == pytest.approx(1, abs=0.02)


def test_default_run_does_not_import_pyg():
    script = """
import sys
from explorer.data.datasets.registry import load_builtin
from explorer.training.run import train_in_process
train_in_process(load_builtin("karate"), load_builtin("karate").create_spec(epochs=1))
print("torch_geometric" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
