"""Subject ids, duplicate rows and copies of the label must not inflate scores."""

import numpy as np
import pandas as pd
import pytest

from explorer.config import InputError
from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.data.readers import load_dataset
from explorer.data.transforms.preprocess import preprocess_dataset


def make_table(row_count=120, **columns):
    rng = np.random.default_rng(0)
    features = {name: rng.normal(size=row_count).round(4) for name in "abc"}
    return pd.DataFrame(features | {"label": rng.choice(["x", "y", "z"], row_count)} | columns)


def assert_grouped(dataset, keys):
    for seed in range(3):
        split = preprocess_dataset(dataset, dataset.create_spec("mlp", seed=seed)).split
        assert set(split) == {TRAIN, VALIDATION, TEST}
        assert pd.Series(split).groupby(np.asarray(keys)).nunique().max() == 1


@pytest.mark.parametrize(("subject_count", "rows_per_subject"), [(60, 2), (12, 20), (3, 200)])
@pytest.mark.parametrize(
    ("column", "template"),
    [
        ("patient_id", "{}"),
        ("SubjectNo", "{}"),
        ("subject#", "{}"),
        ("MRN", "0{}"),
        ("speaker", "s{}"),
        ("id", "{}"),
    ],
)
def test_subject_id_groups_the_split_and_is_not_a_feature(column, template, subject_count, rows_per_subject):
    ids = [template.format(index) for index in range(subject_count)] * rows_per_subject
    dataset = load_dataset(make_table(len(ids), **{column: ids}))
    assert list(dataset.columns) == ["a", "b", "c"]
    assert_grouped(dataset, ids)


@pytest.mark.parametrize("rows_per_subject", [2, 30])
@pytest.mark.parametrize("template", ["{}", "tag {}"])
def test_subject_id_with_unknown_name_is_inferred_from_similar_rows(template, rows_per_subject):
    rng = np.random.default_rng(1)
    subjects = rng.permutation(np.repeat(np.arange(30), rows_per_subject))
    frame = make_table(len(subjects), who=[template.format(index) for index in subjects])
    frame[["a", "b", "c"]] += 5 * rng.normal(size=(30, 3))[subjects]
    dataset = load_dataset(frame)
    assert "who" not in dataset.columns
    assert_grouped(dataset, subjects)


def test_ignored_subject_id_still_groups_unless_grouping_is_disabled():
    frame = make_table(patient_id=np.arange(120) // 10)
    assert_grouped(load_dataset(frame, ignore="patient_id"), frame["patient_id"])
    ungrouped = load_dataset(frame, group="")
    assert ungrouped.groups is None and "patient_id" not in ungrouped.columns


def test_ordinary_categories_and_correlated_integers_stay_features():
    rng = np.random.default_rng(2)
    frame = make_table(
        600,
        subject=rng.choice(["maths", "art", "history"], 600),
        patient=rng.integers(2, size=600),
        category_id=rng.integers(6, size=600),
        ward=[f"w{index}" for index in rng.integers(30, size=600)],
        age=rng.integers(20, 60, size=600),
    )
    frame[["a", "b", "c"]] += frame[["age"]].to_numpy()
    dataset = load_dataset(frame)
    assert dataset.groups is None and len(dataset.columns) == len(frame.columns) - 1


@pytest.mark.parametrize("copy_count", [1, 120, 600])
@pytest.mark.parametrize("is_binary", [False, True])
def test_copied_rows_stay_in_one_split_at_any_fraction(copy_count, is_binary):
    frame = make_table()
    if is_binary:
        frame = frame[["label"]].join(pd.DataFrame(np.random.default_rng(3).integers(2, size=(120, 30))))
    rows = np.arange(120 + copy_count) % 120
    assert_grouped(load_dataset(frame.iloc[rows].reset_index(drop=True)), rows)


@pytest.mark.parametrize(("column_count", "correlation"), [(3, 0), (10, 0), (10, 0.8)])
def test_coincidental_duplicates_in_a_low_cardinality_table_are_not_grouped(column_count, correlation):
    rng = np.random.default_rng(4)
    bits = rng.integers(2, size=(300, column_count))
    bits = np.where(rng.random(bits.shape) < correlation, bits[:, :1], bits)
    assert pd.DataFrame(bits).duplicated().any()
    assert load_dataset(make_table(300)[["label"]].join(pd.DataFrame(bits))).groups is None


def test_copies_under_different_subject_ids_join_their_groups():
    frame = make_table(patient_id=np.arange(120) // 4)
    frame.loc[119, ["a", "b", "c"]] = frame.loc[0, ["a", "b", "c"]]
    groups = load_dataset(frame).groups
    assert groups[1] == groups[118] and len(set(groups)) == 29


def test_split_column_that_separates_a_subject_gives_a_warning():
    dataset = load_dataset(make_table(patient_id=np.arange(120) // 4, split=["train", "test"] * 60))
    assert [message.option for message in dataset.warnings] == ["split_column"]


@pytest.mark.parametrize("missing_count", [0, 5])
@pytest.mark.parametrize(
    "mapping", [{"x": 7, "y": 2, "z": 4}, {"x": "p", "y": "q", "z": "q"}, {"x": "yes", "y": None, "z": None}]
)
def test_reencoded_class_label_is_excluded_and_feature_option_restores_it(mapping, missing_count):
    frame = make_table()
    frame["code"] = frame["label"].map(mapping)
    frame.loc[frame.index[frame["label"] == "y"][:missing_count], "code"] = None
    dataset = load_dataset(frame)
    assert "code" not in dataset.columns
    assert [(message.option, message.columns) for message in dataset.warnings] == [("feature", ("code",))]
    assert "code" in load_dataset(frame, feature="code").columns


def test_transformed_numeric_label_is_excluded_and_a_noisy_predictor_stays():
    rng = np.random.default_rng(5)
    price = rng.lognormal(5, size=120)
    frame = make_table(
        label=price.round(2),
        logged=np.where(np.arange(120) % 30 == 0, np.nan, np.log(price).round(2)),
        negated=-price,
        band=pd.qcut(price, 3, labels=["low", "mid", "high"]),
        estimate=price * rng.normal(1, 0.02, size=120),
    )
    assert list(load_dataset(frame).columns) == ["a", "b", "c", "estimate"]


def test_strong_predictors_of_a_class_stay():
    frame = make_table()
    codes = pd.factorize(frame["label"])[0]
    frame = frame.assign(
        separating=codes * 100 + frame["a"], almost=np.append(codes[:-1], (codes[-1] + 1) % 3)
    )
    assert {"separating", "almost"} <= set(load_dataset(frame).columns)


def test_held_out_labels_do_not_affect_which_columns_are_excluded():
    frame = make_table(split=["train", "train", "val", "test"] * 30)
    frame["code"] = frame["label"].str.upper()
    changed = frame.assign(label=frame["label"].where(frame["split"] == "train", "x"))
    assert list(load_dataset(frame).columns) == list(load_dataset(changed).columns) == ["a", "b", "c"]


def test_table_with_only_a_label_copy_names_the_cause():
    frame = make_table()[["label"]]
    with pytest.raises(InputError, match="copies of the label: “code”"):
        load_dataset(frame.assign(code=frame["label"].str.upper()))
