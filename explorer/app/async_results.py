"""Non-blocking analyses: a page submits a job to the worker pool and polls for its result."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import wait
from typing import Any

import streamlit as st
from cachetools import LRUCache

from explorer.app.session import get_session
from explorer.config import RunSpec
from explorer.config.errors import to_user_error
from explorer.data.dataset import Dataset
from explorer.execution.pool import JobFuture, Priority
from explorer.execution.scheduler import get_shared_scheduler
from explorer.training.jobs import analyze_preprocessed, analyze_snapshot
from explorer.training.records import Snapshot
from explorer.training.run import Run

_MAX_CACHED_RESULTS = 200
_POLL_TIMEOUT_SECONDS = 0.005
# A job that answers a click usually ends within this time, which saves a rerun.
_INTERACTIVE_TIMEOUT_SECONDS = 0.15


class FutureCache(LRUCache[Hashable, JobFuture[Any]]):
    """An LRU cache that cancels the future it evicts."""

    def popitem(self) -> tuple[Hashable, JobFuture[Any]]:
        key, future = super().popitem()
        future.cancel()
        return key, future


_futures = FutureCache(_MAX_CACHED_RESULTS)  # shared by all sessions
_futures_lock = threading.Lock()

_mount_timer = st.components.v2.component(
    "timer",
    js="""export default function ({ parentElement, data, setStateValue }) {
      clearTimeout(parentElement.timer);
      parentElement.timer = setTimeout(() => setStateValue("elapsed", Date.now()), data.milliseconds);
      return () => clearTimeout(parentElement.timer);
    }""",
)


def schedule_rerun(key: str, delay_seconds: float = 0.7) -> None:
    """Rerun the calling fragment once after `delay_seconds`. Call it on every rerun to keep polling."""
    # `scheduled_at` changes the component's data, which restarts its timer.
    data = {"milliseconds": 1000 * delay_seconds, "scheduled_at": time.time()}
    _mount_timer(key=f"timer {key}", data=data, on_elapsed_change=lambda: None)


def poll_data_analysis[T](
    dataset: Dataset, spec: RunSpec, analysis: Callable[..., T], *args: Any
) -> T | None:
    """Return `analysis(preprocessed_dataset, *args)`, or None while the job is pending.

    Runs with the same data settings share the cached result.
    """
    job = (analyze_preprocessed, dataset, spec, analysis, *args)
    return _poll_job(analysis, spec.to_data_spec(), args, job)


def poll_snapshot_analysis[T](
    run: Run, snapshot: Snapshot, analysis: Callable[..., T], *args: Any, is_interactive: bool = False
) -> T | None:
    """Return `run.analyze(snapshot, analysis, *args)`, or None while the job is pending.

    A job that `is_interactive` answers a click, so it is queued before training and sweeps.
    """
    job = (analyze_snapshot, run.dataset, run.spec, snapshot.weights, analysis, *args)
    return _poll_job(analysis, run.spec, (snapshot.epoch, *args), job, is_interactive)


def _poll_job(
    analysis: Callable[..., Any],
    spec: RunSpec,
    arguments: Hashable,
    job: tuple[Any, ...],
    is_interactive: bool = False,
) -> Any:
    """`job` is a function followed by its arguments. The first three parameters identify its result."""
    cache_key, timeout = (analysis, spec, arguments), _POLL_TIMEOUT_SECONDS
    with _futures_lock:
        if (future := _futures.get(cache_key)) is None or future.is_aborted:
            priority = Priority.INTERACTIVE if is_interactive else Priority.BACKGROUND
            future = _futures[cache_key] = get_shared_scheduler().pool.schedule_job(priority, True, *job)
            timeout = _INTERACTIVE_TIMEOUT_SECONDS if is_interactive else timeout
    get_session().subscribe_analysis(analysis.__name__, spec, future)
    future.revoke_cancellation()
    if not wait([future], timeout=timeout).done or future.is_aborted:
        schedule_rerun(analysis.__name__)
        return None
    if error := future.exception():
        with _futures_lock:
            _futures.pop(cache_key, None)  # The next rerun retries the job.
        raise to_user_error(error)
    return future.result()
