"""GL-GNN's speed on Digits against a dense implementation."""

import time
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.measurement import Measurement
from explorer.data.dataset import TRAIN
from explorer.data.datasets.registry import load_builtin
from explorer.models.records import GLGNNRecord, require_record
from explorer.training.context import ModelContext, use_single_thread
from explorer.training.run import Run, train_in_process
from tests.models.glgnn.dense_reference import DenseGLGNN


def run_benchmark() -> Iterator[Measurement]:
    digits = load_builtin("digits")
    train_in_process(digits, digits.create_spec("glgnn", epochs=1))  # warm-up
    start_time = time.process_time()
    run = train_in_process(digits, digits.create_spec("glgnn"), all_snapshots=False)
    chunked_seconds, epochs = time.process_time() - start_time, run.spec.epochs
    with use_single_thread():
        reselection_seconds, cached_seconds = _time_dense_epochs(run)
    iterations = require_record(run.get_snapshot().record, GLGNNRecord).iteration
    dense = iterations * reselection_seconds + (epochs - iterations) * cached_seconds
    note = f"{chunked_seconds:.1f} s against {dense:.0f} s, both selecting the top k {iterations} times"
    yield Measurement("Digits, against a dense version", dense / chunked_seconds, "×", note=note)
    yield Measurement(
        "… against one that reselects at every epoch", epochs * reselection_seconds / chunked_seconds, "×"
    )


def _time_dense_epochs(run: Run, num_rounds: int = 3) -> list[float]:
    """Return the CPU seconds of a dense epoch with reselection of the top k, and without it."""
    graph, rows = (
        ModelContext(run.dataset, run.spec).graph,
        torch.from_numpy(run.data.get_split_indices(TRAIN)),
    )
    classes = torch.from_numpy(run.data.labels)[rows]
    labels = torch.zeros(graph.num_nodes, len(run.data.classes)).index_put((rows, classes), torch.tensor(1.0))
    dense = DenseGLGNN(graph.features, graph.edge_index, run.get_snapshot().weights, run.spec)
    seconds = []
    for _ in range(num_rounds):
        times = [time.process_time()]
        dense.train_step(training := dense.build_graphs(labels)[1], rows, classes)
        with torch.no_grad():
            dense.previous, evaluation = dense.build_graphs()
            dense.compute_outputs(evaluation)
        times.append(time.process_time())
        dense.train_step([matrix.detach() for matrix in training], rows, classes)
        with torch.no_grad():
            dense.compute_outputs(evaluation)
        seconds.append(np.diff([*times, time.process_time()]))
    return list(np.median(seconds, axis=0))
