"""A benchmark result, and the training helpers that the sections share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.data.dataset import Dataset
from explorer.training.run import Run, train_in_process

SEEDS = range(10)


@dataclass(frozen=True)
class Measurement:
    name: str
    value: float
    unit: str = ""
    note: str = ""  # baselines, standard deviation

    def format_row(self) -> str:
        """Return a Markdown table row, with `value` rounded to three significant digits."""
        rounded = float(f"{self.value:.3g}")
        quantity = f"{rounded:g} {self.unit}".strip()
        return f"| {self.name} | {quantity} | {self.note} |"


def train_seeds(dataset: Dataset, model: str, seeds: Iterable[int] = SEEDS, **settings: Any) -> list[Run]:
    specs = (dataset.create_spec(model, seed=seed, **settings) for seed in seeds)
    return [train_in_process(dataset, spec, all_snapshots=False) for spec in specs]


def compute_mean_test_score(runs: Iterable[Run]) -> float:
    """Return the mean test score in percent."""
    return 100 * float(np.mean([run.test for run in runs]))


def format_test_std(runs: Iterable[Run]) -> str:
    """Return "± x", the standard deviation of the test scores in percentage points."""
    return f"± {100 * np.std([run.test for run in runs]):.1f}"
