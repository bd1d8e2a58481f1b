from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from explorer.analysis.agreement import compute_disagreement
from explorer.analysis.paired_comparison import compute_paired_difference
from explorer.data.dataset import TEST, TRAIN
from explorer.data.datasets.registry import load_builtin
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.execution.sweep import RunResult, Sweep
from explorer.panels.compare.analysis import GraphAblation
from explorer.panels.compare.plots.summaries import summarize_ablation
from explorer.training.run import Run

COMMUNITIES = load_builtin("communities")


@given(st.integers(0, 999), st.integers(2, 20))
def test_paired_difference_matches_paired_t_test(seed, pair_count):
    first, second = np.random.default_rng(seed).random((2, pair_count))
    reference, actual = (
        stats.ttest_rel(first, second),
        compute_paired_difference([*first, None], [*second, 0.5]),
    )
    assert (actual.low, actual.high) == pytest.approx(reference.confidence_interval())
    assert actual.is_significant == (reference.pvalue < 0.05)


def test_paired_difference_is_not_significant_for_one_pair_or_equal_scores():
    assert not compute_paired_difference([1.0], [0.0]).is_significant
    assert not compute_paired_difference([1.0] * 5, [1.0] * 5).is_significant


@pytest.mark.parametrize(
    ("settings", "expected_headline"),
    [
        ({"homophily": 0.9}, "The graph helps."),
        ({"homophily": 0.25, "signal": 4}, "The graph hurts."),
        ({"shuffle_labels": True}, "No clear difference."),
    ],
)
def test_ablation_conclusion_matches_generated_data(settings, expected_headline):
    spec = COMMUNITIES.create_spec(epochs=25, **settings)
    ablation = GraphAblation(COMMUNITIES, spec, range(5))
    required_specs = [
        spec
        for condition in (ablation.treatment, *ablation.controls)
        for spec in condition.configuration.specs
    ]
    with ThreadPoolExecutor(1) as executor:
        results = {result.spec: result for result in Sweep(executor, COMMUNITIES, required_specs)}
    assert summarize_ablation(ablation, Run(COMMUNITIES, spec), results).headline == expected_headline
    results.popitem()
    assert summarize_ablation(ablation, Run(COMMUNITIES, spec), results) is None


def test_ablation_is_inconclusive_if_rewired_graph_scores_equally():
    spec = COMMUNITIES.create_spec()
    ablation = GraphAblation(COMMUNITIES, spec, range(3))
    results = {
        run_spec: RunResult(run_spec, {"test": 0.5 if run_spec.model == "mlp" else 0.9})
        for run_spec in ablation.specs
    }
    headline, details = summarize_ablation(ablation, Run(COMMUNITIES, spec), results)
    assert headline == "No clear difference." and "rewired" in details


def test_ablation_conditions_share_split_and_differ_in_graph():
    requested_spec = COMMUNITIES.create_spec("gat", heads=2, homophily=0.6, rewire=True, unseen=0.5)
    ablation = GraphAblation(COMMUNITIES, requested_spec, range(7, 9))
    assert [condition.configuration.model for condition in ablation.conditions] == [
        "gat",
        "gat",
        "gat",
        "mlp",
        "glgnn",
    ]
    assert ablation.treatment.configuration.specs[1] == COMMUNITIES.create_spec(
        "gat", seed=8, heads=2, homophily=0.6
    )
    real, rewired, knn, *others = (
        preprocess_dataset(COMMUNITIES, condition.configuration.specs[1]) for condition in ablation.conditions
    )
    for data in (rewired, knn, *others):
        assert np.array_equal(data.split, real.split) and np.array_equal(data.features, real.features)
    assert np.array_equal(np.bincount(real.edge_index.ravel()), np.bincount(rewired.edge_index.ravel()))
    assert not np.array_equal(real.edge_index, rewired.edge_index) and not knn.has_graph


def test_ablation_conditions_for_table_and_featureless_graph():
    moons = load_builtin("moons")
    conditions = GraphAblation(moons, moons.create_spec("mlp"), range(3)).conditions
    assert [condition.name for condition in conditions] == [
        "GCN on a kNN graph",
        "MLP with no graph",
        "GL-GNN on a learned graph",
    ]
    featureless = replace(
        COMMUNITIES, features=COMMUNITIES.features[:, :0], columns=[], generator=None, generator_parameters={}
    )
    assert [
        condition.name
        for condition in GraphAblation(featureless, featureless.create_spec(), range(3)).controls
    ] == ["GCN on the rewired graph"]


def test_disagreement_counts_wins_on_shared_test_rows_only():
    data = preprocess_dataset(COMMUNITIES, COMMUNITIES.create_spec())
    first = replace(data, labels=np.array([0, 0, 0, 0, 0]), split=np.array([TEST] * 5))
    second = replace(first, split=np.array([TEST, TEST, TEST, TEST, TRAIN]))
    actual = compute_disagreement(first, np.eye(3)[[0, 0, 1, 2, 1]], second, np.eye(3)[[0, 1, 2, 2, 0]])
    assert actual.mask.tolist() == [False, True, True, False, True]
    assert (actual.test_count, actual.win_counts) == (2, (1, 0))
