"""Classification metrics, class weights, their defaults and the decision threshold."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.utils.class_weight import compute_sample_weight

import explorer
from explorer.config import InputError, RunSpec
from explorer.config.imbalance import is_imbalanced
from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.execution.grid import SweepGrid
from explorer.exports.tables import build_prediction_table
from explorer.storage.saved_model import SavedModel
from explorer.training.classification_metrics import Scorer
from explorer.training.context import ModelContext
from explorer.training.threshold import choose_threshold

METRICS = list(RunSpec.metric.choices)


def compute_reference_score(metric, probabilities, labels, weights=None, predictions=None):
    predictions = probabilities.argmax(axis=1) if predictions is None else predictions
    label_metrics = {
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "macro_f1": partial(metrics.f1_score, average="macro"),
    }
    if metric in label_metrics:
        return label_metrics[metric](labels, predictions, sample_weight=weights)
    one_hot = np.eye(probabilities.shape[1], dtype=int)[labels]
    if probabilities.shape[1] == 2:
        one_hot, probabilities = one_hot[:, 1], probabilities[:, 1]
    return getattr(metrics, f"{metric}_score")(one_hot, probabilities, sample_weight=weights)


@pytest.fixture(scope="module")
def rare_table():
    rng = np.random.default_rng(0)
    is_rare = np.arange(300) % 10 == 0
    table = pd.DataFrame(rng.normal(size=(300, 3)) + is_rare[:, None], columns=["a", "b", "c"])
    return table.assign(label=np.where(is_rare, "sick", "healthy"))


@pytest.mark.parametrize("num_classes", [2, 4])
@pytest.mark.parametrize("metric", METRICS)
def test_metric_equals_scikit_learn(metric, num_classes):
    rng = np.random.default_rng(num_classes)
    for decimals in (1, 6):  # one decimal gives many ties
        labels = np.append(rng.geometric(0.7, 60).clip(max=num_classes) - 1, np.arange(num_classes))
        probabilities = rng.dirichlet(np.ones(num_classes), len(labels)).round(decimals)
        weights = rng.exponential(size=(2, len(labels)))
        actual = Scorer(metric).compute_score(probabilities, labels)
        assert actual == pytest.approx(compute_reference_score(metric, probabilities, labels))
        expected = [compute_reference_score(metric, probabilities, labels, row) for row in weights]
        assert Scorer(metric).compute_weighted_scores(probabilities, labels, None, weights) == pytest.approx(
            expected
        )


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("metric", ["balanced_accuracy", "macro_f1"])
def test_metric_with_absent_classes_equals_scikit_learn(metric):
    labels, probabilities = np.array([0, 0, 1, 1]), np.eye(4)[[0, 2, 1, 1]]
    expected = compute_reference_score(metric, probabilities, labels)
    assert Scorer(metric).compute_score(probabilities, labels) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("class_counts", "expected"),
    [
        ((70, 30), False),
        ((80, 20), True),
        ((5, 995), True),
        ((490, 490, 20), True),
        ((300, 300, 300, 3), False),
        ((118, 70, 32, 21, 10), False),
        ((50, 0), False),
    ],
)
def test_is_imbalanced(class_counts, expected):
    assert is_imbalanced(class_counts) == expected


def test_defaults_follow_imbalance_and_ignore_test_labels(rare_table):
    dataset = explorer.load(rare_table, label="label")
    spec = dataset.create_spec("mlp")
    assert (spec.metric, spec.class_weight) == ("balanced_accuracy", "balanced")
    assert dataset.create_spec("mlp", class_weight="auto") == spec
    assert dataset.create_spec("mlp", metric="accuracy").class_weight == "none"
    split = np.where(np.arange(300) < 100, TRAIN, TEST).astype(np.int8)
    relabeled = replace(dataset, split=split, labels=np.where(split == TEST, 1, dataset.labels))
    assert relabeled.metadata == replace(dataset, split=split).metadata
    spec = explorer.load("cancer").create_spec("mlp")
    assert (spec.metric, spec.class_weight) == ("accuracy", "none")


def test_weighted_loss_equals_scikit_learn(rare_table):
    dataset = explorer.load(rare_table, label="label")
    context = ModelContext(dataset, dataset.create_spec("mlp"))
    [batch] = context.task.generate_batches(np.random.default_rng(0))
    logits = context.evaluate()[0][batch.rows]
    weights = compute_sample_weight("balanced", batch.labels.numpy())
    expected = metrics.log_loss(batch.labels, logits.double().softmax(1), sample_weight=weights)
    assert batch.weights.numpy() == pytest.approx(weights, rel=1e-5)
    assert float(batch.compute_loss(logits)) == pytest.approx(expected, rel=1e-4)


def test_threshold_is_near_the_optimum_of_two_gaussians():
    labels = (np.arange(20_000) % 10 == 0).astype(int)
    positive = expit(np.random.default_rng(0).normal(size=len(labels)) + 2 * labels - 4)
    threshold = choose_threshold(
        Scorer("balanced_accuracy"), np.column_stack([1 - positive, positive]), labels
    )
    assert threshold.probability == pytest.approx(expit(-3), rel=0.1)


def test_few_positive_rows_cannot_raise_the_threshold_for_balanced_accuracy():
    labels = (np.arange(100) < 5).astype(int)
    positive = expit(np.random.default_rng(0).normal(size=100) + 6 * labels)
    probabilities = np.column_stack([1 - positive, positive])
    assert choose_threshold(Scorer("balanced_accuracy"), probabilities, labels).probability == 0.5
    assert choose_threshold(Scorer("macro_f1"), probabilities, labels).probability > 0.9


@pytest.mark.parametrize("metric", METRICS[1:])
def test_score_exports_and_saved_model_share_the_threshold(metric, rare_table, tmp_path):
    run = explorer.train(explorer.load(rare_table, label="label"), model="mlp", epochs=15, metric=metric)
    snapshot = run.get_snapshot()
    table = build_prediction_table(run, snapshot)
    is_predicted_rare = (table["prediction"] == "sick").to_numpy()
    assert snapshot.threshold is not None
    assert list(is_predicted_rare) == list(table["probability_sick"] >= snapshot.threshold.probability)
    probabilities = table[["probability_healthy", "probability_sick"]].to_numpy()
    labels = (table["label"] == "sick").to_numpy(int)
    for split, actual in ((TEST, run.test), (VALIDATION, run.validation)):
        rows = run.data.get_split_indices(split)
        expected = compute_reference_score(
            metric, probabilities[rows], labels[rows], None, is_predicted_rare[rows]
        )
        assert actual == pytest.approx(expected)
    (path := tmp_path / "model").write_bytes(SavedModel.from_run(run, snapshot).to_bytes())
    assert list(explorer.predict(path, rare_table)["prediction"]) == list(table["prediction"])


def test_test_labels_do_not_change_the_threshold(rare_table):
    split = np.repeat([TRAIN, VALIDATION, TEST], 100).astype(np.int8)
    dataset = replace(explorer.load(rare_table, label="label"), split=split)
    relabeled = replace(dataset, labels=np.where(split == TEST, 1 - dataset.labels, dataset.labels))
    first, second = (
        explorer.train(data, model="mlp", epochs=10).get_snapshot() for data in (dataset, relabeled)
    )
    assert first.threshold is not None
    assert (first.epoch, first.threshold) == (second.epoch, second.threshold)


def test_sweep_rejects_metric_axis():
    with pytest.raises(InputError, match="metric cannot be varied"):
        SweepGrid(explorer.load("cancer"), ["mlp"], None, {"metric": METRICS}, {}, range(1))
