"""Epoch time on Cora against PyG's layers, the snapshot overhead, and scaling to ten copies of Cora.

Everything runs on one thread and is timed in CPU time. An epoch is one step and one evaluation.
"""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks.costs import measure_interleaved, measure_training_cost
from benchmarks.measurement import Measurement
from explorer.data.dataset import Dataset, create_dataset
from explorer.data.datasets.registry import load_builtin
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.training.context import use_single_thread
from explorer.training.run import train_in_process

ARCHITECTURES = {  # name: model, settings
    "GCN, 16 hidden": ("gcn", {"hidden": 16, "dropout": 0.5}),
    "GAT, 8 heads × 8": ("gat", {"hidden": 8, "heads": 8, "dropout": 0.6}),
    "GraphSAGE mean, 64 hidden, unsampled": ("sage", {"hidden": 64, "dropout": 0.5, "fanout": "all"}),
}
EPOCHS, BASELINE_EPOCHS = 100, 8


def run_benchmark() -> Iterator[Measurement]:
    cora = load_builtin("cora")
    with use_single_thread(), warnings.catch_warnings(action="ignore"):
        yield from _compare_with_pyg(cora)
    for model in ("gcn", "gat", "sage"):
        jobs = [
            partial(train_in_process, cora, cora.create_spec(model), all_snapshots=enabled)
            for enabled in (True, False)
        ]
        with_snapshots, without_snapshots = measure_interleaved(jobs)
        overhead, note = (
            100 * (1 - without_snapshots / with_snapshots),
            f"a default run takes {with_snapshots:.2f} s",
        )
        yield Measurement(f"Snapshot overhead, {model.upper()} on Cora", overhead, "%", note)
    yield from _measure_scaling()


def _compare_with_pyg(cora: Dataset) -> Iterator[Measurement]:
    from benchmarks.pyg_baselines import EXAMPLE_VARIANT, TUNED_VARIANTS, build_epoch_function

    for name, (model, settings) in ARCHITECTURES.items():
        spec = cora.create_spec(model, epochs=EPOCHS, **settings)
        epochs = [
            build_epoch_function(preprocess_dataset(cora, spec), spec, *variant)
            for variant in (EXAMPLE_VARIANT, *TUNED_VARIANTS)
        ]
        jobs = [lambda epoch=epoch: [epoch() for _ in range(BASELINE_EPOCHS)] for epoch in epochs]
        seconds, *pyg_seconds = measure_interleaved(
            [partial(train_in_process, cora, spec, all_snapshots=False), *jobs]
        )
        seconds, example, tuned = (
            seconds / EPOCHS,
            pyg_seconds[0] / BASELINE_EPOCHS,
            min(pyg_seconds[1:]) / BASELINE_EPOCHS,
        )
        note = (
            f"{1000 * seconds:.1f} ms per epoch; PyG tuned {1000 * tuned:.1f}, example {1000 * example:.0f}"
        )
        yield Measurement(f"{name}, against tuned PyG", tuned / seconds, "×", note=note)


def _measure_scaling() -> Iterator[Measurement]:
    datasets = _replicate_cora(1), _replicate_cora(10)
    small, large = measure_interleaved(
        [partial(train_in_process, data, data.create_spec("gcn")) for data in datasets], num_rounds=3
    )
    yield Measurement("GCN on ten Coras, time against one", large / small, "×", f"{large:.1f} s")
    small, large = (measure_training_cost(data, "gcn").added_bytes for data in datasets)
    yield Measurement("GCN on ten Coras, memory against one", large / small, "×", f"{large / 1e6:.0f} MB")


def _replicate_cora(num_copies: int) -> Dataset:
    cora = load_builtin("cora")
    return create_dataset(
        f"{num_copies} Coras",
        sparse.vstack([cora.features] * num_copies).tocsr(),
        np.tile(cora.labels, num_copies),
        cora.columns,
        classes=cora.classes,
        edge_index=np.hstack([cora.edge_index + copy * len(cora.ids) for copy in range(num_copies)]),
        split=np.tile(cora.split, num_copies),
    )
