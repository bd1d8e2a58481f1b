"""A classifier's test results: per-class scores and, for two classes, curves with a threshold slider."""

from dataclasses import replace

import streamlit as st

from explorer.app.controls import render_setting_control
from explorer.app.figures import render_chart
from explorer.app.page_state import PageState
from explorer.app.query_state import OPTION_PREFIX, get_query_state
from explorer.app.text import render_table, render_text
from explorer.config import InputError, RunSpec, Setting
from explorer.data.dataset import TEST
from explorer.training.classification_metrics import DecisionThreshold, Scorer
from explorer.visualization import class_charts
from explorer.visualization.formatting import format_score, get_metric_label
from explorer.visualization.result_charts import plot_confusion_matrix

# fmt: off
_THRESHOLD = Setting(
    f"{OPTION_PREFIX}threshold", "Decision threshold", 0.0,
    "Preview another threshold on the test split. The reported score, the exports and the saved model keep "
    "the model's own. The left end resets the slider to it.", step=0.01, zero_label="reset")
# fmt: on


def render_class_results(state: PageState) -> None:
    data, snapshot = state.data, state.snapshot
    threshold = _render_binary_curves(state) if class_charts.has_binary_curves(data) else snapshot.threshold
    render_chart(plot_confusion_matrix(data, replace(snapshot, threshold=threshold)), "test rows")
    render_table(class_charts.CLASS_TABLE_HEADER, class_charts.build_class_rows(data, snapshot, threshold))
    rows = data.get_split_indices(TEST)
    scorers = [Scorer.from_data(data, metric) for metric in RunSpec.metric.choices or ()]
    scores = [
        scorer.compute_score(snapshot.outputs[rows], data.labels[rows], threshold) for scorer in scorers
    ]
    texts = [
        f"{get_metric_label(s)} {format_score(s, score)}" for s, score in zip(scorers, scores, strict=True)
    ]
    render_text(f"{', '.join(texts)}.", "small", bold="All metrics:")


def _render_binary_curves(state: PageState) -> DecisionThreshold | None:
    """Render the slider and the curves, and return the threshold to display."""
    data, snapshot = state.data, state.snapshot
    model_threshold = class_charts.get_binary_threshold(data, snapshot)
    render_text(class_charts.describe_threshold(data, snapshot), "small")
    preview_probability = _read_preview_probability()
    render_setting_control(_THRESHOLD, preview_probability or float(f"{model_threshold.probability:.3g}"))
    preview = model_threshold._replace(probability=preview_probability) if preview_probability else None
    figures = class_charts.plot_binary_curves(data, snapshot, preview or model_threshold)
    for column, title, figure in zip(st.columns(2), ("ROC curve", "Precision-recall"), figures, strict=True):
        with column:
            render_text("", "small", bold=title)
            render_chart(figure, title)
    return preview or snapshot.threshold


def _read_preview_probability() -> float:
    query = get_query_state()
    try:
        return _THRESHOLD.parse(query.parameters.get(_THRESHOLD.key, 0))
    except InputError as error:
        query.reject_parameter(_THRESHOLD.key, str(error))
        return 0.0
