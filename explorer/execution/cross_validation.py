"""Trains the folds of a cross-validation as a sweep: in this process, on local workers or on Dask."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from loky import cpu_count
from tqdm import tqdm

from explorer.config import InputError, RunError
from explorer.data.folds import Fold
from explorer.execution.executors import SweepExecutor, open_dask_executor, open_local_executor
from explorer.execution.sweep import Sweep
from explorer.training.run import Run

_MAX_DEFAULT_WORKERS = 8  # each worker holds a copy of torch and of the data
_CHUNK_SECONDS = 2  # in this process, also the longest delay after Ctrl-C


def train_folds(
    folds: Sequence[Fold], worker_count: int | None, scheduler: str | None, progress: bool | None
) -> list[Run]:
    """Return a finished run for each of `folds`. Raises `RunError` at the first failure.

    A score over the remaining folds would have survivorship bias. With one worker, no process is started.
    """
    if worker_count is not None and not (isinstance(worker_count, int) and worker_count >= 1):
        raise InputError(f"workers must be a whole number from 1 up, not {worker_count!r}.")
    worker_count = min(len(folds), worker_count or min(cpu_count(), _MAX_DEFAULT_WORKERS))
    datasets = {fold.spec: fold.dataset for fold in folds}
    with ExitStack() as stack:
        if scheduler:
            workers = stack.enter_context(open_dask_executor(scheduler))
        elif worker_count > 1:
            workers = stack.enter_context(open_local_executor(worker_count))
        else:
            workers = SweepExecutor(stack.enter_context(ThreadPoolExecutor(1)), 1)
        sweep = Sweep(
            workers.executor,
            datasets,
            datasets,
            max_in_flight=workers.slot_count or len(folds),
            chunk_seconds=_CHUNK_SECONDS,
            keep_runs=True,
        )
        stack.callback(sweep.cancel)
        is_bar_disabled = None if progress is None else not progress
        for result in tqdm(sweep, total=len(datasets), unit="run", leave=False, disable=is_bar_disabled):
            if result.error_message:
                raise (result.run and result.run.error) or RunError(result.error_message)
    runs = get_finished_runs(sweep)
    if runs is None:
        raise RunError("The executor shut down before every fold was trained.")
    return runs


def get_finished_runs(sweep: Sweep) -> list[Run] | None:
    """Return the runs of a sweep with `keep_runs` in the order of its specs, or None unless all succeeded."""
    results = [sweep.results.get(spec) for spec in sweep.specs]
    runs = [result.run for result in results if result and result.summary and result.run]
    return runs if len(runs) == len(results) else None
