"""Converts a data set or a run to a PyG `Data`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.config.optional import require_pyg
from explorer.data.dataset import SPLIT_NAMES, TEST, TRAIN, VALIDATION, Dataset
from explorer.data.edges import repeat_edge_values
from explorer.data.readers import load_dataset
from explorer.exports.tables import build_edge_table
from explorer.models.records import LearnedGraphRecord
from explorer.training.run import Run

if TYPE_CHECKING:
    from torch_geometric.data import Data


def to_pyg(data_or_run: Any) -> Data:
    """Return data, or the graph that a run trained on or learned, as a PyG `Data`.

    Args:
        data_or_run: A run, any `source` that `load` accepts, or its result.

    Returns:
        A copy, whose nodes are in the order of the data set's `ids`. `x` holds the encoded, unscaled
        features, and `y` indices into `classes` (-1 if unlabeled) or numbers. An undirected edge appears in
        both directions. A learned edge points from a neighbour to the node that selected it, and has its
        fused weight at the best epoch. Masks are present for a run and for a fixed split.
    """
    require_pyg("explorer.to_pyg")
    import torch
    from torch_geometric.data import Data

    dataset = _get_run_dataset(data_or_run) if isinstance(data_or_run, Run) else load_dataset(data_or_run)
    arrays = {"batch": dataset.node_graph_index}
    if dataset.features.shape[1]:
        arrays["x"] = dataset.features.toarray() if dataset.is_sparse else dataset.features
    if dataset.labeled_mask.any():
        arrays["y"] = dataset.labels if dataset.classes else dataset.labels.astype(np.float32)
        if dataset.split is not None:
            for split in (TRAIN, VALIDATION, TEST):
                arrays[f"{SPLIT_NAMES[split]}_mask"] = dataset.split == split
    if dataset.has_graph or dataset.num_edges:
        arrays["edge_index"] = dataset.message_edge_index
        for key, values in (("edge_weight", dataset.edge_weights), ("edge_attr", dataset.edge_features)):
            arrays[key] = None if values is None else repeat_edge_values(dataset, values)
    tensors = {key: torch.tensor(array) for key, array in arrays.items() if array is not None}
    return Data(num_nodes=dataset.num_nodes, **tensors)


def _get_run_dataset(run: Run) -> Dataset:
    """Return the data of `run` with unscaled features, and with the learned graph if the model has one."""
    data, snapshot = replace(run.data, features=run.data.unscaled_features), run.get_snapshot()
    if not isinstance(snapshot.record, LearnedGraphRecord):
        return data
    # The table lists (node, selected neighbour), which is the reverse of the messages' direction.
    table = build_edge_table(run, snapshot)
    endpoints = [[data.index_by_id[node_id] for node_id in table[key]] for key in ("target", "source")]
    return replace(
        data,
        directed=True,
        edge_index=np.array(endpoints, dtype=np.int64),
        edge_weights=table["weight"].to_numpy(np.float32),
        edge_features=None,
    )
