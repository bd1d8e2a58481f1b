import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from explorer.data.transforms.knn import find_nearest_neighbors, find_neighbors_within
from explorer.neighbors import MAX_EXACT_ROWS, compute_candidate_products, find_candidates

NUM_ROWS = MAX_EXACT_ROWS + 100


def compute_recall(actual, expected):
    return (actual[:, :, None] == expected[:, None]).any(axis=1).mean()


@pytest.mark.parametrize("num_columns", [3, 12, 150])
def test_large_knn_graph_holds_most_of_the_true_neighbors(num_columns):
    rng = np.random.default_rng(0)
    rank = min(num_columns, 12)
    x = (rng.normal(size=(NUM_ROWS, rank)) @ rng.normal(size=(rank, num_columns))).astype(np.float32)
    neighbors = find_neighbors_within(x, 5)
    expected = NearestNeighbors(n_neighbors=6).fit(x).kneighbors(x[:300], return_distance=False)[:, 1:]
    assert compute_recall(neighbors[:300], expected) > 0.97
    assert (neighbors != np.arange(NUM_ROWS)[:, None]).all()
    assert np.array_equal(neighbors, find_neighbors_within(x, 5))


def test_large_knn_graph_of_word_counts_holds_most_of_the_true_neighbors():
    rng = np.random.default_rng(0)
    topics = rng.random((400, 300)) < 0.06
    counts = topics[rng.integers(400, size=NUM_ROWS)] & (rng.random((NUM_ROWS, 300)) < 0.8)
    x, rows = sparse.csr_array(counts.astype(np.float32)), np.arange(300)
    expected = find_nearest_neighbors(x[rows], x, 3, rows)
    assert compute_recall(find_neighbors_within(x, 3)[rows], expected) > 0.9


@pytest.mark.parametrize("num_columns", [0, 1, 2])
def test_equal_rows_and_outliers_get_distinct_candidates(num_columns):
    x = np.random.default_rng(0).integers(2, size=(1000, num_columns)).astype(np.float32)
    x[:20] = 1000 * np.arange(1, 21)[:, None]
    candidates = find_candidates(x, 30, num_probes=1)
    assert candidates.min() >= 0
    assert (np.diff(np.sort(candidates), axis=1) > 0).all()
    assert np.array_equal(x[candidates[20:]], np.repeat(x[20:, None], 30, axis=1))


def test_ties_do_not_favor_the_start_of_a_sorted_file():
    candidates = find_candidates(np.zeros((1000, 2), np.float32), 100, num_probes=1)
    assert 0.3 < (candidates < 500).mean() < 0.7


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_candidate_products_equal_entries_of_the_full_product(convert):
    rng = np.random.default_rng(0)
    queries, reference = (rng.normal(size=(n, 900)) * (rng.random((n, 900)) < 0.01) for n in (700, 50))
    candidates = rng.integers(50, size=(700, 7))
    products = compute_candidate_products(convert(queries), convert(reference), candidates)
    np.testing.assert_allclose(products, np.take_along_axis(queries @ reference.T, candidates, 1), atol=1e-5)
