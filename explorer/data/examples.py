"""The examples of a data set, which have one label each: its nodes or, in a collection, its graphs."""

from collections.abc import Sequence

import numpy as np

from explorer.data.dataset import Dataset
from explorer.data.graph_types import get_graph_name


def get_example_noun(data: Dataset) -> str:
    return data.node_noun if data.node_graph_index is None else "graph"


def get_example_ids(data: Dataset) -> Sequence[str]:
    if data.node_graph_index is None:
        return data.ids
    return data.graph_ids or [f"graph {index}" for index in range(len(data.labels))]


def get_example_names(data: Dataset) -> Sequence[str] | None:
    return data.node_names if data.node_graph_index is None else data.graph_names


def get_example_display_name(data: Dataset, example: int) -> str:
    return data.display_names[example] if data.node_graph_index is None else get_graph_name(data, example)


def get_example_index(data: Dataset, node: int) -> int:
    """Return the example that contains `node`."""
    return node if data.node_graph_index is None else int(data.node_graph_index[node])


def get_first_node(data: Dataset, example: int) -> int:
    return example if data.node_graph_index is None else int(np.argmax(data.node_graph_index == example))


def decode_labels(data: Dataset) -> np.ndarray:
    """Return class names, with None for the missing label −1, or the regression targets."""
    if data.labels.dtype.kind != "i":
        return data.labels
    return np.array([*data.classes, None], dtype=object)[data.labels]
