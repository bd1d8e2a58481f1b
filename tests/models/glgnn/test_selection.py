"""Feature selection. The seeds differ from the benchmarks', and the thresholds allow for sampling error."""

import numpy as np
import pytest
from scipy import stats

import explorer
from benchmarks.measurement import compute_mean_test_score, train_seeds
from benchmarks.selection_cases import compute_kept_fractions, generate_table
from explorer.analysis.selection import FeatureSelection
from explorer.data.datasets.registry import load_builtin
from explorer.models.glgnn.extensions import association

SEEDS = (100, 101, 102)


@pytest.mark.parametrize(
    "case", ["correlated", "clustered", "heavy_tailed", "imbalanced", "wide", "mixed_effects", "friedman"]
)
def test_selection_drops_noise_and_keeps_informative_columns(case):
    runs = [train_seeds(generate_table(case, seed), "glgnn", [seed], epochs=20)[0] for seed in SEEDS]
    informative, noise = np.mean([compute_kept_fractions(run) for run in runs], axis=0)
    assert informative > 0.75
    assert noise < (0.005 if case == "wide" else 0.15)
    for run in runs:
        assert (
            FeatureSelection.from_snapshot(run.get_snapshot())
            .dropped_mask[np.ptp(run.data.features, axis=0) == 0]
            .all()
        )


@pytest.mark.parametrize("name", ["xor", "circles"])
def test_selection_keeps_interacting_columns(name):
    runs = train_seeds(load_builtin(name), "glgnn", SEEDS, noise_features=8)
    assert [compute_kept_fractions(run)[0] for run in runs] == [1, 1, 1]
    assert compute_mean_test_score(runs) > 92


def test_selection_keeps_weak_columns_without_noise_columns():
    runs = train_seeds(load_builtin("communities"), "glgnn", SEEDS, noise_edges=1, epochs=20)
    assert np.mean([FeatureSelection.from_snapshot(run.get_snapshot()).dropped_mask for run in runs]) < 0.3


def test_selection_warns_for_shuffled_labels():
    runs = train_seeds(load_builtin("wine"), "glgnn", range(100, 106), noise_features=39, shuffle_labels=True)
    assert all(run.get_selection_warning(run.get_snapshot()) for run in runs)
    (unshuffled,) = train_seeds(load_builtin("wine"), "glgnn", [100], noise_features=39)
    assert not unshuffled.get_selection_warning(unshuffled.get_snapshot())


def test_association_p_values_equal_anova():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 3
    table = (rng.uniform(size=(300, 20)) + np.linspace(0, 0.08, 20) * labels[:, None]).astype(np.float32)
    log_p_values, _ = association.test_association(
        table, association.whiten_pca(np.eye(3)[labels]), np.arange(20), 300
    )
    expected = stats.f_oneway(*(table[labels == label] for label in range(3))).pvalue
    np.testing.assert_allclose(log_p_values, -np.log10(expected), atol=0.02)


def test_fdr_threshold_equals_benjamini_hochberg():
    p_values = np.random.default_rng(0).uniform(size=200) ** 4
    log_p_values = -np.log10(p_values)
    assert np.array_equal(
        log_p_values > association.compute_fdr_threshold(log_p_values, 0.05),
        stats.false_discovery_control(p_values) < 0.05,
    )


def test_glgnn_trains_when_input_and_learned_edges_outnumber_node_pairs():
    run = explorer.train("karate", model="glgnn", modules=1, k=30, epochs=10)
    assert run.epoch == 10 and run.test > 0.5
