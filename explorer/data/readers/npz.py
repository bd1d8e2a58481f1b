"""Reads a graph from a NumPy `.npz` archive, without unpickling.

It may hold named arrays, the components of CSR matrices (`adj_data`, `attr_data`, …), or one matrix from
`scipy.sparse.save_npz`. An array that is not read is named in a warning.
"""

import io
import math
import zipfile
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from explorer.config import InputError
from explorer.config.formatting import format_list, quote_text
from explorer.config.limits import MAX_COUNTS, MAX_FILE_BYTES, check_counts
from explorer.data.messages import Message
from explorer.data.readers.adjacency import convert_matrix
from explorer.data.readers.arrays import convert_edge_array, list_unassigned_columns
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.pyg_splits import MASK_KEYS, read_split_column
from explorer.data.readers.table import Table, build_table

_FEATURE_KEYS = ("node_features", "features", "x", "X", "attr_matrix")
_LABEL_KEYS = ("node_labels", "labels", "label", "y")
_EDGE_KEYS = ("edges", "edge_index")
_WEIGHT_KEYS = ("edge_weights", "edge_weight")
_ADJACENCY_KEYS = ("adj", "adjacency", "adj_matrix", "A")
_ID_COLUMN, _LABEL_COLUMN, _SPLIT_PREFIX = "id", "label", "split"
_MAX_SPLITS = 100


class _Archive:
    """Checks the size from the array headers, unpacks arrays on request, and tracks the unread ones."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self._zip_file = name, zipfile.ZipFile(io.BytesIO(content))
        self.unread_keys = [member.removesuffix(".npy") for member in self._zip_file.namelist()]
        self._dtypes: dict[str, np.dtype] = {}
        byte_count = 0
        for member in self._zip_file.namelist():
            if member.endswith(".npy"):
                with self._zip_file.open(member) as stream:
                    is_version_1 = np.lib.format.read_magic(stream) == (1, 0)
                    read_header = getattr(np.lib.format, f"read_array_header_{1 if is_version_1 else 2}_0")
                    shape, _, dtype = read_header(stream)
                self._dtypes[member.removesuffix(".npy")] = dtype
                byte_count += abs(math.prod(shape)) * max(1, dtype.itemsize)
        if byte_count > MAX_FILE_BYTES:
            raise InputError(
                f"{name} is too large: its arrays take {byte_count / 1e6:,.0f} MB, and the limit is "
                f"{MAX_FILE_BYTES / 1e6:.0f} MB after decompression."
            )

    def __contains__(self, key: str) -> bool:
        return key in self._dtypes

    def read_array(self, *keys: str) -> Any:
        """Return the array of the first of `keys` that exists, or None."""
        if (key := next((key for key in keys if key in self), None)) is None:
            return None
        if self._dtypes[key].hasobject:
            raise InputError(
                f"{self.name}: {quote_text(key)} is an object array, and unpickling it could run code. "
                "Save it with a numeric or string dtype, or a sparse matrix with scipy.sparse.save_npz."
            )
        self.unread_keys.remove(key)
        with self._zip_file.open(f"{key}.npy") as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
        if array.dtype.kind == "S":
            return np.strings.decode(array)
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def read_names(self, key: str, count: int) -> list[str] | None:
        """Return `count` optional names, or None. An object array stays unread."""
        if key not in self or self._dtypes[key].hasobject:
            return None
        names = self.read_array(key)
        if names.shape != (count,):
            raise InputError(f"{self.name}: {key} must have shape [{count}], not {list(names.shape)}.")
        return names.astype(str).tolist()

    def read_sparse(self, prefix: str, sparse_format: str = "csr") -> Any:
        """Return the matrix whose components have keys that start with `prefix`, or None."""
        if f"{prefix}data" not in self:
            return None

        def read_component(*suffixes: str) -> np.ndarray:
            if (array := self.read_array(*(prefix + suffix for suffix in suffixes))) is None:
                raise InputError(f"{self.name} has {prefix}data, but no {prefix}{suffixes[0]}.")
            return array

        shape, values = tuple(read_component("shape").tolist()), read_component("data")
        check_counts(self.name, nodes=max(shape))
        if sparse_format == "dia":
            return sparse.dia_array((values, read_component("offsets")), shape=shape)
        if sparse_format == "coo":
            coordinates = (
                read_component("coords") if "coords" in self else map(read_component, ("row", "col"))
            )
            return sparse.coo_array((values, tuple(coordinates)), shape=shape)
        matrix_class = {"csr": sparse.csr_array, "csc": sparse.csc_array, "bsr": sparse.bsr_array}
        components = values, read_component("indices"), read_component("indptr")
        matrix = matrix_class[sparse_format](components, shape=shape)
        matrix.check_format(full_check=True)  # SciPy's routines do not check the bounds of indices
        return matrix


def is_npz(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(".npz")


def read_npz(name: str, content: bytes, options: ReaderOptions) -> tuple[Table, Table | None]:
    """Return the node table, and the edge table if the archive has edges."""
    archive = _Archive(name, content)
    features, adjacency = _read_matrices(archive, options)
    labels = archive.read_array(*_LABEL_KEYS)
    edges = _read_edge_pairs(archive) if adjacency is None else convert_matrix(name, adjacency)[1]
    if features is None and edges is None:
        keys = format_list(archive.unread_keys, 12) or "none"
        raise InputError(
            f"{name} needs an array called edges, edge_index, adj, adj_data or node_features. It has {keys}."
        )
    node_count = _count_nodes(name, (features, adjacency, labels), edges)
    columns: list[tuple[str, Any]] = [(_ID_COLUMN, np.arange(node_count))]
    if labels is not None:
        columns.append((_LABEL_COLUMN, _name_classes(archive, labels)))
    split_columns, messages = _read_splits(archive, node_count, options)
    columns += split_columns.items()
    if node_names := archive.read_names("node_names", node_count):
        columns.append(("name", node_names))
    if features is not None:
        columns += _list_feature_columns(archive, features)
    if unread_keys := archive.unread_keys:
        messages.append(Message(f"arrays not read: {format_list(unread_keys, 20)}.", "warning"))
    return replace(build_table(name, columns, "node"), messages=messages), edges


def complete_options(nodes: Table, options: ReaderOptions) -> ReaderOptions:
    """Return `options` with the roles of the archive's arrays, so that none is guessed."""
    labels = nodes.columns.get(_LABEL_COLUMN)
    if options.label is None:
        options = replace(options, label="" if labels is None else _LABEL_COLUMN)
        if labels is not None and pa.types.is_integer(labels.type):
            options = replace(options, label_type=options.label_type or "classes")
    if split_columns := [name for name in nodes.columns if name.startswith(_SPLIT_PREFIX)]:
        options = replace(options, split_column=options.split_column or split_columns[0])
    if "name" in nodes.columns and options.names is None:
        options = replace(options, names="name")
    features = [name for name in nodes.columns if name.startswith("feature ")]
    return replace(options, feature=list_unassigned_columns(features, options))


def _read_matrices(archive: _Archive, options: ReaderOptions) -> tuple[Any, Any]:
    """Return the feature matrix and the adjacency matrix. Either may be None."""
    if "format" in archive:
        lone_matrix = archive.read_sparse("", archive.read_array("format").item())
        archive.read_array("_is_array")
    else:
        lone_matrix = archive.read_array("arr_0")  # the name that `numpy.savez` gives a positional argument
    if lone_matrix is not None:
        is_square = lone_matrix.shape == lone_matrix.shape[:1] * 2
        is_adjacency = options.kind == "adjacency" or (is_square and options.kind != "table")
        return (None, lone_matrix) if is_adjacency else (lone_matrix, None)
    features, adjacency = archive.read_sparse("attr_"), archive.read_sparse("adj_")
    return (
        archive.read_array(*_FEATURE_KEYS) if features is None else features,
        archive.read_array(*_ADJACENCY_KEYS) if adjacency is None else adjacency,
    )


def _read_edge_pairs(archive: _Archive) -> Table | None:
    is_row_per_edge = "edges" in archive
    if (pairs := archive.read_array(*_EDGE_KEYS)) is None:
        return None
    if pairs.dtype.kind not in "iu" or (pairs < 0).any():
        raise InputError(f"{archive.name}: the edges must be node indices, which are integers from 0.")
    if pairs.size > 4 * MAX_COUNTS["edges"]:  # even if every edge is listed in both directions
        check_counts(archive.name, edges=pairs.size / 4)
    edges = convert_edge_array(archive.name, pairs.T if is_row_per_edge and pairs.shape == (2, 2) else pairs)
    if (weights := archive.read_array(*_WEIGHT_KEYS)) is None:
        return edges
    if weights.size != len(edges):
        raise InputError(f"{archive.name} has {len(edges):,} edges, but {weights.size:,} edge weights.")
    return replace(edges, columns=edges.columns | {"weight": pa.array(weights.ravel().astype(np.float64))})


def _count_nodes(name: str, node_arrays: tuple[Any, ...], edges: Table | None) -> int:
    row_counts = {array.shape[0] for array in node_arrays if array is not None}
    if len(row_counts) > 1:
        counts = " and ".join(f"{count:,}" for count in sorted(row_counts))
        raise InputError(f"{name}: features, labels and adjacency need one row per node, but have {counts}.")
    if not row_counts and edges is not None:
        row_counts = {
            1 + int(max(edges.columns[key].to_numpy().max(initial=0) for key in ("source", "target")))
        }
    check_counts(name, nodes=(node_count := row_counts.pop()))
    return node_count


def _name_classes(archive: _Archive, labels: np.ndarray) -> Any:
    """Return one label per node: its name if the archive has `class_names`. One-hot rows are decoded."""
    if labels.ndim == 2 and labels.shape[1] > 1 and np.isin(labels, (0, 1)).all():
        counts = labels.sum(axis=1)
        if (counts <= 1).all():
            labels = np.where(counts == 1, labels.argmax(axis=1), -1)
    if labels.size != len(labels):
        raise InputError(
            f"{archive.name}: the labels have shape {list(labels.shape)}, but a node can have only one label."
        )
    labels = labels.ravel()
    if labels.dtype.kind in "iu" and (names := archive.read_names("class_names", int(labels.max()) + 1)):
        return [names[label] if label >= 0 else None for label in labels.tolist()]
    return labels


def _read_splits(
    archive: _Archive, node_count: int, options: ReaderOptions
) -> tuple[dict[str, np.ndarray], list[Message]]:
    """Return the column "split", or "split 0", "split 1", … if the masks have a dimension of splits."""
    masks = {}
    for key in MASK_KEYS:
        if (mask := archive.read_array(key, f"{key}s")) is not None:
            masks[key] = mask.T if mask.shape[1:] == (node_count,) else mask
    split_counts = {mask.shape[1] for mask in masks.values() if mask.ndim == 2} - {1}
    if len(split_counts) != 1 or options.split_column == "":
        return read_split_column(archive.name, masks, node_count, options.split_column)
    if (split_count := split_counts.pop()) > _MAX_SPLITS:
        raise InputError(f"{archive.name} has {split_count:,} splits; the limit is {_MAX_SPLITS}.")
    columns, messages = {}, []
    for index in range(split_count):
        selected = {
            key: mask[:, index] if mask.shape[1:] == (split_count,) else mask for key, mask in masks.items()
        }
        split_columns, split_messages = read_split_column(archive.name, selected, node_count, None)
        columns[f"{_SPLIT_PREFIX} {index}"] = split_columns["split"]
        messages += split_messages
    return columns, list(dict.fromkeys(messages))


def _list_feature_columns(archive: _Archive, features: Any) -> list[tuple[str, np.ndarray]]:
    if features.ndim != 2 or features.dtype.kind not in "biuf":
        raise InputError(
            f"{archive.name}: the features must be a matrix of real numbers, but have shape "
            f"{list(features.shape)} and dtype {features.dtype}."
        )
    row_count, width = features.shape
    check_counts(archive.name, features=width, cells=row_count * width)
    if features.dtype.kind == "b":
        features = features.astype(np.uint8)
    suffixes = archive.read_names("attr_names", width) or range(width)
    matrix = features.toarray() if sparse.issparse(features) else features
    return list(zip((f"feature {suffix}" for suffix in suffixes), matrix.T, strict=True))
