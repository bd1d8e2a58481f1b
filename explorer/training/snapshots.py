"""The snapshot schedule and the contents of a snapshot."""

import math

import numpy as np
from torch import Tensor

from explorer.models.activations import Trace
from explorer.training.context import ModelContext
from explorer.training.records import Snapshot

MIN_SNAPSHOTS, MAX_SNAPSHOTS = 4, 40
SNAPSHOT_BUDGET_BYTES = 64_000_000  # per run
_MAX_PCA_ROWS = 1000  # enough to estimate two components


def get_snapshot_epochs(num_epochs: int, snapshot_bytes: int) -> set[int]:
    """Return evenly spaced epochs and, if the budget allows, the first few, which change the most."""
    count = min(MAX_SNAPSHOTS, max(MIN_SNAPSHOTS, SNAPSHOT_BUDGET_BYTES // snapshot_bytes))
    stride = max(1, math.ceil(num_epochs / count))
    early_epochs = range(min(stride, 5)) if count == MAX_SNAPSHOTS else ()
    return {*early_epochs, *range(0, num_epochs, stride), num_epochs}


def take_snapshot(context: ModelContext, epoch: int, raw_outputs: Tensor, trace: Trace) -> Snapshot:
    outputs = context.task.postprocess(raw_outputs)
    if context.spec.task_info.learns_embeddings:
        hidden = outputs[:, : context.spec.dimensions]  # without link prediction's bias column
    else:
        hidden = (trace[-2].output if len(trace) > 1 else raw_outputs).numpy()
    record = context.model.get_record(context.graph, trace)
    return Snapshot(
        epoch, context.get_weights(), outputs, project_pca_2d(hidden), record, context.task.threshold
    )


def project_pca_2d(x: np.ndarray) -> np.ndarray:
    """Project `x` [rows, channels] onto its first two principal components, giving [rows, 2]."""
    centered = x - x.mean(axis=0)
    scale = float(np.abs(centered).max()) or 1.0  # prevents overflow in the covariance matrix
    sample = centered[:: len(centered) // _MAX_PCA_ROWS + 1] / scale
    components = np.linalg.eigh(sample.T @ sample)[1][:, :-3:-1]  # eigh sorts eigenvalues ascending
    projection = np.zeros((len(x), 2), dtype=np.float32)
    projection[:, : components.shape[1]] = centered @ components
    return projection
