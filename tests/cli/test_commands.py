import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

import explorer
from explorer.cli import main
from explorer.data.datasets import example_files
from explorer.storage.uploads import is_owner, open_upload


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in (example_files.generate_customer_file(), *example_files.generate_colleague_files()):
        (tmp_path / file.name).write_bytes(file.content)
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


def test_inspect_reports_parsed_files(run_command):
    actual = json.loads(
        run_command("inspect people.csv --edges messages.csv --ignore meetings --json").stdout
    )
    assert list(actual) == ["nodes", "edges", "features", "classes", "notes"]
    assert (actual["nodes"], actual["edges"]) == (90, len(pd.read_csv("messages.csv")))
    assert (actual["features"], actual["classes"]) == (["travel_days"], ["design", "sales", "support"])
    assert "34 nodes, 78 edges" in run_command("inspect karate").stdout


def test_train_json_matches_library(run_command):
    actual = json.loads(
        run_command("train customers.csv --model glgnn --set epochs=8 --seed 4 --seeds 2 --json").stdout
    )
    first, second = actual["runs"]
    assert list(actual) == ["metric", "mean", "std", "runs"]
    assert actual["mean"] == pytest.approx((first["test"] + second["test"]) / 2)
    expected = explorer.train("customers.csv", "glgnn", seed=5, epochs=8).summary()
    assert second | {"train_seconds": 0} == expected | {"train_seconds": 0}
    assert list(second["selection"])[:2] == ["plan", "months"]


def test_predict_reproduces_training_predictions(run_command):
    train_result = run_command(
        "train people.csv --edges messages.csv --model gcn --set epochs=30 --out results"
    )
    assert "Random forest" in train_result.stdout and "Guessed that the label" in train_result.stderr
    predictions = pd.read_csv(
        io.StringIO(run_command("predict results people.csv --edges messages.csv").stdout)
    )
    assert list(predictions["prediction"]) == list(pd.read_csv("results/predictions.csv")["prediction"])


def test_task_determines_type_of_integer_label(run_command):
    line = "train customers.csv --label shoe_size --model mlp --set epochs=1 --json"
    assert [json.loads(run_command(line + task).stdout)["metric"] for task in ("", " --task regression")] == [
        "accuracy",
        "r2",
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("inspect nothing.csv", "There is no file nothing.csv"),
        ("inspect .", "holds neither a TU data set"),
        ("inspect wine --label alcohol", "Data options apply only to files"),
        ("inspect people.csv --encoding klingon", "no encoding called"),
        ("open customers.csv --label outcom", "Did you mean “outcome”?"),
        ("train karate --model gnc", "Did you mean gcn?"),
        ("train karate --set epochs", "takes KEY=VALUE"),
        ("train karate --set lr=-1", "lr must be a number"),
        ("train karate --out people.csv", "cannot be written to"),
        ("train messages.csv --task node", "needs data with a label"),
        ("predict people.csv people.csv", "not a model saved by GNN Explorer"),
    ],
)
def test_invalid_input_prints_one_message_and_exits_with_2(run_command, line, cause):
    result = run_command(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_open_serves_file_under_upload_token(run_command, monkeypatch, tmp_path):
    served = {}
    monkeypatch.setenv("GNN_EXPLORER_UPLOADS", str(tmp_path / "uploads"))
    monkeypatch.setattr("explorer.app.server.serve", served.update)
    monkeypatch.setattr(
        "explorer.api._can_serve_in_process", lambda: True
    )  # Playwright leaves an event loop running
    run_command("open customers.csv --label plan --port 9000 --no-browser")
    assert is_owner(served["data"], served.pop("owner_key"))
    assert open_upload(served.pop("data")).label_name == "plan"
    assert served == {"host": "127.0.0.1", "port": 9000, "open_browser": False, "run_parameters": {}}


def test_cli_import_loads_no_heavy_packages():
    code = "import sys, explorer.cli; print({'numpy', 'pandas', 'streamlit', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
