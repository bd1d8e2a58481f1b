"""A saved model's bytes contain only what inference reads."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import explorer
from explorer.storage.saved_model import SavedModel

ROW_COUNT = 40


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    size = rng.normal(size=ROW_COUNT)
    return pd.DataFrame(
        {
            "id": [f"secret-id-{index}" for index in range(ROW_COUNT)],
            "name": [f"Secret Name {index}" for index in range(ROW_COUNT)],
            "size": size,
            "salary": rng.normal(5000, 300, ROW_COUNT),
            "illness": rng.choice(["secret-flu", "secret-gout"], ROW_COUNT),
            "remark": "secret-remark",
            "label": 100 + 10 * size + rng.normal(size=ROW_COUNT),
        }
    )


def save_model(table, model, **settings):
    run = explorer.train(table, model, label="label", names="name", ignore="remark", epochs=4, **settings)
    packed = SavedModel.from_run(run, run.get_snapshot()).to_bytes()
    return run, packed, SavedModel.from_bytes("model", packed)


def contains_any(packed, values):
    return any(
        dtype(value).tobytes() in packed for value in values for dtype in (np.float32, np.float64)
    ) or any(repr(float(value)).encode() in packed for value in values)


@pytest.mark.parametrize("model", ["gcn", "mlp"])
def test_table_model_holds_no_ids_names_labels_or_ignored_columns(table, model):
    run, packed, saved_model = save_model(table, model)
    assert not [text for text in (b"secret-id", b"Secret Name", b"remark") if text in packed]
    assert not contains_any(packed, table["label"])
    assert contains_any(packed, table["size"]) == (model == "gcn")
    assert contains_any(packed, run.data.features[:, 0]) == (model == "gcn")
    assert ("no training rows" if model == "mlp" else "values of 40 rows") in saved_model.describe_contents()


@pytest.mark.parametrize("preset", ["tuned", "plain"])
def test_glgnn_holds_nothing_of_dropped_columns(table, preset):
    run, packed, saved_model = save_model(table, "glgnn", preset=preset, force_out=["salary", "illness"])
    salary = table["salary"]
    assert not [
        text
        for text in (b"salary", b"illness", b"secret-", b"train_labels", b"training_top_k")
        if text in packed
    ]
    statistics = [salary.median(), run.data.scaler.mean[1], run.data.scaler.scale[1]]
    assert not contains_any(packed, [*salary, *run.data.features[:, 1], *statistics])
    assert contains_any(packed, table["size"])
    assert "in the kept columns" in saved_model.describe_contents()
    expected = explorer.results(run)["predictions"]["prediction"]
    assert list(explorer.predict(run, table)["prediction"]) == pytest.approx(list(expected), abs=1e-3)


def test_noise_column_names_do_not_reveal_dropped_columns(table):
    run, packed, _ = save_model(table, "glgnn", force_out=["salary"], noise_features=6)
    assert any("(salary)" in column for column in run.data.columns)
    assert b"salary" not in packed


@pytest.mark.parametrize("model", ["gcn", "mlp"])
def test_graph_model_holds_ids_only_if_it_reads_edges(table, model):
    edges = pd.DataFrame({"source": table["id"][:-1].to_numpy(), "target": table["id"][1:].to_numpy()})
    _, packed, saved_model = save_model(table, model, edges=edges)
    assert (b"secret-id-7" in packed) == ("39 edges" in saved_model.describe_contents()) == (model == "gcn")
    assert b"Secret Name" not in packed


def test_mlp_without_input_features_keeps_the_nodes_that_new_edges_name():
    run = explorer.train(nx.karate_club_graph(), "mlp", epochs=40)
    edges = pd.DataFrame({"source": ["x", "x"], "target": [run.data.ids[4], run.data.ids[5]]})
    assert (
        explorer.predict(run, edges).set_index("id")["prediction"]["x"]
        == run.data.classes[run.data.labels[4]]
    )


@pytest.mark.parametrize("preset", ["tuned", "plain"])
def test_dropped_word_counts_are_erased_without_changing_predictions(preset, monkeypatch):
    counts = np.random.default_rng(0).poisson(0.1, (50, 110))
    table = pd.DataFrame(counts).add_prefix("w").assign(label=["a", "b"] * 25)
    run = explorer.train(table[:40], "glgnn", preset=preset, epochs=4, hidden=4, force_out=["w3", "w4"])
    data = SavedModel.from_run(run, run.get_snapshot()).data
    assert run.data.is_sparse and run.data.features[:, 3:5].nnz
    assert not data.features[:, 3:5].nnz and not data.unscaled_features[:, 3:5].nnz
    actual = explorer.predict(run, table[40:])
    monkeypatch.setattr(
        "explorer.storage.saved_model.erase_columns", lambda data, preprocessor, _: (data, preprocessor)
    )
    assert list(actual["confidence"]) == pytest.approx(
        list(explorer.predict(run, table[40:])["confidence"]), abs=1e-5
    )
