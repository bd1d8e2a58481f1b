"""GL-GNN's balanced accuracy on tables with a rare class, beside class-weighted logistic regression.

GNN_EXPLORER_TABLES names a directory that holds `oil_spill.csv.gz`, whose class column is `label`.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

import explorer
from benchmarks.measurement import Measurement, compute_mean_test_score, format_test_std, train_seeds
from explorer.data.dataset import TEST, TRAIN, Dataset, create_dataset
from explorer.training.run import Run

NUM_ROWS, NUM_COLUMNS, NUM_INFORMATIVE = 2000, 20, 5
REAL_SEEDS, GENERATED_SEEDS = range(5), range(3)


def run_benchmark() -> Iterator[Measurement]:
    oil_spill = explorer.load(Path(os.environ["GNN_EXPLORER_TABLES"]) / "oil_spill.csv.gz", label="label")
    yield _summarize_runs("oil_spill", train_seeds(oil_spill, "glgnn", REAL_SEEDS))
    for kind, generate in (("linear", generate_linear_table), ("clustered", generate_clustered_table)):
        for fraction in (0.02, 0.1):
            runs = [train_seeds(generate(fraction, seed), "glgnn", [seed])[0] for seed in GENERATED_SEEDS]
            yield _summarize_runs(f"{kind}, {fraction:.0%} rare", runs)


def generate_linear_table(rare_fraction: float, seed: int) -> Dataset:
    """Return two Gaussians with the same covariance, for which logistic regression is the correct model."""
    labels = np.arange(NUM_ROWS) < rare_fraction * NUM_ROWS
    features = np.random.default_rng(seed).normal(size=(NUM_ROWS, NUM_COLUMNS))
    features[labels, :NUM_INFORMATIVE] += 1
    return _create_table(features, labels)


def generate_clustered_table(rare_fraction: float, seed: int) -> Dataset:
    features, labels = make_classification(
        NUM_ROWS,
        NUM_COLUMNS,
        n_informative=NUM_INFORMATIVE,
        weights=[1 - rare_fraction],
        flip_y=0,
        random_state=seed,
    )
    return _create_table(features, labels)


def _create_table(features: np.ndarray, labels: np.ndarray) -> Dataset:
    columns = [f"x{index}" for index in range(NUM_COLUMNS)]
    return create_dataset("generated", features, labels, columns, classes=("common", "rare"))


def score_logistic_regression(run: Run) -> float:
    data = run.data
    train_rows, rows = data.get_split_indices(TRAIN), data.get_split_indices(TEST)
    estimator = LogisticRegression(class_weight="balanced", max_iter=1000)
    estimator.fit(data.features[train_rows], data.labels[train_rows])
    return balanced_accuracy_score(data.labels[rows], estimator.predict(data.features[rows]))


def _summarize_runs(name: str, runs: list[Run]) -> Measurement:
    baseline = 100 * np.array([score_logistic_regression(run) for run in runs])
    differences = pd.Series([100 * run.test for run in runs] - baseline)
    note = (
        f"{format_test_std(runs)}; logistic regression {baseline.mean():.1f}; "
        f"difference {differences.mean():+.1f}, standard error {differences.sem():.1f}"
    )
    return Measurement(name, compute_mean_test_score(runs), "%", note)
