"""What the estimators share: fitting and inference through the code of `explorer.train`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, assert_all_finite, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from explorer.analysis.selection import FeatureSelection
from explorer.config import SETTINGS, InputError, RunSpec
from explorer.config.data_settings import DATA_SETTINGS
from explorer.config.limits import check_counts
from explorer.config.run_spec import SEED
from explorer.data.dataset import Dataset, create_empty_edge_index
from explorer.data.new_rows import NewRows
from explorer.data.readers.arrays import list_column_names
from explorer.data.readers.matrix import Matrix, read_matrix
from explorer.estimators.labels import (
    find_markers,
    split_labeled_rows,
    validate_labels,
)
from explorer.models.records import LearnedGraphRecord, require_record
from explorer.storage.saved_model import SavedModel, predict_new_rows
from explorer.training.classification_metrics import predict_classes
from explorer.training.run import train_in_process


# The estimators are dataclasses only to generate the keyword constructors that scikit-learn inspects.
@dataclass(kw_only=True, eq=False, repr=False)
class BaseGLGNN(BaseEstimator):
    """The parameters and fitted attributes of all three estimators.

    `X` is an array, a sparse matrix, or a DataFrame that may hold text, categories, dates and missing cells.

    Args:
        preset, epochs, lr, hidden, dropout, weight_decay, modules, k, sparsity, selection_lr, max_features,
            false_keeps: GL-GNN's settings. None selects the default, which depends on the data.
        force_in, force_out: Names or indices of the columns that are always kept, or always dropped.
        settings: Any other model settings that `gnn-explorer settings` lists, by key.
        validation_fraction: The fraction of the labelled rows that chooses the epoch and the sparsity. All
            other labelled rows are trained on.
        random_state: Seeds the initial weights and the validation split.

    Attributes:
        feature_importances_: [n_features_in_], the selection weights scaled to sum to 1; 0 if dropped.
        ranking_: [n_features_in_], from 1 for the most important column.
        drop_reasons_: [n_features_in_], such as "irrelevant" or "redundant"; "" for a kept column.
        graph_: Sparse [n_samples, n_samples]. Row i holds the weights of row i's learned neighbours.
        transduction_: [n_samples], the predictions for the rows of `fit`, including the unlabelled ones.
        settings_: Every setting of the run, with the defaults filled in.
        best_epoch_, validation_score_: The epoch whose weights are used, and its validation score.
    """

    preset: str | None = None
    epochs: int | None = None
    lr: float | None = None
    hidden: int | None = None
    dropout: float | None = None
    weight_decay: float | None = None
    modules: int | None = None
    k: int | None = None
    sparsity: float | str | None = None
    selection_lr: float | None = None
    max_features: int | None = None
    false_keeps: float | None = None
    force_in: Sequence[str | int] | None = None
    force_out: Sequence[str | int] | None = None
    settings: Mapping[str, Any] | None = None
    validation_fraction: float = 0.2
    random_state: int | np.random.RandomState | None = 0

    get_support = SelectorMixin.get_support
    get_feature_names_out = SelectorMixin.get_feature_names_out

    def fit(self, X: Any, y: Any) -> Self:
        """Train on `X`, [n_samples, n_features], and `y`, [n_samples]. Unlabelled rows join the graph."""
        X = self._validate_features(X, reset=True)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = validate_labels(y)
        check_consistent_length(X, y)
        names = list(getattr(self, "feature_names_in_", list_column_names(X.shape[1])))
        dataset, self._encoder = read_matrix(X, names)
        dataset = self._attach_labels(dataset, y)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(SEED.maximum)
        settings = self._collect_settings(dict(zip(names, dataset.columns, strict=True)))
        dataset = split_labeled_rows(dataset, self.validation_fraction, seed)
        run = train_in_process(
            dataset, dataset.create_spec("glgnn", None, seed, **settings), all_snapshots=False
        )

        snapshot = run.get_snapshot()
        selection = FeatureSelection.from_snapshot(snapshot)
        weights = selection.weights.astype(np.float64)
        self._saved_model = self._apply_threshold(SavedModel.from_run(run, snapshot))
        self.feature_importances_ = weights / (weights.sum() or 1)
        self.ranking_, self.drop_reasons_ = selection.ranks, selection.drop_reasons
        self.graph_ = _build_learned_graph(require_record(snapshot.record, LearnedGraphRecord))
        self.transduction_ = self._decode_outputs(snapshot.outputs)
        self.settings_ = dict(run.spec.settings)
        self.best_epoch_, self.validation_score_ = run.best_epoch, run.validation
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "settings_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags

    def _attach_labels(self, dataset: Dataset, y: np.ndarray) -> Dataset:
        raise NotImplementedError

    def _apply_threshold(self, saved_model: SavedModel) -> SavedModel:
        return saved_model

    def _decode_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Convert class probabilities, or a column of numbers, to values like those of `y`."""
        if not self._saved_model.data.classes:
            return outputs[:, 0]
        return self.classes_[predict_classes(outputs, self._saved_model.threshold)]

    def _attach_classes(self, dataset: Dataset, y: np.ndarray, unlabeled_value: Any) -> Dataset:
        is_labeled = ~pd.isna(y)
        is_marker = find_markers(y, unlabeled_value)
        is_signed_pair = unlabeled_value == -1 and set(y[is_labeled & ~is_marker]) in ({1}, {"1"}, {"+1"})
        if not is_signed_pair:
            is_labeled &= ~is_marker
        labeled_values = np.array(y[is_labeled].tolist()) if y.dtype == object else y[is_labeled]
        check_classification_targets(labeled_values)
        classes, class_indices = np.unique(labeled_values, return_inverse=True)
        if len(classes) < 2:
            raise InputError(
                f"y needs two or more classes, but has {len(classes)} class(es) besides missing values and "
                f"unlabeled_value={unlabeled_value!r}."
            )
        check_counts("y", classes=len(classes))
        self.classes_ = classes.astype(object) if y.dtype == object and classes.dtype.kind == "U" else classes
        labels = np.full(len(y), -1)
        labels[is_labeled] = class_indices
        return replace(dataset, labels=labels, classes=[str(value) for value in classes])

    def _collect_settings(self, column_by_name: dict[str, str]) -> dict[str, Any]:
        """Return the specified settings by key. `column_by_name` maps names in `X` to the data set's."""
        parameters = {field.name: getattr(self, field.name) for field in fields(self)}
        settings = {key: value for key, value in parameters.items() if key in SETTINGS and value is not None}
        if repeated_keys := settings.keys() & (self.settings or {}).keys():
            raise InputError(f"{min(repeated_keys)} is both a parameter and a key of settings.")
        settings |= self.settings or {}
        if data_keys := settings.keys() & DATA_SETTINGS.keys():
            raise InputError(f"{min(data_keys)} alters the data, so an estimator does not accept it.")
        columns: dict[Any, str] = dict(enumerate(column_by_name.values())) | column_by_name
        for key in settings.keys() & {RunSpec.force_in.key, RunSpec.force_out.key}:
            items = np.array(settings[key], dtype=object, ndmin=1)
            settings[key] = [columns.get(item, str(item)) for item in items]
        return settings

    def _validate_features(self, X: Any, *, reset: bool) -> Matrix:
        """Check the shape and the column names. A DataFrame keeps its column types."""
        if not isinstance(X, pd.DataFrame):
            return validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite="allow-nan"
            )
        if X.empty:
            raise InputError(f"X needs at least one row and one column, but has the shape {X.shape}.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        numbers = X.select_dtypes("floating").to_numpy(np.float64, na_value=np.nan)
        assert_all_finite(numbers, allow_nan=True, input_name="X")
        return X

    def _compute_outputs(self, X: Any) -> np.ndarray:
        """Each row is linked to its most similar rows of `fit`, and is independent of the others in `X`."""
        check_is_fitted(self)
        reference = self._saved_model.data
        unscaled = self._encoder.transform(self._validate_features(X, reset=False))
        assert reference.scaler is not None
        row_count = unscaled.shape[0]
        new_rows = NewRows(
            ids=[""] * row_count,
            labels=[None] * row_count,
            node_indices=reference.num_nodes + np.arange(row_count),
            features=reference.scaler.transform(unscaled),
            edge_index=create_empty_edge_index(),
            edge_weights=np.zeros(0),
            messages=[],
        )
        return predict_new_rows(self._saved_model, new_rows)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.feature_importances_ > 0


def _build_learned_graph(record: LearnedGraphRecord) -> sparse.csr_array:
    """Return the sub-modules' graphs, summed with their fusion weights."""
    num_nodes = record.neighbors.shape[1]
    weights = record.neighbor_weights * record.fusion_weights[:, None, None]
    rows = np.indices(record.neighbors.shape)[1]
    return sparse.csr_array((weights.ravel(), (rows.ravel(), record.neighbors.ravel())), (num_nodes,) * 2)
