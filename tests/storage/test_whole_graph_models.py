"""Whole-graph runs on a user's collection: exports, cross-validation, saving and predicting."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import explorer
from explorer.cli import main
from explorer.config.registry import get_supported_models
from explorer.storage.saved_model import SavedModel


@pytest.fixture(scope="module")
def molecules():
    """Chains with an end group. `length` is a number, and `group` is a class."""
    rows = [
        (f"{group} {length}", "C" * length + suffix, length + 0.5 * len(suffix), group)
        for length in range(1, 11)
        for group, suffix in (("alcohol", "O"), ("amine", "N"), ("acid", "C(=O)O"))
    ]
    return pd.DataFrame(rows, columns=["name", "smiles", "length", "kind"])


@pytest.mark.parametrize("model", get_supported_models("graph_regression"))
def test_saved_model_reproduces_the_run_and_holds_no_graphs(molecules, model, tmp_path):
    run = explorer.train(molecules, model, label="length", epochs=2, hidden=4)
    explorer.save(run, path := tmp_path / "model.safetensors")
    predictions = explorer.predict(path, molecules[::-1])[::-1]
    assert run.spec.task == "graph_regression"
    assert_allclose(predictions["prediction"], run.get_snapshot().outputs[:, 0], atol=1e-3)
    assert predictions["name"].tolist() == molecules["name"].tolist()
    assert SavedModel.from_bytes("model", path.read_bytes()).data.num_nodes == 0
    assert b"alcohol" not in path.read_bytes()


def test_predict_command_keeps_an_invalid_smiles_row_in_position(molecules, tmp_path):
    run = explorer.train(molecules, "gcn", label="kind", epochs=2)
    explorer.export(run, tmp_path / "run")
    (path := tmp_path / "new.csv").write_text("name,smiles\nfirst,CO\nbroken,C1CC\nblank,\nlast,CN\n")
    arguments = ["predict", str(tmp_path / "run"), str(path), "--out", str(tmp_path / "new")]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0

    table, trained = (pd.read_csv(tmp_path / name / "predictions.csv") for name in ("new", "run"))
    assert table["name"].tolist() == ["first", "broken", "blank", "last"]
    assert table["prediction"].isna().tolist() == table["message"].notna().tolist() == [0, 1, 1, 0]
    assert trained["id"].tolist() == molecules["name"].tolist()  # Distinct names are the ids.
    assert_allclose(table["probability_acid"][[0, 3]], trained["probability_acid"][:2], atol=1e-4)


def test_predict_accepts_a_smiles_list_a_loaded_data_set_and_a_single_label(molecules):
    run = explorer.train(molecules, label="kind", epochs=2)
    expected = run.get_snapshot().outputs[:, 0]
    for source in (["CO"], molecules[:1], explorer.load(molecules, label="kind")):
        actual = explorer.predict(run, source)[f"probability_{run.data.classes[0]}"]
        assert_allclose(actual, expected[: len(actual)], atol=1e-4)


def test_predict_on_new_networkx_graphs_matches_the_run():
    graphs = [
        nx.Graph(create_graph(size), label=create_graph.__name__)
        for size in range(4, 12)
        for create_graph in (nx.cycle_graph, nx.star_graph)
    ]
    run = explorer.train(graphs, "gat", epochs=2)
    predictions = explorer.predict(run, [nx.star_graph(4), nx.cycle_graph(4)])
    assert_allclose(predictions["probability_cycle_graph"], run.get_snapshot().outputs[[1, 0], 0], atol=1e-4)


def test_model_of_a_builtin_collection_checks_the_feature_count(molecules):
    run = explorer.train("motifs", epochs=1)
    assert_allclose(explorer.predict(run, "motifs")["confidence"], run.get_snapshot().confidence, atol=1e-4)
    with pytest.raises(explorer.InputError, match="with 2 node features"):
        explorer.predict(run, molecules)
    with pytest.raises(explorer.InputError, match="not a collection"):
        explorer.predict(run, "karate")


def test_graph_regression_cross_validates_and_exports_one_row_per_graph(molecules, tmp_path):
    run = explorer.cross_validate(molecules, "gcn", label="length", folds=3, workers=1, epochs=30)
    explorer.export(run, tmp_path)
    table = pd.read_csv(tmp_path / "out_of_fold_predictions.csv")
    squared_error = np.mean((table["prediction"] - molecules["length"]) ** 2)
    assert run.score == pytest.approx(1 - squared_error / molecules["length"].var(ddof=0), abs=1e-4)
    assert run.score > 0.8
    # The label is a linear function of the atom counts, which the baseline reads.
    assert run.compute_fold_baselines()["Linear regression"] > 0.95
    assert len(pd.read_csv(tmp_path / "embeddings.csv")) == len(molecules)
