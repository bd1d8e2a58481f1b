"""Regression data sets that need no download."""

import numpy as np

from explorer.data.dataset import Dataset, create_dataset
from explorer.data.transforms.knn import build_knn_edges


def generate_weather(num_nodes: int = 300, /) -> Dataset:
    """Return noisy samples of smooth spatial fields, so that averaging over neighbors reduces the noise."""
    rng = np.random.default_rng(0)
    positions = rng.random((num_nodes, 2))
    east, north = positions.T
    altitude = np.sin(7 * east) * np.cos(5 * north)
    sunshine = np.cos(4 * (east + north))
    wind = np.sin(6 * (north - east))
    temperature = 14 - 5 * altitude + 3 * sunshine - 4 * wind**2 + rng.normal(0, 0.5, num_nodes)
    readings = np.column_stack([altitude, sunshine, wind]) + rng.normal(0, 0.3, (num_nodes, 3))
    mast_height = rng.standard_normal(num_nodes)
    return create_dataset(
        "weather",
        np.column_stack([readings, mast_height]),
        temperature,
        ["altitude", "sunshine", "wind", "mast height"],
        label_name="temperature",
        node_noun="station",
        edge_index=build_knn_edges(positions, 4),
        generator_parameters={"size": num_nodes},
        generator=generate_weather,
        description="Generated weather stations, joined to their nearest neighbours. Mast height is noise.",
    )


def load_diabetes() -> Dataset:
    from sklearn import datasets  # deferred: the import takes over a second

    table = datasets.load_diabetes(scaled=False)
    return create_dataset(
        "diabetes",
        table.data,
        table.target,
        list(table.feature_names),
        label_name="progression",
        node_noun="row",
        description="442 patients, ten measurements, and their diabetes a year later (Efron et al., 2004).",
    )
