"""Every file written by release 0.1.0 opens and reproduces that release's outputs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import explorer
from explorer.data.redaction import redact_ignored_columns
from explorer.execution.result_log import ResultLog
from explorer.storage.archive import pack_archive, unpack_archive
from explorer.storage.saved_model import SavedModel

FIXTURES = Path(__file__).parent.parent / "fixtures" / "format1"
MODEL_CASES = json.loads((FIXTURES / "models.json").read_text())


@pytest.mark.parametrize("name", MODEL_CASES)
def test_model_reproduces_predictions_after_migration(name, tmp_path):
    case = MODEL_CASES[name]
    path = FIXTURES / f"{name}.safetensors"
    (migrated := tmp_path / "model").write_bytes(SavedModel.from_bytes(name, path.read_bytes()).to_bytes())
    edges = FIXTURES / case["new_edges"] if "new_edges" in case else None
    expected = pd.read_csv(FIXTURES / f"{name}.expected.csv", dtype={"id": str})
    for model in (path, migrated):
        actual = explorer.predict(model, FIXTURES / case["new_rows"], edges=edges)
        pd.testing.assert_frame_equal(actual[expected.columns], expected, check_dtype=False, atol=1e-5)


@pytest.mark.parametrize("name", ["graph", "graphml", "words"])
def test_upload_holds_expected_dataset_after_migration(name):
    expected = json.loads((FIXTURES / f"{name}.upload.expected.json").read_text())
    original = unpack_archive("data set", name, (FIXTURES / f"{name}.upload").read_bytes(), lambda data: data)
    migrated = unpack_archive(
        "data set", name, pack_archive("data set", {"data": original}), lambda data: data
    )
    for data in (original, migrated):
        actual = {
            "ids": data.ids,
            "names": data.display_names,
            "columns": data.columns,
            "feature_names": data.feature_names,
            "classes": data.classes,
            "labels": data.labels,
            "features": data.features.toarray() if data.is_sparse else data.features,
            "edges": data.edge_index,
            "edge_weights": data.edge_weights,
            "notes": data.notes,
            "roles": data.source_tables.roles.by_column,
        }
        assert {key: np.asarray(value).tolist() for key, value in actual.items()} == expected


@pytest.mark.parametrize(
    ("directory", "source", "options"),
    [
        ("sweep_karate", "karate", {}),
        ("sweep_table", FIXTURES / "table.csv", {"label": "label", "ignore": "amount"}),
    ],
)
def test_result_log_resumes_under_another_package_version(directory, source, options, tmp_path):
    content = (FIXTURES / directory / "runs.jsonl").read_text().replace('"0.1.0"', '"0.0.1"')
    (path := tmp_path / "runs.jsonl").write_text(content)
    dataset = explorer.load(source, **options)
    expected = {
        dataset.create_spec(
            entry["model"], seed=entry["seed"], epochs=10, hidden=entry["settings"]["hidden"]
        ): entry["run"]
        for entry in map(json.loads, content.splitlines())
    }
    results = ResultLog(path).find_results(expected)
    assert len(expected) == 12
    # GL-GNN's results have changed since format 1, so its runs are trained again.
    reusable = {spec: summary for spec, summary in expected.items() if spec.model != "glgnn"}
    assert {spec: result.summary for spec, result in results.items()} == reusable
    assert not ResultLog(path).find_results([explorer.load("moons").create_spec("gcn", epochs=10, hidden=4)])
    assert path.read_text() == content


def test_note_migration_records_mentioned_columns_for_redaction():
    content = (FIXTURES.parent / "upload-1.safetensors").read_bytes()
    dataset = unpack_archive("data set", "upload", content, lambda data: data)
    assert any("“note”" in note for note in dataset.notes)
    assert not any("“note”" in note for note in redact_ignored_columns(dataset).notes)
