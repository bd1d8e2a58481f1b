import numpy as np
import pytest

from explorer.data.datasets.downloads import DOWNLOAD_SOURCES
from explorer.data.datasets.registry import BUILTIN_DATASETS, load_builtin
from explorer.data.transforms.preprocess import preprocess_dataset


@pytest.mark.parametrize("name", [name for name in BUILTIN_DATASETS if name not in DOWNLOAD_SOURCES])
def test_builtin_has_its_key_as_name_and_regenerates_from_its_parameters(name):
    dataset = load_builtin(name)
    assert dataset.name == name
    if dataset.generator:
        assert dataset.generator(*dataset.generator_parameters.values()) == dataset


def test_generator_receives_each_setting_by_key():
    dataset = load_builtin("communities")
    data = preprocess_dataset(dataset, dataset.create_spec(size=120, homophily=1.0, signal=0.5))
    assert data.generator_parameters == {"size": 120, "homophily": 1.0, "signal": 0.5}
    assert data.num_nodes == 120
    assert np.array_equal(*data.labels[data.edge_index])
