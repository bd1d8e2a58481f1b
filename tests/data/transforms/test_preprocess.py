from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

from explorer.data.dataset import TEST, TRAIN, VALIDATION, create_dataset
from explorer.data.datasets.registry import load_builtin
from explorer.data.transforms.knn import find_nearest_neighbors
from explorer.data.transforms.preprocess import preprocess_dataset

SEEDS = st.integers(0, 1000)


def preprocess_with_settings(dataset, **settings):
    return preprocess_dataset(dataset, dataset.create_spec(**settings))


def to_pair_set(edge_index):
    return set(map(tuple, edge_index.T.tolist()))


def create_table(class_sizes):
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    features = np.random.default_rng(0).normal(size=(len(labels), 2))
    return create_dataset("t", features, labels, ["a", "b"], classes=[str(size) for size in class_sizes])


@given(st.lists(st.integers(20, 200), min_size=2, max_size=5), SEEDS)
def test_split_is_stratified_60_20_20_and_train_fraction_keeps_test_rows(sizes, seed):
    data, subsampled = (
        preprocess_with_settings(create_table(sizes), seed=seed),
        preprocess_with_settings(create_table(sizes), seed=seed, label_share=0.1),
    )
    for split, fraction in ((TRAIN, 0.6), (VALIDATION, 0.2), (TEST, 0.2)):
        assert (
            np.abs(np.bincount(data.labels[data.get_split_indices(split)]) - fraction * np.array(sizes)).max()
            < 2.5
        )
    assert set(subsampled.get_split_indices(TRAIN)) < set(data.get_split_indices(TRAIN))
    assert np.array_equal(subsampled.get_split_indices(TEST), data.get_split_indices(TEST))


@given(SEEDS)
def test_split_keeps_groups_together_and_trains_on_singleton_class(seed):
    groups = np.arange(91) // 3
    data = preprocess_with_settings(replace(create_table([45, 45, 1]), groups=groups), seed=seed)
    assert all(len(set(data.split[groups == group])) == 1 for group in groups)
    assert data.split[-1] == TRAIN


def test_noise_columns_are_standardized_permutations():
    data = preprocess_with_settings(load_builtin("wine"), noise_features=26)
    assert data.noise_column_mask.tolist() == [False] * 13 + [True] * 26
    assert np.array_equal(
        np.sort(data.unscaled_features[:, 13:], axis=0),
        np.tile(np.sort(data.unscaled_features[:, :13], axis=0), 2),
    )
    assert not (data.unscaled_features[:, 13:26] == data.unscaled_features[:, :13]).all(axis=0).any()
    assert np.allclose(data.features.mean(axis=0), 0, atol=1e-5)
    assert np.allclose(data.features.std(axis=0), 1, atol=1e-5)


@given(SEEDS)
def test_edge_settings_add_remove_and_rewire_expected_edges(seed):
    karate = load_builtin("karate")
    input_edges, data = (
        to_pair_set(karate.edge_index),
        preprocess_with_settings(karate, seed=seed, noise_edges=2, missing_edges=0.5),
    )
    assert to_pair_set(data.edge_index[:, data.noise_edge_mask]) == to_pair_set(data.edge_index) - input_edges
    assert to_pair_set(data.removed_edge_index) == input_edges - to_pair_set(data.edge_index)
    assert (data.noise_edge_mask.sum(), data.removed_edge_index.shape[1]) == (156, 39)

    rewired = preprocess_with_settings(karate, seed=seed, rewire=True).edge_index
    assert np.array_equal(np.bincount(rewired.ravel()), np.bincount(karate.edge_index.ravel()))
    assert len(to_pair_set(rewired) & input_edges) < len(input_edges) / 2


def test_find_nearest_neighbors_matches_sklearn():
    features = preprocess_with_settings(load_builtin("wine")).features
    expected = NearestNeighbors(n_neighbors=5).fit(features).kneighbors(return_distance=False)
    assert np.array_equal(
        np.sort(find_nearest_neighbors(features, features, 5, np.arange(178))), np.sort(expected)
    )
