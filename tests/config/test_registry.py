import pkgutil
from dataclasses import replace

import pytest

from explorer.config import (
    MODELS,
    SETTINGS,
    TASKS,
    InputError,
    JobError,
    ModelInfo,
    RunSpec,
    register_model,
    unregister_model,
)
from explorer.config.errors import to_user_error
from explorer.config.run_spec import get_default_settings
from explorer.data.datasets.registry import load_builtin
from explorer.training.jobs import train_chunk
from explorer.training.run import train_in_process


def create_mlp(graph, out_channels, spec):
    return pkgutil.resolve_name(MODELS["mlp"].factory)(graph, out_channels, spec)


TOY_MODEL = ModelInfo("Toy", create_mlp, ("layers",), ("node",))


@pytest.fixture
def toy_model():
    register_model("toy", TOY_MODEL)
    yield "toy"
    unregister_model("toy")


def test_registered_model_trains_on_running_pool(pool, toy_model):
    dataset = load_builtin("karate")
    chunk = pool.submit(train_chunk, dataset, dataset.create_spec(toy_model, epochs=3)).result()
    assert chunk.scores == train_in_process(dataset, dataset.create_spec("mlp", epochs=3)).scores


@pytest.mark.parametrize(
    ("key", "changes", "message"),
    [
        ("gcn", {}, "already registered"),
        ("a,b", {}, "may contain only"),
        ("toy", {"setting_keys": ("layerz",)}, "layerz"),
        ("toy", {"tasks": ("nodes",)}, "nodes"),
    ],
)
def test_register_model_rejects_invalid_entry(key, changes, message):
    models_before = dict(MODELS)
    with pytest.raises(ValueError, match=message):
        register_model(key, replace(TOY_MODEL, **changes))
    assert models_before == MODELS


@pytest.mark.parametrize("info", [*MODELS.values(), *TASKS.values()], ids=[*MODELS, *TASKS])
def test_registry_import_paths_resolve(info):
    hooks = [value for name, value in vars(info).items() if name.endswith("_hook") and value]
    for path in (info.factory, *hooks):
        assert pkgutil.resolve_name(path) is not None


@pytest.mark.parametrize("dataset_name", ["karate", "wine", "motifs"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_registry_entries_use_only_declared_setting_keys(dataset_name, is_sparse):
    metadata = replace(load_builtin(dataset_name).metadata, is_sparse=is_sparse)
    for model, info in MODELS.items():
        for task in info.tasks:
            keys = {*info.setting_keys, *TASKS[task].setting_keys, *TASKS[task].excluded_setting_keys}
            for overrides in ({}, {"preset": "plain"}):
                assert keys.union(get_default_settings(metadata, model, task, overrides)) <= SETTINGS.keys()


def test_spec_distinguishes_applicable_from_inapplicable_settings():
    spec = load_builtin("karate").create_spec("gcn", normalisation="row")
    assert (spec.normalization, spec.get(RunSpec.normalization, None)) == ("row", "row")
    assert spec.has(RunSpec.layers) and not spec.has(RunSpec.heads)
    assert spec.get(RunSpec.heads, 1) == 1
    with pytest.raises(AttributeError, match="'heads' does not apply"):
        _ = spec.heads


def test_to_user_error_wraps_only_unexpected_errors():
    input_error = InputError("layers must be a whole number.")
    assert to_user_error(input_error) is input_error
    job_error = to_user_error(KeyError("internal detail"))
    assert isinstance(job_error, JobError) and "internal detail" not in str(job_error)
