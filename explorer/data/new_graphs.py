"""Parses the inference input of a whole-graph model with the training encoder and scaler."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from explorer.config import InputError
from explorer.data.dataset import Dataset, Features
from explorer.data.examples import decode_labels, get_example_ids
from explorer.data.messages import Message
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.readers import encode_collection, load_dataset
from explorer.data.readers.collections.chemistry import parse_smiles
from explorer.data.readers.collections.dispatch import apply_encoder
from explorer.data.readers.collections.encoder import CollectionEncoder
from explorer.data.readers.options import ReaderOptions


@dataclass(frozen=True, eq=False)
class NewGraphs:
    """Inference input. The lists have one entry per input row, also for a row that holds no valid graph."""

    graphs: Dataset  # the valid graphs in input order, with scaled features
    ids: list[str]
    names: Sequence[str | None] | None
    labels: list[Any]  # None or NaN where the input has none
    error_messages: list[str | None]  # None for a valid graph
    messages: list[Message]

    @property
    def is_valid(self) -> np.ndarray:
        return np.array([message is None for message in self.error_messages])


def read_new_graphs(
    source: Any,
    edges: Any,
    options: ReaderOptions,
    reference: PreprocessedDataset,
    encoder: CollectionEncoder | None,
) -> NewGraphs:
    """Read `source` and `edges`, which take the same forms as in `load_dataset`.

    Without `encoder`, as for a built-in data set, the input must already have the features of `reference`.
    """
    if encoder is None:
        graphs = load_dataset(source, edges=edges, **asdict(options))
    elif isinstance(source, Dataset) and source.source_tables:
        graphs = apply_encoder(encoder, source.source_tables)
    else:
        graphs = encode_collection(encoder, source, edges, **asdict(options))
    _check_layout(graphs, reference)
    edge_weights = np.ones(graphs.num_edges) if graphs.edge_weights is None else graphs.edge_weights
    scaled = replace(
        graphs,
        features=_scale_features(graphs.features, reference),
        edge_weights=None if reference.edge_weights is None else edge_weights,
        edge_features=None if reference.edge_features is None else graphs.edge_features,
        source_tables=None,
    )
    if encoder and encoder.smiles_column is not None:
        return _list_molecule_rows(graphs, scaled)
    ids, labels = list(get_example_ids(graphs)), decode_labels(graphs).tolist()
    return NewGraphs(scaled, ids, graphs.graph_names, labels, [None] * len(ids), list(graphs.messages))


def _check_layout(graphs: Dataset, reference: PreprocessedDataset) -> None:
    """Raise `InputError` unless `graphs` is a collection with the feature counts of `reference`."""
    if graphs.node_graph_index is None:
        raise InputError(f"The model predicts whole graphs, and {graphs.name} is not a collection of graphs.")
    is_noise = reference.noise_column_mask[reference.feature_column_index]
    counts = {"node": (int(np.count_nonzero(~is_noise)), graphs.features.shape[1])}
    if reference.edge_features is not None:
        edge_feature_count = 0 if graphs.edge_features is None else graphs.edge_features.shape[1]
        counts["edge"] = reference.edge_features.shape[1], edge_feature_count
    for kind, (expected, actual) in counts.items():
        if actual != expected:
            raise InputError(
                f"The model was trained on {reference.name}, with {expected:,} {kind} features, "
                f"but {graphs.name} has {actual:,}."
            )


def _scale_features(features: Features, reference: PreprocessedDataset) -> Features:
    """Noise columns, which no input has, take their training mean."""
    assert reference.scaler is not None
    noise_means = reference.scaler.mean[features.shape[1] :].astype(np.float32)
    noise_features = np.tile(noise_means, (features.shape[0], 1))
    padded = sparse.hstack([sparse.csr_array(features), sparse.csr_array(noise_features)], format="csr")
    return reference.scaler.transform(padded if reference.is_sparse else padded.toarray())


def _list_molecule_rows(graphs: Dataset, scaled: Dataset) -> NewGraphs:
    """Return every row of the table behind `graphs`, which itself omits the invalid SMILES strings."""
    table, roles = graphs.source_tables.nodes, graphs.source_tables.roles

    def get_cells(role: str) -> list[Any]:
        column = roles.get_column(role) or table.match_column(role)  # Few rows give no evidence of a role.
        return [] if column is None else table.get_text(column).to_pylist()

    smiles = get_cells("SMILES")
    error_text = "The SMILES string is empty or invalid."
    return NewGraphs(
        scaled,
        ids=get_cells("id") or [str(row) for row in range(len(table))],
        names=get_cells("name") or smiles,
        labels=get_cells("label") or [None] * len(table),
        error_messages=[error_text if parse_smiles(text or "") is None else None for text in smiles],
        messages=list(graphs.messages),
    )
