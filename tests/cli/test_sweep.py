import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from explorer.cli import main
from explorer.data.datasets.registry import load_builtin
from explorer.execution import executors
from explorer.execution.sweep import Sweep
from explorer.training.run import train_in_process

SWEEP = "sweep communities --model gcn,sage --grid homophily=0.3,0.9 --set epochs=8 --seeds 2 --json"


def run_command(command_line, *arguments):
    return CliRunner().invoke(main, [*command_line.split(), *map(str, arguments)])


def parse_without_timings(text):
    return json.loads(
        text, object_hook=lambda entry: {k: v for k, v in entry.items() if k != "train_seconds"}
    )


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("sweep")


@pytest.fixture(scope="module")
def local_report(output_directory):
    result = run_command(SWEEP, "--workers", 1, "--out", output_directory)
    assert result.exit_code == 0, result.output
    return parse_without_timings(result.stdout)


def test_sweep_matches_library_and_ranks_by_validation(local_report, output_directory):
    data = load_builtin("communities")
    assert len(local_report) == 4
    for entry in local_report:
        runs = [
            train_in_process(data, data.create_spec(entry["model"], seed=seed, **entry["settings"]))
            for seed in (0, 1)
        ]
        assert entry["runs"] == parse_without_timings(json.dumps([run.summary() for run in runs]))
        assert entry["validation"] == pytest.approx((runs[0].validation + runs[1].validation) / 2)
    assert local_report == sorted(local_report, key=lambda entry: -entry["validation"])
    assert parse_without_timings((output_directory / "sweep.json").read_text()) == local_report
    assert len((output_directory / "runs.csv").read_text().splitlines()) == 1 + 8


def test_dask_sweep_matches_local_after_worker_is_killed(local_report, skip_or_fail):
    try:
        from distributed import LocalCluster
    except ImportError:
        skip_or_fail("Dask is not installed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=2, silence_logs=50, **loopback) as cluster:
        result = run_command(SWEEP, "--scheduler", cluster.scheduler_address)
        assert parse_without_timings(result.stdout) == local_report

        data = load_builtin("communities")
        expected = {
            data.create_spec(entry["model"], seed=summary["seed"], **entry["settings"]): summary
            for entry in local_report
            for summary in entry["runs"]
        }
        with executors.open_dask_executor(cluster.scheduler_address) as workers:
            worker_pid = workers.executor.submit(os.getpid).result()
            sweep = Sweep(workers.executor, data, expected, max_in_flight=4, chunk_seconds=0)
            next(iter(sweep))
            os.kill(worker_pid, signal.SIGKILL)
            assert sweep.is_running
            actual = {
                run_result.spec: parse_without_timings(json.dumps(run_result.summary)) for run_result in sweep
            }
        assert actual == expected


def test_interrupted_sweep_resumes_without_retraining(tmp_path):
    command_line = (
        f"sweep karate --grid epochs=2,5000 --set layers=16 --seeds 1 --workers 1 --json --out {tmp_path}"
    )
    log_path = tmp_path / "runs.jsonl"
    # If pytest runs as a background job, its subprocesses inherit an ignored SIGINT.
    restore_sigint = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    script = f"{restore_sigint}; from explorer.cli import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", script, *command_line.split()], stdout=subprocess.PIPE
    ) as command:
        while command.poll() is None and not (log_path.exists() and log_path.stat().st_size):
            time.sleep(0.05)
        command.send_signal(signal.SIGINT)
        [entry] = json.loads(command.communicate()[0])
    assert command.returncode == 130 and entry["settings"]["epochs"] == 2

    with log_path.open("a") as file:
        file.write('{"key": "cut short by a cra')
    resumed = run_command(command_line.replace("2,5000", "2"))
    assert json.loads(resumed.stdout) == [entry]  # including train_seconds, so it was not retrained
    assert "1 of 1 runs are in" in resumed.stderr


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("--grid layerz=1,2", "Did you mean layers?"),
        ("--grid layers=2,99", "from 1 to 16"),
        ("--grid layers=", "needs values"),
        ("--grid layers=1,2 --set layers=3", "both --grid and --set"),
        ("--model gcn,mlp --grid fanout=1,2", "fanout is not a setting of GCN"),
        ("--grid homophily=0.1,0.9", "homophily needs generated data"),
        ("--model gcn,cnn", "no model called 'cnn'"),
        ("--scheduler nonsense://", "No Dask scheduler answers"),
    ],
)
def test_sweep_rejects_invalid_arguments_before_training(command_line, message):
    result = run_command(f"sweep karate {command_line}")
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_sweep_rejects_unreachable_scheduler(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))  # bound but not listening
        result = run_command(f"sweep karate --scheduler tcp://127.0.0.1:{reserved_socket.getsockname()[1]}")
    assert result.exit_code == 2 and "No Dask scheduler answers" in result.stderr
