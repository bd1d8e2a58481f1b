"""Ablation of tuned GL-GNN: the effect of disabling one component at a time.

The results inform the model's design, so they use validation rows and separate seeds.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from benchmarks.measurement import Measurement, train_seeds
from benchmarks.selection_cases import compute_kept_fractions, generate_parity, generate_table
from explorer.data.dataset import Dataset
from explorer.data.datasets.registry import load_builtin

SEEDS = range(40, 43)
type Case = tuple[Callable[[int], Dataset], dict[str, Any]]


def _create_builtin_case(name: str, **settings: Any) -> Case:
    return lambda _: load_builtin(name), settings


FEW_LABELS = {
    "Wine": _create_builtin_case("wine", noise_features=39),
    "Cancer": _create_builtin_case("cancer", noise_features=90),
    "circles": _create_builtin_case("circles", noise_features=8),
    "heavy tails": (partial(generate_table, "heavy_tailed"), {}),
}
MANY_LABELS = {
    "mixed effects": (partial(generate_table, "mixed_effects"), {}),
    "Friedman": (partial(generate_table, "friedman"), {}),
    "parity": (partial(generate_parity, is_binary=False), {}),
}
GRAPHS = {
    "communities": _create_builtin_case("communities", noise_features=8, noise_edges=1),
    "Wisconsin": _create_builtin_case("wisconsin", labels_per_class=10),
}


def _disable_settings(*keys: str) -> list[dict[str, Any]]:
    return [{key: False} for key in keys]


PAPER_COMPONENTS = [*_disable_settings("append_labels", "hop_prior", "attention"), {"modules": 1}]
ABLATIONS = {
    "few labels": (
        FEW_LABELS,
        [
            *_disable_settings("borrow", "interactions", "distance", "rescale", "label_shares"),
            *({"selection_lr": 0}, {"consistency": 0}, {"propagation": "gcn"}),
            *PAPER_COMPONENTS,
        ],
    ),
    "many labels": (
        MANY_LABELS,
        [
            {"selection_lr": 0},
            {"sparsity": 0},
            {"label_vote": False},
            {"propagation": "gcn"},
            *PAPER_COMPONENTS,
        ],
    ),
    "graphs": (GRAPHS, _disable_settings("keep_given", "weigh_graphs", "doubt_edges")),
}


def run_benchmark() -> Iterator[Measurement]:
    for group, (cases, changes) in ABLATIONS.items():
        for change in changes:
            differences = np.array([_evaluate_case(name, **change) - _evaluate_case(name) for name in cases])
            score, noise, informative = differences.T
            note = ", ".join(f"{name} {points:+.1f}" for name, points in zip(cases, score, strict=True))
            note += (
                f"; noise dropped {np.nanmean(noise):+.1f}, informative found {np.nanmean(informative):+.1f}"
            )
            ((name, value),) = change.items()
            yield Measurement(f"{group}: `{name}={value}`".lower(), score.mean(), "points", note=note)


@cache
def _evaluate_case(case: str, **change: Any) -> np.ndarray:
    """Return, in percent, the final validation score, the noise dropped and the informative columns found."""
    create_dataset, settings = (FEW_LABELS | MANY_LABELS | GRAPHS)[case]
    results = []
    for seed in SEEDS:
        (run,) = train_seeds(
            _enlarge_validation_split(create_dataset(seed)), "glgnn", [seed], **settings, **change
        )
        informative_kept, noise_kept = compute_kept_fractions(run)
        results.append((run.curve("validation")[-1], 1 - noise_kept, informative_kept))
    return 100 * np.mean(results, axis=0)


def _enlarge_validation_split(data: Dataset) -> Dataset:
    """Validate on half the rows, because twenty cannot resolve a change of one percentage point."""
    if data.split_sizes is None or data.generator:
        return data
    return replace(data, split_sizes=(data.split_sizes[0], len(data.ids) // 2))
