"""Synthetic tables with known informative columns, each with a different kind of noise."""

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.data.dataset import Dataset, create_dataset
from explorer.training.run import Run

type Rng = np.random.Generator
NUM_ROWS, NUM_LABELS = 500, 60


def build_table(
    informative: np.ndarray, noise: np.ndarray, labels: np.ndarray, num_train: int | None = NUM_LABELS
) -> Dataset:
    """Columns are named `informative 1`, …, `noise 1`, …. With `num_train=None` the split is 60/20/20."""
    columns = [
        f"{kind} {n + 1}"
        for kind, x in (("informative", informative), ("noise", noise))
        for n in range(x.shape[1])
    ]
    classes = [] if labels.dtype.kind == "f" else [str(label) for label in range(labels.max() + 1)]
    sizes = None if num_train is None else (num_train, len(labels) // 5)
    return create_dataset(
        "table", np.hstack([informative, noise]), labels, columns, classes=classes, split_sizes=sizes
    )


def generate_informative(
    rng: Rng, class_priors: tuple[float, ...] = (1 / 3,) * 3, num_columns: int = 8
) -> tuple[np.ndarray, np.ndarray]:
    """Return informative columns and labels. Each column shifts one class by 1 to 2 standard deviations."""
    labels = rng.choice(len(class_priors), NUM_ROWS, p=class_priors)
    is_shifted = labels[:, None] == np.arange(num_columns) % len(class_priors)
    return rng.normal(size=(NUM_ROWS, num_columns)) + is_shifted * np.linspace(1, 2, num_columns), labels


def generate_correlated(rng: Rng) -> Dataset:
    informative, labels = generate_informative(rng)
    factors = np.repeat(rng.normal(size=(NUM_ROWS, 3)), 10, axis=1)
    return build_table(informative, factors + 0.5 * rng.normal(size=(NUM_ROWS, 30)), labels)


def generate_clustered(rng: Rng) -> Dataset:
    informative, labels = generate_informative(rng)
    centers = 2 * rng.normal(size=(4, 30))
    return build_table(
        informative, centers[rng.integers(4, size=NUM_ROWS)] + rng.normal(size=(NUM_ROWS, 30)), labels
    )


def generate_heavy_tailed(rng: Rng) -> Dataset:
    informative, labels = generate_informative(rng)
    informative += 0.3 * rng.standard_cauchy(informative.shape)
    noise = np.hstack([rng.standard_cauchy((NUM_ROWS, 15)), rng.lognormal(0, 2, (NUM_ROWS, 15))])
    return build_table(informative, noise, labels)


def generate_shared_factor(rng: Rng) -> Dataset:
    """One informative column also loads on the noise's latent factor, which links the two groups."""
    informative, labels = generate_informative(rng)
    factor = rng.normal(size=(NUM_ROWS, 1))
    informative = np.hstack([informative, informative[:, -1:] + factor])
    return build_table(informative, factor + 0.7 * rng.normal(size=(NUM_ROWS, 20)), labels)


def generate_imbalanced(rng: Rng) -> Dataset:
    """Imbalanced classes, duplicated informative columns, and rare binary and constant noise."""
    informative, labels = generate_informative(rng, (0.85, 0.15), 6)
    noise = [rng.random((NUM_ROWS, 20)) < 0.02, np.ones((NUM_ROWS, 2)), rng.normal(size=(NUM_ROWS, 8))]
    return build_table(np.hstack([informative, informative[:, -2:]]), np.hstack(noise), labels)


def generate_wide(rng: Rng) -> Dataset:
    labels = np.arange(200) % 2
    return build_table(
        rng.normal(size=(200, 20)) + labels[:, None], rng.normal(size=(200, 4980)), labels, 120
    )


def generate_mixed_effects(rng: Rng) -> Dataset:
    """Many labels; skewed and binary columns; linear, quadratic and interaction effects."""
    x = rng.normal(size=(1000, 30))
    score = 1.5 * x[:, 0] + x[:, 1] + 1.5 * (x[:, 2] > 0) + 1.5 * x[:, 3] * x[:, 4] + x[:, 5] ** 2
    x[:, 1::5], x[:, 2::5] = np.exp(x[:, 1::5]), x[:, 2::5] > 0
    return build_table(x[:, :6], x[:, 6:], (score + 0.5 * rng.normal(size=1000) > 1.5).astype(int), None)


def generate_friedman(rng: Rng) -> Dataset:
    """Friedman's first regression problem."""
    x = rng.random((NUM_ROWS, 25))
    target = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return build_table(x[:, :5], x[:, 5:], target + rng.normal(size=NUM_ROWS), None)


GENERATORS: dict[str, Callable[[Rng], Dataset]] = {
    "correlated": generate_correlated,
    "clustered": generate_clustered,
    "heavy_tailed": generate_heavy_tailed,
    "shared_factor": generate_shared_factor,
    "imbalanced": generate_imbalanced,
    "wide": generate_wide,
    "mixed_effects": generate_mixed_effects,
    "friedman": generate_friedman,
}


def generate_parity(seed: int, is_binary: bool) -> Dataset:
    """The parity of the signs of 3 columns, among 7 noise columns, with 120 training labels."""
    x = np.random.default_rng(seed).normal(size=(200, 10))
    x = np.sign(x) if is_binary else x
    return build_table(x[:, :3], x[:, 3:], (x[:, :3] > 0).sum(axis=1) % 2, None)


def generate_table(name: str, seed: int) -> Dataset:
    return GENERATORS[name](np.random.default_rng(seed))


def get_column_masks(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the informative and the noise columns. A constant column is in neither."""
    noise = np.array([column.startswith("noise ") for column in run.data.columns])
    features: Any = run.data.features
    ranges = features.max(axis=0) - features.min(axis=0)
    is_varying = (ranges.toarray() if run.data.is_sparse else ranges) > 0
    return is_varying & ~noise, is_varying & noise


def compute_kept_fractions(run: Run) -> tuple[float, float]:
    """Return the fractions of the informative columns found and of the noise columns kept (NaN if none).

    An informative column that is dropped as redundant counts as found.
    """
    reasons, (informative, noise) = run.get_snapshot().record.drop_reasons, get_column_masks(run)
    is_found, is_kept = np.isin(reasons, ["", "redundant"]), reasons == ""
    return float(is_found[informative].mean()), float(is_kept[noise].mean()) if noise.any() else np.nan
