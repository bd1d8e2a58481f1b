"""Makes a directed graph undirected, for the tasks that cannot respect direction."""

from dataclasses import replace

from explorer.config import RunSpec
from explorer.data.dataset import Dataset
from explorer.data.edges import average_edge_values, merge_reverse_edges
from explorer.data.messages import Message


def list_direction_warnings(dataset: Dataset, spec: RunSpec) -> list[Message]:
    """Return a warning if the task of `spec` ignores the direction of the edges of `dataset`."""
    if not (dataset.directed and spec.task_info.learns_embeddings):
        return []
    task = spec.task_info.label.lower()
    text = f"{task} scores a pair of nodes equally in both directions, so it treats the graph as undirected."
    return [Message(text, "warning")]


def drop_unsupported_direction(dataset: Dataset, spec: RunSpec) -> Dataset:
    """Return `dataset`, made undirected if `list_direction_warnings` says so."""
    if not (warnings := list_direction_warnings(dataset, spec)):
        return dataset
    edge_index, weights, merged_indices = merge_reverse_edges(dataset.edge_index, dataset.edge_weights)
    features = dataset.edge_features
    return replace(
        dataset,
        directed=False,
        edge_index=edge_index,
        edge_weights=weights,
        edge_features=None if features is None else average_edge_values(features, merged_indices),
        messages=[*dataset.messages, *warnings],
    )
