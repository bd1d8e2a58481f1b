"""Each blocking job here outlasts the tests' timeout, so it ends only if its worker is killed."""

import math
import os
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from explorer.app.session import Session
from explorer.config.errors import JobCancelledError
from explorer.execution import pool as pool_module
from explorer.execution import scheduler as scheduler_module
from explorer.execution import sweep as sweep_module
from explorer.execution.pool import JobFuture, Priority
from explorer.execution.scheduler import RunScheduler
from explorer.training.jobs import train_chunk
from explorer.training.run import train_in_process
from tests.execution.test_pool import KARATE, TIMEOUT_SECONDS, wait_for_file, wait_until

pytestmark = pytest.mark.xdist_group("pool")
SPEC = KARATE.create_spec(epochs=3)
FORK_ONLY = pytest.mark.skipif(not psutil.LINUX, reason="Workers are forked only on Linux.")


def block_worker(directory):
    (directory / str(os.getpid())).touch()
    time.sleep(10 * TIMEOUT_SECONDS)


def wait_for_blocked_pids(directory, count=1):
    wait_until(lambda: len(list(directory.iterdir())) == count)
    return [int(path.name) for path in directory.iterdir()]


def wait_for_exit(pids):
    wait_until(lambda: not any(map(psutil.pid_exists, pids)))


@pytest.fixture
def block_first_chunk(monkeypatch, tmp_path):
    """Make a chunk of `SPEC` block as long as `tmp_path` is empty."""

    def train_or_block(dataset, spec, *arguments):
        if spec == SPEC and not any(tmp_path.iterdir()):
            block_worker(tmp_path)
        return train_chunk(dataset, spec, *arguments)

    for module in (scheduler_module, sweep_module):
        monkeypatch.setattr(module, "train_chunk", train_or_block)


@pytest.mark.usefixtures("block_first_chunk")
def test_unsubscribing_kills_running_chunk_and_run_stays_resumable(pool, tmp_path):
    scheduler = RunScheduler(pool)
    run = scheduler.subscribe_run("tab", KARATE, SPEC)
    pids = wait_for_blocked_pids(tmp_path)
    scheduler.unsubscribe_run("tab")
    wait_for_exit(pids)
    assert scheduler.subscribe_run("tab", KARATE, SPEC) is run
    wait_until(lambda: run.is_finished)
    assert run.scores == train_in_process(KARATE, SPEC).scores


@pytest.mark.usefixtures("block_first_chunk")
def test_cancelling_sweep_kills_running_chunk(pool, tmp_path):
    sweep = sweep_module.Sweep(pool, KARATE, [SPEC])
    pids = wait_for_blocked_pids(tmp_path)
    sweep.cancel()
    wait_for_exit(pids)
    assert not sweep.results


def test_last_unsubscription_aborts_blocking_analysis(pool, tmp_path):
    scheduler = RunScheduler(pool)
    run, _ = (scheduler.subscribe_run(tab, KARATE, SPEC) for tab in ("first", "second"))
    with ThreadPoolExecutor() as script_thread:
        analysis = script_thread.submit(run.execute, block_worker, tmp_path)
        pids = wait_for_blocked_pids(tmp_path)
        scheduler.unsubscribe_run("first")
        assert not any(future.is_cancellation_requested for future in scheduler._pending_analyses)
        scheduler.unsubscribe_run("second")
        assert isinstance(analysis.exception(TIMEOUT_SECONDS), JobCancelledError)
    wait_for_exit(pids)


@FORK_ONLY
def test_cancelled_jobs_yield_to_interactive_job_without_grace_period(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(pool_module, "CANCELLATION_GRACE_SECONDS", 10 * TIMEOUT_SECONDS)
    superseded = [
        pool.schedule_job(Priority.INTERACTIVE, is_long, block_worker, tmp_path) for is_long in (True, False)
    ]
    pids = wait_for_blocked_pids(tmp_path, pool.size)
    for future in superseded:
        future.cancel()
    assert pool.schedule_job(Priority.INTERACTIVE, True, abs, -1).result(TIMEOUT_SECONDS) == 1
    for future in superseded:
        future.abort_time = -math.inf
    wait_for_exit(pids)


def test_job_that_finishes_in_grace_period_keeps_its_result(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(pool_module, "CANCELLATION_GRACE_SECONDS", 10 * TIMEOUT_SECONDS)
    future = pool.submit(wait_for_file, tmp_path / "go")
    wait_until(future.running)
    future.cancel()
    (tmp_path / "go").touch()
    assert future.result(TIMEOUT_SECONDS) > 0


def test_session_cancels_polled_analysis_when_last_subscriber_leaves(pool, monkeypatch):
    monkeypatch.setattr("explorer.app.session.get_shared_scheduler", lambda: RunScheduler(pool))
    first, second = Session(), Session()
    shared, superseded, of_run, of_data = (JobFuture() for _ in range(4))
    for session in (first, second):
        session.subscribe_analysis("shared", SPEC, shared)
    first.subscribe_analysis("explanation", SPEC, superseded)
    first.subscribe_analysis("explanation", SPEC, of_run)
    first.subscribe_analysis("baselines", SPEC.to_data_spec(), of_data)
    assert (superseded.cancelled(), of_run.cancelled()) == (True, False)

    first.subscribe_run(KARATE, KARATE.create_spec(epochs=2))
    assert (of_run.cancelled(), of_data.cancelled()) == (True, False)
    first.close()
    assert (of_data.cancelled(), shared.cancelled()) == (True, False)
    second.close()
    assert shared.cancelled()
