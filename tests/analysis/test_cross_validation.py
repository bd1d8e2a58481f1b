import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics

import explorer
from explorer.cli.train import train
from explorer.data.dataset import create_dataset
from explorer.data.folds import create_folds
from explorer.execution.cross_validation import get_finished_runs
from explorer.execution.sweep import Sweep


def create_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(160, 5)), columns=["signal", "<i>a", "b", "c", "d"])
    return table.assign(outcome=np.where(table["signal"] + 0.3 * rng.normal(size=160) > 0.8, "ill", "well"))


def test_random_labels_on_wide_table_score_near_one_half():
    rng, columns = np.random.default_rng(0), [f"gene {index}" for index in range(2000)]
    labels = rng.permutation(np.arange(60) % 2)
    dataset = create_dataset("wide", rng.normal(size=(60, 2000)), labels, columns, classes=("a", "b"))
    # With a budget, every fold selects columns. Selecting them on all 60 rows would score about 90 %.
    run = explorer.cross_validate(dataset, model="glgnn", folds=5, workers=1, epochs=10, max_features=20)
    assert 0.5 - 0.17 < run.score < 0.5 + 0.17  # 2.6 binomial standard deviations
    assert run.interval.lower < 0.5 < run.interval.upper
    assert all(np.count_nonzero([*fold.summary()["selection"].values()]) <= 20 for fold in run.fold_runs)
    assert run.verdict.learned is False
    assert run.selection_frequency is None


@pytest.mark.parametrize(
    ("metric", "compute_expected"),
    [
        ("balanced_accuracy", lambda rows: metrics.balanced_accuracy_score(rows.label, rows.prediction)),
        ("roc_auc", lambda rows: metrics.roc_auc_score(rows.label == "ill", rows.probability_ill)),
    ],
)
def test_scores_match_sklearn_on_out_of_fold_predictions(metric, compute_expected):
    table = create_table()
    run = explorer.cross_validate(table, "mlp", label="outcome", folds=3, workers=1, epochs=8, metric=metric)
    predictions = explorer.results(run)["out_of_fold_predictions"]
    assert predictions["label"].tolist() == table["outcome"].tolist()
    assert run.score == pytest.approx(compute_expected(predictions))
    assert run.fold_scores == pytest.approx(
        [compute_expected(rows) for _, rows in predictions.groupby("fold")]
    )


@pytest.mark.parametrize(("name", "model"), [("diabetes", "mlp"), ("motifs", "graphnet")])
def test_worker_pool_reproduces_in_process_folds(pool, name, model):
    run = explorer.cross_validate(name, model, folds=2, workers=1, epochs=2)
    datasets = {fold.spec: fold.dataset for fold in create_folds(run.dataset, run.spec, 2)}
    sweep = Sweep(pool, datasets, datasets, keep_runs=True)
    list(sweep)
    assert [fold.test for fold in get_finished_runs(sweep)] == run.fold_scores
    assert run.interval.lower < run.score < run.interval.upper


def run_command(directory, *arguments):
    create_table().to_csv(directory / "table.csv", index=False)
    options = [
        "--label",
        "outcome",
        "--model",
        "glgnn",
        "--set",
        "epochs=20",
        "--json",
        "--out",
        str(directory),
    ]
    result = CliRunner().invoke(
        train, [str(directory / "table.csv"), *options, *arguments], catch_exceptions=False
    )
    report = (directory / "report.html").read_text(encoding="utf-8")
    return json.loads(result.stdout), pd.read_csv(directory / "selection.csv", index_col="column"), report


def test_command_exports_selection_evidence(tmp_path):
    result, selection, report = run_command(tmp_path, "--folds", "3", "--workers", "1")
    expected = {
        name: np.mean([name not in fold["dropped"] for fold in result["runs"]]) for name in selection.index
    }
    assert selection["selection_frequency"].to_dict() == pytest.approx(expected)
    assert result["selection_frequency"] == pytest.approx(expected)
    assert selection.loc["signal", "permutation_importance"] > 0.2
    assert result["learned"] is True
    assert pd.read_csv(tmp_path / "folds.csv")["test"].mean() == pytest.approx(result["mean"])
    assert "<td>signal<td>100%<td>" in report
    assert "<td>&lt;i&gt;a<td>" in report
    assert "Can be removed" in report


@pytest.mark.parametrize("arguments", [(), ("--folds", "3", "--workers", "1")])
def test_no_output_lists_features_under_shuffled_labels(tmp_path, arguments):
    settings = ("--set", "shuffle_labels=true", "--set", "max_features=2")
    result, selection, report = run_command(tmp_path, *settings, *arguments)
    for summary in result["runs"]:
        assert (summary["learned"], summary["dropped"], summary["drop_reasons"]) == (False, [], {})
        assert summary["verdict"] in report
    assert set(selection["status"]) == {"undetermined"}
    assert set(selection.index) <= set(pd.read_csv(tmp_path / "kept_columns.csv"))
    assert "<td>signal" not in report
