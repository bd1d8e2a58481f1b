"""Test accuracy of the fixed-graph models with default settings, on the citation graphs' public splits."""

from collections.abc import Iterator

from benchmarks.measurement import Measurement, compute_mean_test_score, format_test_std, train_seeds
from explorer.config import MODELS, RunSpec
from explorer.data.datasets.registry import load_builtin

CASES = [
    ("gcn", "cora"),
    ("gcn", "citeseer"),
    ("gat", "cora"),
    ("gat", "citeseer"),
    ("sage", "cora"),
    ("mlp", "cora"),
    ("mlp", "citeseer"),
]


def run_benchmark() -> Iterator[Measurement]:
    for model, name in CASES:
        runs = train_seeds(load_builtin(name), model)
        note = f"{format_test_std(runs)} over {len(runs)} seeds"
        if runs[0].spec.has(RunSpec.fanout):
            note += f", fan-out {runs[0].spec.fanout}"
        yield Measurement(f"{MODELS[model].label}, {name.title()}", compute_mean_test_score(runs), "%", note)
