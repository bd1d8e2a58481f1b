import os
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from explorer.config import WorkerCrashError
from explorer.execution import pool as pool_module
from explorer.execution.launchers import SpawnLauncher
from explorer.execution.pool import Priority, WorkerPool
from explorer.execution.worker import Worker
from explorer.training.jobs import train_chunk
from tests.execution.test_cancellation import FORK_ONLY, wait_for_exit
from tests.execution.test_pool import KARATE, TIMEOUT_SECONDS, wait_for_file, wait_until

pytestmark = pytest.mark.xdist_group("pool")
# It has no `__main__` guard, and its job is defined in `__main__`.
PARENT_SCRIPT = """
import os, time
from explorer.execution import launchers
from explorer.execution.pool import WorkerPool

def block_worker():
    print("blocked", flush=True)
    time.sleep(1000)

WorkerPool(1, launchers.{launcher}()).submit(block_worker).result()
"""


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("launcher", ["SpawnLauncher", pytest.param("ForkLauncher", marks=FORK_ONLY)])
def test_busy_worker_exits_when_parent_is_killed(launcher, tmp_path):
    (script := tmp_path / "parent.py").write_text(PARENT_SCRIPT.format(launcher=launcher))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, env=environment) as parent:
        try:
            assert parent.stdout.readline().strip() == b"blocked"
            descendants = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    assert descendants
    wait_until(lambda: not any(map(is_alive, descendants)))


@FORK_ONLY
def test_new_worker_trains_every_builtin_layer_without_importing_modules(pool):
    def list_new_modules(dataset, specs):
        initial_modules = set(sys.modules)
        for spec in specs:
            train_chunk(dataset, spec)
        return set(sys.modules) - initial_modules

    specs = [KARATE.create_spec(key, epochs=2) for key in ("gcn", "gat", "sage", "glgnn", "mlp")]
    worker = Worker(pool._launcher)
    try:
        assert worker.run_job(list_new_modules, KARATE, specs) == set()
    finally:
        worker.stop_process()


@FORK_ONLY
def test_later_workers_inherit_module_that_a_job_imported(pool):
    def import_networkx():
        import networkx  # noqa: F401

    first, second = Worker(pool._launcher), Worker(pool._launcher)
    try:
        first.run_job(import_networkx)
        assert second.run_job(lambda: "networkx" in sys.modules)
    finally:
        first.stop_process()
        second.stop_process()


@FORK_ONLY
def test_idle_workers_stop_except_most_recently_used(pool, tmp_path, monkeypatch):
    def get_pid_after(path):
        wait_for_file(path)
        return os.getpid()

    paths = [tmp_path / name for name in ("first", "second")]
    futures = [pool.schedule_job(Priority.LIVE, False, get_pid_after, path) for path in paths]
    wait_until(lambda: all(future.running() for future in futures))
    pids = []
    for path, future in zip(paths, futures, strict=True):
        path.touch()
        pids.append(future.result(TIMEOUT_SECONDS))
    preferred_pid = pool.submit(os.getpid).result(TIMEOUT_SECONDS)
    monkeypatch.setattr(pool_module, "IDLE_TIMEOUT_SECONDS", 0)
    assert pool.submit(os.getpid).result(TIMEOUT_SECONDS) == preferred_pid
    (other_pid,) = set(pids) - {preferred_pid}
    wait_for_exit([other_pid])
    assert psutil.pid_exists(preferred_pid)


def test_job_fails_if_no_worker_can_start():
    class FailingLauncher(SpawnLauncher):
        def start_worker(self):
            raise OSError("Cannot allocate memory")

    with WorkerPool(2, FailingLauncher()) as pool, pytest.raises(WorkerCrashError):
        pool.submit(abs, -1).result(TIMEOUT_SECONDS)


def test_job_error_keeps_its_type_and_remote_traceback(pool):
    def raise_error(argument):
        raise KeyError(argument or threading.Lock())

    error = pool.submit(raise_error, "column").exception(TIMEOUT_SECONDS)
    assert type(error) is KeyError
    assert "in raise_error" in str(error.__cause__)
    assert "KeyError" in str(pool.submit(raise_error, None).exception(TIMEOUT_SECONDS))  # unpicklable
