"""Trains any model on any dataset, and shows its hidden states, scores and errors."""

from pkgutil import resolve_name

import streamlit as st

from explorer.app import result_panels
from explorer.app.canvas import render_canvas
from explorer.app.explanation_panel import ExplanationView, render_node_explanation, select_explanation_panel
from explorer.app.navigation import get_page
from explorer.app.page import open_page, page_fragment
from explorer.app.page_config import PageConfig
from explorer.app.page_state import PageState
from explorer.app.query_state import get_query_state
from explorer.app.text import render_text
from explorer.config import MODELS
from explorer.config.registry import GRAPH_TASKS
from explorer.data.dataset import TEST
from explorer.data.examples import get_example_index, get_first_node
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization.run_scenes import draw_graph_and_hidden_states
from explorer.visualization.scene import CanvasFrame

PAGE_CONFIG = PageConfig(
    data="communities",
    models=MODELS.keys(),  # a live view, which includes models registered later
    tasks=("node", "regression", "link", "embedding", *GRAPH_TASKS),
    controls=("homophily", "signal", "readout", "layers", "heads", "k", "hidden", "lr", "dropout", "epochs"),
)


def render_page() -> None:
    description = "A graph neural network is training. Move a slider and it starts again."
    previous_run = get_query_state().displayed_run
    model = st.query_params.get("model", previous_run.spec.model if previous_run else "")
    if model in MODELS and MODELS[model].pretrained_on:
        description = "Your trained model, on its own data. Click a node to explain its prediction."
    _render_body(open_page(description, PAGE_CONFIG))


@page_fragment
def _render_body(state: PageState) -> None:
    canvas_column, results_column = st.columns([2.1, 1])
    task = state.run.spec.task_info
    if "node" in state.query.parameters and task.predicts_labels:
        with results_column:
            if select_explanation_panel(default=True):
                build_scene = resolve_name(task.node_scene_hook) if task.node_scene_hook else None
                view = ExplanationView(_draw_run, _get_selected_example, build_scene)
                render_node_explanation(state, view, canvas_column)
                return
    with canvas_column:
        render_canvas(state, _draw_run, depends_on_node=task.is_graph_level)
    with results_column:
        if task.predicts_labels:
            result_panels.render_predictions(state)
        else:
            result_panels.render_result(state)
            render_text("Here the model predicts no label: it learns from the graph itself.")
            st.page_link(get_page("links"), label="See the missing links and the embeddings →")
            result_panels.render_selected_node(state)
            result_panels.render_curves(state)


def _draw_run(run: Run, snapshot: Snapshot, node: int | None) -> CanvasFrame:
    """A task's `canvas_hook` needs a node, which by default is in the first test example."""
    if not (hook := run.spec.task_info.canvas_hook):
        return draw_graph_and_hidden_states(run, snapshot, node)
    if node is None:
        node = get_first_node(run.data, int((run.data.split == TEST).argmax()))
    return resolve_name(hook)(run, snapshot, node)


def _get_selected_example(state: PageState, snapshot: Snapshot) -> tuple[int, ...]:
    return () if state.node is None else (get_example_index(state.data, state.node),)
