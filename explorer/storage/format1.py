"""The migration from format 1. Its tables map format-1 names to format-2 names, and never change."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.config.formatting import quote_text
from explorer.data.messages import Message
from explorer.storage.schema import rename_weights

_DATASET_FIELDS = {
    "column_of": "feature_column_index",
    "noun": "node_noun",
    "edges": "edge_index",
    "graph_of": "node_graph_index",
    "about": "description",
    "origin": "source_tables",
}
_UNUSED_FIELDS = ("dials", "generate")  # always empty in format 1

# Record name: its format-2 name, and its renamed fields.
_RECORDS: dict[str, tuple[str, dict[str, str]]] = {
    "Dataset": ("Dataset", _DATASET_FIELDS),
    "Prepared": (
        "PreprocessedDataset",
        _DATASET_FIELDS
        | {
            "unseen": "inductive_mask",
            "planted_columns": "noise_column_mask",
            "planted_edges": "noise_edge_mask",
            "removed_edges": "removed_edge_index",
            "pairs": "held_out_pairs",
            "unscaled": "unscaled_features",
            "scaling": "scaler",
        },
    ),
    "Scaling": (
        "FeatureScaler",
        {
            "centre": "mean",
            "spread": "scale",
        },
    ),
    "Origin": (
        "SourceTables",
        {
            "weight_unit": "weight_scale",
        },
    ),
    "Table": (
        "Table",
        {
            "places": "row_numbers",
            "unit": "row_unit",
        },
    ),
    "Options": ("ReaderOptions", {}),
    "Roles": (
        "ColumnRoles",
        {
            "of": "by_column",
        },
    ),
    "Encoding": (
        "ColumnEncoding",
        {
            "format": "date_format",
            "fill": "fill_value",
            "flag": "missing_indicator",
            "log": "log_transform",
        },
    ),
    "Recipe": (
        "Preprocessor",
        {
            "weight_unit": "weight_scale",
            "optional": "optional_columns",
        },
    ),
    "RunSpec": (
        "RunSpec",
        {
            "data": "data_fingerprint",
        },
    ),
}

# The renamed components of dotted weight names.
_WEIGHT_NAMES = {
    "project": "lin",
    "linear": "lin",
    "a_source": "att_src",
    "a_target": "att_dst",
    "own": "lin_root",
    "message": "lin_message",
    "merge": "lin_merge",
    "encode_nodes": "node_encoder",
    "encode_edges": "edge_encoder",
    "standardise": "standardize",
    "centre": "mean",
    "spread": "scale",
    "typical_size": "mean_graph_size",
    "for_evaluation": "evaluation_top_k",
    "for_training": "training_top_k",
    "neighbours": "neighbors",
    "terms": "scores",
    "previous": "previous_neighbors",
    "known": "train_labels",
    "trust": "edge_confidence",
    "standing": "graph_weight_ratio",
}


def migrate_record(name: str, fields: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the format-2 name and fields of a format-1 record."""
    new_name, renamed = _RECORDS[name]
    migrated = {renamed.get(key, key): value for key, value in fields.items() if key not in _UNUSED_FIELDS}
    if "notes" in migrated:
        migrated["messages"] = [_migrate_note(note) for note in migrated.pop("notes")]
    if source := migrated.get("source_tables"):
        columns = [column for table in (source.nodes, source.edges) if table for column in table.columns]
        migrated["messages"] = [_add_mentioned_columns(message, columns) for message in migrated["messages"]]
    return new_name, migrated


def _add_mentioned_columns(message: Message, columns: list[str]) -> Message:
    """Fill `mentioned_columns`, which redaction reads. Format 1 named columns only inside the text."""
    mentioned_columns = tuple(column for column in columns if quote_text(column) in message.text)
    return replace(message, mentioned_columns=mentioned_columns)


def _migrate_note(note: str) -> Message:
    """Return the message whose string form is `note`. Format 1 stored severity and option inside the text."""
    text = note.removeprefix("Warning: ")
    message = Message(text, "info" if text == note else "warning")
    if match := re.fullmatch(r"(.*[^.]) \(--([a-z-]+) ([a-z ]+)\)\.", text):
        return Message(f"{match[1]}.", message.severity, match[2].replace("-", "_"), match[3])
    if match := re.match(r"Edge weights come from “(.*)”\. ", text):
        return Message(text, option="weight", columns=(match[1],))
    return message


def migrate_model(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return the format-2 entries of a format-1 model, which stored no label mean or scale."""
    data = content["data"]
    labels = np.zeros(1) if data.classes else data.labels[~np.isnan(data.labels)]
    spec, weights = content["spec"], rename_weights(content["weights"], _WEIGHT_NAMES)
    if spec.model == "glgnn":
        # Inference never read the selector's buffers, and the selector has different ones now.
        weights = {key: array for key, array in weights.items() if not key.startswith("selector.")}
        weights["propagation_steps"] = np.array(spec.values["depth"])
        weights["teleport_probability"] = np.array(spec.values["own_share"], dtype=np.float64)
    return {
        "spec": spec,
        "settings_version": 0,
        "weights": weights,
        "data": data,
        "preprocessor": content["recipe"],
        "label_mean": float(labels.mean()),
        "label_scale": float(labels.std()) or 1.0,
    }


def migrate_log_entry(entry: Mapping[str, Any], data: str, task: str) -> dict[str, Any]:
    """Return a format-1 result log `entry` in format 2, or raise ValueError if `data` or `task` differs.

    Format 1 recorded the data fingerprint and the task only inside the hash in `entry["key"]`.
    """
    settings = tuple(
        (name, tuple(value) if isinstance(value, list) else value)
        for name, value in entry["settings"].items()
    )
    text = (
        f"RunSpec(data={data!r}, task={task!r}, model={entry['model']!r}, seed={entry['seed']!r}, "
        f"settings={settings!r})"
    )
    if hashlib.sha256(text.encode()).hexdigest()[:16] != entry["key"]:
        raise ValueError(f"Log entry {entry['key']!r} is not of data={data!r} and task={task!r}.")
    return {**entry, "format": 2, "data": data, "task": task, "results_version": 1, "settings_version": 0}
