import numpy as np
import pytest
from scipy.spatial.distance import cdist

from explorer.analysis.coefficients import compute_coefficients
from explorer.data.datasets.registry import load_builtin
from explorer.panels.gcn.analysis import (
    compute_layer_statistics,
    compute_mean_cosine_distance,
    compute_propagated_distances,
)
from explorer.panels.gcn.plots import describe_depth
from explorer.training.context import ModelContext
from explorer.training.run import train_in_process


def create_untrained_context(**settings):
    return ModelContext(load_builtin("karate"), load_builtin("karate").create_spec("gcn", **settings))


def test_mean_cosine_distance_matches_scipy_and_ignores_zero_rows():
    states = np.random.default_rng(0).random((20, 5))
    assert compute_mean_cosine_distance(np.vstack([states, np.zeros(5)])) == pytest.approx(
        cdist(states, states, "cosine").mean()
    )
    assert compute_mean_cosine_distance(np.zeros((3, 5))) == 0


def test_deep_gcn_oversmooths_without_residual_connections():
    plain, residual = (
        compute_layer_statistics(create_untrained_context(layers=16, residual=flag)).cosine_distances
        for flag in (False, True)
    )
    assert plain[-1] < plain[0] / 50
    assert residual[-1] > residual[0] / 5


def test_output_rms_grows_only_without_normalization():
    unnormalized, normalized = (
        compute_layer_statistics(create_untrained_context(layers=6, normalisation=normalization)).rms
        for normalization in ("self_loops", "row")
    )
    assert unnormalized[-1] > 100 * unnormalized[0]
    assert normalized[-1] < normalized[0]


def test_coefficient_submatrix_uses_full_graph_degrees():
    matrix = compute_coefficients(create_untrained_context(normalisation="row"), (9, 33)).to_dense(
        np.array([33, 9])
    )
    assert matrix == pytest.approx(np.array([[1 / 18, 1 / 18], [1 / 3, 1 / 3]]))


def test_propagated_distances_match_dense_powers():
    context = create_untrained_context(layers=5)
    adjacency = compute_coefficients(context, None).to_dense(np.arange(34))
    first_states = context.evaluate()[1][0].output.numpy()
    powers = [np.linalg.matrix_power(adjacency, power) @ first_states for power in range(4)]
    expected = [cdist(states, states, "cosine").mean() for states in powers]
    assert compute_propagated_distances(context) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "expected_title"),
    [
        ({}, "Weight collapse"),
        ({"weight_decay": 0}, "Oversmoothing"),
        ({"residual": True}, "No oversmoothing"),
    ],
)
def test_depth_diagnosis_separates_weight_collapse_from_oversmoothing(settings, expected_title):
    dataset = load_builtin("communities")
    run = train_in_process(dataset, dataset.create_spec("gcn", layers=16, epochs=30, **settings))
    assert describe_depth(run, run.snapshots[-1])[0].startswith(expected_title)
