"""GL-GNN's feature selection on tables with known noise columns, mostly with few labels."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.measurement import SEEDS, Measurement, compute_mean_test_score, train_seeds
from benchmarks.selection_cases import compute_kept_fractions, generate_parity, generate_table
from explorer.data.datasets.registry import load_builtin
from explorer.training.run import Run


def run_benchmark() -> Iterator[Measurement]:
    for name in ("wine", "cancer", "digits"):
        table = load_builtin(name)
        runs = train_seeds(table, "glgnn", noise_features=3 * len(table.columns))
        yield from _measure_selection(f"{name.title()} with three shuffled copies", runs)
        clean_score = compute_mean_test_score(train_seeds(table, "glgnn"))
        lost = clean_score - compute_mean_test_score(runs)
        yield Measurement("… accuracy lost", lost, "points", f"{clean_score:.1f} % without the copies")
    for name in ("xor", "circles"):
        runs = train_seeds(load_builtin(name), "glgnn", range(30), noise_features=8)
        yield Measurement(
            f"{load_builtin(name).name} among 8 noise columns", compute_mean_test_score(runs), "%"
        )
    for name, is_binary in (("bits", True), ("signs of normal columns", False)):
        runs = [train_seeds(generate_parity(seed, is_binary), "glgnn", [seed])[0] for seed in SEEDS]
        yield from _measure_selection(f"Parity of 3 {name}", runs)
    runs = _train_on_generated("wide")
    informative, noise = np.mean([compute_kept_fractions(run) for run in runs], axis=0)
    yield Measurement("200 rows × 5,000 columns: informative found", 20 * informative, "of 20")
    yield Measurement("… noise kept", 4980 * noise, "of 4,980")
    for name in (
        "correlated",
        "clustered",
        "heavy_tailed",
        "shared_factor",
        "imbalanced",
        "mixed_effects",
        "friedman",
    ):
        yield from _measure_selection(name.replace("_", " ").capitalize(), _train_on_generated(name))


def _train_on_generated(name: str) -> list[Run]:
    return [train_seeds(generate_table(name, seed), "glgnn", [seed])[0] for seed in SEEDS]


def _measure_selection(title: str, runs: Sequence[Run]) -> Iterator[Measurement]:
    informative, noise = 100 * np.mean([compute_kept_fractions(run) for run in runs], axis=0)
    yield Measurement(
        f"{title}: noise dropped", 100 - noise, "%", f"scores {compute_mean_test_score(runs):.1f}"
    )
    yield Measurement("… informative found", informative, "%")
