"""Every name that format 2 stores, as a string literal.

Each table maps a stored name to the Python attribute that holds it. A stored name never changes: after
renaming an attribute, replace `"stored_name"` by `stored_name="new_attribute"` in its `_map_names` call.
A new field needs a default in its class.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from explorer.config import RunSpec
from explorer.data.dataset import Dataset
from explorer.data.messages import Message
from explorer.data.new_rows import Preprocessor
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.readers.collections.encoder import CollectionEncoder
from explorer.data.readers.encoding import ColumnEncoding
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.roles import ColumnRoles
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.table import Table
from explorer.data.transforms.scaling import FeatureScaler


@dataclass(frozen=True)
class RecordSchema:
    record_class: type
    fields: Mapping[str, str]
    transient: tuple[str, ...] = ()  # attributes that are never stored


@dataclass(frozen=True)
class ModelSchema:
    weights: Mapping[str, str]  # the non-numeric components of the dotted `state_dict` keys
    training_only: tuple[str, ...] = ()  # stored components of weights that inference does not read
    results_version: int = 1  # increment when seeded scores change beyond rounding, so that sweeps retrain


def _map_names(*names: str, **renamed: str) -> dict[str, str]:
    """Return stored name -> attribute. Each of `names` is both."""
    return {name: name for name in names} | renamed


_DATASET_FIELDS = _map_names(
    "name",
    "ids",
    "features",
    "columns",
    "feature_column_index",
    "feature_names",
    "labels",
    "classes",
    "label_name",
    "node_names",
    "node_noun",
    "has_graph",
    "directed",
    "edge_index",
    "edge_weights",
    "edge_features",
    "edge_feature_names",
    "node_sides",
    "node_graph_index",
    "graph_ids",
    "graph_names",
    "node_symbols",
    "node_positions",
    "split",
    "split_sizes",
    "groups",
    "image_shape",
    "description",
    "messages",
    "source_tables",
)
_DATASET_TRANSIENT = ("generator_parameters", "generator", "node_motif_index", "is_fold")

RECORD_SCHEMAS = {
    "Dataset": RecordSchema(Dataset, _DATASET_FIELDS, _DATASET_TRANSIENT),
    "PreprocessedDataset": RecordSchema(
        PreprocessedDataset,
        _DATASET_FIELDS
        | _map_names(
            "inductive_mask",
            "noise_column_mask",
            "noise_edge_mask",
            "removed_edge_index",
            "held_out_pairs",
            "unscaled_features",
            "scaler",
        ),
        _DATASET_TRANSIENT,
    ),
    "FeatureScaler": RecordSchema(FeatureScaler, _map_names("mean", "scale")),
    "SourceTables": RecordSchema(
        SourceTables,
        _map_names(
            "nodes",
            "edges",
            "options",
            "roles",
            "encodings",
            "files",
            "weight_scale",
            "has_in_memory_input",
            "edge_feature_columns",
            "collection_encoder",
            "id_prefixes",
        ),
    ),
    "Table": RecordSchema(
        Table,
        _map_names(
            "name", "columns", "row_numbers", "row_unit", "messages", "is_undirected", "indexed_node_count"
        ),
        ("input_counts", "derived_column_count"),
    ),
    "ReaderOptions": RecordSchema(
        ReaderOptions,
        _map_names(
            "label",
            "label_type",
            "id",
            "names",
            "split_column",
            "group",
            "ignore",
            "feature",
            "categorical",
            "weight",
            "smiles",
            "graph_id",
            "directed",
            "bipartite",
            "kind",
            "header",
            "sheet",
            "transpose",
            "encoding",
            "decimal",
        ),
    ),
    "CollectionEncoder": RecordSchema(
        CollectionEncoder,
        _map_names(
            "smiles_column",
            "graph_id_column",
            "label_column",
            "id_column",
            "name_column",
            "encodings",
            "edge_encodings",
            "is_sparse",
            "directed",
            "weight_scale",
        ),
    ),
    "ColumnRoles": RecordSchema(
        ColumnRoles, _map_names("by_column", "reasons", "subject_column", "label_candidates")
    ),
    "Message": RecordSchema(
        Message,
        _map_names(
            "text",
            "severity",
            "option",
            "hint",
            "columns",
            "mentioned_columns",
            "omitted_counts",
            "is_hashed",
        ),
    ),
    "ColumnEncoding": RecordSchema(
        ColumnEncoding,
        _map_names(
            "column",
            "kind",
            "levels",
            "date_format",
            "fill_value",
            "missing_indicator",
            "log_transform",
            "unit",
            "offset",
            "decimal",
        ),
    ),
    "Preprocessor": RecordSchema(
        Preprocessor,
        _map_names(
            "encodings",
            "id_column",
            "name_column",
            "weight_scale",
            "optional_columns",
            "dropped_columns",
            "weight_column",
            "weight_decimal",
            "id_prefixes",
        ),
    ),
    "RunSpec": RecordSchema(RunSpec, _map_names("data_fingerprint", "task", "model", "seed", "settings")),
}

# The top-level entries of a saved model, and the attributes of `SavedModel`.
SAVED_MODEL_FIELDS = _map_names(
    "spec", "weights", "data", "preprocessor", "label_mean", "label_scale", threshold="stored_threshold"
)

_LAYER_WEIGHTS = _map_names("layers", "weight", "bias")
_POOLED_WEIGHTS = _map_names("encoder", "standardize", "mean", "scale", "head")  # of `PooledModel`

MODEL_SCHEMAS = {
    "gcn": ModelSchema(_POOLED_WEIGHTS | _LAYER_WEIGHTS | _map_names("lin", "lin_root", "norms")),
    "gat": ModelSchema(
        _POOLED_WEIGHTS | _LAYER_WEIGHTS | _map_names("lin", "att_src", "att_dst", "lin_root", "norms")
    ),
    "gatv2": ModelSchema(
        _POOLED_WEIGHTS | _map_names("module", "convs", "lin_l", "lin_r", "att", "weight", "bias")
    ),
    "gin": ModelSchema(
        _POOLED_WEIGHTS | _map_names("module", "convs", "nn", "eps", "head", "weight", "bias")
    ),
    "sage": ModelSchema(
        _LAYER_WEIGHTS
        | _map_names(
            "lin_root",
            "lin_message",
            "lin_merge",
            "norms",
            "head",
            "lstm",
            "weight_ih_l0",
            "weight_hh_l0",
            "bias_ih_l0",
            "bias_hh_l0",
        )
    ),
    "mpnn": ModelSchema(_POOLED_WEIGHTS | _LAYER_WEIGHTS | _map_names("lin_root", "lin_message")),
    "mlp": ModelSchema(_POOLED_WEIGHTS | _LAYER_WEIGHTS | _map_names("lin")),
    "graphnet": ModelSchema(
        _LAYER_WEIGHTS
        | _map_names(
            "node_encoder",
            "edge_encoder",
            "head",
            "edge",
            "node",
            "global",
            "standardize",
            "mean",
            "scale",
            "mean_graph_size",
            "input_norm",
            "lin",
            "lin_sum",
            "log_product_weight",
        )
    ),
    "glgnn": ModelSchema(
        _LAYER_WEIGHTS
        | _map_names(
            "selection",
            "w0",
            "b0",
            "w1",
            "b1",
            "attention",
            "a",
            "b",
            "graphs",
            "hop_weights",
            "evaluation_top_k",
            "training_top_k",
            "neighbors",
            "scores",
            "hops",
            "previous_neighbors",
            "train_labels",
            "edge_confidence",
            "graph_weight_ratio",
            "iteration",
            "propagation_steps",
            "teleport_probability",
            "label_vote",
            "labels",
            "scale",
            "selector",
        ),
        training_only=("training_top_k", "previous_neighbors", "train_labels", "selector"),
        results_version=3,
    ),
}


def get_model_schema(model: str) -> ModelSchema:
    """Return the schema of `model`. A model without an entry stores its `state_dict` keys unchanged."""
    return MODEL_SCHEMAS.get(model, ModelSchema({}))


def rename_weights[T](weights: Mapping[str, T], names: Mapping[str, str]) -> dict[str, T]:
    """Replace each component of the dotted keys of `weights` that is a key of `names`."""
    return {
        ".".join(names.get(component, component) for component in key.split(".")): value
        for key, value in weights.items()
    }


def encode_weights[T](model: str, state_dict: Mapping[str, T]) -> dict[str, T]:
    """Return the entries of `state_dict` that inference reads, under their stored names."""
    schema = get_model_schema(model)
    weights = rename_weights(state_dict, {attribute: name for name, attribute in schema.weights.items()})
    return {
        key: value for key, value in weights.items() if set(key.split(".")).isdisjoint(schema.training_only)
    }


def decode_weights[T](model: str, weights: Mapping[str, T]) -> dict[str, T]:
    """Return stored `weights` under their `state_dict` keys."""
    return rename_weights(weights, get_model_schema(model).weights)
