"""The code that runs in a worker process and in the fork server."""

import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any, NamedTuple

import cloudpickle

from explorer.config.optional import ignore_pyg_import_warning
from explorer.training.startup import freeze_gc

FORK_REQUEST = "fork"
# Modules that are slow to import and that only some jobs need, so the warm-up omits them.
_ON_DEMAND_MODULES = ("sklearn.ensemble", "sklearn.linear_model", "networkx", "faiss", "torch_geometric")


class JobReply(NamedTuple):
    value: Any  # the return value, or the exception if `traceback_text` is set
    traceback_text: str | None
    imported_modules: list[str]  # the subset of `_ON_DEMAND_MODULES` that the worker has imported


def run_spawned_worker(connection: Connection, parent_sentinel: Connection) -> None:
    _start_parent_monitor(parent_sentinel)
    _initialize_process()
    _serve_jobs(connection)


def run_fork_server(requests: Connection, parent_sentinel: Connection) -> None:
    """Serve `requests` until EOF. Each is a module to import, or `FORK_REQUEST` and a worker's connection.

    This process starts no thread, because a thread does not survive a fork and may hold a lock during one.
    """
    _initialize_process()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the workers.
    with suppress(EOFError, ConnectionError):
        while True:
            if (request := requests.recv()) != FORK_REQUEST:
                with freeze_gc():
                    import_module(request)
                continue
            with Connection(recv_handle(requests)) as connection:
                if os.fork() == 0:
                    requests.close()
                    _run_forked_worker(connection, parent_sentinel)
    os._exit(0)  # Finalising torch would take another half second.


def _run_forked_worker(connection: Connection, parent_sentinel: Connection) -> None:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _start_parent_monitor(parent_sentinel)
        _serve_jobs(connection)
    finally:
        os._exit(0)  # Never return into the fork server's loop.


def _initialize_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process handles Ctrl-C.
    if hasattr(os, "nice"):
        os.nice(5)  # The server and the browser take precedence.
    ignore_pyg_import_warning()
    with freeze_gc(), suppress(Exception):  # The first job raises the same error, and reports it.
        from explorer.training.jobs import warm_up_worker

        warm_up_worker()


def _start_parent_monitor(parent_sentinel: Connection) -> None:
    """Exit at EOF on `parent_sentinel`. Only the pool's process holds the write end, and it never writes."""

    def exit_at_eof() -> None:
        with suppress(EOFError, OSError):
            parent_sentinel.recv_bytes()
        os._exit(0)

    threading.Thread(target=exit_at_eof, daemon=True).start()


def _serve_jobs(connection: Connection) -> None:
    """Send this process's pid to signal readiness, then one `JobReply` per job until EOF."""
    with suppress(EOFError, ConnectionError):
        connection.send(os.getpid())
        while True:
            connection.send_bytes(_execute_job(connection.recv_bytes()))


def _execute_job(payload: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(payload)
        return _serialize_reply(function(*arguments))
    except Exception as error:
        traceback_text = traceback.format_exc()
        try:
            pickle.loads(reply := _serialize_reply(error, traceback_text))
        except Exception:  # `error` does not survive pickling.
            return _serialize_reply(RuntimeError(repr(error)), traceback_text)
        return reply


def _serialize_reply(value: Any, traceback_text: str | None = None) -> bytes:
    imported_modules = [name for name in _ON_DEMAND_MODULES if name in sys.modules]
    return cloudpickle.dumps(JobReply(value, traceback_text, imported_modules))
