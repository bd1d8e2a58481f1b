from functools import partial

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from explorer.training.classification_metrics import Scorer
from explorer.training.metrics import compute_r2
from explorer.training.verdict import decide_verdict


def decide_binary(probabilities, labels, metric="accuracy", **options):
    outputs = np.column_stack([1 - probabilities, probabilities])
    return decide_verdict(outputs, labels, partial(Scorer(metric).compute_score, outputs), **options)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "average_precision"])
def test_false_positive_rate_is_low(metric):
    rng, labels = np.random.default_rng(0), (np.arange(60) < 15).astype(int)
    assert np.mean([decide_binary(rng.random(60), labels, metric).learned for _ in range(300)]) < 0.025


def test_well_ranked_rare_class_is_learned_even_if_never_predicted():
    rng, labels = np.random.default_rng(0), (np.arange(190) < 8).astype(int)
    probabilities = np.where(labels, 1e-4, 1e-6) * np.exp(rng.normal(size=190))
    probabilities[-6:] = 0.4  # These negatives dominate the covariance.
    assert roc_auc_score(labels, probabilities) > 0.9
    assert decide_binary(probabilities, labels).learned


def test_regression_outputs_are_tested():
    rng = np.random.default_rng(0)
    labels, noise = rng.normal(size=(2, 80))
    for outputs, expected in ((labels + noise, True), (noise, False), (np.ones(80), False)):
        assert decide_verdict(outputs[:, None], labels, partial(compute_r2, outputs)).learned is expected


@pytest.mark.parametrize(
    ("row_count", "expected"),
    [(0, (None, True)), (6, (None, True)), (12, (None, False)), (40, (False, False))],
)
def test_few_rows_give_no_conclusion(row_count, expected):
    verdict = decide_binary(np.full(row_count, 0.5), np.arange(row_count) % 2)
    assert (verdict.learned, verdict.supports_selection) == expected


def test_selection_needs_a_significant_feature():
    labels = np.arange(40) % 2
    verdict = decide_binary(labels.astype(float), labels, has_no_significant_feature=True)
    assert (verdict.learned, verdict.supports_selection) == (True, False)
