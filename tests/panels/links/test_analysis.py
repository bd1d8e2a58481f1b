import numpy as np
import pytest

from explorer.data.datasets.registry import load_builtin
from explorer.panels.links.analysis import (
    compute_precision_recall_points,
    compute_roc_points,
    evaluate_embedding,
    evaluate_input_features,
    find_nearest_nodes,
)
from explorer.training.run import train_in_process


def test_curves_count_tied_scores_together():
    scores, is_edge = np.array([2, 2, 1, 1, 1, 0]), np.array([1, 0, 1, 1, 0, 0], dtype=bool)
    false_positive_rates, true_positive_rates = compute_roc_points(scores, is_edge)
    recall, precision = compute_precision_recall_points(scores, is_edge)

    assert false_positive_rates == pytest.approx([0, 1 / 3, 2 / 3, 1])
    assert true_positive_rates == pytest.approx([0, 1 / 3, 1, 1])
    assert recall == pytest.approx([0, 1 / 3, 1, 1])
    assert precision == pytest.approx([1 / 2, 1 / 2, 3 / 5, 1 / 2])


def test_long_curve_is_downsampled_between_its_endpoints():
    x, y = compute_roc_points(np.arange(5000), np.arange(5000) % 2 == 0)
    assert (len(x), x[0], y[0], x[-1], y[-1]) == (301, 0, 0, 1, 1)


def test_embedding_quality_equals_test_score_and_beats_input_features():
    dataset = load_builtin("communities")
    run = train_in_process(dataset, dataset.create_spec("gcn", "embedding", homophily=0.95, epochs=25))
    snapshot = run.get_snapshot()
    learned, baseline = run.analyze(snapshot, evaluate_embedding), evaluate_input_features(run.data)
    nearest, _ = find_nearest_nodes(snapshot.outputs, 0, 5)
    by_distance = np.linalg.norm(snapshot.outputs - snapshot.outputs[0], axis=1).argsort()

    assert learned.probe_score == run.test > baseline.probe_score
    assert learned.nmi > 0.7 > baseline.nmi
    assert nearest.tolist() == by_distance[1:6].tolist()
