import threading
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from queue import SimpleQueue

from explorer.config import WorkerCrashError
from explorer.data.datasets.registry import load_builtin
from explorer.execution.sweep import RunResult, Sweep
from explorer.training.run import train_in_process

KARATE = load_builtin("karate")
DIVERGING_SPEC = KARATE.create_spec(lr=1000, layers=16, normalisation="adjacency")


class ManualExecutor(Executor):
    """Queues jobs, and executes one per call of `run_next_job`."""

    def __init__(self):
        self.jobs = SimpleQueue()

    def submit(self, function, *arguments):
        self.jobs.put((future := Future(), function, arguments))
        return future

    def run_next_job(self):
        future, function, arguments = self.jobs.get(timeout=30)
        future.set_result(function(*arguments))


def clear_timing(summary):
    return summary | {"train_seconds": None}


def test_sweep_in_chunks_matches_in_process_training_and_isolates_failures():
    specs = [KARATE.create_spec(model, seed=seed, epochs=6) for model in ("gcn", "sage") for seed in (0, 1)]
    with ThreadPoolExecutor(2) as executor:
        sweep = Sweep(executor, KARATE, [DIVERGING_SPEC, *specs, specs[0]], chunk_seconds=0)
        assert len(list(sweep)) == 5
    assert [*map(clear_timing, sweep.summaries)] == [
        clear_timing(train_in_process(KARATE, spec).summary()) for spec in specs
    ]
    assert (
        sweep.error_messages == [sweep.results[DIVERGING_SPEC].error_message]
        and "diverged" in sweep.error_messages[0]
    )
    assert (sweep.is_running, sweep.is_cancelled, sweep.progress) == (False, False, 1)


def test_sweep_bounds_queued_jobs_and_keeps_results_on_cancel():
    executor, specs = ManualExecutor(), [KARATE.create_spec(seed=seed, epochs=1) for seed in range(50)]
    sweep = Sweep(executor, KARATE, specs, max_in_flight=2, chunk_seconds=60)
    executor.run_next_job()
    assert next(iter(sweep)).spec == specs[0]
    queued = [executor.jobs.get(timeout=30)[0] for _ in range(2)]
    cancelled_event = threading.Event()
    queued[-1].add_done_callback(lambda _: cancelled_event.set())

    sweep.cancel()
    assert cancelled_event.wait(30) and all(future.cancelled() for future in queued)
    assert executor.jobs.empty()
    assert sweep.is_cancelled and [result.spec for result in sweep] == specs[:1]


def test_sweep_skips_cached_results_and_reports_worker_crash():
    executor, (cached_spec, pending_spec) = (
        ManualExecutor(),
        [KARATE.create_spec(seed=seed) for seed in (0, 1)],
    )
    sweep = Sweep(
        executor,
        KARATE,
        [cached_spec, pending_spec],
        cached_results={cached_spec: RunResult(cached_spec, {"test": 0.5})},
    )
    future, _, (_, spec, *_) = executor.jobs.get(timeout=30)
    assert spec == pending_spec
    future.set_exception(WorkerCrashError("The worker crashed."))
    assert list(sweep) == [
        RunResult(cached_spec, {"test": 0.5}),
        RunResult(pending_spec, error_message="The worker crashed."),
    ]
