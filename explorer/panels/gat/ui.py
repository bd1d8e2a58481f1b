"""The GAT page's tabs: one head's attention, all heads, and attention over training."""

import math
from dataclasses import replace

import streamlit as st

from explorer.analysis.architecture import get_attention_heads
from explorer.analysis.formula import get_layer_formula
from explorer.analysis.hops import find_example_node
from explorer.app.figures import render_chart
from explorer.app.page import open_page, page_fragment
from explorer.app.page_config import PageConfig
from explorer.app.page_state import PageState
from explorer.app.run_variants import format_test_score, train_variants
from explorer.app.tabbed_layout import Tab, TabbedLayout, render_tabs
from explorer.app.text import render_table, render_text
from explorer.config import MODELS, InputError
from explorer.config.optional import require_pyg
from explorer.panels.gat import plots
from explorer.panels.gat.analysis import (
    compute_node_attention,
    compute_shared_key_attention,
    count_reversed_key_pairs,
    select_queries_and_keys,
)
from explorer.training.run import Run
from explorer.visualization.formatting import get_metric_label
from explorer.visualization.layers.formula_table import LayerPosition, render_formula_html

PAGE_CONFIG = PageConfig(
    data="communities",
    models=["gat", "gatv2"],
    keeps_model=lambda run: run.spec.model != "gat" and bool(run.snapshots and get_attention_heads(run)),
    settings={"size": 120, "signal": 4.0, "noise_edges": 0.5},
    controls=("heads", "concat", "layers", "noise_edges", "signal", "epochs"),
    default_node=lambda data: find_example_node(data, degree=6),
)


def render_page() -> None:
    description = "A GAT learns how much each neighbour counts. Wider arrows get more attention."
    user_models = [key for key, model in MODELS.items() if model.is_user_code]
    _render_body(open_page(description, replace(PAGE_CONFIG, models=[*PAGE_CONFIG.models, *user_models])))


@page_fragment
def _render_body(state: PageState) -> None:
    tabs = [
        Tab("attention", "Attention", _render_attention_tab),
        Tab("heads", "All heads", _render_heads_tab),
        Tab("over_time", "Over time", _render_history_tab),
        Tab("dynamic", "Static or dynamic", _render_dynamic_tab),
    ]
    render_tabs(state, tabs)


def _select_layer(state: PageState, layout: TabbedLayout, with_head: bool = True) -> LayerPosition:
    """Select one of the model's attention layers. Raises `InputError` if it has none."""
    if state.run.spec.model_info.has_fixed_graph_layers:  # The settings suffice, so the canvas need not wait.
        return layout.select_layer(0, with_head)
    if not (head_counts := get_attention_heads(state.started_run)):
        raise InputError(
            f"{state.run.spec.model_info.label} has no attention to show: none of its layers takes "
            "return_attention_weights, as GATConv, GATv2Conv and TransformerConv do."
        )
    return layout.select_layer(0, with_head, head_counts)


def _render_attention_tab(state: PageState, layout: TabbedLayout) -> None:
    zoomed, position = layout.select_zoom(), _select_layer(state, layout)
    if get_layer_formula(state.run.spec):
        position = layout.select_unit(position)
    layout.render_canvas(plots.draw_attention, zoomed, position.layer, position.head)
    st.html(render_formula_html(state.run, state.snapshot, layout.node, position))
    figure = plots.plot_attention_weights(
        state.run, state.snapshot, layout.node, position.layer, position.head
    )
    render_chart(figure, "attention-weights")


def _render_heads_tab(state: PageState, layout: TabbedLayout) -> None:
    spec, layer = state.run.spec, _select_layer(state, layout, with_head=False).layer
    layout.render_canvas(plots.draw_heads, layer)
    head_outputs = state.run.analyze(state.snapshot, compute_node_attention, layout.node)[layer].head_outputs
    if head_outputs is None:
        render_text("A PyG layer returns its attention, but not each head's weighted sum.", "notice")
        return
    if len(head_outputs) == 1:
        description = "This layer has a single head."
    elif spec.concat and layer < spec.layers - 1:
        description = "This layer concatenates them."
    else:
        description = "This layer averages them."
    render_text(description, "small", bold=f"Each head's weighted sum in layer {layer + 1}.")
    render_chart(plots.plot_head_outputs(head_outputs), "head-outputs")
    if spec.layers > 1:
        runs = train_variants(state, {concat: {"concat": concat} for concat in (True, False)})
        rows = [
            ("Concatenated", spec.heads * spec.hidden, format_test_score(runs.get(True))),
            ("Averaged", spec.hidden, format_test_score(runs.get(False))),
        ]
        render_table(["Hidden heads", "Output channels", f"Test {get_metric_label(state.run)}"], rows)


def _render_history_tab(state: PageState, layout: TabbedLayout) -> None:
    zoomed, (layer, _, head) = layout.select_zoom(), _select_layer(state, layout)
    layout.render_canvas(plots.draw_attention, zoomed, layer, head)
    if state.run.spec.is_pretrained:
        render_text("This module was trained elsewhere, so it has no history.", "notice")
        return
    entropy_figure, ratio_figure = plots.plot_attention_history(state.run, layer, head, state.snapshot.epoch)
    render_text("At 100% a head weights all neighbours equally.", "small", bold="Normalised entropy.")
    render_chart(entropy_figure, "entropy")
    render_text("Above 1, a type gets more than uniform attention.", "small", bold="Attention by edge type.")
    render_chart(ratio_figure, "edge-types")


def _render_dynamic_tab(state: PageState, layout: TabbedLayout) -> None:
    zoomed, (layer, _, head) = layout.select_zoom(), _select_layer(state, layout)
    layout.render_canvas(plots.draw_attention, zoomed, layer, head)
    render_text(
        "Each line is a query node that is given the same keys as neighbours. GAT's attention is static: "
        "all queries rank the keys alike. GATv2's is dynamic: they can differ (Brody et al., 2022).",
        "small",
    )
    _render_key_ranking(state, state.run, layout.node, layer, head)
    other_model = "gatv2" if state.run.spec.model == "gat" else "gat"
    if MODELS[other_model].requires_pyg:
        require_pyg(MODELS[other_model].label)
    other_run = train_variants(state, {other_model: {"model": other_model}}).get(other_model)
    if other_run is None:
        render_text(f"Training {MODELS[other_model].label} on the same split…", "small")
    elif other_run.error:
        raise other_run.error
    else:
        head_counts = get_attention_heads(other_run)
        layer = min(layer, len(head_counts) - 1)
        _render_key_ranking(state, other_run, layout.node, layer, min(head, head_counts[layer] - 1))


def _render_key_ranking(state: PageState, run: Run, node: int, layer: int, head: int) -> None:
    queries, keys = select_queries_and_keys(state.data, node)
    snapshot = (
        state.snapshot
        if run is state.run
        else run.get_snapshot(state.epoch if state.run.spec.epochs else None)
    )
    attention = run.analyze(snapshot, compute_shared_key_attention, queries, keys, layer, head)
    ranking = "rank the keys alike"
    if reversed_count := count_reversed_key_pairs(attention):
        ranking = f"disagree on the order of {reversed_count} of {math.comb(len(keys), 2)} key pairs"
    epoch_text = "" if run.spec.is_pretrained else f", epoch {snapshot.epoch}"
    render_text(
        f"{len(queries)} queries {ranking}. Test {get_metric_label(run)} {format_test_score(run)}.",
        "small",
        bold=f"{run.spec.model_info.label}{epoch_text}:",
    )
    render_chart(plots.plot_shared_key_attention(run, keys, attention), f"keys-{run.spec.model}")
