"""The training loop. It runs in resumable chunks, and its results do not depend on the chunk boundaries."""

import math
import pickle
import time
from dataclasses import dataclass, field

import torch
from torch import Tensor

from explorer.config import DivergenceError, RunSpec
from explorer.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from explorer.models.optimizer import Adam, Moments
from explorer.training.context import ModelContext, use_single_thread
from explorer.training.records import EpochScores, TrainingChunk, Weights
from explorer.training.snapshots import get_snapshot_epochs, take_snapshot

_MAX_OUTPUT_MAGNITUDE = 1e30  # sums of larger float32 values overflow


@dataclass
class _LoopState:
    """The checkpoint that one chunk passes to the next."""

    epoch: int = -1  # the last evaluated epoch; epoch 0 is the untrained model
    weights: Weights | None = None
    moments: Moments | None = None
    snapshot_epochs: set[int] = field(default_factory=lambda: {0})
    best_epoch: int = 0
    best_criterion: tuple[float, float] = (-math.inf, -math.inf)  # (validation score, −validation loss)
    best_weights: Weights = field(default_factory=dict)


def train_chunk(
    dataset: Dataset,
    spec: RunSpec,
    serialized_state: bytes | None,
    max_seconds: float,
    until_epoch: float,
    all_snapshots: bool,
) -> TrainingChunk:
    """Train for at least one epoch, from `serialized_state` or, if that is None, from the start.

    Stops after `max_seconds`, at the first snapshot epoch at or after `until_epoch`, or at the last epoch.
    Without `all_snapshots`, only the best epoch gets a snapshot.
    """
    with use_single_thread():
        state: _LoopState = pickle.loads(serialized_state) if serialized_state else _LoopState()
        context = ModelContext(dataset, spec, state.weights)
        lr, weight_decay = spec.get(RunSpec.lr, 0.0), spec.get(RunSpec.weight_decay, 0.0)  # 0 if pretrained
        optimizer = Adam(context.model.get_parameter_groups(), lr, weight_decay, state.moments)
        chunk = TrainingChunk(data=None if serialized_state else context.data)
        start_time = time.perf_counter()
        while True:
            state.epoch += 1
            _train_epoch(context, optimizer, state.epoch)
            if not _record_epoch(context, state, chunk, all_snapshots):
                chunk.error = DivergenceError(
                    f"Training diverged at epoch {state.epoch}: the model's outputs overflowed. "
                    "Lower the learning rate, or use fewer layers."
                )
                break
            if state.epoch == spec.epochs:
                _record_best_snapshot(context, state, chunk, all_snapshots)
                break
            is_pause_epoch = state.epoch >= until_epoch and state.epoch in state.snapshot_epochs
            if is_pause_epoch or time.perf_counter() - start_time >= max_seconds:
                state.weights, state.moments = context.get_weights(), optimizer.get_moments()
                chunk.state = pickle.dumps(state)
                break
        chunk.best_epoch, chunk.seconds = state.best_epoch, time.perf_counter() - start_time
        return chunk


def fit_threshold(context: ModelContext) -> None:
    """Choose the task's decision threshold, if it uses one, for the weights that `context` has loaded."""
    if context.task.uses_threshold:
        context.task.fit_threshold(context.evaluate(context.training_graph)[0])


def _train_epoch(context: ModelContext, optimizer: Adam, epoch: int) -> None:
    """Epoch 0 only calls `begin_epoch`, so that its snapshot shows the untrained model."""
    model, graph, rng = context.model, context.training_graph, context.create_epoch_rng(epoch)
    for step, batch in enumerate(context.task.generate_batches(rng)):
        if step == 0:
            with torch.no_grad():
                model.begin_epoch(graph, epoch, batch, rng)
        if epoch == 0:
            return
        with torch.enable_grad():
            model.compute_loss(graph, batch, rng).backward()
        with torch.no_grad():
            optimizer.step()
            model.after_step()


def _record_epoch(
    context: ModelContext, state: _LoopState, chunk: TrainingChunk, all_snapshots: bool
) -> bool:
    """Record the scores, a snapshot if one is due, and the best epoch. Return False on divergence."""
    outputs, trace = context.evaluate()
    if not abs(outputs.numpy()).max() < _MAX_OUTPUT_MAGNITUDE:  # also true for NaN
        return False
    scores = _compute_scores(context, outputs)
    chunk.scores.append(scores)
    if all_snapshots and state.epoch in state.snapshot_epochs:
        chunk.snapshots.append(take_snapshot(context, state.epoch, outputs, trace))
        if state.epoch == 0:
            state.snapshot_epochs = get_snapshot_epochs(context.spec.epochs, chunk.snapshots[0].nbytes)

    # Without a validation score all epochs tie, and the last one is the best.
    criterion = (0.0, 0.0) if math.isnan(scores.validation) else (scores.validation, -scores.validation_loss)
    is_eligible = state.epoch >= min(context.model.min_best_epoch, context.spec.epochs)
    if is_eligible and criterion >= state.best_criterion:
        state.best_epoch, state.best_criterion = state.epoch, criterion
        state.best_weights = context.get_weights()
    return True


def _compute_scores(context: ModelContext, outputs: Tensor) -> EpochScores:
    # Inductive test nodes must not influence the choice of epoch, so only the test score uses the full graph.
    is_inductive = context.training_graph is not context.graph
    training_outputs = context.evaluate(context.training_graph)[0] if is_inductive else outputs
    context.task.fit_threshold(training_outputs)
    evaluate_split = context.task.evaluate_split
    return EpochScores(
        *evaluate_split(training_outputs, TRAIN),
        *evaluate_split(training_outputs, VALIDATION),
        context.task.score_split(outputs, TEST),
    )


def _record_best_snapshot(
    context: ModelContext, state: _LoopState, chunk: TrainingChunk, all_snapshots: bool
) -> None:
    if not (all_snapshots and state.best_epoch in state.snapshot_epochs):
        context.load_weights(state.best_weights)
        fit_threshold(context)
        chunk.snapshots.append(take_snapshot(context, state.best_epoch, *context.evaluate()))
