"""Converts a PyG `Data` to a node table and an edge table. Each attribute is read, reported or refused."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list
from explorer.config.limits import check_counts
from explorer.data.messages import Message
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.pyg_splits import MASK_KEYS, read_split_column
from explorer.data.readers.table import Table, build_table

DATA_NAME = "the PyG data"
_EDGE_KEYS = ("edge_index", "adj_t", "adj")  # in order of precedence
_REMEDY_BY_CLASS = {
    "HeteroData": "Pass data.to_homogeneous(), or a Data with one node type.",
    "TemporalData": "Pass Data(edge_index=data.edge_index), with the node attributes.",
    "HyperGraphData": "Pass a Data whose edge_index joins pairs of nodes.",
    "Dataset": "Pass one of its graphs, such as dataset[0].",
}


def is_pyg_data(source: Any) -> bool:
    """Return whether `source` is one of PyG's data containers or a subclass. This does not import PyG."""
    return not get_pyg_class_names(source).isdisjoint({"BaseData", *_REMEDY_BY_CLASS})


def check_homogeneous(data: Any) -> None:
    """Raise `InputError` unless the PyG container `data` is one homogeneous graph."""
    for class_name, remedy in _REMEDY_BY_CLASS.items():
        if class_name in get_pyg_class_names(data):
            raise InputError(
                f"A PyG {class_name} cannot be loaded: it is not one homogeneous graph. {remedy}"
            )


def convert_pyg(
    data: Any, options: ReaderOptions
) -> tuple[Table, Table | None, ReaderOptions, tuple[str, ...]]:
    """Return the node table, the edge table, `options` as `data` completes them, and the edge features."""
    check_homogeneous(data)
    num_nodes = data.num_nodes or 0
    if not num_nodes:
        raise InputError(f"{DATA_NAME} has no nodes. Set x or num_nodes.")
    check_counts(DATA_NAME, nodes=num_nodes)
    features = read_features(data, num_nodes)
    columns: dict[str, Any] = {"id": np.arange(num_nodes), **features}
    label_type = None
    if "y" in data:
        columns["y"], label_type = _read_labels(data, num_nodes)
    masks = {key: convert_to_array(key, data[key]) for key in MASK_KEYS if key in data}
    split_columns, messages = read_split_column(DATA_NAME, masks, num_nodes, options.split_column)

    options = replace(
        options, feature=[name for name in features if name not in (options.label, *options.ignore)]
    )
    if options.label is None:
        options = replace(
            options, label="y" if label_type else "", label_type=options.label_type or label_type
        )
    if split_columns and "split" not in split_columns:
        options = replace(options, split_column=next(iter(split_columns)))

    used_keys = {"x", "y", "num_nodes", *masks}
    edge_table: Table | None = None
    edge_feature_columns: tuple[str, ...] = ()
    if edge_key := find_edge_key(data):
        edge_table, edge_feature_columns, is_symmetric = build_edge_table(data, edge_key)
        used_keys |= {edge_key, "edge_weight", "edge_attr"}
        if options.directed is None and not is_symmetric:
            options = replace(options, directed=True)
    if unused_keys := sorted(set(data.keys()) - used_keys):
        messages.append(
            Message(f"attributes not read: {format_list(unused_keys, len(unused_keys))}.", "warning")
        )
    node_table = build_table(DATA_NAME, (columns | split_columns).items(), "node")
    return replace(node_table, messages=messages), edge_table, options, edge_feature_columns


def read_edges(data: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the edges of `data` as [2, num_edges] (source, target), and the values of its adjacency matrix.

    Self-loops and repeated edges are kept, in storage order. The values are None for an `edge_index`.
    """
    key = find_edge_key(data)
    if key is None:
        return np.zeros((2, 0), dtype=np.int64), None
    if key == "edge_index":
        edge_index = convert_to_array(key, data[key])
        if edge_index.ndim != 2 or len(edge_index) != 2 or (edge_index % 1).any():
            raise InputError(
                f"{DATA_NAME}: edge_index must hold integers and have shape [2, num_edges], "
                f"but has dtype {edge_index.dtype} and shape {list(edge_index.shape)}."
            )
        return edge_index.astype(np.int64), None
    rows, columns, values = _read_matrix_entries(key, data[key], data.num_nodes)
    # adj_t is the transposed adjacency matrix: its rows are the targets.
    return np.stack([columns, rows] if key == "adj_t" else [rows, columns]), values


def get_pyg_class_names(source: Any) -> set[str]:
    return {base.__name__ for base in type(source).__mro__ if base.__module__.startswith("torch_geometric")}


def find_edge_key(data: Any) -> str | None:
    return next((key for key in _EDGE_KEYS if key in data), None)


def _to_tensor(key: str, value: Any) -> Any:
    import torch

    try:
        tensor = torch.as_tensor(value.as_tensor() if hasattr(value, "as_tensor") else value)  # EdgeIndex
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{DATA_NAME}: {key} must be a tensor, not a {type(value).__name__}.") from error
    if tensor.is_complex():
        raise InputError(f"{DATA_NAME}: {key} must hold real numbers, but has dtype {tensor.dtype}.")
    return tensor.detach().cpu()


def convert_to_array(key: str, value: Any) -> np.ndarray:
    tensor = _to_tensor(key, value).to_dense()
    # NumPy has no bfloat16 or float8. float32 represents their values exactly.
    return (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()


def _read_rows(key: str, value: Any, row_count: int, row_noun: str) -> np.ndarray:
    """Return `value` as [row_count, width], with its trailing dimensions flattened."""
    tensor = _to_tensor(key, value)
    if tensor.shape[:1] != (row_count,):
        raise InputError(
            f"{DATA_NAME}: {key} must have one row for each of {format_count(row_count, row_noun)}, "
            f"but has shape {list(tensor.shape)}."
        )
    width = math.prod(tensor.shape[1:])
    check_counts(DATA_NAME, features=width, cells=row_count * width)
    return convert_to_array(key, tensor).reshape(row_count, width)


def read_features(data: Any, num_nodes: int) -> dict[str, np.ndarray]:
    if "x" not in data:
        return {}
    x = _read_rows("x", data["x"], num_nodes, "node").astype(np.float32)
    return {f"feature {index}": column for index, column in enumerate(x.T)}


def _read_labels(data: Any, num_nodes: int) -> tuple[np.ndarray, str]:
    """Return the label column, with NaN for a negative class index, and its `label_type`."""
    y = convert_to_array("y", data["y"])
    if y.size != num_nodes:
        raise InputError(
            f"{DATA_NAME}: y must hold one label per node, but has shape {list(y.shape)}. "
            "For graph-level targets, pass a list of graphs; multi-label targets are not supported."
        )
    label_type = "number" if y.dtype.kind == "f" else "classes"
    is_unlabeled = (y < 0) & (label_type == "classes")
    return np.where(is_unlabeled, np.nan, y).ravel(), label_type


def _read_matrix_entries(
    key: str, matrix: Any, num_nodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Return the rows, columns and values of a dense or sparse tensor, or a torch-sparse `SparseTensor`."""
    if hasattr(matrix, "coo"):
        shape, (rows, columns, values) = matrix.sparse_sizes(), matrix.coo()
    else:
        tensor = _to_tensor(key, matrix)
        shape = tensor.shape[:2]
        if len(shape) == 2:
            tensor = tensor.to_sparse(2) if str(tensor.layout) == "torch.strided" else tensor.to_sparse_coo()
            # Coalescing would reorder the entries, which edge_weight and edge_attr are aligned with.
            (rows, columns), values = tensor._indices(), tensor._values()
    if tuple(shape) != (num_nodes, num_nodes):
        raise InputError(f"{DATA_NAME}: {key} must have shape {[num_nodes] * 2}, not {list(shape)}.")
    return (
        convert_to_array(key, rows),
        convert_to_array(key, columns),
        None if values is None else convert_to_array(key, values),
    )


def build_edge_table(data: Any, edge_key: str) -> tuple[Table, tuple[str, ...], bool]:
    """Return the edge table, its feature columns, and whether every edge has an equal reverse edge."""
    edge_index, matrix_values = read_edges(data)
    num_edges = edge_index.shape[1]
    attributes = {
        key: _read_rows(key, data[key], num_edges, "edge")
        for key in ("edge_weight", "edge_attr")
        if key in data
    }
    if matrix_values is not None and (matrix_values != 1).any():
        values = _read_rows(edge_key, matrix_values, num_edges, "edge")
        key = "edge_weight" if matrix_values.ndim == 1 else "edge_attr"
        if not np.array_equal(attributes.setdefault(key, values), values, equal_nan=True):
            raise InputError(f"{DATA_NAME}: the values of {edge_key} differ from {key}. Delete one of them.")

    columns = {"source": edge_index[0], "target": edge_index[1]}
    if (weights := attributes.get("edge_weight")) is not None:
        if weights.shape[1] != 1:
            raise InputError(
                f"{DATA_NAME}: edge_weight must have one value per edge, but has shape "
                f"{list(weights.shape)}. Pass several values as edge_attr."
            )
        columns["weight"] = weights[:, 0].astype(np.float32) if weights.dtype == bool else weights[:, 0]
    edge_attr = attributes.get("edge_attr", np.zeros((num_edges, 0))).astype(np.float32)
    if not np.isfinite(edge_attr).all():
        raise InputError(f"{DATA_NAME}: edge_attr must be finite, but holds NaN or infinity.")
    feature_columns = {f"edge_attr {index}": column for index, column in enumerate(edge_attr.T)}
    columns |= feature_columns
    return build_table(DATA_NAME, columns.items(), "edge"), tuple(feature_columns), has_reverse_edges(columns)


def has_reverse_edges(columns: dict[str, np.ndarray]) -> bool:
    """Return whether reversing every edge gives the same set of rows."""
    reversed_columns = columns | {"source": columns["target"], "target": columns["source"]}
    forward, backward = (
        pd.util.hash_pandas_object(pd.DataFrame(item), index=False) for item in (columns, reversed_columns)
    )
    return bool(forward.isin(backward).all())
