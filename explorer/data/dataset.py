"""The `Dataset` record: data as read, before splitting, scaling or noise injection."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from explorer.config import DatasetMetadata, RunSpec
from explorer.data.messages import Message

TRAIN, VALIDATION, TEST, UNUSED = range(4)
SPLIT_NAMES = ("train", "val", "test", "none")
TRAIN_FRACTION, VALIDATION_FRACTION = 0.6, 0.2

Features = Any  # float32 [num_nodes, num_features]: a NumPy array, or a SciPy CSR array of word counts


def create_empty_edge_index() -> np.ndarray:
    return np.zeros((2, 0), dtype=np.int64)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """A table, a graph or a collection of graphs. Equality and hashing use `fingerprint`."""

    name: str
    ids: Sequence[str]
    features: Features  # finite; zero columns for a graph without node features
    columns: Sequence[str]  # the input's column names
    # [num_features]: each feature's index in `columns`. A one-hot encoded column has several features.
    feature_column_index: np.ndarray
    feature_names: Sequence[str]
    labels: np.ndarray  # class indices (-1 if unlabeled), or regression targets (NaN if unlabeled)
    classes: Sequence[str] = ()  # empty for regression and for unlabeled data
    label_name: str = "class"
    node_names: Sequence[str] | None = None  # displayed instead of `ids`
    node_noun: str = "node"  # the word for a node in messages, such as "row" or "atom"
    has_graph: bool = False
    directed: bool = False  # messages pass only from edge_index[0] to edge_index[1]
    # [2, num_edges], in the canonical form of `explorer.data.edges`
    edge_index: np.ndarray = field(default_factory=create_empty_edge_index)
    edge_weights: np.ndarray | None = None
    edge_features: np.ndarray | None = None
    edge_feature_names: Sequence[str] = ()
    # [num_nodes]: in a bipartite graph, each node's side: 0, 1, or -1 if unknown. Every edge joins 0 and 1.
    node_sides: np.ndarray | None = None
    # [num_nodes]: each node's graph (PyG's `batch`). If set, `labels` and `split` have one entry per graph.
    node_graph_index: np.ndarray | None = None
    graph_ids: Sequence[str] | None = None  # [num_graphs]; if None, a graph's id is its index
    graph_names: Sequence[str] | None = None  # displayed instead of `graph_ids`
    node_symbols: Sequence[str] | None = None  # [num_nodes]: each atom's element
    node_positions: np.ndarray | None = None  # [num_nodes, 2]: the coordinates in each graph's own drawing
    # [num_nodes]: the planted motif that each node is in, or −1. Its edges are the ground-truth explanation.
    node_motif_index: np.ndarray | None = None
    split: np.ndarray | None = None  # a fixed split; if None, each seed draws one
    split_sizes: tuple[int, int] | None = None  # training and validation row counts; if None, 60/20/20
    groups: np.ndarray | None = None  # rows with the same group id are assigned to the same split
    is_fold: bool = False  # a cross-validation fold, whose test rows do not fit the scaler
    image_shape: tuple[int, int] | None = None  # the leading columns are the pixels of an image of this shape
    description: str = ""
    messages: Sequence[Message] = ()  # the reader's decisions and warnings
    # Setting key -> value, in the order of `generator`'s positional parameters.
    generator_parameters: Mapping[str, Any] = field(default_factory=dict)
    generator: Callable[..., Dataset] | None = None  # regenerates a synthetic data set
    source_tables: Any = None  # the reader's `SourceTables`, for exports and saved models

    def __repr__(self) -> str:
        counts = f"{self.num_nodes} nodes, {self.num_edges} edges, {len(self.columns)} columns"
        return f"<{type(self).__name__} {self.name}: {counts}, {len(self.classes)} classes>"

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dataset) and self.fingerprint == other.fingerprint

    @property
    def num_nodes(self) -> int:
        return len(self.ids)

    @property
    def num_edges(self) -> int:
        return self.edge_index.shape[1]

    @property
    def message_edge_index(self) -> np.ndarray:
        """The (source, target) pairs that pass messages: `edge_index`, then its reverse if undirected."""
        return self.edge_index if self.directed else np.hstack([self.edge_index, self.edge_index[::-1]])

    @property
    def notes(self) -> list[str]:
        return [str(message) for message in self.messages]

    @property
    def warnings(self) -> list[Message]:
        return [message for message in self.messages if message.is_warning]

    @property
    def label_candidates(self) -> tuple[str, ...]:
        """The columns that may be the label, best first. Empty unless the label needs confirmation."""
        return next((message.columns for message in self.warnings if message.option == "label"), ())

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.features)

    @property
    def labeled_mask(self) -> np.ndarray:
        return self.labels >= 0 if self.labels.dtype.kind == "i" else ~np.isnan(self.labels)

    @property
    def display_names(self) -> Sequence[str]:
        return self.node_names or self.ids

    @cached_property
    def fingerprint(self) -> str:
        """A content hash. It includes names and notes, because cached runs are keyed by it and display them.

        Sweep result logs store it, so the hashed values and their order must not change between releases.
        """
        x = self.features
        feature_arrays = (x.data, x.indices, x.indptr) if self.is_sparse else (x,)
        arrays = (
            *feature_arrays,
            self.labels,
            self.feature_column_index,
            self.edge_index,
            self.edge_weights,
            self.edge_features,
            self.node_graph_index,
            self.split,
            self.groups,
        )
        notes = [str(message) for message in self.messages if message.is_hashed]
        texts = [self.ids, self.display_names, self.columns, self.feature_names, self.classes, notes]
        header = (self.name, self.label_name, self.has_graph, self.split_sizes, [*map(list, texts)])
        digest = hashlib.sha256(repr(header).encode())
        for array in arrays:
            digest.update(b"-" if array is None else repr(array.shape).encode() + array.tobytes())
        if self.directed:
            digest.update(b"directed")
        if self.node_sides is not None:
            digest.update(self.node_sides.tobytes())
        if self.is_fold:
            digest.update(b"fold")
        return digest.hexdigest()[:24]

    @cached_property
    def metadata(self) -> DatasetMetadata:
        num_labeled = int(self.labeled_mask.sum())
        if self.split is not None:
            num_train_labels = int((self.split == TRAIN).sum())
        elif self.split_sizes:
            num_train_labels = self.split_sizes[0]
        else:
            num_train_labels = round(TRAIN_FRACTION * num_labeled)
        is_counted = self.labeled_mask if self.split is None else self.labeled_mask & (self.split == TRAIN)
        class_counts = np.bincount(self.labels[is_counted]).tolist() if self.classes else []
        return DatasetMetadata(
            num_nodes=self.num_nodes,
            num_edges=self.num_edges,
            columns=tuple(self.columns),
            num_features=self.features.shape[1],
            num_classes=len(self.classes),
            class_counts=tuple(class_counts),
            num_labeled=num_labeled,
            num_train_labels=num_train_labels,
            has_graph=self.has_graph,
            is_sparse=self.is_sparse,
            is_weighted=self.edge_weights is not None,
            num_graphs=0 if self.node_graph_index is None else len(self.labels),
            has_fractional_split=self.split is None and self.split_sizes is None,
            has_fixed_split=self.split is not None,
            generator_parameters=self.generator_parameters,
        )

    def create_spec(
        self,
        model: str | None = None,
        task: str | None = None,
        seed: Any = 0,
        *,
        strict: bool = True,
        **settings: Any,
    ) -> RunSpec:
        """Return a validated `RunSpec` for this data set. Omitted settings take data-dependent defaults."""
        return RunSpec.create(self.fingerprint, self.metadata, model, task, seed, settings, strict=strict)


def create_dataset(
    name: str, features: Features, labels: np.ndarray, columns: Sequence[str], **fields: Any
) -> Dataset:
    """Return a `Dataset` with one feature per column. `ids` defaults to the row indices."""
    fields.setdefault("ids", [str(index) for index in range(features.shape[0])])
    return Dataset(
        name=name,
        features=features.astype(np.float32),
        columns=columns,
        feature_column_index=np.arange(len(columns)),
        feature_names=columns,
        labels=labels.astype(np.int64 if labels.dtype.kind in "iub" else np.float64),
        has_graph="edge_index" in fields,
        **fields,
    )
