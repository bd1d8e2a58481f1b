"""GL-GNN as a classifier, a regressor and a feature selector."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import accuracy_score, r2_score

from explorer.config import InputError
from explorer.data.dataset import Dataset
from explorer.data.readers.options import ReaderOptions
from explorer.estimators.base import BaseGLGNN
from explorer.estimators.labels import convert_to_numbers, find_markers, infer_label_type, validate_labels
from explorer.storage.saved_model import SavedModel


@dataclass(kw_only=True, eq=False, repr=False)
class GLGNNClassifier(ClassifierMixin, BaseGLGNN):
    """A semi-supervised classifier that selects columns and learns a graph over the rows.

    See `BaseGLGNN` for the other parameters and attributes.

    Args:
        metric: The validation metric, such as "balanced_accuracy" or "roc_auc".
        class_weight: "auto", "balanced" or "none".
        unlabeled_value: The value of `y` that marks an unlabelled row, as missing values do. If `y` holds
            only −1 and +1, both are classes. Pass None if −1 is a class among three or more.
        threshold: For two classes, the probability of `classes_[1]` from which that class is predicted. By
            default it is chosen as in `explorer.train`.

    Attributes:
        threshold_: The threshold in use, or None if the most probable class is predicted.
    """

    metric: str | None = None
    class_weight: str | None = None
    threshold: float | None = None
    unlabeled_value: Any = -1

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return [n_samples, n_classes], in the order of `classes_`."""
        probabilities = self._compute_outputs(X).astype(np.float64)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return the classes, [n_samples]."""
        return self._decode_outputs(self._compute_outputs(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labelled rows."""
        predictions, y = self.predict(X), validate_labels(y)
        class_index = pd.Index(self.classes_)
        labels = class_index.get_indexer(y)
        is_unlabeled = (labels < 0) & (pd.isna(y) | find_markers(y, self.unlabeled_value))
        rows = ~is_unlabeled
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return accuracy_score(labels[rows], class_index.get_indexer(predictions[rows]), sample_weight=weights)

    def _attach_labels(self, dataset: Dataset, y: np.ndarray) -> Dataset:
        dataset = self._attach_classes(dataset, y, self.unlabeled_value)
        if self.threshold is not None and not (len(dataset.classes) == 2 and 0 <= self.threshold <= 1):
            raise InputError(f"threshold needs two classes and a value from 0 to 1, not {self.threshold!r}.")
        return dataset

    def _apply_threshold(self, saved_model: SavedModel) -> SavedModel:
        if self.threshold is not None:
            saved_model = replace(saved_model, stored_threshold=(1, self.threshold))
        self.threshold_ = None
        if (chosen := saved_model.threshold) is not None:
            self.threshold_ = chosen.probability if chosen.positive_class else 1 - chosen.probability
        return saved_model


class GLGNNRegressor(RegressorMixin, BaseGLGNN):
    """A regressor that selects columns and learns a graph over the rows. NaN marks an unlabelled row.

    See `BaseGLGNN` for the parameters and attributes.
    """

    def predict(self, X: Any) -> np.ndarray:
        """Return the predictions in the units of `y`, [n_samples]."""
        return self._decode_outputs(self._compute_outputs(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on the labelled rows."""
        predictions, targets = self.predict(X), convert_to_numbers(validate_labels(y))
        rows = ~np.isnan(targets)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return r2_score(targets[rows], predictions[rows], sample_weight=weights)

    def _attach_labels(self, dataset: Dataset, y: np.ndarray) -> Dataset:
        return replace(dataset, labels=convert_to_numbers(y))


@dataclass(kw_only=True, eq=False, repr=False)
class GLGNNSelector(SelectorMixin, BaseGLGNN):
    """A transformer that keeps the columns that GL-GNN selects, with their values unchanged.

    See `BaseGLGNN` for the other parameters and attributes.

    Args:
        label_type: Whether `y` holds "classes" or a "number". By default it is inferred, as for a file.
        metric, class_weight, unlabeled_value: As in `GLGNNClassifier`; only for classes.
    """

    label_type: str | None = None
    metric: str | None = None
    class_weight: str | None = None
    unlabeled_value: Any = -1

    _get_support_mask = BaseGLGNN._get_support_mask  # abstract in SelectorMixin

    def _attach_labels(self, dataset: Dataset, y: np.ndarray) -> Dataset:
        label_type = ReaderOptions(label_type=self.label_type).label_type or infer_label_type(y)
        if label_type == "classes":
            return self._attach_classes(dataset, y, self.unlabeled_value)
        return replace(dataset, labels=convert_to_numbers(y))
