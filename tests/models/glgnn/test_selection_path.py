"""The trained selection vector, its regularisation path, and the settings that choose a point on it."""

import numpy as np
import pandas as pd
import pytest
import torch

import explorer
from explorer.models.glgnn.extensions.label_vote import SMOOTHING, LabelVote
from explorer.models.glgnn.extensions.labeled_rows import LabeledRows
from explorer.models.glgnn.extensions.selection_path import GROUP_RATIO, Penalty, SelectionPath
from tests.models.glgnn.dense_reference import compute_selection_loss

EPOCHS = 60


def create_table(num_rows=500, seed=0):
    """`a` and `b` determine the label, and `a_copy` is `a` in other units."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(num_rows, 6)), columns=["a", "b", "n1", "n2", "n3", "n4"])
    label = np.where(table["a"] + table["b"] + 0.3 * rng.normal(size=num_rows) > 0, "yes", "no")
    return table.assign(a_copy=2 * table["a"] + 1, label=label)


def train_glgnn(data, **settings):
    return explorer.train(data, "glgnn", **{"epochs": EPOCHS} | settings)


def get_kept_columns(run):
    return {column for column, weight in run.summary()["selection"].items() if weight}


@pytest.fixture(scope="module")
def run():
    return train_glgnn(create_table())


@pytest.mark.parametrize("num_zero_columns", [0, 4])
def test_selection_gradient_equals_dense_reference(num_zero_columns):
    torch.manual_seed(0)
    column_index, num_modules = torch.tensor([0, 1, 2, 3, 4, 5, 5]), 2
    initial = torch.rand(num_modules, 6) * (torch.arange(6) >= num_zero_columns)
    path = SelectionPath(initial, column_index, 3, lr=0.1, num_warmup_steps=5, num_ramp_steps=10)
    path.step.fill_(8)
    torch.nn.init.normal_(path.loss.w_skip)
    x, y = torch.randn(40, 7), torch.eye(3)[torch.arange(40) % 3]
    adaptive, irrelevance, prior, mask = torch.rand(6), torch.rand(6), torch.rand(2, 6), torch.ones(6) > 0
    penalty = Penalty(
        adaptive_weights=adaptive / 100,
        irrelevance_weights=irrelevance / 100,
        prior=prior,
        prior_strength=0.02,
        associated_mask=mask,
        protected_mask=~mask,
        allowed_mask=mask,
    )
    objective = path.compute_objective(LabeledRows(x.numpy(), y, torch.ones(40)), 0.5, penalty)
    (actual,) = torch.autograd.grad(objective, path.selection)

    s = initial.clone().requires_grad_()
    losses = [
        compute_selection_loss(s[m, column_index], x, y, *(p[m] for p in path.loss.parameters()))
        for m in range(num_modules)
    ]
    norms = GROUP_RATIO * num_modules**0.5 * s.norm(dim=0) + (1 - GROUP_RATIO) * s.sum(0)
    l1_weights = (path.sparsity * adaptive + irrelevance) / 100
    reference = sum(losses) / 0.5 + (l1_weights * norms).sum() + 0.01 * (s - prior).square().sum()
    (expected,) = torch.autograd.grad(reference, s)
    torch.testing.assert_close(objective, reference, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(actual[initial > 0], expected[initial > 0], rtol=1e-3, atol=1e-5)


def test_one_of_two_copies_is_dropped_as_redundant(run):
    kept, reasons = get_kept_columns(run), run.summary()["drop_reasons"]
    assert kept in ({"a", "b"}, {"a_copy", "b"})
    (copy,) = {"a", "a_copy"} - kept
    assert reasons.pop(copy) == "redundant"
    assert reasons.keys() == {"n1", "n2", "n3", "n4"}
    assert list(reasons.values()).count("irrelevant") >= 3  # the tests allow 5 % false discoveries
    assert run.test > 0.85


def test_ranks_are_a_permutation_with_kept_columns_first(run):
    record = run.get_snapshot().record
    assert sorted(record.ranks) == list(range(1, 8))
    assert set(record.ranks[record.drop_reasons == ""]) == {1, 2}


def test_path_runs_from_dense_to_sparse_and_contains_the_chosen_point(run):
    path = run.get_snapshot().record.path
    assert (np.diff(path.num_kept) < 0).all() and (np.diff(path.sparsity) > 0).all()
    assert path.num_kept[0] >= 3 and 2 in path.num_kept


def test_modules_start_and_end_with_different_vectors(run):
    for snapshot in (run.get_snapshot(0), run.get_snapshot()):
        assert len(np.unique(snapshot.record.selection, axis=0)) == 3


def test_zero_selection_lr_keeps_the_initial_vector():
    run = train_glgnn(create_table(), selection_lr=0, epochs=10)
    assert np.array_equal(run.get_snapshot().record.selection, run.get_snapshot(0).record.selection)
    assert run.summary()["dropped"] == []


def test_zero_sparsity_drops_only_irrelevant_columns():
    run = train_glgnn(create_table(), sparsity=0)
    assert get_kept_columns(run) >= {"a", "a_copy", "b"}
    assert set(run.summary()["drop_reasons"].values()) == {"irrelevant"}


@pytest.mark.parametrize("max_features", [1, 3])
def test_max_features_takes_another_point_of_the_same_path(run, max_features):
    limited = train_glgnn(create_table(), max_features=max_features)
    assert len(get_kept_columns(limited)) == max_features
    actual, expected = (each.get_snapshot().weights["selector.path.importance"] for each in (limited, run))
    assert np.array_equal(actual, expected)


def test_forced_and_constant_columns_get_their_reasons():
    table = create_table().assign(fixed=1.0)
    run = train_glgnn(table, feature="fixed", force_in=["n1"], force_out=["a"], sparsity=60, epochs=10)
    reasons = run.summary()["drop_reasons"]
    assert (reasons["a"], reasons["fixed"]) == ("excluded", "constant") and "n1" not in reasons
    with pytest.raises(explorer.InputError, match="more than max_features=1"):
        train_glgnn(table, force_in=["a", "b"], max_features=1)


def test_few_labels_drop_nothing_as_redundant():
    run = train_glgnn(create_table(), labels_per_class=20)
    assert get_kept_columns(run) >= {"a", "a_copy", "b"}
    assert not run.get_snapshot().record.path.allows_redundancy


def test_shuffled_labels_drop_no_column():
    runs = [train_glgnn(create_table(250), shuffle_labels=True, seed=seed, epochs=20) for seed in range(3)]
    assert [run.summary()["dropped"] for run in runs] == [[], [], []]


def test_parity_columns_are_found_without_marginal_association():
    bits = np.random.default_rng(1).integers(2, size=(200, 10))
    table = pd.DataFrame(bits).add_prefix("v").assign(label=np.where(bits[:, :3].sum(1) % 2, "odd", "even"))
    run = explorer.train(table, "glgnn")
    assert get_kept_columns(run) == {"v0", "v1", "v2"}
    assert run.test > 0.95


def test_column_that_matters_only_through_neighbors_is_kept():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 4)), columns=["signal", "n1", "n2", "n3"]).reset_index(
        names="id"
    )
    edges = pd.DataFrame({"source": np.arange(0, 400, 2), "target": np.arange(1, 400, 2)})
    table["label"] = np.where(table["signal"].to_numpy()[np.arange(400) ^ 1] > 0, "yes", "no")
    assert "signal" in get_kept_columns(train_glgnn(table, edges=edges))


def test_label_vote_equals_explicit_sum_and_excludes_self():
    vote = LabelVote(num_modules=1, num_nodes=4, out_channels=2)
    vote.labels[:3] = torch.tensor([0.0, 1.0, 1.0])
    neighbors, weights = torch.tensor([[[0, 1], [0, 3], [0, 1], [2, 3]]]), torch.tensor([[[3.0, 1.0]] * 4])
    class_0, class_1 = torch.eye(2) - torch.tensor([1 / 3, 2 / 3])
    sums = torch.stack([class_1, 3 * class_0, 3 * class_0 + class_1, 3 * class_1])
    expected = sums / (torch.tensor([[1.0], [3.0], [4.0], [3.0]]) + SMOOTHING)
    torch.testing.assert_close(vote.compute_votes(neighbors, weights)[0], expected)
