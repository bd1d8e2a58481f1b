"""Synthetic tables whose label is a known function of their columns."""

from collections.abc import Callable

import numpy as np

from explorer.data.dataset import Dataset, create_dataset


def generate_moons(row_count: int = 500, /) -> Dataset:
    rng = np.random.default_rng(0)
    labels, angles = np.arange(row_count) % 2, rng.uniform(0, np.pi, row_count)
    upper_arc = _compute_unit_vectors(angles)
    lower_arc = np.array([1, 0.5]) - upper_arc
    points = np.where(labels[:, None], lower_arc, upper_arc) + rng.normal(0, 0.1, (row_count, 2))
    description = "Two interlocking half-moons."
    return _create_table("moons", generate_moons, points, labels, ["x", "y"], ["upper", "lower"], description)


def generate_circles(row_count: int = 500, /) -> Dataset:
    rng = np.random.default_rng(0)
    labels, angles = np.arange(row_count) % 2, rng.uniform(0, 2 * np.pi, row_count)
    radii = np.where(labels, 0.5, 1)
    points = _compute_unit_vectors(angles) * radii[:, None] + rng.normal(0, 0.08, (row_count, 2))
    classes, description = ["outer", "inner"], "One ring inside another."
    return _create_table("circles", generate_circles, points, labels, ["x", "y"], classes, description)


def generate_xor(row_count: int = 500, /) -> Dataset:
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (row_count, 2))
    points, labels = signs + rng.normal(0, 0.35, (row_count, 2)), signs[:, 0] != signs[:, 1]
    classes = ["same sign", "opposite signs"]
    description = "Neither column is informative alone: the class is whether their signs differ."
    return _create_table("xor", generate_xor, points, labels, ["x", "y"], classes, description)


def generate_groups(row_count: int = 500, /) -> Dataset:
    """Return two groups of three columns. Each group measures one bit of the four-class label."""
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(row_count, 2))
    points = np.repeat(2 * bits - 1, 3, axis=1) + rng.normal(0, 0.8, (row_count, 6))
    columns = [f"{group}{number}" for group in "ab" for number in (1, 2, 3)]
    classes = ["low a, low b", "low a, high b", "high a, low b", "high a, high b"]
    description = "Two bits, a and b, give the class. Each is measured by three noisy columns."
    return _create_table("groups", generate_groups, points, bits @ [2, 1], columns, classes, description)


def _compute_unit_vectors(angles: np.ndarray) -> np.ndarray:
    x, y = np.cos(angles), np.sin(angles)
    return np.column_stack([x, y])


def _create_table(
    name: str,
    generator: Callable[[int], Dataset],
    points: np.ndarray,
    labels: np.ndarray,
    columns: list[str],
    classes: list[str],
    description: str,
) -> Dataset:
    row_count = len(points)
    return create_dataset(
        name,
        points,
        labels,
        columns,
        classes=classes,
        split_sizes=(round(0.12 * row_count), round(0.2 * row_count)),
        generator_parameters={"size": row_count},
        generator=generator,
        node_noun="row",
        description=description,
    )
