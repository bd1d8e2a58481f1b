"""Low-priority runs of which a page needs only the summaries."""

import threading
from collections.abc import Iterable

import streamlit as st
from cachetools import FIFOCache

from explorer.app.async_results import schedule_rerun
from explorer.app.session import Session
from explorer.app.text import render_text
from explorer.config import RunSpec
from explorer.config.formatting import format_count
from explorer.data.dataset import Dataset
from explorer.execution.scheduler import get_shared_scheduler
from explorer.execution.sweep import RunResult, Sweep

_MAX_CACHED_VALUES = 300_000
_VALUES_PER_SUMMARY = 50


def _count_values(result: RunResult) -> int:
    """Estimate the size of a summary, which may include a selection weight for every column."""
    return _VALUES_PER_SUMMARY + len((result.summary or {}).get("selection", ()))


_results: FIFOCache[RunSpec, RunResult] = FIFOCache(_MAX_CACHED_VALUES, _count_values)  # of all sessions
_results_lock = threading.Lock()


def subscribe_background_runs(
    session: Session, key: str, dataset: Dataset, specs: Iterable[RunSpec]
) -> Sweep:
    """Return the session's sweep over `specs`. Call it on every rerun.

    The sweep continues until `key` is subscribed to other specs, or the session leaves the page.
    """
    unique_specs, sweep = tuple(dict.fromkeys(specs)), session.sweeps.get(key)
    if sweep is None or sweep.specs != unique_specs:
        session.subscribe_sweep(key, unique_specs, lambda: _start_sweep(dataset, unique_specs))
    return session.sweeps[key]


def render_sweep_progress(session: Session, key: str) -> None:
    """Render a progress bar, Cancel or Resume, and the first error. Poll while the sweep is running.

    Call it before reading the sweep's results, so that the last rerun sees all of them.
    """
    sweep = session.sweeps[key]
    with st.container(key=f"progress {key}"):
        if (is_running := sweep.is_running) or sweep.is_cancelled:
            with st.container(horizontal=True, vertical_alignment="center"):
                label = f"{len(sweep.results)} of {format_count(len(sweep.specs), 'run')}"
                st.progress(sweep.progress, label)
                if is_running:
                    st.button("Cancel", f"cancel {key}", on_click=session.pause_sweep, args=[key])
                else:
                    st.button("Resume", f"resume {key}", on_click=session.unsubscribe_sweep, args=[key])
        if messages := sweep.error_messages:
            render_text(messages[0], "notice", bold=f"{format_count(len(messages), 'run')} failed.")
        if is_running:
            schedule_rerun(key, 1.0)


def _start_sweep(dataset: Dataset, specs: tuple[RunSpec, ...]) -> Sweep:
    """Start a sweep that skips the runs whose results are cached."""
    pool = get_shared_scheduler().pool
    with _results_lock:
        cached_results = {spec: _results[spec] for spec in specs if spec in _results}
    sweep = Sweep(pool, dataset, specs, max_in_flight=max(1, pool.size - 1), cached_results=cached_results)
    threading.Thread(target=_cache_results, args=[sweep], daemon=True).start()
    return sweep


def _cache_results(sweep: Sweep) -> None:
    for result in sweep:
        if result.summary:
            with _results_lock:
                _results.setdefault(result.spec, result)
