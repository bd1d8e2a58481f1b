"""The scikit-learn estimators: conformance, input types, unlabelled rows and agreement with the library."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import explorer
from explorer import GLGNNClassifier, GLGNNRegressor, GLGNNSelector
from explorer.data.dataset import TRAIN, UNUSED, VALIDATION
from explorer.estimators import base

FAST = {"epochs": 20, "modules": 1, "hidden": 8, "lr": 0.1}
# The checks fit each estimator about a hundred times, and the plain preset skips the regularisation path.
CONFORMANCE = {"preset": "plain", "epochs": 1, "modules": 1}
SCORED_CHECKS = ("check_classifiers_train", "check_classifiers_classes", "check_regressors_train")


def create_data(row_count=90, seed=0):
    """Only column 0 of four determines the class."""
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((row_count, 4)), np.arange(row_count) % 2
    X[:, 0] += 5 * y
    return X, y


@pytest.fixture
def runs(monkeypatch):
    """The runs that the estimators train during a test."""
    recorded_runs, train_in_process = [], base.train_in_process

    def train_and_record(*args, **kwargs):
        recorded_runs.append(train_in_process(*args, **kwargs))
        return recorded_runs[-1]

    monkeypatch.setattr(base, "train_in_process", train_and_record)
    return recorded_runs


def get_expected_failures(estimator):
    if isinstance(estimator, GLGNNClassifier):
        return {"check_class_weight_classifiers": "class_weight is auto, balanced or none, not a dict"}
    if isinstance(estimator, GLGNNRegressor):
        reason = "float32 rounding depends on a row's position, by about 1e-6; the check allows 1e-7"
        return dict.fromkeys(
            ["check_methods_sample_order_invariance", "check_methods_subset_invariance"], reason
        )
    return {}


@parametrize_with_checks(
    [create(**CONFORMANCE) for create in (GLGNNClassifier, GLGNNRegressor, GLGNNSelector)],
    expected_failed_checks=get_expected_failures,
)
def test_estimator_passes_sklearn_check(estimator, check):
    name = getattr(check, "func", check).__name__
    if name in SCORED_CHECKS or "1sample" in name or "1feature" in name:
        estimator = clone(estimator).set_params(preset="tuned", epochs=6, hidden=16, lr=0.1)
    check(estimator)


def test_classifier_equals_library_predictions_and_exports(runs):
    (X, y), (new_X, new_y) = create_data(), create_data(seed=1)
    classifier = pickle.loads(pickle.dumps(GLGNNClassifier(**FAST | {"modules": 2}).fit(X, y)))
    assert np.bincount(runs[0].data.split).tolist() == [72, 18]  # no test rows
    assert classifier.score(new_X, new_y) > 0.9
    assert classifier.get_feature_names_out().tolist() == ["x0"]
    table = explorer.predict(runs[0], new_X)
    assert_allclose(classifier.predict_proba(new_X).max(axis=1), table["confidence"], atol=1e-4)
    edges = explorer.results(runs[0])["learned_graph"]
    assert classifier.graph_.nnz == len(edges)
    assert_allclose(classifier.graph_[edges.source.astype(int), edges.target.astype(int)], edges.weight, 1e-5)
    assert_array_equal(classifier.predict_proba(new_X * [1, 1e6, -1, 0]), classifier.predict_proba(new_X))


def test_estimators_work_in_pipeline_grid_search_and_cross_validation():
    X, y = create_data()
    pipeline = make_pipeline(GLGNNSelector(**FAST, sparsity=0), LogisticRegression())
    search = GridSearchCV(pipeline, {"glgnnselector__force_out": [[0], [1]]}, cv=2, error_score="raise")
    assert search.fit(X, y).best_params_ == {"glgnnselector__force_out": [1]}
    regressor = make_pipeline(StandardScaler(), GLGNNRegressor(**FAST))
    assert cross_val_score(regressor, X, 100 + 7 * X[:, 0], cv=2).min() > 0.8


@pytest.mark.parametrize(
    ("classes", "marker", "dtype"),
    [([0, 1], -1, int), ([0, 1], np.nan, float), (["a", "b"], -1, object), (["a", "b"], -1, str)],
)
def test_classifier_predicts_unlabeled_rows(classes, marker, dtype, runs):
    X, indices = create_data()
    y = np.array([classes[index] for index in indices[:30]] + [marker] * 60, dtype=dtype)
    classifier = GLGNNClassifier(**FAST).fit(X, y)
    assert classifier.classes_.tolist() == classes
    assert set(runs[0].data.split[:30]) == {TRAIN, VALIDATION} and set(runs[0].data.split[30:]) == {UNUSED}
    assert np.mean(classifier.transduction_ == np.array(classes)[indices]) > 0.9
    assert classifier.score(X, y) == np.mean(classifier.predict(X[:30]) == y[:30])


def test_minus_one_is_a_class_beside_plus_one_or_on_request():
    X, y = create_data()
    classifier = GLGNNClassifier(**FAST).fit(X, 2 * y - 1)
    assert classifier.classes_.tolist() == [-1, 1]
    assert classifier.score(X, np.where(y, -1, 1)) < 0.1
    classifier = GLGNNClassifier(epochs=1, unlabeled_value=None).fit(X, np.arange(90) % 3 - 1)
    assert classifier.classes_.tolist() == [-1, 0, 1]
    with pytest.raises(ValueError, match="unlabeled_value=-1"):
        GLGNNClassifier().fit(X, y - 1)


def test_classifier_applies_metric_and_threshold():
    X, y = create_data()
    X[:, 0] -= 4 * y  # The classes overlap.
    for threshold in (None, 0.9):
        classifier = GLGNNClassifier(**FAST, metric="macro_f1", class_weight="balanced", threshold=threshold)
        predictions = classifier.fit(X, y).predict(X + 0.1)
        assert_array_equal(predictions, classifier.predict_proba(X + 0.1)[:, 1] >= classifier.threshold_)
    assert classifier.threshold_ == 0.9
    assert (classifier.settings_["metric"], classifier.settings_["class_weight"]) == ("macro_f1", "balanced")


def test_regressor_treats_nan_as_unlabeled_and_minus_one_as_a_number(runs):
    X, y = create_data()
    targets = np.where(np.arange(90) < 60, y - 1, np.nan)
    regressor = GLGNNRegressor(**FAST).fit(X, targets)
    assert regressor.score(X, targets) > 0.7
    assert_allclose(regressor.predict(X[:20][::-1]), regressor.predict(X)[19::-1], atol=1e-5)
    assert_array_equal(runs[0].data.split == UNUSED, np.isnan(targets))


def test_dataframe_columns_are_features_whatever_their_names_and_types(runs):
    X, y = create_data()
    frame = pd.DataFrame(
        {
            "label": np.where(y, "yes", "no"),
            "id": np.arange(90) // 2,
            "split": np.resize(["train", "val", "test"], 90),
            "patient_id": pd.Categorical(np.arange(90) // 30),
            " two  spaces ": pd.array(np.where(X[:, 1] > 1, np.nan, X[:, 1]), dtype="Float64"),
            "date": pd.date_range("2020-01-01", periods=90),
            "empty": None,
            "flag": X[:, 2] > 0,
        }
    ).set_axis(np.arange(90)[::-1] // 2)
    selector = GLGNNSelector(**FAST, force_in=[" two  spaces "]).fit(frame, y)
    data = runs[0].data
    assert np.bincount(data.feature_column_index).tolist() == [2, 1, 3, 3, 2, 1, 1, 2]
    assert data.groups is None
    assert selector.transform(frame).shape == (90, 2)
    pd.testing.assert_frame_equal(
        selector.set_output(transform="pandas").transform(frame), frame[["label", " two  spaces "]]
    )
    classifier = GLGNNClassifier(**FAST).fit(frame, y)
    assert classifier.score(frame.assign(split="unseen", id=np.nan), y) == 1
    with pytest.raises(ValueError, match="should hold numbers"):
        classifier.predict(frame.assign(id="text"))


@pytest.mark.parametrize("is_word_counts", [False, True])
def test_storage_format_does_not_change_predictions(is_word_counts, runs):
    X, y = create_data()
    if is_word_counts:
        X = np.random.default_rng(0).poisson(0.05 + np.outer(y, np.arange(120) < 8))
    expected, *others = (
        GLGNNClassifier(**FAST | {"epochs": 5}).fit(convert(X), y).predict_proba(convert(X))
        for convert in (np.asarray, sparse.csc_matrix, pd.DataFrame)
    )
    assert [run.data.is_sparse for run in runs] == [is_word_counts] * 3
    assert_array_equal(others, [expected, expected])


def test_oversampled_rows_stay_in_one_split(runs):
    X, y = create_data(40)
    GLGNNClassifier(epochs=1).fit(np.tile(X, (3, 1)), np.tile(y, 3))
    splits = runs[0].data.split.reshape(3, 40)
    assert (splits == splits[0]).all() and set(splits[0]) == {TRAIN, VALIDATION}


def test_selector_infers_regression_for_integer_measurements(runs):
    X, _ = create_data()
    selector = GLGNNSelector(**FAST, max_features=1).fit(X, np.round(50 * X[:, 2]).astype(int))
    assert runs[0].spec.task == "regression"
    assert selector.get_support(indices=True).tolist() == [2]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"validation_fraction": 1}, "validation_fraction must be"),
        ({"force_in": [9]}, "force_in"),
        ({"settings": {"noise_features": 2}}, "alters the data"),
        ({"k": 3, "settings": {"k": 4}}, "both a parameter"),
    ],
)
def test_fit_rejects_invalid_parameters(parameters, message):
    with pytest.raises(explorer.InputError, match=message):
        GLGNNClassifier(**parameters).fit(*create_data())
