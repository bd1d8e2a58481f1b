"""Graphs without features, 10 % labels: the default model against label propagation.

Set GNN_EXPLORER_GRAPHS to labelled graph files of your own, separated as in PATH, to measure those too.
"""

import os
from collections.abc import Iterator

import numpy as np

from benchmarks.measurement import Measurement, compute_mean_test_score, train_seeds
from explorer.analysis.baselines import compute_baseline_scores
from explorer.data.dataset import Dataset, create_dataset
from explorer.data.edges import to_undirected
from explorer.data.readers import load_dataset


def generate_block_model(
    num_nodes: int, num_classes: int, degree: float, homophily: float, hubs: bool = False, seed: int = 0
) -> Dataset:
    """An edge is within a community with probability `homophily`. `hubs` gives heavy-tailed degrees."""
    rng = np.random.default_rng(seed)
    labels, community_size = np.arange(num_nodes) % num_classes, num_nodes // num_classes
    propensity = rng.pareto(2, community_size) + 1 if hubs else np.ones(community_size)
    num_edges = round(num_nodes * degree / 2)
    source, target = rng.choice(community_size, (2, num_edges), p=propensity / propensity.sum())
    source_class = rng.integers(num_classes, size=num_edges)
    target_class = (
        source_class + rng.integers(1, num_classes, num_edges) * (rng.random(num_edges) >= homophily)
    ) % num_classes
    edge_index = to_undirected(
        np.stack([source * num_classes + source_class, target * num_classes + target_class])
    )
    name = f"{num_nodes:,} nodes in {num_classes} communities, degree {degree:g}"
    if hubs:
        name += ", with hubs"
    return create_dataset(
        name,
        np.zeros((num_nodes, 0)),
        labels,
        [],
        classes=list(map(str, range(num_classes))),
        edge_index=edge_index,
    )


def run_benchmark() -> Iterator[Measurement]:
    graphs = [
        generate_block_model(1000, 4, 3, 0.85),
        generate_block_model(1000, 4, 6, 0.7),
        generate_block_model(2000, 20, 5, 0.8),
        generate_block_model(1000, 5, 4, 0.8, hubs=True),
    ]
    graphs += map(load_dataset, filter(None, os.environ.get("GNN_EXPLORER_GRAPHS", "").split(os.pathsep)))
    for graph in graphs:
        runs = train_seeds(graph, "gcn", label_share=0.1)
        baseline = 100 * float(
            np.mean([compute_baseline_scores(run.data, run.spec)["Label propagation"] for run in runs])
        )
        note = f"label propagation {baseline:.1f}"
        yield Measurement(graph.name, compute_mean_test_score(runs), "%", note=note)
