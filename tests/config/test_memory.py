from dataclasses import replace

import pytest

from explorer.config import MODELS, RunSpec
from explorer.config.memory import estimate_peak_bytes
from explorer.data.datasets.registry import load_builtin

TALL_GRAPH = {"num_nodes": 15_000, "num_edges": 200_000, "num_features": 10, "num_classes": 150}
SMALL_GRAPH = {"num_nodes": 3000, "num_edges": 15_000, "num_features": 100, "num_classes": 10}
COLLECTION = {"num_nodes": 3000, "num_edges": 11_835, "num_features": 10, "num_classes": 10}
LARGE_GRAPH = {"num_nodes": 50_000, "num_edges": 1_000_000, "num_features": 10, "num_classes": 150}


# The peaks are from `benchmarks.memory.measure_peak_bytes`.
@pytest.mark.parametrize(
    ("data", "counts", "model", "settings", "measured_bytes"),
    [
        ("karate", TALL_GRAPH, "gatv2", {"hidden": 8, "heads": 1, "layers": 2}, 1.69e9),
        ("motifs", COLLECTION, "gatv2", {"hidden": 128, "heads": 4, "layers": 1}, 0.95e9),
        ("karate", SMALL_GRAPH, "graphnet", {"hidden": 128, "edge_hidden": 128, "layers": 16}, 2.02e9),
        ("karate", LARGE_GRAPH, "mpnn", {"hidden": 32, "layers": 16, "aggregate": "max"}, 1.95e9),
    ],
)
def test_estimate_bounds_measured_peak(data, counts, model, settings, measured_bytes):
    metadata = replace(load_builtin(data).metadata, is_sparse=False, **counts)
    spec = RunSpec.create("", metadata, model, None, 0, settings)
    estimate = estimate_peak_bytes(metadata, spec, MODELS[model].memory_factors)
    assert measured_bytes < estimate < 3 * measured_bytes
