from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import r2_score, roc_auc_score

from explorer.analysis.baselines import compute_baseline_scores
from explorer.analysis.links import compute_link_scores
from explorer.config import InputError
from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.data.datasets.registry import load_builtin
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.panels.links.analysis import get_training_sample
from explorer.training.context import ModelContext
from explorer.training.jobs import train_chunk
from explorer.training.metrics import LOGIT_SCALE, LinearProbe, compute_auroc, compute_r2
from explorer.training.run import Run, train_in_process


def load_static(name, **changes):
    """Return a built-in data set without its generator, which would discard `changes`."""
    return replace(load_builtin(name), generator=None, generator_parameters={}, **changes)


def remove_labels(dataset):
    return replace(dataset, labels=np.full(len(dataset.ids), -1), classes=(), split_sizes=None)


def remove_labels_and_features(dataset):
    no_columns = {"columns": [], "feature_names": [], "feature_column_index": np.zeros(0, int)}
    return replace(remove_labels(dataset), features=dataset.features[:, :0], **no_columns)


def train_model(dataset, model, task=None, **settings):
    return train_in_process(dataset, dataset.create_spec(model, task, **{"epochs": 25} | settings))


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=30))
def test_auroc_matches_sklearn_with_ties(pairs):
    scores, is_edge = map(np.array, zip(*pairs, (2, True), (3, False), strict=True))
    assert compute_auroc(scores, is_edge) == pytest.approx(roc_auc_score(is_edge, scores))


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), max_size=30))
def test_r2_matches_sklearn(pairs):
    predictions, targets = map(np.array, zip(*pairs, (0, 1), (0, 2), strict=True))
    assert compute_r2(predictions, targets) == pytest.approx(r2_score(targets, predictions))


@pytest.mark.parametrize(("name", "model"), [("wine", RidgeClassifier), ("diabetes", Ridge)])
def test_linear_probe_matches_sklearn_ridge(name, model):
    data = preprocess_dataset(load_builtin(name), load_builtin(name).create_spec())
    x, y, train_rows, test = (
        data.features,
        data.labels,
        data.get_split_indices(TRAIN),
        data.get_split_indices(TEST),
    )
    expected = (
        model(alpha=x[train_rows].var(axis=0).sum()).fit(x[train_rows], y[train_rows]).score(x[test], y[test])
    )
    assert LinearProbe(x, data).evaluate_split(TEST)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("model", ["gcn", "gat", "sage", "graphnet"])
def test_link_prediction_learns_from_edges_alone(model):
    run = train_model(remove_labels_and_features(load_static("weather")), model)
    edge_index, is_edge = run.data.held_out_pairs[TEST]

    assert (run.spec.task, run.metric) == ("link", "auc")
    assert run.test == pytest.approx(
        roc_auc_score(is_edge, compute_link_scores(run.get_snapshot().outputs, edge_index))
    )
    assert run.test > 0.9
    assert run.scores[-1].train_loss < run.scores[0].train_loss


def test_link_prediction_fails_on_rewired_graph():
    assert train_model(load_builtin("weather"), "gcn", "link", size=1000, rewire=True).test < 0.6


@pytest.mark.parametrize("name", ["weather", "wine"])
def test_unlabeled_embedding_is_scored_on_held_out_edges(name):
    run = train_model(remove_labels(load_static(name)), "sage", "embedding")
    (first, second), is_edge = run.data.held_out_pairs[TEST]
    vectors = run.get_snapshot().outputs

    assert run.metric == "auc"
    assert run.test == pytest.approx(roc_auc_score(is_edge, (vectors[first] * vectors[second]).sum(axis=1)))
    assert run.test > 0.85


def test_embedding_training_improves_probe_accuracy():
    run = train_model(load_builtin("communities"), "sage", "embedding", homophily=0.95, signal=0.5, epochs=50)
    assert run.metric == "accuracy"
    assert run.test > run.scores[0].test > LinearProbe(run.data.features, run.data).evaluate_split(TEST)[0]
    assert run.scores[-1].validation > run.scores[0].validation


def test_embedding_does_not_leak_labels():
    split = np.arange(240, dtype=np.int8) // 4 % 3
    dataset = load_static("communities", split=split, split_sizes=None)
    shifted = (dataset.labels + np.arange(240) // 12) % 4
    run, other_test, other_all = (
        train_model(replace(dataset, labels=np.where(changed, shifted, dataset.labels)), "sage", "embedding")
        for changed in (False, split == TEST, True)
    )

    assert np.array_equal(run.snapshots[-1].outputs, other_all.snapshots[-1].outputs)
    assert np.array_equal(run.curve("validation"), other_test.curve("validation"))
    assert run.best_epoch == other_test.best_epoch
    assert run.test > other_test.test


def test_displayed_walks_reproduce_embedding_loss():
    dataset = load_builtin("karate")
    context = ModelContext(dataset, dataset.create_spec("gcn", "embedding", negatives=3, walk_length=4))
    outputs = context.evaluate()[0]
    z, is_adjacent = context.task.postprocess(outputs), context.graph.adj.to_dense().numpy() > 0

    losses = []
    for node in range(34):
        walk, negatives = get_training_sample(context, node, 7)
        assert walk[0] == node and len(walk) == 5 and is_adjacent[walk[:-1], walk[1:]].all()
        logits = LOGIT_SCALE * z @ z[node]
        losses.append(
            np.logaddexp(0, -logits[walk[1:]]).mean() + 3 * np.logaddexp(0, logits[negatives]).mean()
        )
    (batch,) = context.task.generate_batches(context.create_epoch_rng(7))
    assert batch.compute_loss(outputs[batch.rows]).item() == pytest.approx(np.mean(losses), rel=1e-4)


def test_inductive_nodes_are_embedded_without_being_sampled():
    dataset = load_builtin("communities")
    run = train_model(dataset, "sage", "embedding", unseen=0.5, batch_size=64)
    context = ModelContext(dataset, run.spec)
    trained_on = torch.cat(
        [batch.rows for batch in context.task.generate_batches(context.create_epoch_rng(1))]
    )

    assert run.data.inductive_mask.any() and not run.data.inductive_mask[trained_on].any()
    assert run.test > 0.7


@pytest.mark.parametrize(
    ("name", "model", "task"),
    [("karate", "sage", "link"), ("karate", "sage", "embedding"), ("motifs", None, None)],
)
def test_scores_are_independent_of_chunking(name, model, task):
    expected = train_model(load_builtin(name), model, task, epochs=3, batch_size=16)
    chunked = Run(expected.dataset, expected.spec)
    while not chunked.is_finished:
        chunked.add_chunk(train_chunk(chunked.dataset, chunked.spec, chunked.state, max_seconds=0))
    assert chunked.scores == expected.scores


def test_regression_gcn_beats_linear_baseline_on_graph():
    run = train_model(load_builtin("weather"), "gcn", epochs=100)
    for split, score in ((VALIDATION, run.validation), (TEST, run.test)):
        rows = run.data.get_split_indices(split)
        assert score == pytest.approx(
            r2_score(run.data.labels[rows], run.get_snapshot().outputs[rows]), abs=1e-5
        )
    assert run.test > compute_baseline_scores(run.data, run.spec)["Linear regression"] + 0.1


def test_glgnn_selects_columns_for_regression():
    dataset = load_builtin("weather")
    summary = train_in_process(
        dataset, dataset.create_spec("glgnn", noise_features=6, use_graph=False)
    ).summary()
    assert not {"altitude", "sunshine"} & set(summary["dropped"])
    assert sum(column.startswith("noise") for column in summary["dropped"]) >= 5


@pytest.mark.parametrize(
    ("name", "model", "task", "message"),
    [
        ("motifs", "sage", None, "GraphSAGE cannot do the graph task. Use gcn, gat, graphnet, "),
        ("karate", "glgnn", "link", "cannot do the link task. Use gcn, gat, sage or graphnet."),
        ("wine", "gcn", "link", "needs data with one graph"),
        ("karate", "graphnet", "graph", "needs data with many small graphs"),
    ],
)
def test_incompatible_model_task_and_data_are_rejected(name, model, task, message):
    with pytest.raises(InputError, match=message):
        load_builtin(name).create_spec(model, task)
