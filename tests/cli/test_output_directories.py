import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from click.testing import CliRunner

import explorer
from explorer.cli import main
from explorer.data.datasets import example_files
from explorer.execution.result_log import ResultLog
from explorer.exports.sweep_files import is_sweep_file

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format1"
SWEEP = "sweep karate --set epochs=1 --out ."


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    @contextmanager
    def start_thread_worker(count):
        with ThreadPoolExecutor(1) as executor:
            yield SimpleNamespace(executor=executor, slot_count=1)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("explorer.execution.executors.open_local_executor", start_thread_worker)
    # The two slowest files to build have their own tests.
    monkeypatch.setattr("explorer.exports.catalog.render_report", lambda *_: "report")
    monkeypatch.setattr("explorer.exports.catalog.render_png", lambda *_: b"picture")
    Path("data.csv").write_bytes(example_files.generate_customer_file().content)


def run_command(line, exit_code=0):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def read_files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_train_sweep_and_predict_share_a_directory():
    train = "train data.csv --label plan --set epochs=1 --json --out ."
    run_command(f"{SWEEP} --seeds 1")
    Path("links.csv").write_text("a name that only other tasks write")
    untouched = read_files()
    run_command(f"{train} --model glgnn")
    assert Path("selection.csv").exists()
    run_command(f"{train} --model gcn")
    assert not {"selection.csv", "kept_columns.csv", "learned_graph.csv"} & read_files().keys()

    trained = read_files()
    run_command("predict . data.csv --out .")
    assert sorted(name for name, content in trained.items() if Path(name).read_bytes() != content) == [
        "predictions.csv",
        "predictions.parquet",
    ]
    run_command(f"{train} --model gcn")
    assert Path("predictions.csv").read_bytes() == trained["predictions.csv"]
    assert read_files().items() >= untouched.items()


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("sweep runs.csv --label plan --out .", "runs.csv"),
        ("sweep karate --out .", "runs.csv"),
        ("sweep karate --out .", "runs.jsonl"),
        ("sweep karate --out .", "sweep.json"),
        ("train predictions.csv --label plan --out .", "predictions.csv"),
        ("train karate --model glgnn --out .", "selection.csv"),
        ("train karate --out .", "model.safetensors"),
    ],
)
def test_collision_is_refused_before_training(line, name, monkeypatch):
    monkeypatch.setattr("explorer.runner.train_spec", lambda *_, **__: pytest.fail("trained"))
    monkeypatch.setattr("explorer.execution.sweep.Sweep", lambda *_, **__: pytest.fail("trained"))
    shutil.copy("data.csv", name)
    before = read_files()
    assert name in run_command(line, exit_code=2).stderr.partition("would overwrite")[2]
    assert read_files() == before


def test_interrupted_sweep_keeps_earlier_summaries(monkeypatch):
    run_command(f"{SWEEP} --seeds 3")
    before, append_result = read_files(), ResultLog.append_result

    def append_then_interrupt(result_log, result):
        append_result(result_log, result)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ResultLog, "append_result", append_then_interrupt)
        run_command(f"{SWEEP} --seed 10 --seeds 2", exit_code=130)
    assert [name for name, content in read_files().items() if before[name] != content] == ["runs.jsonl"]
    assert "1 of 2 runs are in" in run_command(f"{SWEEP} --seed 10 --seeds 2").stderr
    assert pd.read_csv("runs.csv")["seed"].tolist() == [10, 11]


def test_format_1_sweep_directory_resumes_and_widens():
    shutil.copytree(FIXTURES / "sweep_karate", ".", dirs_exist_ok=True)
    line = "sweep karate --model gcn,sage,glgnn,mlp --grid hidden=4,8 --set epochs=10 --seeds 2 --out ."
    assert "8 of 16 runs are in" in run_command(line).stderr  # GL-GNN's results have changed since format 1
    assert len(pd.read_csv("runs.csv")) == 16


@pytest.mark.parametrize("name", ["sweep_karate", "sweep_table"])
def test_format_1_summaries_are_replaceable_until_edited(name):
    shutil.copytree(FIXTURES / name, ".", dirs_exist_ok=True)
    runs_path, report_path = Path("runs.csv"), Path("sweep.json")
    assert is_sweep_file(runs_path) and is_sweep_file(report_path)

    table = pd.read_csv(runs_path, dtype=str)
    for edited in (table.assign(note="rerun"), table.assign(test="0.123")):
        edited.to_csv(runs_path, index=False)
        assert not is_sweep_file(runs_path)
    report_path.write_text(
        json.dumps([item | {"note": "rerun"} for item in json.loads(report_path.read_text())])
    )
    assert not is_sweep_file(report_path)


def test_save_replaces_a_saved_model_and_no_other_file():
    first, second = (explorer.train("data.csv", "mlp", seed=seed, label="plan", epochs=1) for seed in (0, 1))
    explorer.save(first, "model.bin")
    explorer.save(second, "model.bin")
    pd.testing.assert_frame_equal(
        explorer.predict("model.bin", "data.csv"), explorer.predict(second, "data.csv")
    )

    Path("notes.txt").write_text("user")
    before = read_files()
    for name in ("notes.txt", "data.csv"):
        with pytest.raises(explorer.InputError, match=name):
            explorer.save(first, name)
    assert read_files() == before and before.keys() == {"data.csv", "model.bin", "notes.txt"}


def test_export_accepts_public_image_options_after_results():
    run = explorer.train("karate", epochs=1)
    explorer.results(run)
    options = {"largest_component": True, "names": 3, "colour_by": "degree", "size_by": "degree"}
    explorer.export(run, "default")
    explorer.export(run, "styled", legend=False, **options)
    assert Path("styled/picture.svg").read_bytes() != Path("default/picture.svg").read_bytes()
    with pytest.raises(explorer.InputError, match="Did you mean colour_by"):
        explorer.export(run, "styled", color_by="degree")
