"""GL-GNN's learned graphs: their edges, their changes between iterations, and their effect on input edges.

In this package, `module` is a sub-module's index, or None for all sub-modules fused.
"""

from typing import NamedTuple

import numpy as np

from explorer.data.edges import decode_edges, encode_edges
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.transforms.knn import find_neighbors_within
from explorer.models.records import GLGNNRecord, require_record
from explorer.training.records import Snapshot
from explorer.training.run import Run

REMOVED_EDGE_THRESHOLD = 0.5  # an input edge that keeps a smaller fraction of its weight counts as removed


class EdgeCount(NamedTuple):
    total: int
    planted: int  # noise edges among them; for added edges, those that `missing_edges` had deleted


class EdgeChanges(NamedTuple):
    """The learned graph relative to the input graph."""

    kept: EdgeCount
    removed: EdgeCount
    added: EdgeCount


def get_record(snapshot: Snapshot) -> GLGNNRecord:
    return require_record(snapshot.record, GLGNNRecord)


def get_neighbors(snapshot: Snapshot, module: int | None) -> np.ndarray:
    """Return the top-k neighbour indices, of shape [num_modules or 1, num_nodes, k]."""
    neighbors = get_record(snapshot).neighbors
    return neighbors if module is None else neighbors[module, None]


def get_learned_edges(snapshot: Snapshot, module: int | None, max_neighbors: int | None = None) -> np.ndarray:
    """Return the edge index of the learned graph, which is directed if the input graph is."""
    return get_weighted_edges(get_record(snapshot), module, max_neighbors)[0]


def get_weighted_edges(
    record: GLGNNRecord, module: int | None, max_neighbors: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return `get_learned_edges` and the edges' weights. An undirected edge sums both directions.

    `max_neighbors` keeps only each node's highest-weighted edges. In the fused graph, an edge's weight is
    multiplied by its sub-module's fusion weight.
    """
    if module is None:
        neighbors: np.ndarray = np.hstack(list(record.neighbors))  # [num_nodes, num_modules * k]
        weights: np.ndarray = np.hstack(list(record.neighbor_weights * record.fusion_weights[:, None, None]))
    else:
        neighbors, weights = record.neighbors[module], record.neighbor_weights[module]
    if max_neighbors is not None and max_neighbors < neighbors.shape[1]:
        order = np.argsort(-weights, axis=1, kind="stable")[:, :max_neighbors]
        neighbors, weights = np.take_along_axis(neighbors, order, 1), np.take_along_axis(weights, order, 1)
    nodes: np.ndarray = np.arange(len(neighbors)).repeat(neighbors.shape[1])
    pairs: np.ndarray = np.stack([neighbors.ravel(), nodes])
    if not record.directed:
        pairs.sort(axis=0)
    is_edge = pairs[0] != pairs[1]
    codes, edge_ids = np.unique(encode_edges(pairs)[is_edge], return_inverse=True)
    return decode_edges(codes), np.bincount(edge_ids, weights.ravel()[is_edge])


def get_iteration_snapshots(run: Run) -> list[Snapshot]:
    """Return the first snapshot of each iteration that has one."""
    first_snapshots: dict[int, Snapshot] = {}
    for snapshot in run.snapshots:
        first_snapshots.setdefault(get_record(snapshot).iteration, snapshot)
    return list(first_snapshots.values())


def find_previous_snapshot(run: Run, snapshot: Snapshot) -> Snapshot | None:
    """Return the last snapshot of an earlier iteration than `snapshot`'s, if there is one."""
    iteration = get_record(snapshot).iteration
    return next((other for other in reversed(run.snapshots) if get_record(other).iteration < iteration), None)


def count_replaced_edges(before: Snapshot, after: Snapshot, module: int | None) -> int:
    """Count the edges gained, which equals the edges lost because every node has exactly k neighbours."""
    old_neighbors, new_neighbors = get_neighbors(before, module), get_neighbors(after, module)
    merged: np.ndarray = np.concatenate([old_neighbors, new_neighbors], axis=2)
    merged.sort(axis=2)
    return new_neighbors.size - int((merged[..., 1:] == merged[..., :-1]).sum())


def compute_neighbor_homophily(data: PreprocessedDataset, neighbors: np.ndarray) -> float:
    """Return the edge homophily of a top-k graph; for regression, the label correlation along its edges."""
    labeled_pairs = data.labeled_mask[neighbors] & data.labeled_mask[:, None]
    node_labels = np.broadcast_to(data.labels[:, None], neighbors.shape)[labeled_pairs]
    neighbor_labels = data.labels[neighbors][labeled_pairs]
    if not len(node_labels):
        return np.nan
    if data.classes:
        return float((node_labels == neighbor_labels).mean())
    if not (node_labels.std() and neighbor_labels.std()):
        return np.nan
    return float(np.corrcoef(node_labels, neighbor_labels)[0, 1])


def compute_knn_homophily(data: PreprocessedDataset, k: int) -> float:
    """Return `compute_neighbor_homophily` of the k-nearest-neighbour graph on all columns."""
    neighbors = find_neighbors_within(data.features, k)
    return compute_neighbor_homophily(data, neighbors)


def get_removed_edge_mask(snapshot: Snapshot, module: int | None) -> np.ndarray:
    """Return a mask over the input edges whose weight is below `REMOVED_EDGE_THRESHOLD`."""
    record = get_record(snapshot)
    if record.input_edge_weights is None:
        raise ValueError("The snapshot has no input_edge_weights: the run does not use an input graph.")
    if module is None:
        return record.fusion_weights @ record.input_edge_weights < REMOVED_EDGE_THRESHOLD
    return record.input_edge_weights[module] < REMOVED_EDGE_THRESHOLD


def count_edge_changes(data: PreprocessedDataset, snapshot: Snapshot, module: int | None) -> EdgeChanges:
    def count_input_edges(mask: np.ndarray) -> EdgeCount:
        return EdgeCount(int(mask.sum()), int(data.noise_edge_mask[mask].sum()))

    removed_mask = get_removed_edge_mask(snapshot, module)
    learned_codes = encode_edges(get_learned_edges(snapshot, module))
    added_codes = np.setdiff1d(learned_codes, encode_edges(data.edge_index), assume_unique=True)
    recovered_mask = np.isin(added_codes, encode_edges(data.removed_edge_index))
    return EdgeChanges(
        kept=count_input_edges(~removed_mask),
        removed=count_input_edges(removed_mask),
        added=EdgeCount(len(added_codes), int(recovered_mask.sum())),
    )


def compute_module_scores(data: PreprocessedDataset, snapshot: Snapshot, split: int) -> np.ndarray:
    """Return each sub-module's accuracy on `split`; for regression, its correlation with the label."""
    rows = data.get_split_indices(split)
    predictions, targets = get_record(snapshot).module_predictions[:, rows], data.labels[rows]
    if len(rows) < 2:
        return np.full(len(predictions), np.nan)
    if data.classes:
        return (predictions == targets).mean(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.corrcoef(targets, predictions)[0, 1:]
