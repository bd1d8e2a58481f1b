"""`Run`: the results of a run so far. Holds no torch objects."""

import bisect
import html
import math
import operator
import threading
from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, Concatenate

import numpy as np
from cachetools import LRUCache

from explorer.config import InputError, RunError, RunSpec
from explorer.config.run_spec import get_entry
from explorer.config.tasks import get_metric_name
from explorer.data.dataset import VALIDATION, Dataset
from explorer.data.preprocessed import PreprocessedDataset
from explorer.models.records import FeatureSelectionRecord, require_record
from explorer.training.classification_metrics import Scorer
from explorer.training.confidence import ConfidenceInterval, compute_test_interval
from explorer.training.jobs import analyze_snapshot, train_chunk
from explorer.training.metrics import compute_r2
from explorer.training.records import EpochScores, Snapshot, TrainingChunk
from explorer.training.verdict import Verdict, decide_verdict

if TYPE_CHECKING:
    from explorer.training.context import ModelContext

_MAX_CACHED_ANALYSES = 32
_PROGRESS_INTERVAL_SECONDS = 0.5
# The public names that `Run.curve` accepts.
_CURVES: dict[str, Callable[[EpochScores], float]] = {
    "train": lambda scores: scores.train,
    "train_loss": lambda scores: scores.train_loss,
    "validation": lambda scores: scores.validation,
    "validation_loss": lambda scores: scores.validation_loss,
    "test": lambda scores: scores.test,
}


class Run:
    """One thread appends chunks while others read, so lists are replaced and never mutated."""

    data: PreprocessedDataset  # set by the first chunk

    def __init__(self, dataset: Dataset, spec: RunSpec, execute: Callable[..., Any] = operator.call) -> None:
        """`execute(function, *args)` runs an analysis: by default in this process, otherwise on a pool."""
        self.dataset, self.spec, self.execute = dataset, spec, execute
        self.scores: list[EpochScores] = []  # indexed by epoch
        self.snapshots: list[Snapshot] = []  # sorted by epoch
        self.state: bytes | None = None
        self.best_epoch = 0
        self.train_seconds = 0.0
        self.is_finished = False
        self.error: InputError | RunError | None = None
        self.started_event = threading.Event()  # set once there is a snapshot or an error
        self._nbytes = 0
        self._analysis_cache: LRUCache[Hashable, Any] = LRUCache(_MAX_CACHED_ANALYSES)
        self._array_cache: dict[Hashable, np.ndarray] = {}
        self._lock = threading.Lock()  # guards the caches and `_nbytes`

    def __repr__(self) -> str:
        return f"<Run of {self.spec.model} on {self.dataset.name}: {max(0, self.epoch)} epochs>"

    def _repr_html_(self) -> str:
        """Return the summary that a notebook displays."""
        data = self.data if self.snapshots else self.dataset
        rows = {
            "task": self.spec.task_info.label,
            "data": f"{data.num_nodes:,} nodes, {data.num_edges:,} edges, {len(data.columns):,} columns",
        }
        if self.epoch > 0:
            rows["best epoch"] = f"{self.best_epoch} of {self.epoch} (seed {self.spec.seed})"
        scores = {"validation": self.validation, "test": self.test} if self.scores else {}
        rows |= {
            f"{split} {self.metric}": f"{score:.3f}"
            for split, score in scores.items()
            if not math.isnan(score)
        }
        title = html.escape(f"{self.spec.model_info.label} on {self.dataset.name}")
        body = "".join(f"<tr><th>{name}</th><td>{html.escape(text)}</td></tr>" for name, text in rows.items())
        return f"<table><caption><b>{title}</b></caption>{body}</table>"

    def add_chunk(self, chunk: TrainingChunk) -> None:
        added_bytes = sum(snapshot.nbytes for snapshot in chunk.snapshots)
        if chunk.data is not None:
            self.data = chunk.data
            added_bytes += 8 * chunk.data.features.size + chunk.data.edge_index.nbytes
        with self._lock:
            self._nbytes += added_bytes
        # Readers rely on this order: scores before their snapshots, and `is_finished` last.
        self.scores = self.scores + chunk.scores
        self.snapshots = sorted(self.snapshots + chunk.snapshots, key=lambda snapshot: snapshot.epoch)
        self.state, self.error = chunk.state, chunk.error
        self.best_epoch = max(self.best_epoch, chunk.best_epoch)
        self.train_seconds += chunk.seconds
        self.is_finished = chunk.state is None
        self.started_event.set()

    @property
    def epoch(self) -> int:
        """The last evaluated epoch, or −1 before the first chunk."""
        return len(self.scores) - 1

    @property
    def failure(self) -> str | None:
        """The message of `error`."""
        return None if self.error is None else str(self.error)

    @property
    def nbytes(self) -> int:
        """The approximate memory use of the data, the snapshots and the cached arrays."""
        return self._nbytes

    @property
    def metric(self) -> str:
        return get_metric_name(self.spec.task, self.dataset.metadata, self.spec.values)

    @property
    def validation(self) -> float:
        """The validation score at `best_epoch`."""
        return self.scores[self.best_epoch].validation

    @property
    def test(self) -> float:
        """The test score at `best_epoch`, the epoch with the best validation score."""
        return self.scores[self.best_epoch].test

    @property
    def test_interval(self) -> ConfidenceInterval | None:
        """The 95% confidence interval of `test`, or None if the test split is too small for one."""
        snapshot = self.get_snapshot()
        bounds = self.get_cached_array(
            ("test_interval", snapshot.epoch),
            lambda: np.array(compute_test_interval(self.data, self.spec, snapshot) or ()),
        )
        return ConfidenceInterval(*bounds.tolist()) if len(bounds) else None

    def curve(self, name: str) -> np.ndarray:
        """Return "train", "train_loss", "validation", "validation_loss" or "test" for each epoch from 0."""
        get_score = get_entry(name, _CURVES, "curve")
        return np.array([get_score(scores) for scores in self.scores])

    def get_snapshot(self, epoch: int | None = None) -> Snapshot:
        """Return the last snapshot at or before `epoch`; by default the best, or the latest if training."""
        snapshots = self.snapshots
        if epoch is None:
            epoch = self.best_epoch if self.is_finished else self.epoch
        index = bisect.bisect_right(snapshots, epoch, key=lambda snapshot: snapshot.epoch) - 1
        return snapshots[max(0, index)]

    def analyze[**P, T](
        self,
        snapshot: Snapshot,
        analysis: Callable[Concatenate[ModelContext, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Return `analysis(context, *args)` for the model in `snapshot`, from an LRU cache if possible.

        The arguments must be hashable and positional. `kwargs` exists only because ParamSpec requires it.
        """
        if kwargs:
            raise TypeError(f"Pass the arguments of an analysis by position, not as keywords: {[*kwargs]}.")
        key = (snapshot.epoch, analysis, *args)
        with self._lock:
            if key in self._analysis_cache:
                return self._analysis_cache[key]
        result = self.execute(analyze_snapshot, self.dataset, self.spec, snapshot.weights, analysis, *args)
        with self._lock:
            self._analysis_cache[key] = result
        return result

    def get_cached_array(self, key: Hashable, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return `compute()`, cached under `key` for the lifetime of the run and counted in `nbytes`."""
        if key not in self._array_cache:
            array = compute()
            with self._lock:
                if key not in self._array_cache:
                    self._array_cache[key] = array
                    self._nbytes += array.nbytes
        return self._array_cache[key]

    def get_verdict(self, snapshot: Snapshot) -> Verdict | None:
        """Return whether `snapshot` learned anything, or None if the task predicts no labels."""
        if not self.spec.task_info.predicts_labels:
            return None
        data, rows = self.data, self.data.get_split_indices(VALIDATION)
        outputs = snapshot.outputs[rows]
        compute_score: Callable[[np.ndarray], float] = partial(compute_r2, outputs[:, 0])
        if data.classes:
            scorer = Scorer.from_data(data, self.metric)
            compute_score = partial(scorer.compute_score, outputs, threshold=snapshot.threshold)
        is_final = self.is_finished and snapshot.epoch == self.best_epoch
        return decide_verdict(
            outputs,
            data.labels[rows],
            compute_score,
            has_no_significant_feature=has_no_significant_feature(snapshot),
            is_early=not is_final and snapshot.epoch < self.spec.epochs / 2,
        )

    def get_selection_warning(self, snapshot: Snapshot) -> str:
        """Return why kept and dropped columns must not be listed, or ""."""
        verdict = self.get_verdict(snapshot)
        return verdict.warning if verdict else ""

    def summary(self, verdict: Verdict | None = None) -> dict[str, Any]:
        """Return this run's entry in `runs` of the command's JSON output. `verdict` overrides its own."""
        summary: dict[str, Any] = {
            "seed": self.spec.seed,
            "validation": None if math.isnan(self.validation) else self.validation,
            "test": None if math.isnan(self.test) else self.test,
            "test_interval": list(interval) if (interval := self.test_interval) else None,
            "best_epoch": self.best_epoch,
            "epochs": self.epoch,
            "train_seconds": self.train_seconds,
        }
        if verdict := verdict or self.get_verdict(self.get_snapshot()):
            summary |= {"learned": verdict.learned, "verdict": verdict.text}
        if (weights := get_column_weights(self.get_snapshot())) is not None:
            summary["selection"] = dict(zip(self.data.columns, weights.tolist(), strict=True))
            summary["dropped"] = [column for column, weight in summary["selection"].items() if weight == 0]
            reasons = require_record(self.get_snapshot().record, FeatureSelectionRecord).drop_reasons.tolist()
            by_column = zip(self.data.columns, reasons, strict=True)
            summary["drop_reasons"] = {column: reason for column, reason in by_column if reason}
            summary["selection_supported"] = verdict is None or verdict.supports_selection
            if not summary["selection_supported"]:
                summary |= {"dropped": [], "drop_reasons": {}}
        return summary


def get_column_weights(snapshot: Snapshot) -> np.ndarray | None:
    """Return each column's largest absolute weight over the sub-modules; 0 means that it is dropped.

    Returns None if the model does not select features.
    """
    if not isinstance(snapshot.record, FeatureSelectionRecord):
        return None
    return np.abs(snapshot.record.selection).max(axis=0)


def has_no_significant_feature(snapshot: Snapshot) -> bool:
    """Return whether the model has tested its columns, and found none associated with the label."""
    record = snapshot.record
    if not isinstance(record, FeatureSelectionRecord) or record.log_p_values is None:
        return False
    return bool(record.log_p_values.any()) and record.fdr_threshold == 0


def summarize_runs(summaries: list[dict[str, Any]], metric: str) -> dict[str, Any]:
    """Return the command's JSON output for the `Run.summary()` of several seeds of one configuration."""
    test_scores = np.array([summary["test"] for summary in summaries if summary["test"] is not None])
    mean, std = (float(test_scores.mean()), float(test_scores.std())) if len(test_scores) else (None, None)
    return {"metric": metric, "mean": mean, "std": std, "runs": summaries}


def train_in_process(
    dataset: Dataset,
    spec: RunSpec,
    *,
    all_snapshots: bool = True,
    on_progress: Callable[[Run], object] | None = None,
) -> Run:
    """Train to the last epoch in this process. Raises `DivergenceError` if the outputs overflow.

    Without `all_snapshots`, only the best epoch gets a snapshot.
    """
    run = Run(dataset, spec)
    max_seconds = _PROGRESS_INTERVAL_SECONDS if on_progress else math.inf
    while not run.is_finished:
        run.add_chunk(train_chunk(dataset, spec, run.state, max_seconds, all_snapshots=all_snapshots))
        if on_progress:
            on_progress(run)
    if run.error:
        raise run.error
    return run
