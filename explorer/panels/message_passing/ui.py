"""The message passing page's tabs: hops, one layer, influence, graph edits and permutation."""

from dataclasses import replace

import numpy as np
import streamlit as st

from explorer.analysis.architecture import describe_missing_hops, get_num_hops
from explorer.analysis.formula import describe_missing_formula, get_layer_formula, split_top_sources
from explorer.analysis.hops import compute_hop_distances, find_example_node, get_neighbors
from explorer.analysis.influence import compute_influence
from explorer.analysis.what_if import Edit, predict_edited_graph, predict_permuted_graph, resolve_edits
from explorer.app.figures import render_chart, render_diagram
from explorer.app.page import open_page, page_fragment
from explorer.app.page_config import PageConfig
from explorer.app.page_state import PageState
from explorer.app.structured_params import (
    get_counter,
    get_node_choices,
    get_node_list,
    render_counter_button,
    set_node_list,
)
from explorer.app.tabbed_layout import Tab, TabbedLayout, render_tabs
from explorer.app.text import escape_markdown, render_table, render_text
from explorer.config import MODELS, RunSpec
from explorer.config.formatting import format_count
from explorer.panels.message_passing import plots
from explorer.visualization.layers.common import (
    describe_matrix_subset,
    format_node,
    format_prediction,
    plot_node_outputs,
)
from explorer.visualization.layers.computation_tree import MAX_TREE_DEPTH, build_tree_scene
from explorer.visualization.layers.formula_table import draw_formula_terms, render_formula_html

PAGE_CONFIG = PageConfig(
    data="karate",
    models=["mpnn"],
    keeps_model=lambda run: True,
    settings={"node": "9"},  # It has one neighbour in each class, so removing an edge has a visible effect.
    controls=("layers", "aggregate", "hidden", "epochs"),
    default_node=lambda data: find_example_node(data, degree=3),
)
_MAX_INFLUENCE_ROWS = 8
_LEARNED_GRAPH_REASON = (
    "This model's graphs are learned from these nodes and edges, so changing them needs retraining."
)
_EQUIVARIANCE_TOLERANCE = 1e-3  # relative to the largest output


def render_page() -> None:
    description = "Each layer passes messages one hop farther. Click a node to see its receptive field."
    _render_body(open_page(description, replace(PAGE_CONFIG, models=[*PAGE_CONFIG.models, *MODELS])))


@page_fragment
def _render_body(state: PageState) -> None:
    tabs = [
        Tab("hops", "Hops", _render_hops_tab),
        Tab("layer", "One layer", _render_layer_tab),
        Tab("sway", "Influence", _render_influence_tab),
        Tab("what_if", "What if", _render_edits_tab),
        Tab("renumber", "Permutation", _render_permutation_tab),
    ]
    render_tabs(state, tabs)


def _render_inapplicable_tab(layout: TabbedLayout, reason: str) -> None:
    layout.render_canvas(plots.draw_graph, layout.select_zoom())
    render_text(reason, "notice", bold="This view does not apply.")


def _render_hops_tab(state: PageState, layout: TabbedLayout) -> None:
    if reason := describe_missing_hops(state.started_run):
        _render_inapplicable_tab(layout, f"{reason} The Influence tab measures what a prediction depends on.")
        return
    num_layers = get_num_hops(state.run)
    choices = {count: format_count(count, "hop") for count in range(1, num_layers + 1)}
    zoomed, num_hops = layout.select_zoom(), layout.select_option("hops", "Hops", choices, num_layers)
    layout.render_canvas(plots.draw_receptive_field, zoomed, num_hops)
    description = "Each level is one layer. Dashed: a node's own state. +4: four more neighbours."
    if num_hops > MAX_TREE_DEPTH:
        description += f" Only the first {MAX_TREE_DEPTH} hops are drawn."
    render_text(description, "small", bold="The computation tree.")
    render_diagram(build_tree_scene(state.run, state.snapshot, layout.node, num_hops), 340)
    render_text("Each layer adds one hop to it.", "small", bold="The receptive field.")
    render_chart(plots.plot_receptive_field_sizes(state.run, layout.node, num_hops), "receptive-field")


def _render_layer_tab(state: PageState, layout: TabbedLayout) -> None:
    spec = state.run.spec
    if get_layer_formula(spec) is None:
        reason = "Only the layers of GCN, GAT, GraphSAGE and Message passing are decomposed into terms."
        _render_inapplicable_tab(layout, f"{describe_missing_formula(spec)} {reason}")
        return
    zoomed, position = layout.select_zoom("near"), layout.select_unit(layout.select_layer())
    layout.render_canvas(draw_formula_terms, zoomed, position)
    if spec.has(RunSpec.aggregate):
        render_text("a message from each neighbour j: its state h, times the weights W.", bold="1. Gather")
        render_text(f"the messages into one, here by their {spec.aggregate}.", bold="2. Aggregate")
        render_text("node i, by adding that to its own state, times the root weights.", bold="3. Update")
    st.html(render_formula_html(state.run, state.snapshot, layout.node, position))


def _render_influence_tab(state: PageState, layout: TabbedLayout) -> None:
    layout.render_canvas(plots.draw_influence, layout.select_zoom())
    data, node = state.data, layout.node
    influence, distances = (
        state.run.analyze(state.snapshot, compute_influence, node),
        compute_hop_distances(data, node),
    )
    render_text(
        "is the magnitude of feature × gradient, for this node's top score.", "small", bold="Influence"
    )
    render_chart(plots.plot_influence_by_hop(state.run, state.snapshot, node), "influence")
    sources = np.flatnonzero(influence)
    shown, omitted = split_top_sources(influence[sources], sources == node, _MAX_INFLUENCE_ROWS)
    rows = [
        (data.display_names[source], f"{distances[source]:.0f}", f"{influence[source]:.1%}")
        for source in sources[shown]
    ]
    if len(omitted):
        rows.append((f"and {len(omitted):,} more", "", f"{influence[sources[omitted]].sum():.1%}"))
    render_table([f"Most influential {data.node_noun}s", "hops away", "influence"], rows)


def _render_edits_tab(state: PageState, layout: TabbedLayout) -> None:
    if state.run.spec.model_info.learns_graph:
        _render_inapplicable_tab(layout, _LEARNED_GRAPH_REASON)
        return
    data, node, edits = state.data, layout.node, _get_edits(state)
    layout.render_canvas(plots.draw_edited_graph, layout.select_zoom(), edits)
    choices = get_node_choices(state, node)
    label = escape_markdown(
        f"Choose a {data.node_noun} to edit: its edge to {format_node(data, node)}, or its features"
    )
    other_node = st.selectbox(label, choices, min(1, len(choices) - 1), format_func=choices.__getitem__)

    def render_edit_button(label: str, new_edits: tuple[Edit, ...], disabled: bool = False) -> None:
        st.button(label, on_click=_set_edits, args=[state, new_edits], disabled=disabled)

    changes = resolve_edits(data, edits)
    edge_edit = (other_node, node) if data.directed else (node, other_node)
    toggle_count = edits.count(edge_edit) + (0 if data.directed else edits.count(edge_edit[::-1]))
    has_edge = (other_node in get_neighbors(data, node)) != (toggle_count % 2 == 1)
    edge_label = "Remove the edge" if has_edge else "Add an edge"
    feature_label = "Restore its features" if other_node in changes.zeroed_nodes else "Zero its features"
    with st.container(horizontal=True):
        render_edit_button(edge_label, (*edits, edge_edit), disabled=other_node == node)
        render_edit_button(feature_label, (*edits, (other_node, other_node)))
        render_edit_button("Undo", edits[:-1], disabled=not edits)

    summary = (
        f"{format_count(int(changes.removed_edge_mask.sum()), 'edge')} removed, "
        f"{changes.added_edge_index.shape[1]} added, "
        f"{format_count(len(changes.zeroed_nodes), data.node_noun)} zeroed."
    )
    render_text("The model is not retrained.", "small", bold=summary)
    edited_outputs = state.run.analyze(state.snapshot, predict_edited_graph, edits)
    outputs = {"original": state.snapshot.outputs[node], "with your changes": edited_outputs[node]}
    render_chart(plot_node_outputs(data, outputs, 280), "edited-outputs")


def _render_permutation_tab(state: PageState, layout: TabbedLayout) -> None:
    if state.run.spec.model_info.learns_graph:
        _render_inapplicable_tab(layout, _LEARNED_GRAPH_REASON)
        return
    seed = get_counter(state, "numbering")
    layout.render_canvas(plots.draw_permuted_graph, layout.select_zoom(), seed)
    render_counter_button(
        state, "numbering", "Permute again", "Shuffle the node indices, and run the same weights"
    )
    both_outputs = state.snapshot.outputs, state.run.analyze(state.snapshot, predict_permuted_graph, seed)
    predictions = [
        format_prediction(state.data, outputs[layout.node], state.snapshot.threshold)
        for outputs in both_outputs
    ]
    render_table(["Original order", "Permuted"], [predictions])
    original, permuted = both_outputs
    if np.abs(permuted - original).max() <= _EQUIVARIANCE_TOLERANCE * np.abs(original).max():
        render_text(
            "The adjacency matrix below is permuted, yet each node's output is the same up to rounding: "
            "a sum, a mean and a max do not depend on order.",
            "small",
            bold="Permutation equivariance.",
        )
    else:
        text = "The outputs change with the node order, as with an LSTM aggregator or a table of embeddings."
        render_text(text, "small", bold="Not permutation equivariant.")
    render_chart(plots.plot_permuted_adjacency(state.data, layout.node, seed), "permuted-adjacency")
    if subset_text := describe_matrix_subset(state.data, layout.node):
        render_text(subset_text, "small")


def _get_edits(state: PageState) -> tuple[Edit, ...]:
    """Return the edits in the URL, which stores them as a flat list of endpoints."""
    endpoints = get_node_list(state, "edits") or ()
    return tuple(zip(endpoints[::2], endpoints[1::2], strict=False))


def _set_edits(state: PageState, edits: tuple[Edit, ...]) -> None:
    set_node_list(state, "edits", [endpoint for edit in edits for endpoint in edit])
