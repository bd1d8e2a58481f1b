import subprocess
import sys

import pytest

from explorer.config import SETTINGS, InputError, RunSpec
from explorer.config.registry import get_supported_tasks
from explorer.data.datasets.downloads import DOWNLOAD_SOURCES
from explorer.data.datasets.registry import BUILTIN_DATASETS, load_builtin


@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
def test_setting_parse_inverts_format(setting):
    values = [setting.default, *setting.stops, *(setting.choices or ())]
    if isinstance(setting.default, tuple):
        values.append(("a, b", '["', "名"))
    for value in values:
        assert setting.parse(setting.format(value)) == setting.parse(value)


def test_key_is_equal_only_for_equal_runs():
    karate = load_builtin("karate")
    default_spec = karate.create_spec()
    assert karate.create_spec("gcn", "node", "0", layers="2.0").key == default_spec.key
    assert (
        len(
            {
                default_spec.key,
                karate.create_spec(seed=1).key,
                karate.create_spec(layers=3).key,
                load_builtin("moons").create_spec().key,
            }
        )
        == 4
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": 0}, "layers must be a whole number from 1 to 16"),
        ({"lr": "nan"}, "lr must be a number"),
        ({"layer": 2}, "Did you mean layers"),
        ({"heads": 3}, "not a setting of GCN"),
        ({"task": "regression"}, "needs data with a numeric label"),
        ({"size": 50_000, "hidden": 512, "layers": 16}, "GB of memory"),
    ],
)
def test_create_rejects_invalid_settings_with_cause(settings, message):
    with pytest.raises(InputError, match=message):
        load_builtin("communities").create_spec(**settings)


@pytest.mark.parametrize("name", BUILTIN_DATASETS)
def test_builtin_dataset_declares_its_supported_tasks(name, load_downloaded):
    dataset = load_downloaded(name) if name in DOWNLOAD_SOURCES else load_builtin(name)
    assert list(BUILTIN_DATASETS[name].tasks) == get_supported_tasks(dataset.metadata)


def test_app_modules_do_not_import_torch():
    script = """
import importlib, pkgutil, sys, explorer.app
for module in pkgutil.walk_packages(explorer.app.__path__, "explorer.app."):
    importlib.import_module(module.name)
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("sage", {"aggregator": "pool", "fanout": "all", "layers": 16, "hidden": 256}),  # over 4 GB
        ("gatv2", {"heads": 16, "hidden": 64}),  # 1,024 floats for each of 400,000 messages
        ("gin", {"noise_features": 2000, "knn": 30}),  # 2,000 floats for each of a million messages
    ],
)
def test_memory_limit_is_model_specific_and_lower_for_inference(model, settings):
    dataset, settings = load_builtin("circles"), {"size": 20_000, **settings}
    arguments = dataset.fingerprint, dataset.metadata, model, None, 0, settings
    with pytest.raises(InputError, match="GB of memory"):
        RunSpec.create(*arguments)
    assert RunSpec.create(*arguments, is_training=False).model == model
