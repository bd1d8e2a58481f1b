"""Wall time of every page, the command and the library, on graphs of up to 27,000 nodes."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import TimeoutError as PageTimeout

import explorer
from benchmarks.browser import (
    NODE_PAGES,
    create_instrumented_page,
    launch_chromium,
    measure_click_latency,
    wait_until_idle,
)
from benchmarks.measurement import Measurement
from explorer.storage.uploads import store_upload
from tests.browser.driver import COMMAND, AppPage, start_server

NUM_NODES = 27_000
EPOCHS = 20
TIMEOUT_SECONDS = 25
SHAPES = {
    "dense features": {"num_columns": 200},
    "a huge hub": {"hub_degree": 20_000},
    "many components": {"component_size": 9},
    "many classes": {"num_classes": 150},
}
PAGES = NODE_PAGES | {"gl-gnn": "GL-GNN", "compare": "Compare"}


def run_benchmark() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory, launch_chromium() as browser:
        os.environ["GNN_EXPLORER_UPLOADS"] = directory
        sources = {"karate": ["karate"], "Cora": ["cora"]}
        sources |= {name: _write_graph(Path(directory) / name, **shape) for name, shape in SHAPES.items()}
        explorer.train("karate", epochs=1)  # exclude import time from the library's measurement
        with start_server() as server:
            app = create_instrumented_page(browser, server.url)
            wait_until_idle(app.open())
            for name, (data, *edges) in sources.items():
                dataset = explorer.load(data, edges=edges[-1] if edges else None)
                yield _measure_call(f"{name}: GCN in Python", explorer.train, dataset)
                yield _measure_call(
                    f"{name}: GCN by command", subprocess.check_output, [COMMAND, "train", data, *edges]
                )
                yield from _measure_pages(app, name, store_upload(dataset) if edges else data)


def _write_graph(
    stem: Path,
    num_columns: int = 16,
    num_classes: int = 5,
    hub_degree: int = 0,
    component_size: int = NUM_NODES,
) -> list[str]:
    """Write a homophilous graph with two edges per node, and return its command-line arguments."""
    rng, nodes = np.random.default_rng(1), np.arange(NUM_NODES)
    labels = (
        nodes // 9 % num_classes if component_size < NUM_NODES else rng.integers(num_classes, size=NUM_NODES)
    )
    order = np.lexsort(
        (rng.random(NUM_NODES), np.where(rng.random(NUM_NODES) < 0.1, 0, labels), nodes // component_size)
    )
    source = np.tile(nodes, 2)
    target = (
        source // component_size * component_size
        + (source + rng.integers(1, 100, len(source))) % component_size
    )
    edges = np.hstack(
        [order[np.stack([source, target])], np.stack([np.zeros(hub_degree, int), nodes[1 : hub_degree + 1]])]
    )
    features = 0.5 * rng.normal(size=(num_classes, num_columns))[labels] + rng.normal(
        size=(NUM_NODES, num_columns)
    )
    table = pd.DataFrame(features.round(3)).add_prefix("x").assign(id=nodes, label=[f"c{n}" for n in labels])
    table.to_csv(f"{stem}.csv", index=False)
    pd.DataFrame(edges.T, columns=["source", "target"]).to_csv(f"{stem} edges.csv", index=False)
    return [f"{stem}.csv", "--edges", f"{stem} edges.csv"]


def _measure_call(name: str, function: Callable[..., object], argument: object) -> Measurement:
    start_time = time.perf_counter()
    function(argument)
    return Measurement(name, time.perf_counter() - start_time, "s")


def _measure_pages(app: AppPage, name: str, data: str) -> Iterator[Measurement]:
    for url_path, title in PAGES.items():
        start_time = time.perf_counter()
        app.open(f"{url_path}?data={data}&epochs={EPOCHS}").page.wait_for_selector("[data-run]")
        first = time.perf_counter() - start_time
        create_measurement = partial(
            Measurement, f"{name}: {title}, from loading the page to its first frame", first, "s"
        )
        try:
            app.page.wait_for_selector("[data-state=done]", timeout=1000 * TIMEOUT_SECONDS)
        except PageTimeout:
            yield create_measurement(note=f"still training {TIMEOUT_SECONDS} s later")
            continue
        note = f"{EPOCHS} epochs after {time.perf_counter() - start_time:.1f} s"
        if url_path in NODE_PAGES:
            wait_until_idle(app)
            note += f"; a click's panels in {measure_click_latency(app, 1):.0f} ms"
        yield create_measurement(note=note)
