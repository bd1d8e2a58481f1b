"""GL-GNN on large data: its cost, and the approximate search's recall and effect on accuracy."""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import torch
from sklearn.datasets import make_classification

from benchmarks.costs import measure_training_cost
from benchmarks.measurement import Measurement
from benchmarks.selection_cases import build_table
from explorer.data.dataset import Dataset, create_dataset
from explorer.data.datasets.registry import load_builtin
from explorer.data.edges import to_undirected
from explorer.data.transforms.knn import find_nearest_neighbors, find_neighbors_within
from explorer.models.glgnn import GLGNN
from explorer.models.glgnn.extensions import candidates
from explorer.training.context import ModelContext
from explorer.training.run import Run, train_in_process

NUM_SAMPLED_ROWS = 200


def run_benchmark() -> Iterator[Measurement]:
    yield from measure_costs()
    yield from measure_recall()


def measure_costs() -> Iterator[Measurement]:
    for name, dataset in (
        ("5,000 × 40", generate_table(5000, 40)),
        ("20,000 × 40", generate_table(20_000, 40)),
        ("20,000 × 40 with 100 labels", generate_table(20_000, 40, num_train=100)),
        ("50,000 × 40", generate_table(50_000, 40)),
        ("50,000 × 20 with a million edges and a hub", generate_hub_graph(50_000, 1_000_000)),
    ):
        cost = measure_training_cost(dataset, "glgnn")
        yield Measurement(name, cost.cpu_seconds, "s", note=f"peak memory {cost.peak_bytes / 1e9:.2f} GB")


def measure_recall() -> Iterator[Measurement]:
    features = generate_table(20_000, 20).features
    rows = np.arange(NUM_SAMPLED_ROWS)
    expected = find_nearest_neighbors(features[rows], features, 8, rows)
    recall = compute_recall(find_neighbors_within(features, 8)[rows], expected)
    yield Measurement("Recall of a kNN graph, 20,000 × 20", 100 * recall, "%")

    x, labels = make_classification(10_000, 30, n_informative=10, n_classes=4, random_state=0)
    for name, dataset, settings in (
        ("10,000 × 40", generate_table(10_000, 40), {}),
        ("10,000 × 30 in clusters, 100 labels", build_table(x, x[:, :0], labels, 100), {}),
        ("Cora without its graph", load_builtin("cora"), {"use_graph": False}),
    ):
        runs, spec = [], dataset.create_spec("glgnn", **settings)
        for max_exact_rows in (0, dataset.num_nodes):
            with patch.object(candidates, "MAX_EXACT_ROWS", max_exact_rows):
                runs.append(train_in_process(dataset, spec, all_snapshots=False))
        approximate, exact = (100 * run.scores[run.best_epoch].test for run in runs)
        note = f"accuracy {approximate:.1f} %, against {exact:.1f} % with exact search"
        yield Measurement(f"Recall, {name}", 100 * measure_learned_recall(runs[0]), "%", note=note)


def generate_table(num_rows: int, num_columns: int, num_train: int | None = None) -> Dataset:
    """Five Gaussian classes in 20 columns, followed by noise columns."""
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=num_rows)
    informative = rng.normal(size=(5, 20))[labels] + 2 * rng.normal(size=(num_rows, 20))
    return build_table(informative, rng.normal(size=(num_rows, num_columns - 20)), labels, num_train)


def generate_hub_graph(num_nodes: int, num_edges: int) -> Dataset:
    """A random graph in which node 0 is adjacent to every other node."""
    table, rng = generate_table(num_nodes, 20), np.random.default_rng(0)
    edge_index = rng.integers(num_nodes, size=(2, num_edges))
    edge_index[:, : num_nodes - 1] = np.zeros(num_nodes - 1), np.arange(1, num_nodes)
    columns, classes = table.columns, table.classes
    return create_dataset(
        "graph", table.features, table.labels, columns, classes=classes, edge_index=to_undirected(edge_index)
    )


@torch.no_grad()
def measure_learned_recall(run: Run) -> float:
    """Return the fraction of the best-scoring rows, among all rows, that the final graphs hold."""
    context = ModelContext(run.dataset, run.spec, run.get_snapshot().weights)
    model = context.model
    assert isinstance(model, GLGNN)
    selected, expected = [], []
    for row in range(NUM_SAMPLED_ROWS):
        terms = model.compute_score_terms(context.graph, row % run.spec.num_modules, row, run.spec.k)
        selected.append(terms.rows[terms.selected_mask])
        expected.append(terms.rows[np.argsort(-terms.score)[: run.spec.k]])
    return compute_recall(np.stack(selected), np.stack(expected))


def compute_recall(actual: np.ndarray, expected: np.ndarray) -> float:
    return float((actual[:, :, None] == expected[:, None]).any(axis=1).mean())
