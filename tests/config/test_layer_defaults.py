"""The data-dependent defaults of root weights, layer normalisation and residual connections."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import explorer
from explorer.data.dataset import TRAIN

OPTION_KEYS = ("root_weight", "layer_norm", "residual")
parametrize_models = pytest.mark.parametrize("model", ["gcn", "gat"])


def list_enabled_options(dataset, model, task=None, **settings):
    spec = dataset.create_spec(model, task, **settings)
    return [key for key in OPTION_KEYS if spec.values[key]]


def load_label_rich_graph(size, homophily=0.8, signal=1.5):
    """Return a graph of four communities that is split 60/20/20."""
    dataset = explorer.load("communities").generator(size, homophily, signal)
    return replace(dataset, split_sizes=None, generator=None, generator_parameters={})


@parametrize_models
def test_layer_options_need_many_training_labels_on_an_input_graph(model):
    small, large = load_label_rich_graph(240), load_label_rich_graph(2000)
    assert list_enabled_options(small, model) == ["root_weight"]
    assert list_enabled_options(large, model) == list(OPTION_KEYS)
    for settings in ({"labels_per_class": 20}, {"label_share": 0.1}, {"use_graph": False}, {"task": "link"}):
        assert not list_enabled_options(large, model, **settings)
    for name in ("karate", "communities", "digits", "weather"):
        assert not list_enabled_options(explorer.load(name), model)


@parametrize_models
def test_word_counts_get_root_weights_only_at_low_degree(model):
    dataset = load_label_rich_graph(240)
    dataset = replace(dataset, features=sparse.csr_array(dataset.features))
    assert list_enabled_options(dataset, model) == ["root_weight"]
    assert not list_enabled_options(replace(dataset, edge_index=np.array(np.triu_indices(240, 180))), model)


@parametrize_models
def test_held_out_labels_do_not_change_defaults(model):
    dataset = replace(load_label_rich_graph(240), split=np.arange(240) % 5 % 3 * (np.arange(240) % 7 > 2))
    changed = replace(dataset, labels=np.where(dataset.split == TRAIN, dataset.labels, 0))
    assert dataset.create_spec(model).root_weight
    assert changed.create_spec(model).settings == dataset.create_spec(model).settings


@parametrize_models
def test_defaults_recover_accuracy_on_heterophilous_graph(model):
    dataset = load_label_rich_graph(240, homophily=0.25, signal=4)
    default, plain = (
        explorer.train(dataset, model, epochs=40, **settings) for settings in ({}, {"root_weight": False})
    )
    assert default.test > plain.test + 0.15


@pytest.mark.parametrize("model", ["gcn", "gat", "sage"])
def test_saved_model_keeps_layer_options(model, tmp_path):
    options = dict.fromkeys(OPTION_KEYS[model == "sage" :], True)
    run = explorer.train("karate", model, epochs=3, layers=3, **options)
    explorer.save(run, tmp_path / "model.safetensors")
    table = explorer.predict(tmp_path / "model.safetensors", "karate")
    assert list(table["probability_Officer"]) == pytest.approx(run.get_snapshot().outputs[:, 1], abs=1e-5)
