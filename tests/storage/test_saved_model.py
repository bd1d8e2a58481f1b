import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import explorer
from explorer.config import MODELS

FIXTURES = Path(__file__).parent.parent / "fixtures"


def generate_rows(count, seed):
    rng = np.random.default_rng(seed)
    is_big = rng.random(count) < 0.5
    return pd.DataFrame(
        {
            "id": [f"{seed}-{row}" for row in range(count)],
            "size": np.where(rng.random(count) < 0.1, np.nan, rng.normal(4 * is_big)),
            "colour": np.where(is_big ^ (rng.random(count) < 0.05), "red", "blue"),
            "noise": rng.normal(size=count),
            "label": np.where(is_big, "big", "small"),
        }
    )


def assert_same_predictions(actual, expected):
    assert list(actual["prediction"]) == list(expected["prediction"])
    assert list(actual["confidence"]) == pytest.approx(list(expected["confidence"]), abs=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_saved_model_reproduces_predictions_and_predicts_rows_independently(model, tmp_path):
    training_rows, new_rows = generate_rows(80, 0), generate_rows(20, 1)
    run = explorer.train(training_rows, model, epochs=30)
    explorer.save(run, path := tmp_path / "model.safetensors")
    assert_same_predictions(explorer.predict(path, training_rows), explorer.results(run)["predictions"])

    batch_predictions = explorer.predict(path, new_rows.drop(columns="label"))
    assert list(batch_predictions["id"]) == list(new_rows["id"])
    assert (batch_predictions["prediction"] == new_rows["label"]).mean() >= 0.85
    assert_same_predictions(explorer.predict(path, new_rows[7:8]), batch_predictions[7:8])
    assert_same_predictions(explorer.predict(path, new_rows.iloc[:9:-1, ::-1]), batch_predictions[:9:-1])


def test_predict_names_missing_columns_and_unseen_categories():
    run = explorer.train(generate_rows(40, 0), "mlp", epochs=2)
    with pytest.raises(explorer.InputError, match="lacks 2 columns that the model needs: “size”, “noise”"):
        explorer.predict(run, generate_rows(5, 1)[["id", "colour"]])
    notes = explorer.predict(
        run, generate_rows(5, 1).assign(colour=["RED", "green", "red", "blue", None])
    ).attrs["notes"]
    assert [note for note in notes if "never saw" in note and note.endswith("“green”.")]


def test_predict_accepts_missing_dropped_column():
    run, new_rows = (
        explorer.train(generate_rows(60, 0), "glgnn", epochs=10, force_out=["noise"]),
        generate_rows(9, 1),
    )
    assert_same_predictions(
        explorer.predict(run, new_rows.drop(columns="noise")), explorer.predict(run, new_rows)
    )


def test_predict_returns_regression_in_label_units():
    training_rows, new_rows = (
        generate_rows(count, seed).assign(label=lambda table: 500 + 100 * table["noise"])
        for count, seed in ((90, 0), (9, 1))
    )
    actual = explorer.predict(explorer.train(training_rows, "mlp", epochs=80, feature="noise"), new_rows)
    assert abs(actual["prediction"] - new_rows["label"]).mean() < 25


def test_predict_labels_featureless_nodes_from_neighbors():
    run = explorer.train(nx.karate_club_graph(), "gcn", epochs=60)
    edges = pd.DataFrame({"source": ["x", "x", "y", "y"], "target": [4, 5, 29, 26]})
    actual = explorer.predict(run, edges).set_index("id")
    assert list(actual["prediction"][["x", "y"]]) == ["Mr. Hi", "Officer"]


def test_predict_treats_same_ids_with_other_features_as_new_nodes():
    edges = pd.DataFrame(
        {"source": [f"0-{n}" for n in range(39)], "target": [f"0-{n + 1}" for n in range(39)]}
    )
    edges["weight"] = np.arange(1000, 40_000, 1000)
    run = explorer.train(generate_rows(40, 0), "gcn", edges=edges, epochs=5)
    shifted = generate_rows(40, 0).assign(noise=lambda table: table["noise"] + 1e-6)
    actual = explorer.predict(run, shifted, edges=edges)
    assert set(actual["split"]) == {"new"}
    assert_same_predictions(actual, explorer.results(run)["predictions"])


@pytest.mark.parametrize("name", ["karate", "communities", "wine"])
def test_predict_reproduces_builtin_predictions_with_noise_columns(name):
    run = explorer.train(name, "gcn", epochs=5, noise_features=4)
    assert_same_predictions(explorer.predict(run, name), explorer.results(run)["predictions"])


@pytest.mark.parametrize("model", ["gcn", "glgnn"])
def test_format1_model_reproduces_predictions(model):
    """Never regenerate these fixtures: every later version must open them unchanged."""
    expected = pd.read_csv(FIXTURES / f"{model}-1-answers.csv")
    assert_same_predictions(
        explorer.predict(FIXTURES / f"{model}-1.safetensors", FIXTURES / "new-rows.csv"), expected
    )


def test_predict_rejects_invalid_files_without_unpickling(tmp_path):
    class UnpickleDetector:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    valid_model = (FIXTURES / "gcn-1.safetensors").read_bytes()
    upload = (FIXTURES / "upload-1.safetensors").read_bytes()
    for content in (
        pickle.dumps(UnpickleDetector()),
        valid_model[:-9],
        valid_model.replace(b'"Prepared"', b'"os.popen"'),
        upload,
    ):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(explorer.InputError, match="not a model saved by GNN Explorer"):
            explorer.predict(tmp_path / "model", generate_rows(3, 1))
    assert not (tmp_path / "unpickled").exists()
