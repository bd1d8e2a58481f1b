"""The server resources of one browser tab, which are released when the tab closes."""

import math
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import streamlit as st

from explorer.config import RunSpec
from explorer.data.dataset import Dataset
from explorer.execution.scheduler import get_shared_scheduler
from explorer.execution.sweep import Sweep
from explorer.training.run import Run
from explorer.visualization.frame_stream import FrameStream

SESSIONS: dict[str, Session] = {}  # by token
_CANVAS_ROLE = "canvas"
_COMPLETION_ROLE = "completion"
_sweeps_lock = threading.RLock()
_analyses_lock = threading.RLock()


class CanvasStream(NamedTuple):
    stream_id: str  # changes whenever the canvas must discard its frames
    stream: FrameStream


class _Analysis(NamedTuple):
    spec: RunSpec  # of the analysed run, or its data spec if the analysis reads only the data
    future: Future[Any]


class Session:
    """A tab's runs, sweeps and analyses. The secret `token` authorises its frame requests."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(16)
        self.canvas: CanvasStream | None = None
        self.canvas_data: dict[str, Any] = {}  # as last passed to the canvas component
        self.sweeps: dict[str, Sweep] = {}
        self._runs: dict[str, Run] = {}  # by role
        self._analyses: dict[str, _Analysis] = {}
        self._pause_epoch = math.inf
        SESSIONS[self.token] = self

    def subscribe_run(self, dataset: Dataset, spec: RunSpec, role: str = _CANVAS_ROLE) -> Run:
        """Return a run that trains until `role` is subscribed to another run, or the page changes."""
        run = get_shared_scheduler().subscribe_run((self.token, role), dataset, spec)
        if role == _CANVAS_ROLE and run is not self._runs.get(role):
            self._pause_epoch = math.inf
            self._unsubscribe_run(_COMPLETION_ROLE)
            self._unsubscribe_analyses(kept_specs=(spec, spec.to_data_spec()))
        self._runs[role] = run
        return run

    def complete_canvas_run(self) -> None:
        """Train the run on the canvas to its last epoch, even while the timeline is paused."""
        if run := self._runs.get(_CANVAS_ROLE):
            self.subscribe_run(run.dataset, run.spec, _COMPLETION_ROLE)

    @property
    def is_canvas_paused(self) -> bool:
        """Whether the canvas has stopped requesting epochs."""
        return self._pause_epoch < math.inf

    @property
    def is_training_paused(self) -> bool:
        """Whether the canvas is paused, and no other role of this session subscribes to its run."""
        canvas_run = self._runs.get(_CANVAS_ROLE)
        return self.is_canvas_paused and sum(run is canvas_run for run in list(self._runs.values())) == 1

    def set_pause_epoch(self, epoch: float) -> None:
        """Stop requesting epochs after `epoch` for the run on the canvas."""
        self._pause_epoch = epoch
        get_shared_scheduler().set_pause_epoch((self.token, _CANVAS_ROLE), epoch)

    def subscribe_sweep(self, key: str, specs: tuple[RunSpec, ...], start_sweep: Callable[[], Sweep]) -> None:
        """Share any session's running sweep over `specs`, or else call `start_sweep`."""
        with _sweeps_lock:
            self.unsubscribe_sweep(key)
            matches = [sweep for sweep in _list_sweeps() if sweep.is_running and sweep.specs == specs]
            self.sweeps[key] = matches[0] if matches else start_sweep()

    def unsubscribe_sweep(self, key: str) -> None:
        """Drop the sweep `key`, and cancel it if this was its last subscriber."""
        with _sweeps_lock:
            if (sweep := self.sweeps.pop(key, None)) and sweep not in _list_sweeps():
                sweep.cancel()

    def pause_sweep(self, key: str) -> None:
        """Replace the sweep `key` with a cancelled copy. Its other subscribers are unaffected."""
        with _sweeps_lock:
            if sweep := self.sweeps.get(key):
                cancelled_sweep = sweep.copy_as_cancelled()
                self.unsubscribe_sweep(key)
                self.sweeps[key] = cancelled_sweep

    def subscribe_analysis(self, key: str, spec: RunSpec, future: Future[Any]) -> None:
        """Keep `future` until `key` is subscribed to another, or the page or the canvas's `spec` changes."""
        with _analyses_lock:
            previous, self._analyses[key] = self._analyses.get(key), _Analysis(spec, future)
            if previous:
                self._cancel_unless_subscribed(previous.future)

    def unsubscribe_all(self) -> None:
        self.canvas = None
        self._unsubscribe_analyses()
        for role in list(self._runs):
            self._unsubscribe_run(role)
        for key in list(self.sweeps):
            self.unsubscribe_sweep(key)

    def close(self) -> None:
        self.unsubscribe_all()
        SESSIONS.pop(self.token, None)

    def _unsubscribe_analyses(self, kept_specs: tuple[RunSpec, ...] = ()) -> None:
        with _analyses_lock:
            for key, analysis in list(self._analyses.items()):
                if analysis.spec not in kept_specs:
                    self._cancel_unless_subscribed(self._analyses.pop(key).future)

    @staticmethod
    def _cancel_unless_subscribed(future: Future[Any]) -> None:
        sessions = list(SESSIONS.values())
        if not any(entry.future is future for session in sessions for entry in session._analyses.values()):
            future.cancel()

    def _unsubscribe_run(self, role: str) -> None:
        self._runs.pop(role, None)
        get_shared_scheduler().unsubscribe_run((self.token, role))


def _list_sweeps() -> list[Sweep]:
    """Return the sweeps of all sessions."""
    return [sweep for session in list(SESSIONS.values()) for sweep in session.sweeps.values()]


@st.cache_resource(scope="session", on_release=Session.close, show_spinner=False)
def get_session() -> Session:
    return Session()
