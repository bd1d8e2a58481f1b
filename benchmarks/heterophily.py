"""The fixed-graph models' defaults on graphs that are not citation networks.

`GNN_EXPLORER_GRAPH_DIRECTORY` names a directory with `minesweeper.npz` and `chameleon_filtered.npz`
(Platonov et al., 2023).
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.measurement import Measurement, train_seeds
from explorer.config import MODELS
from explorer.data.dataset import TEST, Dataset
from explorer.data.datasets.registry import load_builtin
from explorer.data.readers import load_dataset
from explorer.training.run import Run

SPLIT_COUNT = 3


def load_split(name: str, split_index: int) -> Dataset:
    """Return the graph with one of its published splits."""
    path = Path(os.environ["GNN_EXPLORER_GRAPH_DIRECTORY"]) / f"{name}.npz"
    return load_dataset(path, split_column=f"split {split_index}")


def train_splits(name: str, model: str, **settings: Any) -> list[Run]:
    if name == "wisconsin":  # each seed draws a split
        return train_seeds(load_builtin(name), model, range(SPLIT_COUNT), **settings)
    datasets = [load_split(name, index) for index in range(SPLIT_COUNT)]
    return [train_seeds(dataset, model, [seed], **settings)[0] for seed, dataset in enumerate(datasets)]


def compute_score(run: Run, split: int = TEST) -> float:
    """Return ROC AUC for two classes, and otherwise accuracy, in percent."""
    rows = run.data.get_split_indices(split)
    labels, probabilities = run.data.labels[rows], run.get_snapshot().outputs[rows]
    if probabilities.shape[1] == 2:
        return 100 * roc_auc_score(labels, probabilities[:, 1])
    return 100 * float(np.mean(probabilities.argmax(axis=1) == labels))


def run_benchmark() -> Iterator[Measurement]:
    names = ["minesweeper", "chameleon_filtered"] if "GNN_EXPLORER_GRAPH_DIRECTORY" in os.environ else []
    for name in [*names, "wisconsin"]:
        for model in ("gcn", "gat"):
            scores = [compute_score(run) for run in train_splits(name, model)]
            note = f"± {np.std(scores):.1f} over {len(scores)} splits"
            yield Measurement(f"{MODELS[model].label}, {name}", float(np.mean(scores)), "%", note)
