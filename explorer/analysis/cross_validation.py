"""The result of a cross-validation: out-of-fold outputs, pooled scores and selection frequencies."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from explorer.analysis.baselines import compute_baseline_scores
from explorer.config import RunSpec
from explorer.data.dataset import TEST
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.classification_metrics import RANKING_METRICS, Scorer
from explorer.training.confidence import (
    ConfidenceInterval,
    compute_classification_interval,
    compute_r2_interval,
)
from explorer.training.metrics import compute_r2
from explorer.training.records import Snapshot
from explorer.training.run import Run, get_column_weights, has_no_significant_feature, summarize_runs
from explorer.training.verdict import Verdict, decide_verdict

_MIN_TEST_ROWS = 50  # at 80 % accuracy, the 95 % interval of fewer rows is wider than ±11 points
_MIN_TEST_ROWS_PER_CLASS = 10


def is_test_split_small(data: PreprocessedDataset) -> bool:
    """Return whether the test split has too few rows, or too few of its rarer of two classes, to trust."""
    labels = data.labels[data.get_split_indices(TEST)]
    has_rare_class = (
        len(data.classes) == 2 and np.bincount(labels, minlength=2).min() < _MIN_TEST_ROWS_PER_CLASS
    )
    return len(labels) < _MIN_TEST_ROWS or bool(has_rare_class)


def can_drop_columns(spec: RunSpec) -> bool:
    """Return whether training can bring a selection weight to exactly zero."""
    return spec.get(RunSpec.use_sparse_selection, False)


class CrossValidatedRun(Run):
    """A finished run on the ordinary split, with the cross-validation of its settings.

    `score`, `interval`, `fold_scores` and `selection_frequency` come from the folds. The inherited
    attributes, such as `test`, describe the ordinary run, which is the model that is exported and saved.
    """

    def __init__(self, run: Run, fold_runs: Sequence[Run]) -> None:
        vars(self).update(vars(run))  # A finished run is immutable, except for its caches.
        self.fold_runs = tuple(fold_runs)
        fold_rows = [fold.data.get_split_indices(TEST) for fold in fold_runs]
        snapshots = [fold.get_snapshot() for fold in fold_runs]
        # These arrays are in fold order, with one entry per held-out row.
        rows = np.concatenate(fold_rows)
        self._labels = fold_runs[0].data.labels[rows]
        self._groups = None if run.data.groups is None else run.data.groups[rows]
        pairs = list(zip(snapshots, fold_rows, strict=True))
        self._outputs = self._scored_outputs = np.concatenate([item.outputs[index] for item, index in pairs])
        self._scorer = Scorer.from_data(fold_runs[0].data, run.metric) if run.data.classes else None
        if self._scorer and run.metric not in RANKING_METRICS:  # Each fold has its own decision threshold.
            predictions = np.concatenate([item.predicted_classes[index] for item, index in pairs])
            self._scored_outputs = np.eye(len(run.data.classes))[predictions]

    def __repr__(self) -> str:
        subject = f"{len(self.fold_runs)}-fold cross-validation of {self.spec.model} on {self.dataset.name}"
        return f"<{subject}: {self.metric} {self.score:.3f}>"

    def _repr_html_(self) -> None:  # type: ignore[override]
        """Make a notebook display `repr`, because the inherited table has only the single split's scores."""

    @property
    def row_count(self) -> int:
        """The number of out-of-fold predictions."""
        return len(self._labels)

    @property
    def fold_scores(self) -> list[float]:
        return [fold.test for fold in self.fold_runs]

    @cached_property
    def score(self) -> float:
        """The metric of the pooled out-of-fold predictions."""
        return self._compute_score(self._labels)

    @cached_property
    def interval(self) -> ConfidenceInterval | None:
        """The 95 % confidence interval of `score`, bootstrapped over rows or groups."""
        if self._scorer is None:
            return compute_r2_interval(self._outputs[:, 0], self._labels, self._groups)
        return compute_classification_interval(
            self._scorer, self._scored_outputs, self._labels, groups=self._groups
        )

    @cached_property
    def verdict(self) -> Verdict:
        unsupported_count = sum(has_no_significant_feature(fold.get_snapshot()) for fold in self.fold_runs)
        return decide_verdict(
            self._outputs,
            self._labels,
            self._compute_score,
            row_noun="out-of-fold row",
            has_no_significant_feature=2 * unsupported_count > len(self.fold_runs),
        )

    @cached_property
    def selection_frequency(self) -> pd.Series | None:
        """The fraction of folds that keep each column; None if none can be dropped or nothing was learned."""
        if not (can_drop_columns(self.spec) and self.verdict.supports_selection):
            return None
        weights = np.array([get_column_weights(fold.get_snapshot()) for fold in self.fold_runs])
        return pd.Series((weights > 0).mean(axis=0), list(self.data.columns), name="selection_frequency")

    def get_verdict(self, snapshot: Snapshot) -> Verdict | None:
        """At the best epoch, the folds decide: they hold out five times the rows of the validation split."""
        return self.verdict if snapshot.epoch == self.best_epoch else super().get_verdict(snapshot)

    def compute_fold_baselines(self) -> dict[str, float]:
        """Return each baseline's mean score over the folds in which it is defined."""
        scores: dict[str, list[float]] = {}
        for fold in self.fold_runs:
            for name, score in self.execute(compute_baseline_scores, fold.data, fold.spec).items():
                if not math.isnan(score):
                    scores.setdefault(name, []).append(score)
        return {name: fmean(values) for name, values in scores.items()}

    def summarize_folds(self) -> dict[str, Any]:
        """Return the output of `train --folds K --json`."""
        summaries = [
            {"fold": number, **fold.summary(self.verdict)}
            for number, fold in enumerate(self.fold_runs, start=1)
        ]
        result: dict[str, Any] = {
            "folds": len(self.fold_runs),
            "pooled": None if math.isnan(self.score) else self.score,
            "interval": self.interval and list(self.interval),
            "learned": self.verdict.learned,
            "verdict": self.verdict.text,
        }
        if self.spec.model_info.selects_features:
            frequency = self.selection_frequency
            result["selection_frequency"] = {} if frequency is None else frequency.to_dict()
        return result | summarize_runs(summaries, self.metric)

    def _compute_score(self, labels: np.ndarray) -> float:
        if self._scorer is None:
            return compute_r2(self._outputs[:, 0], labels)
        return self._scorer.compute_score(self._scored_outputs, labels)
