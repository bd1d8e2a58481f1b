"""One persistent worker process, which is restarted if it crashes and killed to abort a job."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
from cachetools import LRUCache

from explorer.config.errors import JobCancelledError, WorkerCrashError
from explorer.data.dataset import Dataset
from explorer.execution.launchers import SpawnLauncher
from explorer.execution.worker_process import JobReply

_MAX_ATTEMPTS = 3
_MAX_CACHED_DATASETS = 8
_ABORT_POLL_INTERVAL_SECONDS = 0.02
_KILL_SIGNAL = getattr(signal, "SIGKILL", signal.SIGTERM)  # On Windows, SIGTERM calls TerminateProcess.

# By fingerprint. Filled only in the worker process.
_dataset_cache: LRUCache[str, Dataset] = LRUCache(_MAX_CACHED_DATASETS)


class _DatasetReference(NamedTuple):
    """A job argument that replaces a data set which is already in the worker's cache."""

    fingerprint: str


class _DatasetCacheMiss(Exception):
    """The worker process lacks a referenced data set, because the job that carried it failed to pickle."""


class _RemoteTraceback(Exception):
    """The `__cause__` of an exception from a worker process. Its message is the original traceback."""


class Worker:
    """Not thread-safe. A call raises `JobCancelledError` once its `should_abort` returns True."""

    def __init__(self, launcher: SpawnLauncher) -> None:
        self._launcher = launcher
        self._connection: Connection | None = None
        self._pid: int | None = None  # None until the process has warmed up
        # Mirrors the keys of the process's `_dataset_cache`: both see the same accesses in the same order.
        self._references: LRUCache[str, _DatasetReference] = LRUCache(_MAX_CACHED_DATASETS)

    @property
    def is_started(self) -> bool:
        return self._pid is not None

    @property
    def has_cached_data(self) -> bool:
        return bool(self._references)

    def start_process(self, should_abort: Callable[[], bool]) -> Connection:
        """Start the process unless it is running, and wait until it is warm."""
        if self._connection is None:
            self._connection = self._launcher.start_worker()
        if self._pid is None:
            self._pid = _receive_message(self._connection, should_abort)
        return self._connection

    def run_job(
        self, function: Callable[..., Any], *arguments: Any, should_abort: Callable[[], bool] = lambda: False
    ) -> Any:
        """Return `function(*arguments)` from the worker process. Jobs are pure, so a crash causes a retry."""
        for _ in range(_MAX_ATTEMPTS):
            encoded_arguments = [self._encode_argument(argument) for argument in arguments]
            payload = cloudpickle.dumps((_call_with_datasets, (function, encoded_arguments)))
            try:
                connection = self.start_process(should_abort)
                connection.send_bytes(payload)
                reply: JobReply = _receive_message(connection, should_abort)
            except JobCancelledError:
                self.stop_process()
                raise
            except EOFError, OSError:
                self.stop_process()
                continue
            self._launcher.preload_modules(reply.imported_modules)
            if reply.traceback_text is None:
                return reply.value
            if not isinstance(reply.value, _DatasetCacheMiss):
                raise reply.value from _RemoteTraceback(reply.traceback_text)
            self._references.clear()
        raise WorkerCrashError(
            f"The worker process crashed {_MAX_ATTEMPTS} times, most likely for lack of memory. "
            "Try a smaller model or less data."
        )

    def stop_process(self) -> None:
        """Kill the process, if any. The next job starts another."""
        if self._connection is not None:
            with suppress(OSError):
                # A readable connection means that the process has exited, or will at the EOF below.
                if self._pid is not None and not self._connection.poll():
                    os.kill(self._pid, _KILL_SIGNAL)
            self._connection.close()
        self._connection = self._pid = None
        self._references.clear()

    def _encode_argument(self, argument: Any) -> Any:
        if type(argument) is not Dataset:
            return argument
        if reference := self._references.get(argument.fingerprint):
            return reference
        self._references[argument.fingerprint] = _DatasetReference(argument.fingerprint)
        return replace(argument, source_tables=None)  # No job reads the source tables, which can be large.


def _receive_message(connection: Connection, should_abort: Callable[[], bool]) -> Any:
    while not connection.poll(_ABORT_POLL_INTERVAL_SECONDS):
        if should_abort():
            raise JobCancelledError
    return connection.recv()


def _call_with_datasets(function: Callable[..., Any], encoded_arguments: list[Any]) -> Any:
    return function(*map(_decode_argument, encoded_arguments))


def _decode_argument(argument: Any) -> Any:
    if isinstance(argument, _DatasetReference):
        if argument.fingerprint not in _dataset_cache:
            raise _DatasetCacheMiss(argument.fingerprint)
        return _dataset_cache[argument.fingerprint]
    if type(argument) is Dataset:
        _dataset_cache[argument.fingerprint] = argument
    return argument
