from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from explorer.config import DivergenceError
from explorer.data.dataset import TEST, VALIDATION
from explorer.data.datasets.registry import load_builtin
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.training.jobs import train_chunk
from explorer.training.run import Run, train_in_process

MODELS = ["mlp", "gcn", "gat", "sage", "mpnn"]


@pytest.fixture(scope="module")
def data():
    """The split is fixed, because a stratified split would change with the labels."""
    communities = load_builtin("communities")
    dataset = communities.generator(*{**communities.generator_parameters, "size": 60}.values())
    return replace(
        dataset,
        split=preprocess_dataset(dataset, dataset.create_spec()).split,
        generator=None,
        generator_parameters={},
    )


def train_model(dataset, model):
    return train_in_process(
        dataset, dataset.create_spec(model, epochs=8, **{"batch_size": 4} if model == "sage" else {})
    )


def have_equal_weights(first, second):
    pairs = list(zip(first.snapshots, second.snapshots, strict=True))
    return all(np.array_equal(a.weights[name], b.weights[name]) for a, b in pairs for name in a.weights)


@pytest.mark.parametrize("model", MODELS)
def test_training_is_independent_of_chunking_and_global_rng(data, model):
    expected = train_model(data, model)
    chunked = Run(data, expected.spec)
    while not chunked.is_finished:
        torch.rand(3)
        chunked.add_chunk(train_chunk(data, expected.spec, chunked.state, max_seconds=0))
    assert chunked.scores == expected.scores
    assert have_equal_weights(chunked, expected)


def test_concurrent_runs_equal_sequential_runs(data):
    with ThreadPoolExecutor(4) as threads:
        concurrent_runs = list(threads.map(lambda model: train_model(data, model), MODELS))
    assert [run.scores for run in concurrent_runs] == [train_model(data, model).scores for model in MODELS]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("split", [TEST, VALIDATION])
def test_held_out_labels_do_not_affect_weights(data, model, split):
    labels = np.where(data.split == split, (data.labels + 1) % 4, data.labels)
    original, changed = train_model(data, model), train_model(replace(data, labels=labels), model)
    assert have_equal_weights(original, changed)
    assert original.scores != changed.scores
    assert split == VALIDATION or original.best_epoch == changed.best_epoch


def test_best_epoch_maximizes_validation_and_has_snapshot(data):
    run = train_in_process(data, data.create_spec(epochs=333))
    assert run.validation == run.curve("validation")[1:].max()
    assert run.get_snapshot().epoch == run.best_epoch
    assert len(run.snapshots) < 50
    test = data.split == TEST
    assert run.test == np.mean(run.get_snapshot().outputs[test].argmax(axis=1) == data.labels[test])


def test_divergence_raises_divergence_error(data):
    with pytest.raises(DivergenceError, match="diverged at epoch"):
        train_in_process(data, data.create_spec(lr=1000, layers=16, normalisation="adjacency"))
