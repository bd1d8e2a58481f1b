"""GL-GNN's test accuracy with default settings, and that of baselines on the same splits."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.heterophily import train_splits
from benchmarks.measurement import Measurement, compute_mean_test_score, format_test_std, train_seeds
from explorer.analysis.baselines import compute_baseline_scores
from explorer.config import RunSpec
from explorer.data.datasets.registry import load_builtin
from explorer.training.run import Run

CASES: list[tuple[str, str, dict[str, Any]]] = [  # title, data set, settings
    ("Wine", "wine", {}),
    ("Cancer", "cancer", {}),
    ("Digits", "digits", {}),
    ("Cora, without its graph", "cora", {"use_graph": False}),
    ("Citeseer, without its graph", "citeseer", {"use_graph": False}),
    ("Cora", "cora", {}),
    ("Citeseer", "citeseer", {}),
    ("Planted communities, with one random edge per real edge", "communities", {"noise_edges": 1}),
    ("Cora, with one random edge per real edge", "cora", {"noise_edges": 1}),
]


def run_benchmark() -> Iterator[Measurement]:
    for title, name, settings in CASES:
        runs = train_seeds(load_builtin(name), "glgnn", **settings)
        note = f"{format_test_std(runs)}; {describe_baselines(runs, **settings)}"
        yield Measurement(title, compute_mean_test_score(runs), "%", note)
    if "GNN_EXPLORER_GRAPH_DIRECTORY" in os.environ:
        glgnn_runs, gcn_runs = (train_splits("chameleon_filtered", model) for model in ("glgnn", "gcn"))
        note = f"GCN {compute_mean_test_score(gcn_runs):.1f}"
        yield Measurement("Chameleon (filtered)", compute_mean_test_score(glgnn_runs), "%", note)


def describe_baselines(runs: Sequence[Run], **settings: Any) -> str:
    """Return the mean scores of a linear model, a random forest and a GCN on the splits of `runs`."""
    scores_by_run = [compute_baseline_scores(run.data, run.spec) for run in runs]
    linear_model = "Logistic regression" if runs[0].data.classes else "Linear regression"
    means = {
        label: 100 * float(np.mean([scores[name] for scores in scores_by_run]))
        for label, name in (("linear", linear_model), ("forest", "Random forest"))
    }
    gcn_runs = [train_seeds(run.dataset, "gcn", [run.spec.seed], **settings)[0] for run in runs]
    means["kNN-GCN" if gcn_runs[0].spec.has(RunSpec.knn) else "GCN"] = compute_mean_test_score(gcn_runs)
    return ", ".join(f"{label} {score:.1f}" for label, score in means.items())
