import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from explorer.analysis.selection import (
    FeatureSelection,
    compute_permutation_importance,
    compute_selection_auroc,
)
from explorer.data.datasets.registry import load_builtin
from explorer.training.run import train_in_process


def test_selection_auroc_matches_sklearn():
    rng = np.random.default_rng(0)
    weights, noise_mask = rng.integers(4, size=50) / 3, rng.random(50) < 0.6
    assert compute_selection_auroc(weights, noise_mask) == pytest.approx(roc_auc_score(~noise_mask, weights))


def test_permutation_importance_is_high_for_relevant_column_and_zero_for_dropped_column():
    dataset = load_builtin("xor")
    run = train_in_process(dataset, dataset.create_spec("glgnn", epochs=50, noise_features=2))
    snapshot = run.get_snapshot()
    dropped_column = int(np.flatnonzero(FeatureSelection.from_snapshot(snapshot).dropped_mask)[0])
    importances = run.analyze(snapshot, compute_permutation_importance, (0, dropped_column))
    assert importances[0] > 0.3
    assert importances[dropped_column] == pytest.approx(0)
