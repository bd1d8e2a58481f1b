import json
from dataclasses import fields, replace

import pytest

import explorer
from explorer.config import MODELS
from explorer.execution.result_log import ResultLog
from explorer.execution.sweep import RunResult
from explorer.storage import settings
from explorer.storage.saved_model import SavedModel
from explorer.storage.schema import MODEL_SCHEMAS, RECORD_SCHEMAS, decode_weights, encode_weights
from explorer.training.context import ModelContext


@pytest.mark.parametrize("schema", RECORD_SCHEMAS.values(), ids=RECORD_SCHEMAS)
def test_record_schema_lists_every_field(schema):
    assert {*schema.fields.values(), *schema.transient} == {
        field.name for field in fields(schema.record_class)
    }


@pytest.mark.parametrize("model", MODELS)
def test_model_schema_lists_every_weight_name(model):
    dataset = explorer.load("karate")
    for options in ({"aggregator": "lstm"}, {"aggregator": "pool", "label_vote": True}):
        weights = ModelContext(dataset, dataset.create_spec(model, strict=False, **options)).get_weights()
        stored_keys = decode_weights(model, encode_weights(model, weights))
        names = {component for key in stored_keys for component in key.split(".") if not component.isdigit()}
        assert names <= set(MODEL_SCHEMAS[model].weights.values())


def test_settings_migration_applies_to_older_models_and_result_logs(tmp_path, monkeypatch):
    run = explorer.train("karate", "gcn", epochs=1)
    packed = SavedModel.from_run(run, run.get_snapshot()).to_bytes()
    ResultLog(path := tmp_path / "runs.jsonl").append_result(RunResult(run.spec, {"test": 0.5}))
    with monkeypatch.context() as patch:
        patch.setattr(
            settings,
            "SETTINGS_MIGRATIONS",
            [*settings.SETTINGS_MIGRATIONS, lambda model, old: old | {"lr": 0.2}],
        )
        saved_model = SavedModel.from_bytes("model", packed)
        migrated = run.dataset.create_spec("gcn", epochs=1, lr=0.2)
        assert saved_model.spec.lr == 0.2
        assert list(ResultLog(path).find_results([run.spec, migrated])) == [migrated]
        newer = saved_model.to_bytes()
    with pytest.raises(explorer.InputError, match="newer GNN Explorer"):
        SavedModel.from_bytes("model", newer)


def test_result_log_retrains_only_models_with_a_new_results_version(tmp_path, monkeypatch):
    specs = [explorer.load("karate").create_spec(model) for model in ("gcn", "gat")]
    result_log = ResultLog(path := tmp_path / "runs.jsonl")
    for spec in specs:
        result_log.append_result(RunResult(spec, {"test": 0.5}))
    monkeypatch.setitem(MODEL_SCHEMAS, "gcn", replace(MODEL_SCHEMAS["gcn"], results_version=99))
    assert list(ResultLog(path).find_results(specs)) == specs[1:]
    assert [json.loads(line)["key"] for line in path.read_text().splitlines()] == [spec.key for spec in specs]


def test_run_key_ignores_settings_order():
    spec = explorer.load("karate").create_spec()
    assert replace(spec, settings=spec.settings[::-1]).key == spec.key
