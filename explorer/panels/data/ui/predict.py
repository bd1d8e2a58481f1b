"""Predicts the labels of new rows with a saved model."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from explorer.app.messages import render_messages
from explorer.app.text import render_table, render_text
from explorer.config.errors import to_user_error
from explorer.config.formatting import format_count
from explorer.data.messages import Message
from explorer.data.readers.files import InputFile
from explorer.data.readers.options import ReaderOptions
from explorer.execution.scheduler import get_shared_scheduler
from explorer.exports.escaping import describe_escaped_text, encode_csv, encode_parquet, iter_table_texts
from explorer.exports.tables import build_new_prediction_table
from explorer.panels.data.ui.controls import Control, get_file_options, get_uploaded_file
from explorer.storage.saved_model import SavedModel, predict_new_rows

_UPLOADERS = {  # by widget key
    "model_file": Control("Saved model", "The model.safetensors from Export, on any page that trains."),
    "new_rows_file": Control(
        "New rows",
        "With the same columns as in training. Graphs may be a zip.",
    ),
    "new_edges_file": Control("Their edges (for a model of a graph)", "They may join new nodes to old ones."),
}
_MAX_PREVIEW_ROWS = 50


@dataclass(frozen=True, eq=False)
class _Predictions:
    table: pd.DataFrame
    summary: str
    messages: list[Message]


def render_prediction_form() -> None:
    for (key, control), cell in zip(_UPLOADERS.items(), st.columns(len(_UPLOADERS)), strict=True):
        cell.file_uploader(control.label, key=key, help=control.help)
    model_file, rows_file, edge_file = map(get_uploaded_file, _UPLOADERS)
    if not (model_file and rows_file):
        render_text("Train on your data, save the model with Export, and upload it with new rows.", "small")
        return
    predictions = _predict_labels(model_file, rows_file, edge_file, get_file_options())
    render_text("", bold=predictions.summary)
    render_messages(predictions.messages)
    csv_content, parquet_content = encode_csv(predictions.table), encode_parquet(predictions.table)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            "Download predictions", csv_content, "predictions.csv", on_click="ignore", type="primary"
        )
        st.download_button("As Parquet", parquet_content, "predictions.parquet", on_click="ignore")
        if note := describe_escaped_text(iter_table_texts(predictions.table)):
            render_text(note, "small")
    preview = predictions.table[:_MAX_PREVIEW_ROWS].dropna(axis=1, how="all").round(3).astype(str).fillna("")
    render_table(list(preview.columns), preview.to_numpy().tolist(), height=380)
    if omitted_count := len(predictions.table) - len(preview):
        render_text(f"And {omitted_count:,} more in the download.", "small")


def _predict_labels(
    model_file: InputFile, rows_file: InputFile, edge_file: InputFile | None, options: ReaderOptions
) -> _Predictions:
    """Run the model in a worker process, because the server must not import torch."""
    saved_model = SavedModel.from_bytes(model_file.name, model_file.content)
    new_rows = saved_model.read_new_rows(rows_file, edge_file, options)
    future = get_shared_scheduler().pool.submit(predict_new_rows, saved_model, new_rows)
    if error := future.exception():
        raise to_user_error(error)
    table = build_new_prediction_table(saved_model, new_rows, future.result())
    noun = "graph" if saved_model.spec.task_info.is_graph_level else "row"
    summary = (
        f"{format_count(table['prediction'].count(), noun)} labelled by {saved_model.spec.model_info.label}, "
        f"trained on {saved_model.data.name}."
    )
    return _Predictions(table, summary, new_rows.messages)
