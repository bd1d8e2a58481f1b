import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import explorer

Y = np.arange(12) % 3
# An index-like column and a copy of the label, which a file's reader would leave out.
X = np.column_stack([np.arange(12), Y, np.arange(12) ** 2 % 5])


def test_load_reads_every_array_column_as_a_feature():
    for dataset in (
        explorer.load((X, Y)),
        explorer.load(X, label=Y),
        explorer.load((sparse.csr_array(X), Y)),
    ):
        assert dataset.columns == ["x0", "x1", "x2"]
        assert_array_equal(dataset.features, X)
        assert_array_equal(dataset.labels, Y)
        assert dataset.groups is None


def test_load_guesses_neither_label_nor_edge_list_in_array():
    dataset = explorer.load(X[:, :2])
    assert not dataset.has_graph and not dataset.labeled_mask.any()
    assert explorer.load(X, label="x1", ignore="x0").columns == ["x2"]


@pytest.mark.parametrize("transpose", [np.asarray, np.transpose])
def test_load_reads_edge_array_as_row_indices(transpose):
    edge_index = np.array([[0, 1, 5], [1, 2, 11]])
    assert_array_equal(explorer.load((X[::-1], Y), edges=transpose(edge_index)).edge_index, edge_index)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (Y, {}, "X must have the shape"),
        ((X, Y[1:]), {}, "y must have the shape"),
        ((X, Y), {"label": "x0"}, "not both"),
        (X, {"edges": np.eye(3)}, "edges must have the shape"),
    ],
)
def test_load_rejects_inconsistent_arrays(source, options, message):
    with pytest.raises(explorer.InputError, match=message):
        explorer.load(source, **options)
