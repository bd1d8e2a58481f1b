from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from explorer.config import InputError
from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.data.datasets.registry import load_builtin
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.models.glgnn.steps import keep_top_k
from explorer.models.graph import to_features
from explorer.panels.glgnn import analysis
from explorer.panels.glgnn.row_terms import compute_pair_scores
from explorer.training.context import ModelContext
from explorer.training.jobs import train_chunk
from explorer.training.run import Run, get_column_weights, train_in_process
from tests.models.glgnn.dense_reference import DenseGLGNN


def load_with_fixed_split(name, **overrides):
    """Fix the split, so that changing the labels cannot change it."""
    dataset = load_builtin(name)
    if overrides:
        dataset = dataset.generator(*(dataset.generator_parameters | overrides).values())
    return replace(
        dataset,
        split=preprocess_dataset(dataset, dataset.create_spec()).split,
        generator=None,
        generator_parameters={},
    )


def to_sparse_binary(dataset):
    return replace(dataset, features=sparse.csr_array((dataset.features > 0.7).astype(np.float32)))


def train_glgnn(dataset, **settings):
    return train_in_process(dataset, dataset.create_spec("glgnn", **settings))


GRAPH = load_with_fixed_split("communities", size=80, signal=2)
CASES = {
    "table": (load_with_fixed_split("wine"), {"noise_features": 13}),
    "many labels": (load_with_fixed_split("xor", size=240), {"noise_features": 4, "label_vote": True}),
    "plain": (GRAPH, {"preset": "plain"}),
    "noisy graph": (GRAPH, {"noise_edges": 1, "noise_features": 8, "false_keeps": 0.5}),
    "sparse features": (to_sparse_binary(GRAPH), {"noise_features": 40, "false_keeps": 0.5}),
    "regression": (load_with_fixed_split("diabetes"), {"noise_features": 8}),
}


@pytest.fixture(scope="module", params=CASES)
def run(request):
    dataset, settings = CASES[request.param]
    return train_glgnn(dataset, epochs=12, **settings)


@pytest.fixture(scope="module")
def wine():
    return train_glgnn(load_builtin("wine"), noise_features=39)


def have_equal_weights(first, other, ignored_prefixes=()):
    return all(
        np.array_equal(array, other.get_snapshot(epoch).weights[name], equal_nan=True)
        for epoch in range(first.spec.epochs + 1)
        for name, array in first.get_snapshot(epoch).weights.items()
        if not name.startswith(ignored_prefixes)
    )


@pytest.mark.parametrize("use_graph", [True, False])
def test_plain_training_equals_dense_reference(use_graph):
    run = train_glgnn(GRAPH, preset="plain", use_graph=use_graph, epochs=4, dropout=0, k=5, lr=0.002)
    graph, rows = ModelContext(GRAPH, run.spec).graph, torch.from_numpy(run.data.get_split_indices(TRAIN))
    classes = torch.from_numpy(run.data.labels)[rows]
    labels = torch.zeros(graph.num_nodes, 4).index_put((rows, classes), torch.tensor(1.0))
    dense = DenseGLGNN(graph.features, graph.edge_index, run.get_snapshot(0).weights, run.spec)
    for snapshot in run.snapshots:
        masks, matrices = dense.build_graphs()
        np.testing.assert_allclose(
            dense.compute_outputs(matrices).softmax(1).detach(), snapshot.outputs, atol=2e-4
        )
        np.testing.assert_allclose(dense.selection.detach(), snapshot.record.selection, atol=1e-4)
        np.testing.assert_allclose(dense.hop_weights.detach(), snapshot.record.hop_weights, atol=1e-4)
        dense.train_step(dense.build_graphs(labels)[1], rows, classes)
        dense.previous = masks
    assert len(run.snapshots) == 5
    assert np.abs(snapshot.record.hop_weights).max() > 1e-3


def test_tuned_forward_equals_dense_reference():
    run = train_glgnn(load_builtin("wine"), noise_features=13, rescale=False, epochs=30)
    snapshot = run.get_snapshot(30)
    graph = ModelContext(run.dataset, run.spec).graph
    dense = DenseGLGNN(graph.features, graph.edge_index, snapshot.weights, run.spec)
    previous = torch.from_numpy(snapshot.weights["graphs.previous_neighbors"]).long()
    dense.previous = torch.zeros(3, graph.num_nodes, graph.num_nodes).scatter(2, previous, 1)
    np.testing.assert_allclose(
        dense.compute_outputs(dense.build_graphs()[1]).softmax(1).detach(), snapshot.outputs, atol=2e-4
    )


@given(st.integers(1, 2000), st.integers(1, 30), st.integers(0, 99))
def test_keep_top_k_equals_argsort(num_columns, k, seed):
    scores = torch.from_numpy(np.random.default_rng(seed).normal(size=(4, num_columns)))
    assert torch.equal(keep_top_k(scores, min(k, num_columns)), scores.argsort(descending=True)[:, :k])


def test_chunked_training_equals_uninterrupted_training(run):
    chunked = Run(run.dataset, run.spec)
    while not chunked.is_finished:
        torch.rand(3)
        chunked.add_chunk(train_chunk(run.dataset, run.spec, chunked.state, max_seconds=0))
    assert chunked.scores == run.scores
    assert have_equal_weights(chunked, run)


def retrain_with_changed_labels(run, split):
    labels, rows = run.dataset.labels.copy(), run.data.get_split_indices(split)
    labels[rows] = (labels[rows] + 1) % len(run.data.classes) if run.data.classes else -labels[rows]
    dataset = replace(run.dataset, labels=labels)
    changed = train_in_process(dataset, replace(run.spec, data_fingerprint=dataset.fingerprint))
    assert changed.scores != run.scores
    return changed


def test_test_labels_affect_only_the_test_score(run):
    changed = retrain_with_changed_labels(run, TEST)
    assert have_equal_weights(changed, run)
    assert changed.best_epoch == run.best_epoch


def test_validation_labels_affect_only_the_choice_of_path_point(run):
    changed = retrain_with_changed_labels(run, VALIDATION)
    weights, other = (each.get_snapshot(run.spec.epochs).weights for each in (run, changed))
    path_names = [name for name in weights if name.startswith("selector.path.")]
    assert bool(path_names) == (run.spec.preset == "tuned")
    assert all(np.array_equal(weights[name], other[name]) for name in path_names)
    if path_names:  # with the point fixed, nothing else may differ
        run = train_glgnn(run.dataset, **run.spec.values | {"sparsity": 1})
        changed = retrain_with_changed_labels(run, VALIDATION)
    assert have_equal_weights(changed, run, ignored_prefixes=("selector.validation.",))


def test_outputs_depend_only_on_selected_columns(run):
    snapshot = run.get_snapshot()
    context, dropped = (
        ModelContext(run.dataset, run.spec, snapshot.weights),
        get_column_weights(snapshot) == 0,
    )
    assert dropped.any() == (run.spec.preset == "tuned")

    def predict_perturbed(columns):
        features = run.data.features.toarray() if run.data.is_sparse else run.data.features
        features = np.where(columns[run.data.feature_column_index], 3 * features[::-1], features)
        changed = sparse.csr_array(features) if run.data.is_sparse else features
        return context.task.postprocess(
            context.evaluate(context.graph.with_features(to_features(changed)))[0]
        )

    np.testing.assert_allclose(predict_perturbed(dropped), snapshot.outputs, rtol=1e-4, atol=1e-5)
    assert not np.allclose(predict_perturbed(~dropped), snapshot.outputs, rtol=1e-3, atol=1e-3)


def test_learned_graph_changes_each_iteration_and_gains_homophily(wine):
    snapshots = analysis.get_iteration_snapshots(wine)
    assert len(snapshots) > 10
    assert all(analysis.count_replaced_edges(*pair, None) for pair in pairwise(snapshots))
    first, last = (
        analysis.compute_neighbor_homophily(wine.data, snapshots[i].record.neighbors) for i in (0, -1)
    )
    assert first < 0.7
    assert last > 0.9


def test_best_epoch_has_final_selection(wine):
    assert np.array_equal(get_column_weights(wine.get_snapshot()), get_column_weights(wine.snapshots[-1]))


def test_score_terms_sum_to_score_and_rank_selected_neighbors_first(wine):
    row = int(wine.data.get_split_indices(TRAIN)[0])
    terms = wine.analyze(wine.get_snapshot(), compute_pair_scores, 1, row).terms
    np.testing.assert_allclose(terms.feature_term + terms.label_term + terms.hop_term, terms.score, atol=1e-5)
    assert list(terms.rows[terms.selected_mask]) == list(wine.get_snapshot().record.neighbors[1, row])
    assert terms.score[terms.selected_mask].min() >= terms.score[~terms.selected_mask].max()


@pytest.mark.parametrize("component", ["append_labels", "hop_prior", "attention"])
@pytest.mark.parametrize("preset", ["plain", "tuned"])
def test_each_paper_component_affects_outputs(preset, component):
    dataset = load_builtin("wine")
    on, off = (
        train_glgnn(
            dataset, preset=preset, epochs=20, noise_features=13, labels_per_class=10, **{component: enabled}
        )
        for enabled in (True, False)
    )
    assert np.abs(on.get_snapshot(20).outputs - off.get_snapshot(20).outputs).max() > 1e-3


def test_append_labels_affects_only_training_graph():
    dataset = load_builtin("cancer")
    on, off = (
        train_glgnn(dataset, epochs=1, labels_per_class=80, append_labels=enabled).get_snapshot(0)
        for enabled in (True, False)
    )
    assert np.array_equal(on.record.neighbors, off.record.neighbors)
    data = preprocess_dataset(dataset, dataset.create_spec(labels_per_class=80))
    with_labels, without = (snapshot.weights["graphs.training_top_k.neighbors"] for snapshot in (on, off))
    assert analysis.compute_neighbor_homophily(data, with_labels) > analysis.compute_neighbor_homophily(
        data, without
    )


def test_edge_confidence_is_lower_for_noise_edges():
    run = train_glgnn(load_builtin("communities"), noise_edges=1, signal=3, weigh_graphs=False)
    removed, is_noise = analysis.get_removed_edge_mask(run.get_snapshot(), None), run.data.noise_edge_mask
    assert removed[is_noise].mean() > 0.6
    assert removed[~is_noise].mean() < 0.35


def test_edge_confidence_stays_high_with_weak_features():
    run = train_glgnn(load_builtin("communities"), signal=0.3, epochs=20, weigh_graphs=False)
    assert run.get_snapshot().record.input_edge_weights.mean() > 0.4


def test_force_in_and_force_out_override_association_tests():
    noise = "noise 1 (alcohol)"
    run = train_glgnn(
        load_builtin("wine"), noise_features=1, epochs=20, force_in=[noise], force_out=["proline"]
    )
    assert run.summary()["selection"][noise] > 0
    assert all(
        get_column_weights(snapshot)[run.data.columns.index("proline")] == 0 for snapshot in run.snapshots
    )
    with pytest.raises(InputError, match="no column called 'prolin'"):
        train_glgnn(load_builtin("wine"), force_out=["prolin"])


def test_plain_has_row_limit_and_tuned_snapshot_size_is_linear():
    with pytest.raises(InputError, match="at most 4,000 rows"):
        load_builtin("moons").create_spec("glgnn", preset="plain", size=4001)
    small, large = (
        train_glgnn(load_builtin("moons"), size=size, epochs=1).get_snapshot().nbytes for size in (500, 5000)
    )
    assert large < 11 * small
