import numpy as np
import pytest

from explorer.config import InputError
from explorer.data.datasets.registry import load_builtin
from explorer.training.run import train_in_process


@pytest.fixture
def run():
    dataset = load_builtin("karate")
    return train_in_process(dataset, dataset.create_spec(epochs=1))


def test_analyze_evicts_least_recently_used_result(run):
    computed_arguments = []
    run.execute = lambda *args: computed_arguments.append(args[-1])
    for argument in (*range(32), 0, 32, 0, 1):
        run.analyze(run.get_snapshot(), print, argument)
    assert computed_arguments == [*range(32), 32, 1]


def test_get_cached_array_counts_each_array_once(run):
    initial_bytes = run.nbytes
    array = run.get_cached_array("positions", lambda: np.zeros(10))
    assert run.get_cached_array("positions", lambda: np.ones(10)) is array
    assert run.nbytes == initial_bytes + array.nbytes


def test_curve_returns_scores_by_public_name(run):
    for index, name in enumerate(("train", "train_loss", "validation", "validation_loss", "test")):
        np.testing.assert_array_equal(run.curve(name), [scores[index] for scores in run.scores])
    with pytest.raises(InputError, match="Did you mean validation"):
        run.curve("valid")
