"""Latency with thirty clients on one server, the cancellation of abandoned work, and the server's memory."""

import asyncio
import itertools
import random
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.measurement import Measurement
from explorer.execution.pool import IDLE_TIMEOUT_SECONDS
from explorer.execution.scheduler import MAX_CACHED_RUNS
from tests.browser.driver import start_server
from tests.browser.simulated import SimulatedClient, connect_clients

NUM_CLIENTS, NUM_MOVES, MOVE_INTERVAL_SECONDS = 30, 8, 5
_RATES, _EPOCHS = ("Learning rate", "0.003", "0.005", "0.02"), ("Epochs", "100", "150", "300")
_PAGES = [
    ("?data=karate", _RATES),
    ("?data=communities", _RATES),
    ("gcn?data=karate", _EPOCHS),
    ("gat?data=communities", _EPOCHS),
    ("gl-gnn?data=wine&noise_features=39", ("Noise columns", "13", "26", "60")),
]
_ANSWERS = ("graph helps", "graph hurts", "o clear difference")
_ABANDONED_PATH = "gl-gnn?data=circles&size=20000&noise_features=20&modules=8"
_CPU_SAMPLE_SECONDS = 0.1


def run_benchmark() -> Iterator[Measurement]:
    with start_server() as server:
        process = psutil.Process(server.pid)
        time.sleep(10)  # Let the first worker warm up.
        yield from _measure_memory("Idle server with its workers, after launch", process)
        yield from asyncio.run(_measure_cancellation(server.url, process))
    with start_server() as server:
        process = psutil.Process(server.pid)
        time.sleep(10)
        yield from asyncio.run(_measure_latency(server.url))
        yield from _measure_memory("Server with its workers, as the 30 clients leave", process)
        time.sleep(IDLE_TIMEOUT_SECONDS + 5)
        yield from _measure_memory("Idle server with its workers, after the 30 clients", process)
    with start_server() as server:
        yield asyncio.run(_measure_memory_growth(server.url, psutil.Process(server.pid)))


def _sum_memory(server: psutil.Process, field: str) -> int:
    """Return the sum of a `memory_full_info` field over `server` and its descendants."""
    total_bytes = 0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total_bytes += getattr(process.memory_full_info(), field)
    return total_bytes


def _measure_memory(name: str, server: psutil.Process) -> Iterator[Measurement]:
    """RSS counts a shared page once per process. PSS divides it among the processes, on Linux only."""
    note = f"{1 + len(server.children(recursive=True))} processes"
    yield Measurement(f"{name}: RSS sum", _sum_memory(server, "rss") / 1e9, "GB", note)
    if psutil.LINUX:
        yield Measurement(f"{name}: PSS", _sum_memory(server, "pss") / 1e9, "GB")


async def _measure_cancellation(base_url: str, server: psutil.Process) -> list[Measurement]:
    async def abandon_runs(seed: int) -> None:
        """Start a slow run, change k in its first epoch, and close the tab."""
        async with connect_clients(base_url, 1) as (client,):
            for k in (50, 40):
                with suppress(TimeoutError):
                    await asyncio.wait_for(client.open(f"{_ABANDONED_PATH}&k={k}&seed={seed}"), 1.5)

    async with connect_clients(base_url, 1) as (other_client,):

        async def measure_first_frame(seed: int) -> float:
            seconds = await other_client.open(f"?data=communities&size=5000&epochs=1&seed={seed}")
            await other_client.finished.wait()
            await other_client.open("data")  # ends the run's analyses
            await _measure_busy_time(server)
            return seconds

        await measure_first_frame(0)
        alone, after, stop_times = [], [], []
        for seed in range(1, 4):
            alone.append(await measure_first_frame(seed))
            await abandon_runs(seed)
            after.append(await measure_first_frame(100 + seed))
            await abandon_runs(100 + seed)
            stop_times.append(await _measure_busy_time(server))
    return [
        Measurement("5,000 nodes: first frame, alone", np.median(alone), "s"),
        Measurement("… after another client abandons two runs on 20,000 rows", np.median(after), "s"),
        Measurement("Closed tab → idle workers, slowest of 3", max(stop_times), "s"),
    ]


async def _measure_busy_time(server: psutil.Process) -> float:
    """Return the seconds until the descendants of `server` use no CPU time for three consecutive samples."""

    def get_cpu_times() -> dict[int, float]:
        cpu_times = {}
        for process in server.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                cpu_times[process.pid] = sum(process.cpu_times()[:2])
        return cpu_times

    start_time = last_busy_time = time.perf_counter()
    previous_times = get_cpu_times()
    while time.perf_counter() - last_busy_time < 3 * _CPU_SAMPLE_SECONDS:
        await asyncio.sleep(_CPU_SAMPLE_SECONDS)
        if (cpu_times := get_cpu_times()) != previous_times:
            previous_times, last_busy_time = cpu_times, time.perf_counter()
    return last_busy_time - start_time


async def _measure_latency(base_url: str) -> list[Measurement]:
    async with connect_clients(base_url, NUM_CLIENTS + 1) as (heavy_client, *clients):
        latencies = await _move_sliders(clients, 0)
        measurements = [_summarize_latencies("30 clients moving sliders", latencies)]
        await heavy_client.open("gl-gnn?data=circles&size=20000&noise_features=48&epochs=1000")
        measurements.append(
            _summarize_latencies("… while another trains on 20,000 rows", await _move_sliders(clients, 100))
        )
        leaked_run_count = sum(
            len(first.run_keys & second.run_keys) for first, second in itertools.combinations(clients, 2)
        )
        measurements.append(Measurement("Runs shown to a client that did not request them", leaked_run_count))
        await heavy_client.open("?data=karate")
        measurements += await _open_shared_link(clients)
        errors = [
            error for client in (heavy_client, *clients) for error in client.crashes + client.error_messages
        ]
        return [*measurements, Measurement("Errors shown", len(errors), "", "".join(errors[:1]))]


async def _move_sliders(clients: list[SimulatedClient], first_seed: int) -> list[float]:
    async def simulate_client(index: int, client: SimulatedClient) -> list[float]:
        await asyncio.sleep(random.Random(index).uniform(0, MOVE_INTERVAL_SECONDS))
        latencies = []
        for move in range(NUM_MOVES):
            start_time = time.perf_counter()
            path, (slider, *values) = _PAGES[(index + move // 4) % len(_PAGES)]
            if move % 4 == 0:
                await client.open(f"{path}&seed={first_seed + index}")
            else:
                latencies.append(await client.move_slider(slider, values[move % 4 - 1]))
            await asyncio.sleep(start_time + MOVE_INTERVAL_SECONDS - time.perf_counter())
        return latencies

    latencies = await asyncio.gather(*itertools.starmap(simulate_client, enumerate(clients)))
    return list(itertools.chain(*latencies))


async def _open_shared_link(clients: list[SimulatedClient]) -> list[Measurement]:
    """All the clients open the same link at once, so here they do share their runs."""
    start_time = time.perf_counter()
    latencies = await asyncio.gather(*(client.open("compare?data=communities") for client in clients))
    while not all(any(answer in client.text for answer in _ANSWERS) for client in clients):
        await asyncio.sleep(0.5)
        if time.perf_counter() - start_time > 300:
            break
    total_seconds = time.perf_counter() - start_time
    name = "All 30 ask “Does the graph help?” at once"
    return [
        Measurement(f"{name}: first frame, slowest", max(latencies), "s"),
        Measurement("… last answer", total_seconds, "s"),
    ]


def _summarize_latencies(name: str, latencies: list[float]) -> Measurement:
    note = f"median {np.median(latencies):.2f} s, {len(latencies)} moves"
    return Measurement(f"{name}: first frame, 95th percentile", np.quantile(latencies, 0.95), "s", note)


async def _measure_memory_growth(base_url: str, server: psutil.Process) -> Measurement:
    async def measure_memory_after(seeds: range) -> int:
        for seed in seeds:
            await client.open(f"?data=communities&epochs=40&seed={seed}")
            await client.finished.wait()
        return _sum_memory(server, "pss" if psutil.LINUX else "rss")

    async with connect_clients(base_url, 1) as (client,):
        initial_bytes = await measure_memory_after(range(MAX_CACHED_RUNS + 50))
        final_bytes = await measure_memory_after(range(1000, 1500))
    note = f"{initial_bytes / 1e6:.0f} MB to {final_bytes / 1e6:.0f} MB, workers included"
    return Measurement("500 retrains: growth of memory", 100 * (final_bytes / initial_bytes - 1), "%", note)
