"""Starts worker processes. Imports no numerical library, so that a launch can begin with it."""

import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle

from loky.backend.process import LokyProcess

from explorer.execution.worker_process import FORK_REQUEST, run_fork_server, run_spawned_worker

_ENVIRONMENT = {
    # With one thread, these libraries create no thread pool, which would not survive a fork.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",  # Jobs run on the CPU, and CUDA's state does not survive a fork either.
}


class SpawnLauncher:
    """Starts each worker as a new interpreter, which takes seconds."""

    is_forking = False

    def __init__(self) -> None:
        self._parent_sentinel, self._sentinel_writer = Pipe(duplex=False)
        self._lock = threading.Lock()

    def start_worker(self) -> Connection:
        """Return the connection to a new worker, which sends its pid once it has warmed up."""
        with self._lock:
            self._check_open()
            return self._spawn_process(run_spawned_worker)[1]

    def preload_modules(self, names: Iterable[str]) -> None:
        """Import the modules `names` on behalf of future workers, if this launcher can."""

    def close(self) -> None:
        """Make every worker exit."""
        with self._lock:
            self._sentinel_writer.close()

    def _check_open(self) -> None:
        if self._sentinel_writer.closed:
            raise OSError("The launcher is closed.")

    def _spawn_process(
        self, target: Callable[[Connection, Connection], None]
    ) -> tuple[LokyProcess, Connection]:
        connection, child_connection = Pipe()
        with child_connection:
            # Unlike multiprocessing, loky does not import `__main__`, so scripts need no guard.
            arguments = (child_connection, self._parent_sentinel)
            process = LokyProcess(target=target, args=arguments, daemon=True, env=_ENVIRONMENT)
            process.start()
        return process, connection


class ForkLauncher(SpawnLauncher):
    """Forks each worker from one warm process, which takes milliseconds and shares its memory."""

    is_forking = True

    def __init__(self) -> None:
        super().__init__()
        self._start_fork_server()

    def start_worker(self) -> Connection:
        connection, child_connection = Pipe()
        with self._lock, child_connection:
            self._check_open()
            if self._requests.poll():  # EOF: the fork server never writes, so it has exited.
                self._start_fork_server()
            self._requests.send(FORK_REQUEST)
            send_handle(self._requests, child_connection.fileno(), self._fork_server.pid)
        return connection

    def preload_modules(self, names: Iterable[str]) -> None:
        with self._lock, suppress(OSError):
            for name in sorted(set(names) - self._preloaded_modules):
                self._preloaded_modules.add(name)
                self._requests.send(name)

    def close(self) -> None:
        with self._lock:
            self._sentinel_writer.close()
            self._requests.close()
            self._fork_server.terminate()
            self._fork_server.join()

    def _start_fork_server(self) -> None:
        self._fork_server, self._requests = self._spawn_process(run_fork_server)
        self._preloaded_modules: set[str] = set()


def create_launcher() -> SpawnLauncher:
    """Windows has no fork, and the system libraries that torch uses on macOS are not fork-safe."""
    return ForkLauncher() if sys.platform == "linux" else SpawnLauncher()


@cache
def get_shared_launcher() -> SpawnLauncher:
    """Return the launcher of the server's pool. The first call starts the fork server, if there is one."""
    return create_launcher()
