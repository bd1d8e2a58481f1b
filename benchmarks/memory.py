"""Measured peak memory against the estimate, for every model, on sampled data sizes and settings."""

import multiprocessing
import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import psutil
from scipy import sparse

from benchmarks.measurement import Measurement
from explorer.config import InputError, RunSpec
from explorer.config.memory import estimate_peak_bytes
from explorer.config.registry import MODELS, get_setting_keys
from explorer.data.dataset import Dataset, create_dataset
from explorer.data.datasets.registry import load_builtin
from explorer.data.edges import to_undirected
from explorer.training.run import train_in_process

NUM_SAMPLES, MIN_BYTES, MAX_BYTES = 4, 0.5e9, 2e9
CHOICES = {
    "hidden": (8, 32, 128, 256, 512),
    "layers": (1, 2, 4, 16),
    "heads": (1, 4, 16),
    "dropout": (0.0, 0.5, 0.5),
    "knn": (5, 30),
    "k": (5, 20, 50),
    "modules": (1, 3, 8),
    "preset": ("tuned", "tuned", "plain"),
    "propagation": ("local", "appnp"),
    "aggregator": ("mean", "gcn", "pool", "lstm"),
    "aggregate": ("mean", "max"),
    "fanout": ("10", "all"),
    "batch_size": (2048, 100_000),
    "edge_hidden": (8, 128),
    "dimensions": (16, 128),
    **dict.fromkeys(("residual", "root_weight", "layer_norm"), (False, True)),
}


def run_benchmark() -> Iterator[Measurement]:
    rng = np.random.default_rng(0)
    for model, info in MODELS.items():
        ratios = []
        for _ in range(NUM_SAMPLES):
            dataset, spec = sample_run(model, rng)
            estimate = estimate_peak_bytes(dataset.metadata, spec, info.memory_factors)
            ratios.append(100 * measure_peak_bytes(dataset, spec) / estimate)
        note = f"the smallest of {NUM_SAMPLES} is {min(ratios):.0f} %"
        yield Measurement(f"{info.short_label}: the largest peak, of its estimate", max(ratios), "%", note)


def sample_run(model: str, rng: np.random.Generator) -> tuple[Dataset, RunSpec]:
    """Return a run of two epochs whose estimate is between `MIN_BYTES` and `MAX_BYTES`."""
    while True:
        dataset = sample_dataset(rng)
        for _ in range(5):
            task = str(rng.choice(MODELS[model].tasks))
            keys = [key for key in get_setting_keys(model, task) if key in CHOICES]
            settings = {key: CHOICES[key][rng.integers(len(CHOICES[key]))] for key in keys} | {"epochs": 2}
            with suppress(InputError):
                metadata = dataset.metadata
                spec = RunSpec.create(dataset.fingerprint, metadata, model, task, 0, settings, strict=False)
                if (
                    MIN_BYTES
                    < estimate_peak_bytes(metadata, spec, spec.model_info.memory_factors)
                    < MAX_BYTES
                ):
                    return dataset, spec


def sample_dataset(rng: np.random.Generator) -> Dataset:
    """Return a random table, graph, or collection of graphs with 25 nodes each."""
    num_nodes, num_features = rng.choice([3000, 15_000, 50_000]), rng.choice([10, 10, 100, 600])
    features = rng.random((num_nodes, num_features), dtype=np.float32)
    if rng.random() < 0.2:
        features = sparse.random_array((num_nodes, 5000), density=0.002, format="csr", rng=rng)
    classes = [str(index) for index in range(rng.choice([2, 10, 150]))]
    columns = [str(index) for index in range(features.shape[1])]
    dataset = create_dataset(
        "random", features, rng.integers(len(classes), size=num_nodes), columns, classes=classes
    )
    if (kind := rng.choice(["table", "graph", "graph", "collection"])) == "table":
        return dataset
    edge_index = rng.integers(num_nodes, size=(2, num_nodes * rng.choice([1, 5, 20])))
    if kind == "collection":
        edge_index[1] = edge_index[0] // 25 * 25 + edge_index[1] % 25
        graph_index, num_graphs = np.arange(num_nodes) // 25, num_nodes // 25
        dataset = replace(dataset, node_graph_index=graph_index, labels=dataset.labels[:num_graphs])
    return replace(dataset, edge_index=to_undirected(edge_index), has_graph=True)


def measure_peak_bytes(dataset: Dataset, spec: RunSpec) -> int:
    """Return the peak resident memory that the run adds to a new process. Linux only."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "explorer.training.loop", "torch_geometric"])
    with ProcessPoolExecutor(1, context) as executor:
        return executor.submit(_train_and_measure, dataset, spec).result()


def _train_and_measure(dataset: Dataset, spec: RunSpec) -> int:
    karate = load_builtin("karate")
    train_in_process(karate, karate.create_spec(spec.model, epochs=2))
    initial_bytes = psutil.Process().memory_info().rss
    train_in_process(dataset, spec)
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - initial_bytes
