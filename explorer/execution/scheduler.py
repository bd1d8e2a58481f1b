"""Trains the subscribed runs chunk by chunk on the worker pool, and caches recently used runs."""

import math
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from cachetools import FIFOCache

from explorer.config import RunSpec
from explorer.config.errors import JobCancelledError, to_user_error
from explorer.data.dataset import Dataset
from explorer.execution.launchers import get_shared_launcher
from explorer.execution.pool import JobFuture, Priority, WorkerPool
from explorer.training.jobs import train_chunk
from explorer.training.records import TrainingChunk
from explorer.training.run import Run

FIRST_CHUNK_SECONDS = 0.01
CHUNK_SECONDS = 0.1
BUDGET_BYTES = 600_000_000
MAX_CACHED_RUNS = 150


@dataclass
class _Subscription:
    run: Run
    pause_epoch: float = math.inf


class RunScheduler:
    """A run trains only until the latest pause epoch of its subscribers. Equal specs have one `Run`."""

    def __init__(self, pool: WorkerPool, budget_bytes: int = BUDGET_BYTES) -> None:
        self.pool, self.budget_bytes = pool, budget_bytes
        # Both by `RunSpec.key`. An active run is never evicted. It enters `_idle_runs` when its last
        # subscriber leaves, so insertion order is least recently used first.
        self._active_runs: dict[str, Run] = {}
        self._idle_runs: FIFOCache[str, Run] = FIFOCache(MAX_CACHED_RUNS)
        self._subscriptions: dict[Hashable, _Subscription] = {}
        self._pending_chunks: dict[Run, JobFuture[TrainingChunk]] = {}
        self._pending_analyses: dict[Future[Any], RunSpec] = {}
        self._lock = threading.RLock()

    def subscribe_run(self, subscriber: Hashable, dataset: Dataset, spec: RunSpec) -> Run:
        """Start or resume the run of `spec`, and end any other subscription of `subscriber`."""
        with self._lock:
            run = self._active_runs.get(spec.key) or self._idle_runs.pop(spec.key, None)
            if run is None:
                run = Run(dataset, spec, partial(self._run_analysis, dataset, spec))
            subscription = self._subscriptions.get(subscriber)
            if subscription is None or subscription.run is not run:
                self.unsubscribe_run(subscriber)
                self._active_runs[spec.key] = run
                self._subscriptions[subscriber] = _Subscription(run)
                if pending_chunk := self._pending_chunks.get(run):
                    pending_chunk.revoke_cancellation()
                self._schedule_chunk(run)
            while self._idle_runs and self.get_memory_usage() > self.budget_bytes:
                self._idle_runs.popitem()
            return run

    def set_pause_epoch(self, subscriber: Hashable, epoch: float) -> None:
        """Pause at the first snapshot at or after `epoch`. `math.inf` resumes training."""
        with self._lock:
            if subscription := self._subscriptions.get(subscriber):
                subscription.pause_epoch = epoch
                self._schedule_chunk(subscription.run)

    def unsubscribe_run(self, subscriber: Hashable) -> None:
        """End the subscription of `subscriber`, if any. The last one cancels the run's pending jobs."""
        with self._lock:
            subscription = self._subscriptions.pop(subscriber, None)
            if subscription is None or self._get_pause_epochs(run := subscription.run):
                return
            if future := self._pending_chunks.get(run):
                future.cancel()
            for analysis, spec in list(self._pending_analyses.items()):
                if spec.key == run.spec.key:
                    analysis.cancel()
            if self._active_runs.get(run.spec.key) is run:
                self._idle_runs[run.spec.key] = self._active_runs.pop(run.spec.key)

    def get_memory_usage(self) -> int:
        """Return the bytes held by all active and idle runs, including their cached arrays."""
        with self._lock:
            return sum(run.nbytes for runs in (self._active_runs, self._idle_runs) for run in runs.values())

    def _get_pause_epochs(self, run: Run) -> list[float]:
        """Return one pause epoch per subscriber of `run`."""
        return [entry.pause_epoch for entry in self._subscriptions.values() if entry.run is run]

    def _schedule_chunk(self, run: Run) -> None:
        pause_epoch = max(self._get_pause_epochs(run), default=-1)
        last_epoch = run.snapshots[-1].epoch if run.snapshots else -1
        if run.is_finished or run in self._pending_chunks or last_epoch >= pause_epoch:
            return
        if run.snapshots:
            priority, max_seconds = Priority.LIVE, CHUNK_SECONDS
            is_long = run.train_seconds / len(run.scores) > 2 * CHUNK_SECONDS
        else:
            priority, max_seconds = Priority.INTERACTIVE, FIRST_CHUNK_SECONDS
            is_long = _is_expensive(run.dataset, run.spec)
        arguments = (run.dataset, run.spec, run.state, max_seconds, pause_epoch)
        future = self._pending_chunks[run] = self.pool.schedule_job(
            priority, is_long, train_chunk, *arguments
        )
        future.add_done_callback(partial(self._receive_chunk, run))

    def _receive_chunk(self, run: Run, future: Future[TrainingChunk]) -> None:
        with self._lock:
            del self._pending_chunks[run]
            if future.cancelled():
                return
            if (error := future.exception()) is None:
                run.add_chunk(future.result())
            elif not isinstance(error, JobCancelledError):  # An aborted chunk is repeated on demand.
                self._evict_run(run)  # so that the next subscription retries it
                run.add_chunk(TrainingChunk(error=to_user_error(error)))
            self._schedule_chunk(run)

    def _evict_run(self, run: Run) -> None:
        for runs in (self._active_runs, self._idle_runs):
            if runs.get(run.spec.key) is run:
                del runs[run.spec.key]

    def _run_analysis(
        self, dataset: Dataset, spec: RunSpec, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        is_long = _is_expensive(dataset, spec)
        with self._lock:
            future = self.pool.schedule_job(Priority.INTERACTIVE, is_long, function, *arguments)
            self._pending_analyses[future] = spec
        try:
            return future.result()
        except CancelledError:
            raise JobCancelledError from None
        finally:
            with self._lock:
                del self._pending_analyses[future]


@cache
def get_shared_scheduler() -> RunScheduler:
    """Return the server's scheduler."""
    return RunScheduler(WorkerPool(launcher=get_shared_launcher()))


def _is_expensive(dataset: Dataset, spec: RunSpec) -> bool:
    """Estimate whether preprocessing or a single epoch is too slow for the worker reserved for short jobs."""
    num_nodes = max(dataset.num_nodes, spec.get(RunSpec.size, 0))
    hidden_width = spec.get(RunSpec.hidden, 1) * spec.get(RunSpec.heads, 1) * spec.get(RunSpec.layers, 2)
    element_count = num_nodes * (hidden_width + spec.get(RunSpec.noise_features, 0)) + dataset.features.size
    return num_nodes > 4000 or dataset.num_edges > 50_000 or element_count > 2_000_000
