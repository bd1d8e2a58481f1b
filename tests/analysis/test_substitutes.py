from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import explorer
from explorer.analysis.selection import FeatureSelection
from explorer.analysis.substitutes import find_substitutes
from explorer.data.dataset import TRAIN
from explorer.exports.tables import build_selection_table
from explorer.panels.glgnn.plots.summaries import describe_selection, explain_column
from explorer.training.run import train_in_process


@pytest.fixture(scope="module")
def dataset():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 400))
    table = pd.DataFrame({"a": a, "b": b, "copy": 2 * a + 1, "noise": noise})
    table["label"] = np.where(a + b > 0, "yes", "no")
    return explorer.load(table, label="label")


def train_glgnn(dataset, **settings):
    return train_in_process(dataset, dataset.create_spec("glgnn", epochs=40, **settings))


@pytest.fixture(scope="module")
def run(dataset):
    return train_glgnn(dataset)


def test_dropped_copy_names_the_kept_one(run):
    snapshot = run.get_snapshot()
    table = build_selection_table(run, snapshot).set_index("column")
    (dropped,) = table.index[table["drop_reason"] == "redundant"]
    (kept,) = {"a", "copy"} - {dropped}
    assert table["substitute"].to_dict() == {dropped: kept, kept: "", "b": "", "noise": ""}
    assert table.loc[dropped, "p_value"] < 1e-6 < table.loc["noise", "p_value"]
    assert table["rank"].tolist()[2:] == [3, 4]
    text = describe_selection(run, snapshot, 5)
    assert text.startswith("Keeps 2 of 4 columns at no measurable cost: 1 is redundant, 1 irrelevant.")
    assert f"Redundant: “{dropped}” (predicted by “{kept}”, R² 1.00). Irrelevant: “noise”." in text


def test_forced_point_claims_neither_zero_cost_nor_a_false_substitute(dataset):
    run = train_glgnn(dataset, max_features=1, force_in=("a",))
    snapshot = run.get_snapshot()
    text = describe_selection(run, snapshot, 5)
    assert text.startswith("Keeps 1 of 4 columns: ") and "“b” (no kept column predicts it)" in text
    assert "no substitute" in explain_column(run, snapshot, 1).reason


def test_summary_says_when_labels_are_too_few(dataset):
    run = train_glgnn(dataset, labels_per_class=15)
    text = describe_selection(run, run.get_snapshot(), 5)
    assert "too few labels to drop redundant columns" in text and "no measurable cost" not in text


def test_substitutes_match_least_squares_on_training_rows_only(run):
    features, is_train = run.data.features.copy(), run.data.split == TRAIN
    features[is_train, 2] = features[is_train] @ [2, 1, 0, 0.5]
    selection = replace(
        FeatureSelection.from_snapshot(run.get_snapshot()),
        module_weights=np.array([[1, 1, 0, 0]]),
        drop_reasons=np.array(["", "", "redundant", "irrelevant"]),
    )
    actual = find_substitutes(replace(run.data, features=features), selection)
    x, y = features[is_train, :2], features[is_train, 2]
    expected = 1 - (1 - LinearRegression().fit(x, y).score(x, y)) * (len(y) - 1) / (len(y) - 3)
    assert actual == {2: ((0, 1), pytest.approx(expected, abs=1e-5))}
