"""The layout of the graph network page."""

import streamlit as st

from explorer.app.canvas import render_canvas
from explorer.app.class_panels import render_class_results
from explorer.app.controls import select_option
from explorer.app.explanation_panel import ExplanationView, render_explanation
from explorer.app.figures import render_chart
from explorer.app.page import open_page, page_fragment
from explorer.app.page_config import PageConfig
from explorer.app.page_state import PageState
from explorer.app.result_panels import render_baselines, render_result
from explorer.app.text import render_text
from explorer.config import TASKS
from explorer.data.dataset import TEST
from explorer.data.preprocessed import PreprocessedDataset
from explorer.panels.graphnet.analysis.edits import get_graph_index
from explorer.panels.graphnet.analysis.states import compute_subgraph_states
from explorer.panels.graphnet.plots.gallery import (
    build_collection_scene,
    draw_batch,
    draw_edited_graph,
    draw_gallery,
)
from explorer.panels.graphnet.plots.states import draw_single_graph, draw_states_by_layer, plot_state_heatmap
from explorer.panels.graphnet.ui.editor import get_edits, render_graph_editor
from explorer.panels.graphnet.ui.message_paths import render_edge_feature_example, render_path_controls
from explorer.visualization import result_charts


def _get_default_node(data: PreprocessedDataset) -> int:
    """Return the first node of the first test graph, or node 0 in single-graph data."""
    if data.node_graph_index is None:
        return 0
    return int((data.split[data.node_graph_index] == TEST).argmax())


PAGE_CONFIG = PageConfig(
    data="motifs",
    models=["graphnet"],
    tasks=(*(key for key, task in TASKS.items() if task.is_graph_level), "node", "regression"),
    controls=("layers", "hidden", "epochs"),
    default_node=_get_default_node,
    prefer_default_data=True,
)
_DESCRIPTION = "Nodes, edges and the whole graph each hold a state. You choose the message paths."
_CANVAS_HEIGHT = 670
# The keys are the URL values of `show_view`.
_GRAPH_LEVEL_TABS = {
    "results": "Gallery",
    "states": "States",
    "edit": "Edit a graph",
    "batch": "Batch",
    "explanation": "Explanation",
}
_NODE_LEVEL_TABS = {"results": "Graph", "states": "States", "explanation": "Explanation"}
_NODE_EXPLANATION = ExplanationView(draw_single_graph, canvas_height=_CANVAS_HEIGHT)
_GRAPH_EXPLANATION = ExplanationView(
    draw_gallery,
    lambda state, _: (get_graph_index(state.data, state.node or 0),),
    build_collection_scene,
    _CANVAS_HEIGHT,
)


def render_page() -> None:
    _render_body(open_page(_DESCRIPTION, PAGE_CONFIG))


@page_fragment
def _render_body(state: PageState) -> None:
    left, right = st.columns([1.85, 1])
    is_graph_level = state.run.spec.task_info.is_graph_level
    with left:
        tabs = _GRAPH_LEVEL_TABS if is_graph_level else _NODE_LEVEL_TABS
        tab = select_option("view", "View", tabs, buttons=True, label_visibility="collapsed")
    if tab == "explanation":
        with right:
            render_explanation(state, _GRAPH_EXPLANATION if is_graph_level else _NODE_EXPLANATION, left)
        return
    with left:
        _render_tab_canvas(state, tab)
    with right:
        with st.container(key="result"):
            render_result(state)
            render_baselines(state)
        render_path_controls(state)
        _render_tab_panel(state, tab)


def _render_tab_canvas(state: PageState, tab: str) -> None:
    if tab in ("edit", "states"):
        draw_edited = draw_edited_graph if tab == "edit" else draw_states_by_layer
        edits = get_edits(state, state.node or 0)
        render_canvas(state, draw_edited, edits, depends_on_node=True, height=_CANVAS_HEIGHT)
    elif tab == "results" and not state.run.spec.task_info.is_graph_level:
        render_canvas(state, draw_single_graph, height=_CANVAS_HEIGHT)
    else:
        draw = draw_gallery if tab == "results" else draw_batch
        render_canvas(state, draw, depends_on_node=True, height=_CANVAS_HEIGHT)


def _render_tab_panel(state: PageState, tab: str) -> None:
    run, node = state.run, state.node or 0
    if tab == "edit":
        render_graph_editor(state, node)
    elif tab == "states":
        render_text("The states of the selected node, of one of its edges, and of its graph:", "small")
        states = run.analyze(state.snapshot, compute_subgraph_states, node, get_edits(state, node))
        render_chart(plot_state_heatmap(run, states, node), "states")
    else:
        render_text(
            "Each of V, E and U has its own MLP in every layer. Click a switch to toggle a path.", "small"
        )
        render_edge_feature_example(state)
        render_chart(
            result_charts.plot_learning_curves(run, state.previous_run_scores, state.snapshot.epoch), "curves"
        )
        if tab == "results" and state.data.classes:
            render_text("", "small", bold=f"The test split at epoch {state.snapshot.epoch}")
            render_class_results(state)
