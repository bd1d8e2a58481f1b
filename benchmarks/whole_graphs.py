"""Whole-graph models with default settings, beside baselines without message passing.

`GNN_EXPLORER_GRAPH_DIRECTORY` names a directory with the TU data set `ENZYMES`, and with MoleculeNet's
`BBBP.csv` and `delaney-processed.csv`.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import explorer
from benchmarks.measurement import Measurement, train_seeds
from explorer.analysis.baselines import compute_baseline_scores
from explorer.config import MODELS
from explorer.data.dataset import TEST, Dataset
from explorer.training.classification_metrics import Scorer
from explorer.training.run import Run

# Model → seed counts on a small and on a large collection. The baselines use the first model's splits.
SEED_COUNTS = {"graphnet": (10, 3), "gcn": (3, 1), "gat": (3, 1), "gin": (3, 1)}
_MAX_SMALL_NODE_COUNT = 10_000


def run_benchmark() -> Iterator[Measurement]:
    directory = Path(os.environ["GNN_EXPLORER_GRAPH_DIRECTORY"])
    solubility = "measured log solubility in mols per litre"
    cases: dict[str, tuple[Dataset, str | None]] = {  # the data, and a metric other than the run's own
        "ENZYMES accuracy": (explorer.load(directory / "ENZYMES"), None),
        "BBBP ROC AUC": (explorer.load(directory / "BBBP.csv", label="BBBP"), "roc_auc"),
        "ESOL R²": (explorer.load(directory / "delaney-processed.csv", label=solubility), None),
        "MUTAG accuracy": (explorer.load("mutag"), None),
    }
    for model_index, (model, (small_count, large_count)) in enumerate(SEED_COUNTS.items()):
        for name, (dataset, metric) in cases.items():
            seed_count = small_count if dataset.num_nodes <= _MAX_SMALL_NODE_COUNT else large_count
            runs = train_seeds(dataset, model, range(seed_count))
            scores = 100 * np.array([_compute_test_score(run, metric) for run in runs])
            notes = [f"± {scores.std():.1f}", f"{seed_count} seeds"] if seed_count > 1 else ["1 seed"]
            if model_index == 0:
                notes += _describe_baselines(runs, metric)
            yield Measurement(f"{name}, {MODELS[model].label}", float(scores.mean()), "%", "; ".join(notes))


def _compute_test_score(run: Run, metric: str | None) -> float:
    if metric is None:
        return run.test
    rows = run.data.get_split_indices(TEST)
    scorer = Scorer.from_data(run.data, metric)
    return scorer.compute_score(run.get_snapshot().outputs[rows], run.data.labels[rows], None)


def _describe_baselines(runs: list[Run], metric: str | None) -> list[str]:
    scores = defaultdict(list)
    for run in runs:
        spec = run.dataset.create_spec(metric=metric) if metric else run.spec
        for name, score in compute_baseline_scores(run.data, spec).items():
            scores[name].append(score)
    return [f"{name.lower()} {100 * np.mean(values):.1f}" for name, values in scores.items()]
