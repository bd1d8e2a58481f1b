import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import r2_score

import explorer
from explorer.training.classification_metrics import Scorer
from explorer.training.confidence import compute_classification_interval, compute_r2_interval


def create_predictions(correct_count, row_count):
    labels = np.arange(row_count) % 2
    return np.eye(2)[np.where(np.arange(row_count) < correct_count, labels, 1 - labels)], labels


@pytest.mark.parametrize(("correct_count", "row_count"), [(10, 13), (170, 200), (20, 20)])
def test_accuracy_interval_equals_jeffreys_interval(correct_count, row_count):
    lower, upper = stats.beta(correct_count + 0.5, row_count - correct_count + 0.5).interval(0.95)
    actual = compute_classification_interval(
        Scorer("accuracy"), *create_predictions(correct_count, row_count)
    )
    assert actual == pytest.approx((lower, upper), abs=0.02)


def test_interval_covers_balanced_accuracy_with_eight_positives():
    rng, labels = np.random.default_rng(0), (np.arange(40) < 8).astype(int)
    covered_count = 0
    for _ in range(100):
        predictions = np.where(rng.random(len(labels)) < 0.85, labels, 1 - labels)
        interval = compute_classification_interval(
            Scorer("balanced_accuracy"), np.eye(2)[predictions], labels
        )
        covered_count += interval.lower <= 0.85 <= interval.upper
    assert covered_count >= 90


def test_copies_within_a_group_do_not_narrow_the_interval():
    probabilities, labels = create_predictions(30, 40)
    groups, scorer = np.repeat(np.arange(40), 10), Scorer("accuracy")
    expected = compute_classification_interval(scorer, probabilities, labels)
    actual = compute_classification_interval(scorer, probabilities[groups], labels[groups], None, groups)
    assert actual == pytest.approx(expected, abs=0.02)
    assert compute_classification_interval(scorer, probabilities, labels, None, np.zeros(40)) is None


def test_r2_interval_agrees_with_scipy_bootstrap():
    rng = np.random.default_rng(0)
    targets = rng.normal(size=300)
    predictions = targets + rng.normal(size=300) / 2
    result = stats.bootstrap(
        (targets, predictions), r2_score, paired=True, n_resamples=500, method="percentile", rng=rng
    )
    assert compute_r2_interval(predictions, targets) == pytest.approx(result.confidence_interval, abs=0.015)


@pytest.mark.parametrize(
    ("name", "task"),
    [("karate", "node"), ("karate", "link"), ("karate", "embedding"), ("diabetes", "regression")],
)
def test_summary_has_an_interval_around_the_test_score(name, task):
    summary = explorer.train(explorer.load(name), model="sage", task=task, epochs=3).summary()
    lower, upper = summary["test_interval"]
    assert lower <= summary["test"] <= upper <= 1 and lower < upper
