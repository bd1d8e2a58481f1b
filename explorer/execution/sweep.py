"""Trains many runs in chunks on any `Executor`, and by default keeps only their summaries."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from copy import copy
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from explorer.config import RunSpec
from explorer.config.errors import to_user_error
from explorer.data.dataset import Dataset
from explorer.training.jobs import train_chunk
from explorer.training.records import TrainingChunk
from explorer.training.run import Run

type RunSummary = dict[str, Any]  # the JSON object that `Run.summary` returns


@dataclass(frozen=True)
class RunResult:
    """A finished run. Exactly one of `summary` and `error_message` is set."""

    spec: RunSpec
    summary: RunSummary | None = None
    error_message: str | None = None
    run: Run | None = None  # only with `keep_runs`; it has one snapshot, of its best epoch


class Sweep:
    """Starts training in a background thread. Iteration yields each `RunResult` as it arrives.

    At most `max_in_flight` runs are in progress, and each is queued again after every chunk, so sweeps on
    one executor are served round-robin. Specs in `cached_results` are not trained again. If the specs
    have different data sets, `dataset` maps each spec to its own.
    """

    def __init__(
        self,
        executor: Executor,
        dataset: Dataset | Mapping[RunSpec, Dataset],
        specs: Iterable[RunSpec],
        *,
        max_in_flight: int = 2,
        chunk_seconds: float = 0.2,
        cached_results: Mapping[RunSpec, RunResult] | None = None,
        keep_runs: bool = False,
    ) -> None:
        self.specs = tuple(dict.fromkeys(specs))
        # Copy-on-write, so that other threads can read it without a lock.
        self.results = {spec: result for spec in self.specs if (result := (cached_results or {}).get(spec))}
        self.is_running = len(self.results) < len(self.specs)
        self.is_cancelled = False
        self._executor, self._keep_runs = executor, keep_runs
        self._datasets = dict.fromkeys(self.specs, dataset) if isinstance(dataset, Dataset) else dataset
        self._max_in_flight, self._chunk_seconds = max_in_flight, chunk_seconds
        self._pending_chunks: dict[Future[TrainingChunk], Run] = {}
        # `cancel` puts None, to wake the background thread.
        self._completed_chunks: SimpleQueue[Future[TrainingChunk] | None] = SimpleQueue()
        self._condition = threading.Condition()
        if self.is_running:
            threading.Thread(target=self._dispatch_chunks, daemon=True).start()

    @property
    def progress(self) -> float:
        return len(self.results) / len(self.specs) if self.specs else 1.0

    @property
    def summaries(self) -> list[RunSummary]:
        """The summaries of the successful runs, in the order of `specs`."""
        return [summary for spec in self.specs if (summary := self.get_summary(spec))]

    @property
    def error_messages(self) -> list[str]:
        return [result.error_message for result in self.results.values() if result.error_message]

    def get_summary(self, spec: RunSpec) -> RunSummary | None:
        result = self.results.get(spec)
        return result.summary if result else None

    def cancel(self) -> None:
        """Start no further chunk. The results so far are kept."""
        with self._condition:
            if self.is_running:
                self.is_running, self.is_cancelled = False, True
                self._completed_chunks.put(None)
                self._condition.notify_all()

    def copy_as_cancelled(self) -> Sweep:
        """Return a stopped copy for one subscriber. This sweep continues for the others."""
        stopped_sweep = copy(self)
        stopped_sweep.is_running, stopped_sweep.is_cancelled = False, self.is_running
        return stopped_sweep

    def __iter__(self) -> Iterator[RunResult]:
        yielded_count = 0
        while True:
            with self._condition:
                while self.is_running and len(self.results) == yielded_count:
                    self._condition.wait()
                new_results = list(self.results.values())[yielded_count:]
            if not new_results:
                return
            yielded_count += len(new_results)
            yield from new_results

    def _dispatch_chunks(self) -> None:
        queued_specs = deque(spec for spec in self.specs if spec not in self.results)
        while self.is_running:
            if queued_specs and len(self._pending_chunks) < self._max_in_flight:
                spec = queued_specs.popleft()
                self._submit_chunk(Run(self._datasets[spec], spec))
            elif future := self._completed_chunks.get():
                self._receive_chunk(self._pending_chunks.pop(future), future)
        for pending_future in self._pending_chunks:
            pending_future.cancel()
        self._pending_chunks.clear()

    def _submit_chunk(self, run: Run) -> None:
        until_epoch, all_snapshots = math.inf, False
        arguments = (run.dataset, run.spec, run.state, self._chunk_seconds, until_epoch, all_snapshots)
        try:
            future = self._executor.submit(train_chunk, *arguments)
        except Exception as error:  # for example, a lost connection to the cluster
            self._record_result(RunResult(run.spec, error_message=str(to_user_error(error))))
        else:
            self._pending_chunks[future] = run
            future.add_done_callback(self._completed_chunks.put)

    def _receive_chunk(self, run: Run, future: Future[TrainingChunk]) -> None:
        if future.cancelled():  # The executor is shutting down.
            self.cancel()
            return
        error = future.exception()
        run.add_chunk(TrainingChunk(error=to_user_error(error)) if error else future.result())
        if run.is_finished:
            summary = None if run.failure else run.summary()
            self._record_result(RunResult(run.spec, summary, run.failure, run if self._keep_runs else None))
        elif self.is_running:
            self._submit_chunk(run)

    def _record_result(self, result: RunResult) -> None:
        with self._condition:
            if self.is_running:
                self.results = self.results | {result.spec: result}
                self.is_running = len(self.results) < len(self.specs)
                self._condition.notify_all()
