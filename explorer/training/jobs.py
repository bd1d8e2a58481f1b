"""Functions that run on a worker. They import torch when called, so the server can reference them."""

import math
from collections.abc import Callable
from typing import Any

from explorer.config import MODELS, RunSpec
from explorer.data.dataset import Dataset
from explorer.data.datasets.registry import load_builtin
from explorer.training.records import TrainingChunk, Weights


def train_chunk(
    dataset: Dataset,
    spec: RunSpec,
    state: bytes | None = None,
    max_seconds: float = math.inf,
    until_epoch: float = math.inf,
    all_snapshots: bool = True,
) -> TrainingChunk:
    """See `explorer.training.loop.train_chunk`."""
    from explorer.training import loop

    return loop.train_chunk(dataset, spec, state, max_seconds, until_epoch, all_snapshots)


def analyze_snapshot[T](
    dataset: Dataset, spec: RunSpec, weights: Weights, analysis: Callable[..., T], *args: Any
) -> T:
    """Return `analysis(context, *args)`, where `context` is a `ModelContext` with `weights` loaded."""
    from explorer.training.context import ModelContext, use_single_thread
    from explorer.training.loop import fit_threshold

    with use_single_thread():
        context = ModelContext(dataset, spec, weights)
        fit_threshold(context)
        return analysis(context, *args)


def analyze_preprocessed[T](dataset: Dataset, spec: RunSpec, analysis: Callable[..., T], *args: Any) -> T:
    """Return `analysis(data, *args)`, where `data` is `dataset` preprocessed according to `spec`."""
    from explorer.training.context import get_preprocessed

    return analysis(get_preprocessed(dataset, spec.to_data_spec())[0], *args)


def warm_up_worker() -> None:
    """Train each model for one epoch, so that no job pays for imports and first-call initialisation."""
    import torch

    # With an accelerator, a backward pass starts threads, and autograd then fails in a forked process.
    max_seconds = 0 if torch.accelerator.device_count() else math.inf
    dataset = load_builtin("communities")
    for key, info in MODELS.items():
        if not info.requires_pyg:
            train_chunk(dataset, dataset.create_spec(key, epochs=1), max_seconds=max_seconds)
