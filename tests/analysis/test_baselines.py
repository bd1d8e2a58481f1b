from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, mean_absolute_error

from explorer.analysis.baselines import (
    evaluate_baselines,
    predict_baselines,
    propagate_labels,
)
from explorer.data.dataset import TEST, TRAIN, create_dataset
from explorer.data.datasets.registry import load_builtin
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.training.classification_metrics import Evaluation


def load_preprocessed(name):
    return preprocess_dataset(load_builtin(name), load_builtin(name).create_spec())


def compute_baseline_scores(data, *evaluation):
    return {name: result.score for name, result in evaluate_baselines(data, Evaluation(*evaluation)).items()}


def test_baselines_use_the_metric_and_class_weights_of_the_model():
    features, labels = make_classification(300, 5, weights=[0.85], flip_y=0.1, random_state=0)
    dataset = create_dataset("rare", features, labels, list("abcde"), classes=("common", "rare"))
    data = preprocess_dataset(dataset, dataset.create_spec())
    train, test = data.get_split_indices(TRAIN), data.get_split_indices(TEST)
    scores = compute_baseline_scores(data, "average_precision", True)
    for name, estimator in (
        ("Logistic regression", LogisticRegression(class_weight="balanced")),
        ("Gradient boosting", HistGradientBoostingClassifier(class_weight="balanced")),
    ):
        probabilities = estimator.fit(data.features[train], labels[train]).predict_proba(data.features[test])
        assert scores[name] == pytest.approx(average_precision_score(labels[test], probabilities[:, 1]))
    assert scores["Majority class"] == pytest.approx(labels[test].mean())


def test_baselines_fit_on_train_split_and_score_on_test_split():
    data = load_preprocessed("xor")
    train, test = data.get_split_indices(TRAIN), data.get_split_indices(TEST)
    linear = LogisticRegression().fit(data.features[train], data.labels[train])
    scores = compute_baseline_scores(data)
    assert scores["Logistic regression"] == linear.score(data.features[test], data.labels[test])
    assert scores["Majority class"] < 0.6 < 0.9 < scores["Random forest"]


def test_regression_baselines_are_scored_by_r2():
    scores = compute_baseline_scores(load_preprocessed("diabetes"))
    assert scores["Mean"] == pytest.approx(0, abs=0.05) and scores["Linear regression"] > 0.3


def test_mae_matches_sklearn():
    data = load_preprocessed("diabetes")
    rows = data.get_split_indices(TEST)
    expected = mean_absolute_error(
        data.labels[rows], predict_baselines(data, rows, False)["Linear regression"]
    )
    assert evaluate_baselines(data, Evaluation())["Linear regression"].mean_absolute_error == pytest.approx(
        expected
    )


def test_label_propagation_matches_closed_form_and_ignores_other_labels():
    data = load_preprocessed("karate")
    matrix = nx.to_numpy_array(nx.karate_club_graph(), weight=None)
    matrix /= np.sqrt(np.outer(matrix.sum(0), matrix.sum(0)))
    seeds = np.eye(2)[data.labels] * (data.split == TRAIN)[:, None]
    expected = np.linalg.solve(np.eye(34) - 0.9 * matrix, seeds).argmax(axis=1)
    flipped = replace(data, labels=np.where(data.split == TRAIN, data.labels, 1 - data.labels))
    assert propagate_labels(flipped, num_steps=200).argmax(axis=1).tolist() == expected.tolist()
