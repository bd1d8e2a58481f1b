"""Measurement of time and memory."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import NamedTuple

import psutil

from explorer.data.dataset import Dataset
from explorer.data.datasets.registry import load_builtin
from explorer.training.run import train_in_process


class TrainingCost(NamedTuple):
    cpu_seconds: float
    peak_bytes: int  # the peak resident memory of the process
    added_bytes: int  # that peak, minus the resident memory before the run


def measure_cpu_time(job: Callable[[], object]) -> float:
    """Return the CPU seconds that `job` takes."""
    start_time = time.process_time()
    job()
    return time.process_time() - start_time


def measure_interleaved(jobs: Sequence[Callable[[], object]], num_rounds: int = 5) -> list[float]:
    """Return each job's median CPU seconds. Interleaving exposes all the jobs to the same machine load."""
    rounds = [[measure_cpu_time(job) for job in jobs] for _ in range(num_rounds)]
    return [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]


def measure_training_cost(dataset: Dataset, model: str) -> TrainingCost:
    """Measure a run with default settings, in a new process after a small warm-up run."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(_profile_training, dataset, model).result()


def _profile_training(dataset: Dataset, model: str) -> TrainingCost:
    karate, process = load_builtin("karate"), psutil.Process()
    train_in_process(karate, karate.create_spec(model, epochs=2))
    initial_bytes = peak_bytes = process.memory_info().rss
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(_measure_thread_time, dataset, model)
        while not future.done():
            peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(0.002)
    return TrainingCost(future.result(), peak_bytes, peak_bytes - initial_bytes)


def _measure_thread_time(dataset: Dataset, model: str) -> float:
    start_time = time.thread_time()
    train_in_process(dataset, dataset.create_spec(model))
    return time.thread_time() - start_time
