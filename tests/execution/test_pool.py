import os
import signal
import time
from dataclasses import replace

import numpy as np
import pytest

from explorer.config import JobError, RunError, WorkerCrashError
from explorer.data.datasets.registry import load_builtin
from explorer.execution.pool import Priority, WorkerPool
from explorer.execution.scheduler import RunScheduler
from explorer.execution.worker import Worker
from explorer.training.run import train_in_process

pytestmark = pytest.mark.xdist_group("pool")
TIMEOUT_SECONDS = 90
KARATE = load_builtin("karate")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_file(path):
    wait_until(path.exists)
    return time.time()


def test_scheduler_serves_one_run_equal_to_in_process_training(pool):
    scheduler, spec = RunScheduler(pool), KARATE.create_spec("gat", epochs=60)
    run = scheduler.subscribe_run("first", KARATE, spec)
    assert scheduler.subscribe_run("second", KARATE, spec) is run
    scheduler.subscribe_run("first", KARATE, KARATE.create_spec(epochs=5))
    wait_until(lambda: run.is_finished)
    assert run.scores == train_in_process(KARATE, spec).scores
    assert scheduler.subscribe_run("first", KARATE, spec) is run


def test_scheduler_pauses_and_resumes_run(pool):
    scheduler, spec = RunScheduler(pool), KARATE.create_spec(epochs=800)
    run = scheduler.subscribe_run("first", KARATE, spec)
    scheduler.set_pause_epoch("first", 100)
    wait_until(lambda: run.epoch >= 100)
    other_run = scheduler.subscribe_run("second", KARATE, KARATE.create_spec(epochs=100))
    wait_until(lambda: other_run.is_finished)
    assert run.epoch == run.snapshots[-1].epoch == 100

    scheduler.set_pause_epoch("first", float("inf"))
    scheduler.unsubscribe_run("first")
    other_run = scheduler.subscribe_run("second", KARATE, KARATE.create_spec(epochs=800, seed=1))
    wait_until(lambda: other_run.is_finished)
    assert not run.is_finished
    assert scheduler.subscribe_run("first", KARATE, spec) is run
    wait_until(lambda: run.is_finished)
    assert run.epoch == 800


def test_scheduler_evicts_only_idle_runs_above_budget(pool):
    scheduler, specs = (
        RunScheduler(pool, budget_bytes=1),
        [KARATE.create_spec(epochs=2, seed=seed) for seed in range(3)],
    )
    runs = []
    for subscriber, spec in zip(["first", "second", "second"], specs, strict=True):
        runs.append(scheduler.subscribe_run(subscriber, KARATE, spec))
        wait_until(lambda: runs[-1].is_finished)
    assert scheduler.subscribe_run("third", KARATE, specs[0]) is runs[0]
    assert scheduler.subscribe_run("third", KARATE, specs[1]) is not runs[1]


def test_scheduler_counts_arrays_cached_by_views(pool):
    scheduler = RunScheduler(pool)
    run = scheduler.subscribe_run("first", KARATE, KARATE.create_spec(epochs=2))
    wait_until(lambda: run.is_finished)
    initial_bytes = scheduler.get_memory_usage()
    run.get_cached_array("positions", lambda: np.zeros(1000))
    assert scheduler.get_memory_usage() == initial_bytes + 8000


def test_scheduler_reports_job_error_and_retries_on_next_subscription(pool):
    scheduler, spec = RunScheduler(pool), KARATE.create_spec(epochs=2)
    invalid_dataset = replace(KARATE, labels=KARATE.labels[:3], edge_index=KARATE.edge_index[:1])
    failed_run = scheduler.subscribe_run("first", invalid_dataset, spec)
    wait_until(lambda: failed_run.is_finished)
    assert isinstance(failed_run.error, JobError)
    run = scheduler.subscribe_run("first", KARATE, spec)
    wait_until(lambda: run.is_finished)
    assert run.error is None


def test_pool_reserves_worker_for_short_jobs_and_orders_by_priority(pool, tmp_path):
    blocking_job = pool.submit(wait_for_file, tmp_path / "go")
    wait_until(blocking_job.running)
    background = pool.submit(time.time)
    live = pool.schedule_job(Priority.LIVE, True, time.time)
    assert pool.schedule_job(Priority.INTERACTIVE, False, abs, -3).result(TIMEOUT_SECONDS) == 3
    assert not live.done()
    (tmp_path / "go").touch()
    assert (
        blocking_job.result(TIMEOUT_SECONDS)
        < live.result(TIMEOUT_SECONDS)
        < background.result(TIMEOUT_SECONDS)
    )


def test_pool_retries_after_crash_and_raises_after_repeated_crashes(pool):
    scheduler, spec = RunScheduler(pool), KARATE.create_spec(epochs=500)
    worker_pid = pool.submit(os.getpid).result(TIMEOUT_SECONDS)
    run = scheduler.subscribe_run("first", KARATE, spec)
    wait_until(lambda: run.epoch > 0)
    os.kill(worker_pid, signal.SIGKILL)
    wait_until(lambda: run.is_finished)
    assert run.scores == train_in_process(KARATE, spec).scores

    with pytest.raises(WorkerCrashError):
        pool.submit(os._exit, 1).result(TIMEOUT_SECONDS)
    assert pool.submit(abs, -2).result(TIMEOUT_SECONDS) == 2


def clear_dataset_cache():
    from explorer.execution.worker import _dataset_cache  # imported in the worker process

    _dataset_cache.clear()


def test_worker_resends_dataset_after_cache_miss(pool):
    worker = Worker(pool._launcher)
    try:
        assert worker.run_job(getattr, KARATE, "name") == KARATE.name
        worker.run_job(clear_dataset_cache)
        assert worker.run_job(getattr, KARATE, "name") == KARATE.name
    finally:
        worker.stop_process()


def test_pool_shutdown_fails_running_job_with_run_error(tmp_path):
    pool = WorkerPool(1)
    job = pool.submit(wait_for_file, tmp_path / "never")
    wait_until(job.running)
    pool.shutdown()
    with pytest.raises(RunError, match="was stopped"):
        job.result(TIMEOUT_SECONDS)
