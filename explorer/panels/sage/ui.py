"""The GraphSAGE page's tabs: the sample, its variance, the formula, the inductive split and a new node."""

import numpy as np
import streamlit as st

from explorer.analysis.hops import find_example_node
from explorer.analysis.what_if import predict_with_new_node, score_nodes
from explorer.app.figures import render_chart, render_diagram
from explorer.app.page import open_page, page_fragment
from explorer.app.page_config import PageConfig
from explorer.app.page_state import PageState
from explorer.app.run_variants import train_variants
from explorer.app.structured_params import (
    get_counter,
    get_node_choices,
    get_node_list,
    render_counter_button,
    set_node_list,
)
from explorer.app.tabbed_layout import Tab, TabbedLayout, render_tabs
from explorer.app.text import render_table, render_text
from explorer.data.dataset import TEST
from explorer.panels.sage import plots
from explorer.panels.sage.analysis import predict_from_samples, sample_neighborhood
from explorer.training.classification_metrics import predict_classes
from explorer.training.run import Run
from explorer.visualization.formatting import format_score, get_metric_label
from explorer.visualization.layers.common import format_prediction, plot_node_outputs
from explorer.visualization.layers.computation_tree import MAX_TREE_DEPTH
from explorer.visualization.layers.formula_table import draw_formula_terms, render_formula_html

PAGE_CONFIG = PageConfig(
    data="communities",
    models=["sage", "gcn", "gat"],
    settings={"fanout": "3"},
    controls=("fanout", "batch_size", "aggregator", "layers", "unseen", "epochs"),
    default_node=lambda data: find_example_node(data, degree=8, training=True),
)
_NEIGHBORS_KEY = "joined"  # of the new node's `show_*` parameter, and of its widget


def render_page() -> None:
    description = "GraphSAGE trains on a few sampled neighbours, and works on nodes that it never saw."
    _render_body(open_page(description, PAGE_CONFIG))


@page_fragment
def _render_body(state: PageState) -> None:
    sampling_tabs = [
        Tab("sample", "Sample", _render_sample_tab),
        Tab("spread", "Variance", _render_variance_tab),
        Tab("formula", "Formula", _render_formula_tab),
    ]
    inductive_tabs = [
        Tab("hidden", "Inductive split", _render_inductive_tab),
        Tab("newcomer", "New node", _render_new_node_tab),
    ]
    samples_neighbors = state.run.spec.model_info.samples_neighbors
    render_tabs(state, sampling_tabs + inductive_tabs if samples_neighbors else inductive_tabs)


def _render_sample_canvas(state: PageState, layout: TabbedLayout) -> int:
    """Render the sample and its toolbar, and return the draw index, which is 0 for training's sample."""
    zoomed, draw = layout.select_zoom(), get_counter(state, "draw")
    with layout.toolbar:
        render_counter_button(
            state, "draw", "Resample", "Draw another sample, and run the same weights on it"
        )
        st.button(
            "Training's sample",
            disabled=not draw,
            on_click=state.query.set_parameter,
            args=["show_draw", None],
        )
    layout.render_canvas(plots.draw_sample, zoomed, draw)
    return draw


def _render_sample_tab(state: PageState, layout: TabbedLayout) -> None:
    draw, data, snapshot = _render_sample_canvas(state, layout), state.data, state.snapshot
    sample = state.run.analyze(snapshot, sample_neighborhood, layout.node, snapshot.epoch, draw)
    if step := sample.step:
        render_text(
            f"Batch {step.number} of {step.num_steps} in epoch {snapshot.epoch} used it. "
            f"Its {step.batch_size:,} training {data.node_noun}s sampled {step.num_sampled_nodes:,} in all.",
            "small",
            bold="The sample as a tree.",
        )
    else:
        reason = "" if draw else f" This {data.node_noun} was in no batch of epoch {snapshot.epoch}."
        render_text(
            f"It comes from the same sampler, but training never used it.{reason}",
            "small",
            bold="A new sample.",
        )
    render_diagram(plots.build_sample_tree_scene(state.run, snapshot, layout.node, draw), 340)
    legend = "One level per layer. Dashed: own state. (4): four not sampled. +4: four more sampled."
    if sample.step and data.inductive_mask.any():
        legend += " [4]: four held out of training."
    if state.run.spec.layers > MAX_TREE_DEPTH:
        legend += f" Only the first {MAX_TREE_DEPTH} hops are drawn."
    render_text(legend, "small")
    predictions = [
        format_prediction(data, output, snapshot.threshold)
        for output in (sample.output, snapshot.outputs[layout.node])
    ]
    render_table(["Predicted from this sample", "From all neighbours"], [predictions])


def _render_variance_tab(state: PageState, layout: TabbedLayout) -> None:
    draw, snapshot = _render_sample_canvas(state, layout), state.snapshot
    outputs = state.run.analyze(snapshot, predict_from_samples, layout.node)
    predictions = predict_classes(outputs, snapshot.threshold)
    agreeing_count = int((predictions == snapshot.predicted_classes[layout.node]).sum())
    summary = f"{agreeing_count} give the same class as all neighbours do." if state.data.classes else ""
    render_text(summary, "small", bold=f"The prediction from {len(outputs)} samples.")
    render_chart(
        plots.plot_sampled_predictions(state.run, snapshot, layout.node, draw), "sampled-predictions"
    )
    render_text("The mean over several samples, for each fan-out.", "small", bold="Sample size.")
    render_chart(plots.plot_sample_sizes(state.run, layout.node), "sample-sizes")


def _render_formula_tab(state: PageState, layout: TabbedLayout) -> None:
    zoomed, position = layout.select_zoom(), layout.select_unit(layout.select_layer())
    layout.render_canvas(draw_formula_terms, zoomed, position)
    render_text(
        "Sampling is for training only. A prediction aggregates all of node i's neighbours j.", "small"
    )
    st.html(render_formula_html(state.run, state.snapshot, layout.node, position))


def _render_inductive_tab(state: PageState, layout: TabbedLayout) -> None:
    layout.render_canvas(plots.draw_inductive_split, layout.select_zoom("whole"))
    data, noun = state.data, state.data.node_noun
    render_text(
        f"The model learns how to aggregate neighbours, not a table of {noun}s. So some can be hidden "
        "during training, with all their edges, and added only when they are scored."
    )
    if not data.inductive_mask.any():
        label = f"Hide 30% of the test {noun}s"
        st.button(label, type="primary", on_click=state.query.set_parameter, args=["unseen", "0.3"])
        return

    def build_row(label: str, run: Run | None, mask: np.ndarray) -> tuple[str, str, int | str, str]:
        nodes = tuple(np.flatnonzero(mask).tolist())
        if not (run and run.snapshots and nodes):
            return label, f"{len(nodes):,}", "", "–"
        snapshot = run.get_snapshot(state.snapshot.epoch)
        score = run.analyze(snapshot, score_nodes, nodes)
        return label, f"{len(nodes):,}", snapshot.epoch, format_score(run, score)

    transductive_run = train_variants(state, {"transductive": {"unseen": 0}}).get("transductive")
    rows = [
        build_row("Hidden during training", state.run, data.inductive_mask),
        build_row("The same, in a run that hid none", transductive_run, data.inductive_mask),
        build_row("Never hidden", state.run, (data.split == TEST) & ~data.inductive_mask),
    ]
    render_table([f"Test {noun}s", "count", "epoch", get_metric_label(state.run)], rows)
    render_text("GCN and GAT can do this too: choose one as the model.", "small")


def _render_new_node_tab(state: PageState, layout: TabbedLayout) -> None:
    data, node, zoomed = state.data, layout.node, layout.select_zoom()
    feature_choices = {"blank": "Zero features", "copied": "Copy the selected node's"}
    copy_features = layout.select_option("features", "Features", feature_choices) == "copied"
    stored_nodes = get_node_list(state, _NEIGHBORS_KEY)
    # None lets the canvas follow the selected node until the user chooses neighbours.
    selected_neighbors = None if stored_nodes is None else tuple(dict.fromkeys(stored_nodes))
    layout.render_canvas(plots.draw_new_node, zoomed, selected_neighbors, copy_features)

    neighbors = (node,) if selected_neighbors is None else selected_neighbors
    choices = {neighbor: f"#{neighbor}" for neighbor in neighbors} | get_node_choices(state, node)
    st.session_state[_NEIGHBORS_KEY] = list(neighbors)
    st.multiselect(
        f"Join a new {data.node_noun} to",
        choices,
        format_func=choices.__getitem__,
        key=_NEIGHBORS_KEY,
        placeholder="No neighbour",
        on_change=lambda: set_node_list(state, _NEIGHBORS_KEY, st.session_state[_NEIGHBORS_KEY]),
    )
    if copy_features:
        description = f"It has the features of {data.display_names[node]}."
    else:
        description = (
            f"Its scaled features are zero: {'no words' if data.is_sparse else "each column's average"}."
        )
    render_text(
        f"{description} Choose neighbours of different classes and see the prediction change.", "small"
    )
    outputs = state.run.analyze(
        state.snapshot, predict_with_new_node, neighbors, node if copy_features else None
    )
    render_chart(plot_node_outputs(data, {"new": outputs[-1]}, 280), "new-node")
