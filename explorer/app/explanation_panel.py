"""The panel that explains the selected prediction, and its subgraph on the canvas."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from explorer.analysis.explanations.ground_truth import get_motif_edge_mask, score_attributions
from explorer.analysis.explanations.jobs import compute_attributions
from explorer.analysis.explanations.records import (
    DEFAULT_TOP_K,
    METHOD_LABELS,
    Attributions,
    ExplanationRequest,
)
from explorer.app.async_results import poll_snapshot_analysis, schedule_rerun
from explorer.app.canvas import render_canvas
from explorer.app.controls import select_option
from explorer.app.figures import render_chart
from explorer.app.page_state import PageState
from explorer.app.query_state import parse_index
from explorer.app.result_panels import render_result, render_selected_node, render_worst_errors
from explorer.app.text import display_errors, render_table, render_text
from explorer.config.errors import UnsupportedModelError
from explorer.config.formatting import format_count
from explorer.data.graph_types import get_graph_nodes, has_bonds
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import explanation_plots as plots
from explorer.visualization.formatting import truncate_text
from explorer.visualization.frame_stream import DrawFunction

_PANEL_LABELS = {"results": "Results", "explanation": "Explanation"}
_TOP_K_LABELS = {count: f"Top {count}" for count in (1, 3, 5, 10, 20)}
_MAX_BARS, _MAX_WORST_ERRORS = 5, 3


def _get_selected_node(state: PageState, snapshot: Snapshot) -> tuple[int, ...]:
    return () if state.node is None else (state.node,)


class ExplanationView(NamedTuple):
    """What a page contributes to the explanation panel."""

    draw_overview: DrawFunction  # its first pane stays beside the explanatory subgraph
    # Returns `ExplanationRequest.rows`, or () if nothing is selected. It may render a control.
    select_rows: Callable[[PageState, Snapshot], tuple[int, ...]] = _get_selected_node
    build_scene: plots.SceneBuilder | None = None  # styles the nodes; by default as in the run's graph
    canvas_height: int = 680


def select_explanation_panel(default: bool = False) -> bool:
    """Render the switch between a page's results and the explanation. Return whether the latter is shown."""
    default_panel = "explanation" if default else "results"
    panel = select_option(
        "panel", "Panel", _PANEL_LABELS, default_panel, label_visibility="collapsed", width="stretch"
    )
    return panel == "explanation"


def render_explanation(state: PageState, view: ExplanationView, canvas_container: DeltaGenerator) -> None:
    """Render the panel here, and the canvas in `canvas_container`. Neither waits for a slow explanation."""
    snapshot, explanation = _get_explained_snapshot(state), None
    if not (snapshot or state.run.is_finished):
        render_text("The explanation comes when training ends. Pause to explain an earlier epoch.", "small")
        schedule_rerun("explanation")
    elif snapshot:
        with display_errors():
            explanation = _poll_explanation(state, view, snapshot)
    with canvas_container:
        options = (view.draw_overview, view.build_scene, explanation)
        render_canvas(
            state, plots.draw_explanation, *options, depends_on_node=True, height=view.canvas_height
        )
    if explanation is not None:
        with st.container(key="explanation", gap=None):
            _render_attributions(state, view, explanation)


def render_node_explanation(
    state: PageState, view: ExplanationView, canvas_container: DeltaGenerator
) -> None:
    """Render the explanation between the selected node's prediction and the list of the worst errors."""
    header, body = st.container(gap=None), st.container()
    with body:
        render_explanation(state, view, canvas_container)
    with header:
        render_result(state)
        render_selected_node(state)
    render_worst_errors(state, _MAX_WORST_ERRORS)


def _get_explained_snapshot(state: PageState) -> Snapshot | None:
    """Return the paused epoch's snapshot, or else the best one. Playback would request one per frame."""
    run, paused_epoch = state.run, parse_index(state.query.parameters.get("epoch", ""))
    if run.snapshots and (run.is_finished or (paused_epoch is not None and paused_epoch <= run.epoch)):
        return run.get_snapshot(paused_epoch)
    return None


def _poll_explanation(
    state: PageState, view: ExplanationView, snapshot: Snapshot
) -> plots.SnapshotExplanation | None:
    """Render the controls. Return the explanation that they select, or None while it is pending."""
    class_index = None
    left, right = st.columns([1.7, 1], gap="xsmall")
    rows = view.select_rows(state, snapshot)
    with left:
        method = select_option(
            "explainer",
            "Method",
            METHOD_LABELS,
            buttons=False,
            label_visibility="collapsed",
        )
    with right:
        top_k = select_option("top", "Top edges", _TOP_K_LABELS, DEFAULT_TOP_K, label_visibility="collapsed")
    if state.run.spec.task_info.predicts_labels and state.data.classes:
        labels = {-1: "The predicted class"} | {
            index: f"Class {truncate_text(name)}" for index, name in enumerate(state.data.classes)
        }
        choice = select_option("class", "Class", labels, buttons=False, label_visibility="collapsed")
        class_index = None if choice < 0 else choice
    if not rows:
        return None
    request = ExplanationRequest(rows, class_index, method, top_k)
    try:
        attributions = poll_snapshot_analysis(
            state.run, snapshot, compute_attributions, request, is_interactive=True
        )
    except UnsupportedModelError as error:
        render_text(str(error), "notice")
        return None
    if attributions is None:
        render_text("Explaining…", "small")
        return None
    return plots.SnapshotExplanation(snapshot.epoch, attributions)


def _render_attributions(
    state: PageState, view: ExplanationView, explanation: plots.SnapshotExplanation
) -> None:
    run, data, (epoch, attributions) = state.run, state.data, explanation
    details = "with the module's own weights" if run.spec.is_pretrained else f"at epoch {epoch}"
    render_text(details, bold=f"Why {plots.describe_target(run, attributions)},")
    header = ["Fidelity: the model, rerun", plots.get_prediction_label(run)]
    render_table(header, plots.list_fidelity_rows(run, attributions))
    _render_ground_truth(run, attributions)

    unit = plots.get_attribution_unit(run, attributions)
    names = view.build_scene(run, state.snapshot).display_names if view.build_scene else data.display_names
    edge_names = plots.format_edge_names(attributions, _MAX_BARS, names)
    _render_bars("bond" if has_bonds(data) else "edge", edge_names, attributions.edge_values, unit)
    if (node_values := attributions.node_values) is not None:
        order = np.argsort(-np.abs(node_values), kind="stable")
        nodes = get_graph_nodes(data, attributions.request.rows[0])[order]
        _render_bars(data.node_noun, [names[node] for node in nodes], node_values[order], unit)
    order = np.argsort(-np.abs(attributions.feature_values), kind="stable")
    feature_names = [data.feature_names[index] for index in order[:_MAX_BARS]]
    _render_bars("feature", feature_names, attributions.feature_values[order], unit)


def _render_bars(noun: str, names: Sequence[str], values: np.ndarray, unit: str) -> None:
    """Render the first of `values`, which are sorted by descending magnitude, and account for the rest."""
    count, title = int(np.count_nonzero(values)), f"{noun.capitalize()}s"
    if not count:
        render_text(f"No {noun} affects this prediction.", "small", bold=f"{title}.")
        return
    shown_count = min(count, _MAX_BARS)
    remainder = f"; {format_count(count - shown_count, 'other')} sum to {values[shown_count:].sum():+.3g}"
    render_text(f"({unit}{remainder if count > shown_count else ''})", "small", bold=title)
    figure = plots.plot_attribution_bars(names[:shown_count], values[:shown_count], abs(values[0]))
    render_chart(figure, f"{noun} attributions")


def _render_ground_truth(run: Run, attributions: Attributions) -> None:
    top_edges = attributions.edge_index[:, attributions.top_edges]
    is_motif_edge = get_motif_edge_mask(run.data, attributions.request.rows[0], top_edges)
    if is_motif_edge is None or not run.spec.task_info.predicts_node_labels or not len(is_motif_edge):
        return
    auroc = score_attributions(run.data, attributions)
    text = f"{is_motif_edge.sum()} of the top {len(is_motif_edge)} in the motif"
    render_text(
        f"{text}." if math.isnan(auroc) else f"{text}; edge AUROC {auroc:.2f}.", "small", bold="Ground truth:"
    )
