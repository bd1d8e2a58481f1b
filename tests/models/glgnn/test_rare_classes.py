"""GL-GNN's association tests with a rare class."""

import numpy as np

from explorer.data.dataset import create_dataset
from explorer.training.run import train_in_process


def test_association_tests_are_calibrated_and_find_the_signal_with_a_rare_class():
    rng, labels = np.random.default_rng(0), np.arange(600) < 20
    noise = [rng.normal(size=(600, 50)), rng.lognormal(size=(600, 50)), rng.random((600, 50)) < 0.03]
    features = np.hstack([rng.normal(size=(600, 1)) + 2.5 * labels[:, None], *noise])
    columns = [f"x{index}" for index in range(features.shape[1])]
    dataset = create_dataset("rare", features, labels, columns, classes=("common", "rare"))
    run = train_in_process(dataset, dataset.create_spec("glgnn", epochs=1, selection_lr=0, borrow=False))
    p_values = 10 ** -run.get_snapshot().record.log_p_values
    assert p_values[0] < 1e-3
    assert np.count_nonzero(p_values[1:] < 0.05) <= 15  # of 150: at most twice the nominal rate
