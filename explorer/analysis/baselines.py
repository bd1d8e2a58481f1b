"""Baselines without a neural network, with a run's own split, metric, class weights and threshold rule."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from explorer.config import RunSpec
from explorer.data.dataset import TEST, TRAIN, VALIDATION, Features
from explorer.data.edges import build_adjacency
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.transforms.normalization import normalize_symmetric
from explorer.training.classification_metrics import Evaluation, Scorer, compute_class_weights
from explorer.training.confidence import (
    ConfidenceInterval,
    compute_classification_interval,
    compute_r2_interval,
)
from explorer.training.metrics import compute_r2
from explorer.training.threshold import choose_threshold

# Above either limit, the estimators are fitted on a subsample, which bounds their running time.
_MAX_TRAIN_ROWS, _MAX_TRAIN_CELLS = 5000, 3_000_000
_MIN_SUBSAMPLE_ROWS = 500
_MAX_BOOSTING_FEATURES = 2500  # features × outputs; boosting grows one tree per class in every iteration
_MIN_BOOSTING_ROWS = 40  # a split needs two leaves of 20 rows


class BaselineResult(NamedTuple):
    """A baseline's performance on the test split."""

    score: float
    interval: ConfidenceInterval | None
    mean_absolute_error: float | None = None  # only for regression


def compute_baseline_scores(data: PreprocessedDataset, spec: RunSpec) -> dict[str, float]:
    results = evaluate_baselines(data, Evaluation.from_spec(spec))
    return {name: result.score for name, result in results.items()}


def evaluate_baselines(data: PreprocessedDataset, evaluation: Evaluation) -> dict[str, BaselineResult]:
    """Return each baseline's result, or {} if the test score is undefined."""
    validation_rows, test_rows = data.get_split_indices(VALIDATION), data.get_split_indices(TEST)
    labels = data.labels[test_rows]
    if not len(data.get_split_indices(TRAIN)) or not len(labels) or not (data.classes or labels.var()):
        return {}
    groups = None if data.groups is None else data.groups[test_rows]
    rows, results = np.concatenate([validation_rows, test_rows]), {}
    for name, outputs in predict_baselines(data, rows, evaluation.is_weighted).items():
        validation_outputs, test_outputs = outputs[: len(validation_rows)], outputs[len(validation_rows) :]
        if data.classes:
            scorer, threshold = Scorer.from_data(data, evaluation.metric), None
            if evaluation.uses_threshold(len(data.classes)):
                threshold = choose_threshold(scorer, validation_outputs, data.labels[validation_rows])
            interval = compute_classification_interval(scorer, test_outputs, labels, threshold, groups)
            results[name] = BaselineResult(scorer.compute_score(test_outputs, labels, threshold), interval)
        else:
            values = test_outputs[:, 0]
            interval = compute_r2_interval(values, labels, groups)
            results[name] = BaselineResult(
                compute_r2(values, labels), interval, compute_test_mae(data, values)
            )
    return results


def compute_test_mae(data: PreprocessedDataset, predictions: np.ndarray) -> float:
    """Return the mean absolute error of `predictions` for the test rows, in the label's units."""
    errors = predictions - data.labels[data.get_split_indices(TEST)]
    return float(np.abs(errors).mean())


def predict_baselines(
    data: PreprocessedDataset, rows: np.ndarray, is_weighted: bool
) -> dict[str, np.ndarray]:
    """Return each baseline's outputs for `rows`: class probabilities, or one column of numbers."""
    train_labels = data.labels[data.get_split_indices(TRAIN)]
    if data.classes:
        class_fractions = np.bincount(train_labels, minlength=len(data.classes)) / len(train_labels)
        name, constant = "Majority class", class_fractions
    else:
        name, constant = "Mean", train_labels.mean(keepdims=True)
    outputs: dict[str, np.ndarray] = {}
    outputs[name] = np.tile(constant, (len(rows), 1))
    if data.scaler is not None and len(np.unique(train_labels)) > 1:
        outputs |= _predict_with_estimators(data, rows, is_weighted)
    if data.has_graph and data.node_graph_index is None:
        outputs["Label propagation"] = propagate_labels(data, is_weighted)[rows]
    return outputs


def propagate_labels(
    data: PreprocessedDataset, is_weighted: bool = False, alpha: float = 0.9, num_steps: int = 50
) -> np.ndarray:
    """Return every node's class probabilities or predicted number, by label propagation (Zhou et al., 2004).

    Iterates F ← α S F + (1 − α) Y, where S = D^-½ A D^-½ and Y holds the training labels. For regression,
    a column of ones is propagated beside the labels, and the prediction is the ratio of the two.
    """
    train_indices = data.get_split_indices(TRAIN)
    adj = normalize_symmetric(
        build_adjacency(data.edge_index, data.num_nodes, data.edge_weights, directed=data.directed)
    )
    train_labels = data.labels[train_indices]
    if data.classes:
        targets = np.eye(len(data.classes))[train_labels]
        if is_weighted:
            targets *= compute_class_weights(train_labels, len(data.classes))
    else:
        ones = np.ones(len(train_labels))
        targets = np.column_stack([train_labels, ones])
    initial_scores = np.zeros((data.num_nodes, targets.shape[1]), dtype=np.float32)
    initial_scores[train_indices] = targets
    scores = initial_scores
    for _ in range(num_steps):
        scores = alpha * (adj @ scores) + (1 - alpha) * initial_scores
    # A node that no label reaches gets the majority class, or the mean.
    scores = scores + 1e-30 * targets.mean(axis=0)
    return scores / scores.sum(axis=1, keepdims=True) if data.classes else scores[:, :1] / scores[:, 1:]


def _predict_with_estimators(
    data: PreprocessedDataset, rows: np.ndarray, is_weighted: bool
) -> dict[str, np.ndarray]:
    from sklearn import ensemble
    from sklearn.linear_model import LogisticRegression, Ridge

    features = _build_example_features(data)
    num_examples, num_features = features.shape
    cells_per_row = features.nnz / num_examples if sparse.issparse(features) else num_features
    max_rows = int(min(_MAX_TRAIN_ROWS, max(_MIN_SUBSAMPLE_ROWS, _MAX_TRAIN_CELLS / max(1, cells_per_row))))
    train_indices = np.random.default_rng(0).permutation(data.get_split_indices(TRAIN))[:max_rows]
    train_labels, num_classes = data.labels[train_indices], len(data.classes)
    if len(np.unique(train_labels)) < 2:  # The subsample can lose a rare class.
        return {}
    num_trees = 100 if len(train_indices) <= 2000 else 50
    if data.classes:
        class_weight = "balanced" if is_weighted else None
        estimators = {
            "Logistic regression": LogisticRegression(max_iter=200, class_weight=class_weight),
            "Random forest": ensemble.RandomForestClassifier(
                num_trees, class_weight=class_weight, random_state=0
            ),
        }
        boosting = ensemble.HistGradientBoostingClassifier(class_weight=class_weight, random_state=0)
    else:
        max_features = min(num_features, max(10, round(num_features**0.5)))
        estimators = {
            "Linear regression": Ridge(),
            "Random forest": ensemble.RandomForestRegressor(
                num_trees, max_features=max_features, random_state=0
            ),
        }
        boosting = ensemble.HistGradientBoostingRegressor(random_state=0)
    is_small = num_features * (num_classes if num_classes > 2 else 1) <= _MAX_BOOSTING_FEATURES
    if is_small and len(train_indices) >= _MIN_BOOSTING_ROWS and not sparse.issparse(features):
        estimators["Gradient boosting"] = boosting

    outputs = {}
    # scikit-learn warns about convergence and tiny classes. OpenMP threads would compete with the workers.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1, user_api="openmp"):
        for name, estimator in estimators.items():
            estimator.fit(features[train_indices], train_labels)
            if data.classes:
                outputs[name] = np.zeros((len(rows), num_classes))
                outputs[name][:, estimator.classes_] = estimator.predict_proba(features[rows])
            else:
                outputs[name] = estimator.predict(features[rows])[:, None]
    return outputs


def _build_example_features(data: PreprocessedDataset) -> Features:
    """Return one row per node or graph. Word counts become TF-IDF, on which the baselines score best."""
    from sklearn.feature_extraction.text import TfidfTransformer

    features = data.features
    if data.node_graph_index is not None:
        return _pool_graph_features(data)
    if not sparse.issparse(features):
        return features
    features = sparse.csr_array(TfidfTransformer().fit_transform(features))
    features.indices, features.indptr = sparse.safely_cast_index_arrays(features)
    return features


def _pool_graph_features(data: PreprocessedDataset) -> np.ndarray:
    """Return each graph's node count, and the sum and mean of its node features. No edge is read.

    The columns are standardised with the statistics of the training graphs.
    """
    from sklearn.preprocessing import StandardScaler

    graph_index = np.asarray(data.node_graph_index)
    node_indices = np.arange(data.num_nodes)
    membership = sparse.csr_array((np.ones(data.num_nodes, dtype=np.float32), (graph_index, node_indices)))
    node_counts, sums = membership.sum(axis=1)[:, None], membership @ data.unscaled_features
    sums = sums.toarray() if data.is_sparse else sums
    features = np.hstack([node_counts, sums, sums / node_counts])
    return StandardScaler().fit(features[data.get_split_indices(TRAIN)]).transform(features)
