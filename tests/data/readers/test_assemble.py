"""The encoding of each kind of column, and the messages that report it."""

import numpy as np
import pandas as pd
import pytest

from explorer.config import InputError
from explorer.data.dataset import SPLIT_NAMES
from explorer.data.readers import load_dataset
from explorer.data.transforms.preprocess import preprocess_dataset

ROW_COUNT = 60


def make_table(**columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"size": rng.normal(size=ROW_COUNT), "label": rng.choice(["no", "yes"], ROW_COUNT)} | columns
    )


def cycle_values(*values):
    return [values[row % len(values)] for row in range(ROW_COUNT)]


def get_feature(dataset, name):
    return dataset.features[:, list(dataset.feature_names).index(name)].tolist()


def has_note(dataset, text):
    return any(text in note for note in dataset.notes)


def test_missing_numbers_are_imputed_with_an_indicator(load_content):
    dataset = load_content(make_table(age=cycle_values("10", "NA", "20", "", "90", "?")).to_csv(index=False))
    assert get_feature(dataset, "age")[:6] == [10, 20, 20, 20, 90, 20]
    assert get_feature(dataset, "age is empty")[:6] == [0, 1, 0, 1, 0, 1]
    assert has_note(dataset, "Filled 30 empty cells")


def test_unparsed_number_is_reported_with_its_row(load_content):
    dataset = load_content(
        make_table(age=[*range(20, 27), "about 30", *cycle_values(5, 7)[8:]]).to_csv(index=False)
    )
    assert has_note(dataset, "“about 30” in row 9")


def test_category_is_one_hot_encoded_with_merged_spellings():
    dataset = load_dataset(
        make_table(
            colour=cycle_values("red", "Red ", "blue", "red", None), gene=cycle_values("AA", "Aa", "aa")
        )
    )
    assert list(dataset.columns) == ["size", "colour", "gene"]
    assert dataset.feature_column_index.tolist() == [0, 1, 1, 2, 2, 2]
    assert get_feature(dataset, "colour = red")[:5] == [1, 1, 0, 1, 0]


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ"]
)
def test_dates_are_encoded_as_days_since_epoch(date_format):
    dates = pd.date_range("2024-01-02", periods=ROW_COUNT, freq="3D")
    assert get_feature(load_dataset(make_table(day=dates.strftime(date_format))), "day") == [
        19724 + 3 * n for n in range(ROW_COUNT)
    ]


def test_uninformative_columns_are_ignored_with_a_reason():
    dataset = load_dataset(
        make_table(
            order_id=np.arange(ROW_COUNT) * 7,
            counter=np.arange(ROW_COUNT),
            remark=[f"call back in {n} days" for n in range(ROW_COUNT)],
            country="NL",
            nothing=None,
            day=cycle_values("01/02/2024", "03/04/2024"),
        )
    )
    assert list(dataset.columns) == ["size"] and dataset.ids[1] == "7"
    for text in (
        "“counter”: it looks like an id",
        "free text",
        "same value",
        "empty",
        "day first or month first",
    ):
        assert has_note(dataset, text)


def test_options_override_inferred_roles():
    frame = make_table(counter=np.arange(ROW_COUNT), grade=cycle_values(1, 2, 3))
    dataset = load_dataset(frame, label="Grade", label_type="number", feature="counter", ignore=["size"])
    assert (list(dataset.columns), dataset.classes, dataset.labels[:3].tolist()) == (
        ["label", "counter"],
        [],
        [1, 2, 3],
    )
    assert not load_dataset(frame, label="").labeled_mask.any()
    with pytest.raises(InputError, match="Did you mean “grade”"):
        load_dataset(frame, label="grad")


def test_label_inference_prefers_outermost_categorical_column():
    frame = make_table(year=cycle_values(2007, 2008, 2009)).rename(columns={"label": "bird"})
    assert load_dataset(frame[["bird", "size", "year"]]).label_name == "bird"
    assert list(load_dataset(frame[["size", "year"]]).classes) == ["2007", "2008", "2009"]
    assert not load_dataset(frame[["size", "year"]].assign(year=frame["size"] ** 2)).classes


def test_missing_label_is_unlabeled_and_singleton_class_is_in_training_split():
    dataset = load_dataset(make_table(label=["rare", *cycle_values("+", "-", None)[1:]]))
    assert list(dataset.classes) == ["+", "-", "rare"] and (~dataset.labeled_mask).sum() == 20
    assert SPLIT_NAMES[preprocess_dataset(dataset, dataset.create_spec("mlp")).split[0]] == "train"


def test_long_tailed_counts_are_log_transformed():
    dataset = load_dataset(make_table(visits=cycle_values(0, 1, 2, 3, 5000), age=cycle_values(20, 150, 70)))
    assert get_feature(dataset, "log(1 + visits)")[4] == pytest.approx(np.log(5001))
    assert get_feature(dataset, "age")[1] == 150


def test_word_counts_stay_sparse():
    counts = np.random.default_rng(0).random((ROW_COUNT, 150)) < 0.1
    dataset = load_dataset(pd.DataFrame(counts * 1).assign(label=cycle_values("a", "b")))
    assert dataset.is_sparse and dataset.features.sum() == counts.sum()


def test_leakage_warning_names_only_leaking_columns():
    frame = make_table().sort_values("label", ignore_index=True)
    is_positive = frame["label"] == "yes"
    dataset = load_dataset(
        frame.assign(
            refund=np.where(is_positive, frame["size"] ** 2, np.nan),
            code=is_positive * 5,
            coin=cycle_values("h", "t"),
        )
    )
    assert has_note(dataset, "the label can be read off “refund” alone")
    assert has_note(dataset, "left out “code”: it re-encodes the label")


@pytest.mark.parametrize(
    "columns", [{"patient_id": np.arange(ROW_COUNT) // 3}, {"size": np.arange(ROW_COUNT) % 45 / 7}]
)
def test_subject_rows_and_duplicate_rows_stay_in_one_split(columns):
    frame = make_table(**columns)
    dataset = load_dataset(frame)
    for seed in range(3):
        split = preprocess_dataset(dataset, dataset.create_spec("mlp", seed=seed)).split
        assert len(set(split)) == 3
        assert pd.Series(split).groupby(frame[next(iter(columns))]).nunique().max() == 1


def test_split_column_is_applied_and_validated():
    dataset = load_dataset(
        make_table(part=cycle_values("Train", "validation", "test", None)), split_column="part"
    )
    assert [SPLIT_NAMES[split] for split in dataset.split[:4]] == ["train", "val", "test", "none"]
    with pytest.raises(InputError, match="row 2: the split must be train, val, test or empty, not “tset”"):
        load_dataset(make_table(split=cycle_values("train", "tset")))


def test_duplicate_id_error_names_both_rows(load_content):
    with pytest.raises(InputError, match="row 4: the id “a” is also in row 2"):
        load_content("who,size,label\na,1,x\nb,2,y\na,3,x\n", id="who")
