"""A priority queue of jobs over a few warm worker processes, shared by all sessions."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import Any

from loky import cpu_count

from explorer.config.errors import JobCancelledError, RunError
from explorer.execution.launchers import SpawnLauncher, create_launcher
from explorer.execution.worker import Worker

# A cancelled job that finishes within this time spares its worker, and so the worker's caches.
CANCELLATION_GRACE_SECONDS = 0.4
IDLE_TIMEOUT_SECONDS = 30.0
_MAX_DEFAULT_WORKERS = 5


class Priority(IntEnum):
    INTERACTIVE = 0  # a run's first chunk, or an analysis that a page is blocked on
    LIVE = 1  # a later chunk of a subscribed run
    BACKGROUND = 2  # a sweep


class JobFuture[T](Future[T]):
    """`cancel` also aborts a running job, which then raises `JobCancelledError` unless it finishes first."""

    abort_time = math.inf  # in `time.monotonic` seconds

    @property
    def is_cancellation_requested(self) -> bool:
        return self.abort_time < math.inf

    @property
    def is_aborted(self) -> bool:
        """Whether a cancellation ended the job, in the queue or while it was running."""
        return self.cancelled() or (self.done() and isinstance(self.exception(), JobCancelledError))

    def cancel(self) -> bool:
        self.abort_time = min(self.abort_time, time.monotonic() + CANCELLATION_GRACE_SECONDS)
        return super().cancel()

    def revoke_cancellation(self) -> None:
        """Let a running job continue, unless it has been aborted already."""
        self.abort_time = math.inf


@dataclass(eq=False)
class _Job:
    priority: Priority
    is_long: bool
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    future: JobFuture[Any] = field(default_factory=JobFuture)


class WorkerPool(Executor):
    """With more than one worker, one is reserved for short jobs. `submit` queues a long background job.

    Forked workers start on demand, and all but one stop after `IDLE_TIMEOUT_SECONDS` without a job.
    Spawned workers are slow to start, so all of them are kept running.
    """

    def __init__(self, size: int | None = None, launcher: SpawnLauncher | None = None) -> None:
        self.size = size or min(cpu_count() + 1, _MAX_DEFAULT_WORKERS)
        self._launcher = launcher or create_launcher()
        self._workers = [Worker(self._launcher) for _ in range(self.size)]
        self._idle_since = dict.fromkeys(self._workers, -math.inf)  # of the workers without a job
        self._queue: list[_Job] = []
        self._running_jobs: set[_Job] = set()
        self._is_starting_worker = False  # Workers start one at a time, so that the first is ready soonest.
        self._has_start_failed = False  # If so, each job starts its own worker, and reports the failure.
        self._is_closed = False
        self._condition = threading.Condition()
        for worker in self._workers:
            threading.Thread(target=self._serve_jobs, args=(worker,), daemon=True).start()

    def schedule_job[T](
        self, priority: Priority, is_long: bool, function: Callable[..., T], *arguments: Any
    ) -> JobFuture[T]:
        job = _Job(priority, is_long, function, arguments)
        with self._condition:
            self._queue.append(job)
            self._condition.notify_all()
        return job.future

    def submit[T](self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:  # type: ignore[override]
        return self.schedule_job(Priority.BACKGROUND, True, function, *arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Cancel the queued jobs and kill the workers, regardless of `wait` and `cancel_futures`."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
            queued_jobs, self._queue = self._queue, []
        for job in queued_jobs:
            job.future.cancel()
        self._launcher.close()

    def _serve_jobs(self, worker: Worker) -> None:
        while task := self._wait_for_task(worker):
            task()
            del task  # Otherwise an idle thread keeps its last result in memory.
        worker.stop_process()

    def _wait_for_task(self, worker: Worker) -> Callable[[], None] | None:
        """Return the next action of `worker`'s thread, or None after shutdown."""
        with self._condition:
            while not self._is_closed:
                preferred = max(self._idle_since, key=self._rank_worker)
                job = self._find_next_job() if worker is preferred else None
                if job and (worker.is_started or self._has_start_failed):
                    self._queue.remove(job)
                    self._condition.notify_all()
                    if job.future.set_running_or_notify_cancel():
                        self._running_jobs.add(job)
                        del self._idle_since[worker]
                        return partial(self._run_job, worker, job)
                elif not (worker.is_started or self._is_starting_worker) and (job or self._needs_spare()):
                    # The job stays queued, so that a worker that becomes idle sooner can take it.
                    self._is_starting_worker = True
                    return partial(self._start_worker, worker)
                elif worker.is_started and worker is not preferred and self._launcher.is_forking:
                    remaining_seconds = self._idle_since[worker] + IDLE_TIMEOUT_SECONDS - time.monotonic()
                    if remaining_seconds <= 0:
                        worker.stop_process()
                    else:
                        self._condition.wait(remaining_seconds)
                else:
                    self._condition.wait()
        return None

    def _rank_worker(self, worker: Worker) -> tuple[bool, bool, float]:
        """Prefer the most recently used worker, which is the most likely to have a job's data cached."""
        return worker.is_started, worker.has_cached_data, self._idle_since[worker]

    def _needs_spare(self) -> bool:
        """Return whether to start a worker although no job waits for one. One idle fork suffices."""
        has_enough = self._launcher.is_forking and any(worker.is_started for worker in self._idle_since)
        return not (has_enough or self._has_start_failed)

    def _find_next_job(self) -> _Job | None:
        """Return the eligible job of highest priority, oldest first."""
        long_job_count = sum(job.is_long and not self._is_preemptible(job) for job in self._running_jobs)
        accepts_long_job = long_job_count < max(1, self.size - 1)
        eligible_jobs = [job for job in self._queue if accepts_long_job or not job.is_long]
        return min(eligible_jobs, key=lambda job: job.priority, default=None)

    def _is_preemptible(self, job: _Job) -> bool:
        """Return whether `job` is cancelled, and likely to take longer than the replacement of its worker."""
        is_unbounded = job.is_long or job.priority is Priority.INTERACTIVE
        return self._launcher.is_forking and is_unbounded and job.future.is_cancellation_requested

    def _should_abort(self, job: _Job) -> bool:
        if self._is_closed or time.monotonic() >= job.future.abort_time:
            return True
        if not self._is_preemptible(job):
            return False
        with self._condition:
            self._condition.notify_all()  # The cancellation may have made a long job eligible.
            next_job = None if self._idle_since else self._find_next_job()
        return next_job is not None and next_job.priority is Priority.INTERACTIVE

    def _start_worker(self, worker: Worker) -> None:
        try:
            worker.start_process(lambda: self._is_closed)
        except JobCancelledError, EOFError, OSError:
            worker.stop_process()
        with self._condition:
            self._is_starting_worker, self._has_start_failed = False, not worker.is_started
            self._idle_since[worker] = time.monotonic()
            self._condition.notify_all()

    def _run_job(self, worker: Worker, job: _Job) -> None:
        try:
            result = worker.run_job(
                job.function, *job.arguments, should_abort=lambda: self._should_abort(job)
            )
            complete_future = partial(job.future.set_result, result)
        except Exception as error:
            reported_error = RunError("Training was stopped.") if self._is_closed else error
            complete_future = partial(job.future.set_exception, reported_error)
        with self._condition:
            self._running_jobs.remove(job)
            self._has_start_failed &= not worker.is_started
            self._idle_since[worker] = time.monotonic()
            self._condition.notify_all()
        complete_future()  # Its callback queues the run's next chunk, for which `worker` is now preferred.
