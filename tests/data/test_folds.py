import numpy as np
import pandas as pd
import pytest

import explorer
from explorer.data.dataset import TEST, TRAIN, UNUSED, VALIDATION, create_dataset
from explorer.data.folds import create_folds, draw_fold_splits
from explorer.data.transforms.preprocess import preprocess_dataset


def create_table(row_count=100):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "dose": np.where(rng.random(row_count) < 0.2, np.nan, rng.normal(size=row_count)),
            "ward": rng.choice(["north", "south", "east"], row_count),
            "level": rng.normal(size=row_count),
        }
    )
    return table.assign(outcome=np.where(np.arange(row_count) % 5, "well", "ill"))


def load_folds(table, **options):
    dataset = explorer.load(table, label="outcome", **options)
    return create_folds(dataset, dataset.create_spec("mlp"), 5)


def test_folds_partition_rows_and_are_stratified():
    folds = load_folds(create_table())
    splits, labels = np.array([fold.dataset.split for fold in folds]), folds[0].dataset.labels
    assert ((splits == TEST).sum(axis=0) == 1).all()
    for split in splits:
        assert sorted(np.bincount(labels[split == TEST])) == [4, 16]
        assert [(split == value).sum() for value in (TRAIN, VALIDATION)] == [64, 16]


@pytest.mark.parametrize("is_regression", [False, True])
@pytest.mark.parametrize("group_count", [4, 7, 30])
def test_groups_never_cross_splits(group_count, is_regression):
    rng = np.random.default_rng(group_count)
    labels = rng.normal(size=90) if is_regression else rng.integers(2, size=90)
    labels[:5] = np.nan if is_regression else -1
    groups, classes = np.arange(90) % group_count, () if is_regression else ("a", "b")
    dataset = create_dataset("table", np.zeros((90, 1)), labels, ["x"], groups=groups, classes=classes)
    splits = draw_fold_splits(dataset, 4, seed=0)
    assert sum(split == TEST for split in splits).tolist() == [0] * 5 + [1] * 85
    for split in splits:
        assert set(split[:5]) == {UNUSED}
        assert set(split[5:]) == {TRAIN, VALIDATION, TEST}
        assert pd.Series(split[5:]).groupby(groups[5:]).nunique().max() == 1


def test_held_out_values_do_not_affect_preprocessing():
    table = create_table()
    fold = load_folds(table)[0]
    is_test = fold.dataset.split == TEST
    table.loc[is_test, "dose"], table.loc[is_test, "ward"] = 1e4 + np.arange(20), "west"
    table.loc[is_test, "level"] *= 50
    changed_fold = load_folds(table)[0]
    original, changed = preprocess_dataset(*fold), preprocess_dataset(*changed_fold)
    assert original.feature_names == changed.feature_names
    np.testing.assert_array_equal(original.features[~is_test], changed.features[~is_test])
    assert not np.allclose(original.features[is_test], changed.features[is_test])


def test_label_copy_check_ignores_held_out_labels():
    table = create_table()
    table["billed"] = (table["outcome"] == "ill").astype(int)
    table.loc[0, "billed"] = 0  # The only row that contradicts the copy.
    for dataset, _ in load_folds(table):
        is_constant = not dataset.features[:, dataset.feature_names.index("billed")].any()
        assert is_constant == (dataset.split[0] == TEST)


@pytest.mark.parametrize(
    ("settings", "fold_count", "message"),
    [({}, 1, "from 2 to 20"), ({"task": "link"}, 5, "task=link"), ({"label_share": 0.2}, 5, "label_share")],
)
def test_unsupported_requests_are_rejected(settings, fold_count, message):
    dataset = explorer.load("communities")
    with pytest.raises(explorer.InputError, match=message):
        create_folds(dataset, dataset.create_spec(**settings), fold_count)


def test_too_few_groups_are_rejected():
    with pytest.raises(explorer.InputError, match="at least 5 groups"):
        load_folds(create_table(), group="ward")
