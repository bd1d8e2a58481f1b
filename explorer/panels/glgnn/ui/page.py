"""The layout of the GL-GNN page: a view for each of the five steps, their fusion and the explanation."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import streamlit as st

from explorer.app.canvas import render_canvas
from explorer.app.controls import select_option
from explorer.app.explanation_panel import ExplanationView, render_node_explanation
from explorer.app.page import open_page, page_fragment
from explorer.app.page_config import PageConfig
from explorer.app.page_state import PageState
from explorer.config import RunSpec, Setting
from explorer.data.dataset import TRAIN
from explorer.panels.glgnn.plots import scenes
from explorer.panels.glgnn.ui import features, graphs, retraining
from explorer.panels.glgnn.ui.equations import render_switches
from explorer.panels.glgnn.ui.previous_run import get_previous_weights

PAGE_CONFIG = PageConfig(
    data="wine",
    models=["glgnn"],
    settings={"noise_features": 39},
    controls=(
        "preset",
        "sparsity",
        "selection_lr",
        "max_features",
        "noise_features",
        "noise_edges",
        "missing_edges",
        "use_graph",
        "k",
        "modules",
    ),
    default_node=lambda data: data.get_split_indices(TRAIN)[0],
    prefer_default_data=True,
)
_DESCRIPTION = "GL-GNN learns which features matter, and from those, which rows belong together."
_CANVAS_HEIGHT = 610
_EXPLAIN_STEP = "explain"  # a value of `show_step`, after the keys of `_STEPS`
_EXPLANATION_VIEW = ExplanationView(partial(scenes.draw_convolution, module=None))


class _Step(NamedTuple):
    label: str
    render_panel: Callable[[PageState, int | None], None]
    switches: tuple[Setting[Any], ...]  # the settings that change the step's equation


class _DetailTab(NamedTuple):
    label: str
    render: Callable[[PageState], None]


# The keys of these two tables are URL values: `show_step` and `show_below`.
_STEPS = {
    "select": _Step(
        "Select features",
        features.render_feature_panel,
        (RunSpec.use_sparse_selection, RunSpec.robust_scaling),
    ),
    "labels": _Step("Append labels", graphs.render_label_panel, (RunSpec.append_labels,)),
    "score": _Step(
        "Score pairs",
        graphs.render_score_panel,
        (RunSpec.use_distance, RunSpec.hop_prior, RunSpec.append_labels),
    ),
    "top-k": _Step(
        "Keep the top k",
        graphs.render_top_k_panel,
        (
            RunSpec.use_distance,
            RunSpec.keep_input_edges,
            RunSpec.reweight_graphs,
            RunSpec.use_edge_confidence,
        ),
    ),
    "gcn": _Step("GCN", graphs.render_convolution_panel, (RunSpec.propagation, RunSpec.use_label_vote)),
    "fuse": _Step("Fuse", graphs.render_fusion_panel, (RunSpec.attention,)),
}
_DETAIL_TABS = {
    "lists": _DetailTab("Kept and dropped", features.render_feature_tables),
    "sure": _DetailTab("Selection stability", retraining.render_selection_stability),
    "check": _DetailTab("Feature ablation", retraining.render_feature_ablation),
    "presets": _DetailTab("Preset comparison", retraining.render_preset_comparison),
}


def render_page() -> None:
    _render_body(open_page(_DESCRIPTION, PAGE_CONFIG))


@page_fragment
def _render_body(state: PageState) -> None:
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        step_labels = {key: step.label for key, step in _STEPS.items()} | {_EXPLAIN_STEP: "Explain"}
        step = select_option("step", "Step", step_labels, buttons=True, label_visibility="collapsed")
        module = _select_module(state, step)
    left, right = st.columns([2.25, 1])
    if step == _EXPLAIN_STEP:
        with right:
            render_node_explanation(state, _EXPLANATION_VIEW, left)
        return
    with left:
        render_switches(state, _STEPS[step].switches)
        _render_step_canvas(state, step, module)
    with right:
        _STEPS[step].render_panel(state, module)
    if step == "select":
        labels = {key: tab.label for key, tab in _DETAIL_TABS.items()}
        _DETAIL_TABS[select_option("below", "More", labels, label_visibility="collapsed")].render(state)


def _select_module(state: PageState, step: str) -> int | None:
    """Return the selected sub-module's index, or None for the fused graph or a view of all sub-modules."""
    if step in ("fuse", _EXPLAIN_STEP) or (step == "top-k" and not _uses_input_graph(state)):
        return None
    labels = {} if step in ("labels", "score") else {0: "Fused"}  # pair scores exist only within a sub-module
    labels |= {number: f"Sub-module {number}" for number in range(1, state.run.spec.num_modules + 1)}
    number = select_option("module", "Sub-module", labels, int(step == "gcn"), label_visibility="collapsed")
    return number - 1 if number else None


def _render_step_canvas(state: PageState, step: str, module: int | None) -> None:
    previous_weights = get_previous_weights(state.run, module)
    match step:
        case "select":
            render_canvas(
                state, scenes.draw_feature_selection, module, previous_weights, height=_CANVAS_HEIGHT
            )
        case "labels":
            render_canvas(state, scenes.draw_label_graphs, module, height=_CANVAS_HEIGHT)
        case "score":
            render_canvas(state, scenes.draw_pair_scores, module, depends_on_node=True, height=_CANVAS_HEIGHT)
        case "top-k" if _uses_input_graph(state):
            render_canvas(state, scenes.draw_edge_changes, module, height=_CANVAS_HEIGHT)
        case "top-k":
            render_canvas(state, scenes.draw_graph_updates, height=_CANVAS_HEIGHT)
        case "gcn":
            render_canvas(state, scenes.draw_convolution, module, height=_CANVAS_HEIGHT)
        case "fuse":
            render_canvas(state, scenes.draw_fusion, height=_CANVAS_HEIGHT)


def _uses_input_graph(state: PageState) -> bool:
    return state.run.spec.get(RunSpec.use_graph, False)
