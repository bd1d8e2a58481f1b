"""Label guesses, unlabelled markers, zero-padded codes and reader messages."""

import numpy as np
import pandas as pd
import pytest

import explorer
from explorer.data.messages import Message
from explorer.data.readers import load_dataset


@pytest.fixture
def passengers():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.normal(40, 9, 60),
            "survived": rng.integers(2, size=60),
            "sex": rng.choice(["f", "m"], 60),
            "port": rng.choice(["C", "Q", "S"], 60),
        }
    )


def test_weak_label_guess_lists_candidates_and_refuses_to_train(passengers):
    dataset = load_dataset(passengers)
    assert (dataset.label_name, dataset.label_candidates) == ("survived", ("survived", "port", "sex"))
    for source in (passengers, dataset):
        with pytest.raises(explorer.InputError, match=r"“survived”, “port”, “sex”.*--label"):
            explorer.train(source, "mlp", epochs=1)
    assert not load_dataset(passengers, label="survived").label_candidates


@pytest.mark.parametrize(
    ("columns", "expected"), [(["age", "port"], "port"), (["age", "sex", "port", "survived"], "survived")]
)
def test_label_guess_with_two_signs_needs_no_confirmation(passengers, columns, expected):
    dataset = load_dataset(passengers[columns])
    assert (dataset.label_name, dataset.label_candidates) == (expected, ())


def test_train_emits_reader_warnings_as_python_warnings(passengers):
    frame = passengers.assign(lived=passengers["survived"] * 5)
    with pytest.warns(explorer.DataWarning, match="“lived”: it re-encodes the label") as records:
        explorer.train(frame, "mlp", label="survived", epochs=1)
    assert [record.filename for record in records if record.category is explorer.DataWarning] == [__file__]


@pytest.mark.parametrize(
    ("labels", "classes", "unlabeled_count"),
    [
        ([-1, 0, 1, 2], ["0", "1", "2"], 15),
        ([-1, *range(14)], [str(index) for index in range(14)], 4),
        ([-1, 1], ["-1", "1"], 0),
        ([-1, 0, 1], ["-1", "0", "1"], 0),
        ([-2, -1, 0, 1, 2], ["-2", "-1", "0", "1", "2"], 0),
    ],
)
def test_minus_one_beside_class_numbers_is_unlabeled(passengers, labels, classes, unlabeled_count):
    dataset = load_dataset(passengers[["age"]].assign(label=np.resize(labels, 60)))
    assert (list(dataset.classes), (~dataset.labeled_mask).sum()) == (classes, unlabeled_count)


def test_zero_padded_codes_are_categories(load_content):
    dataset = load_content("zip,dose,count,label\n" + "02134,0.5,0,a\n90210,0.25,10,b\nNA,1,7,a\n" * 2)
    assert list(dataset.feature_names) == ["zip = 02134", "zip = 90210", "dose", "count"]


def test_message_formats_its_severity_and_option():
    message = Message("the label is odd.", "warning", "label_type", "overrides")
    assert str(message) == "Warning: the label is odd (--label-type overrides)."


def test_reduced_table_keeps_codes_and_censored_values_as_typed(passengers):
    frame = passengers[["age", "survived"]].assign(
        zip=np.resize(["02134", "90210"], 60), dose=np.resize(["<0.5", *(f"{n}.60" for n in range(9))], 60)
    )
    with pytest.warns(explorer.DataWarning, match="<0.5"):
        run = explorer.train(frame, "glgnn", label="survived", epochs=1, force_in=["zip", "dose"])
    kept_columns = explorer.results(run)["kept_columns"]
    assert kept_columns[["zip", "dose"]].to_numpy().tolist() == frame[["zip", "dose"]].to_numpy().tolist()
