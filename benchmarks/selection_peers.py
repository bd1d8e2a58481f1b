"""Standard feature rankings, and the extra-trees classifier that scores a subset of columns."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import RFE, mutual_info_classif
from sklearn.linear_model import LogisticRegression

from explorer.data.dataset import TEST, TRAIN
from explorer.data.preprocessed import PreprocessedDataset

NUM_TREES, NUM_BORUTA_ROUNDS = 60, 12


@dataclass(frozen=True)
class SplitTable:
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    feature_column_index: np.ndarray

    @classmethod
    def from_data(cls, data: PreprocessedDataset) -> SplitTable:
        x = data.features.toarray() if data.is_sparse else data.features
        train, test = data.get_split_indices(TRAIN), data.get_split_indices(TEST)
        return cls(x[train], data.labels[train], x[test], data.labels[test], data.feature_column_index)


def _create_forest(**options: int) -> RandomForestClassifier:
    return RandomForestClassifier(NUM_TREES, random_state=0, **options)


def _compute_l1_importance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    model = LogisticRegression(l1_ratio=1, solver="saga", max_iter=50, random_state=0)
    return np.abs(model.fit(x, y).coef_).max(axis=0)


def _compute_rfe_importance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Recursive feature elimination on a forest, in ten rounds, with forest importance to break ties."""
    rounds = RFE(_create_forest(), n_features_to_select=1, step=max(1, x.shape[1] // 10)).fit(x, y).ranking_
    return 0.5**rounds * (1 + _create_forest().fit(x, y).feature_importances_)


def _compute_boruta_importance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Boruta's statistic (Kursa and Rudnicki, 2010): how often a feature beats every shuffled copy."""
    rng, scores = np.random.default_rng(0), np.zeros(x.shape[1])
    for _ in range(NUM_BORUTA_ROUNDS):
        forest = _create_forest(max_depth=7).fit(np.hstack([x, rng.permuted(x, axis=0)]), y)
        importance, shadow_importance = np.split(forest.feature_importances_, 2)
        scores += (importance > shadow_importance.max()) + importance
    return scores


PEERS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "forest importance": lambda x, y: _create_forest().fit(x, y).feature_importances_,
    "L1 logistic regression": _compute_l1_importance,
    "mutual information": lambda x, y: mutual_info_classif(x, y, random_state=0),
    "RFE": _compute_rfe_importance,
    "Boruta": _compute_boruta_importance,
}


def compute_column_importance(table: SplitTable, peer: str) -> np.ndarray:
    """Return each column's importance, summed over its one-hot features."""
    with warnings.catch_warnings(action="ignore"):
        return np.bincount(table.feature_column_index, PEERS[peer](table.x_train, table.y_train))


def score_columns(table: SplitTable, columns: np.ndarray) -> float:
    """Return the test accuracy, in percent, of extra trees on `columns`."""
    mask = np.isin(table.feature_column_index, columns)
    model = ExtraTreesClassifier(NUM_TREES, random_state=0).fit(table.x_train[:, mask], table.y_train)
    return 100 * model.score(table.x_test[:, mask], table.y_test)


def score_gradient_boosting(table: SplitTable) -> float:
    model = HistGradientBoostingClassifier(random_state=0).fit(table.x_train, table.y_train)
    return 100 * model.score(table.x_test, table.y_test)
