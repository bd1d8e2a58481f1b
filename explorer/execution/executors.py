"""The executors of command-line sweeps: local worker processes, or a Dask cluster."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple

from explorer.config import InputError
from explorer.data.dataset import Dataset
from explorer.execution.pool import Priority, WorkerPool

_DISTRIBUTION = "gnn-explorer"
_CONNECT_TIMEOUT_SECONDS = 5


class SweepExecutor(NamedTuple):
    executor: Executor
    slot_count: int  # the number of concurrent jobs; 0 for a cluster that has no workers yet


class _BatchPool(WorkerPool):
    """A pool that reserves no worker for interactive jobs."""

    def submit[T](self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:  # type: ignore[override]
        return self.schedule_job(Priority.BACKGROUND, False, function, *arguments)


class _DaskExecutor(Executor):
    """Sends each data set once, as a task: Dask recomputes a lost task, but not scattered data."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._dataset_futures: dict[Dataset, Any] = {}

    def submit[T](self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:  # type: ignore[override]
        return self._executor.submit(function, *map(self._encode_argument, arguments))

    def _encode_argument(self, argument: Any) -> Any:
        if not isinstance(argument, Dataset):
            return argument
        if argument not in self._dataset_futures:
            payload = pickle.dumps(replace(argument, source_tables=None))
            self._dataset_futures[argument] = self._client.submit(pickle.loads, payload)
        return self._dataset_futures[argument]


@contextmanager
def open_local_executor(worker_count: int) -> Iterator[SweepExecutor]:
    with _BatchPool(worker_count) as pool:
        yield SweepExecutor(pool, worker_count)


@contextmanager
def open_dask_executor(address: str) -> Iterator[SweepExecutor]:
    """Connect to the Dask scheduler at `address`. Every worker must have this package's version."""
    try:
        import dask
        from distributed import Client
        from distributed.comm import resolve_address
    except ImportError:
        raise InputError(f"--scheduler needs Dask: pip install '{_DISTRIBUTION}[dask]'.") from None
    try:
        client = Client(resolve_address(address), timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` printed, "
            "such as tcp://127.0.0.1:8786."
        ) from None
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        local_version = version(_DISTRIBUTION)
        for worker, worker_version in client.run(version, _DISTRIBUTION, on_error="return").items():
            if worker_version != local_version:
                raise InputError(f"Install {_DISTRIBUTION} {local_version} on the Dask worker at {worker}.")
        yield SweepExecutor(_DaskExecutor(client), sum(client.nthreads().values()))
