"""The GCN page's tabs: formula, propagation matrix, normalisation variants and depth."""

import streamlit as st

from explorer.analysis.hops import find_example_node
from explorer.app.figures import render_chart
from explorer.app.page import open_page, page_fragment
from explorer.app.page_config import PageConfig
from explorer.app.page_state import PageState
from explorer.app.run_variants import format_test_score, get_test_score, train_variants
from explorer.app.tabbed_layout import Tab, TabbedLayout, render_tabs
from explorer.app.text import render_table, render_text
from explorer.panels.gcn import plots
from explorer.visualization.formatting import get_metric_label
from explorer.visualization.layers.common import describe_matrix_subset
from explorer.visualization.layers.formula_table import render_formula_html

PAGE_CONFIG = PageConfig(
    data="karate",
    models=["gcn"],
    controls=("normalisation", "layers", "residual", "weight_decay", "labels_per_class", "epochs"),
    default_node=lambda data: find_example_node(data, degree=5),
)
_COMPARED_DEPTHS = (2, 4, 8, 16)
_DEPTH_PRESETS = (("2 layers", 2, False), ("16 layers", 16, False), ("16 with residuals", 16, True))


def render_page() -> None:
    description = "A GCN layer is a weighted sum over neighbours, and the degrees set the weights."
    _render_body(open_page(description, PAGE_CONFIG))


@page_fragment
def _render_body(state: PageState) -> None:
    tabs = [
        Tab("formula", "Formula", _render_formula_tab),
        Tab("matrix", "Matrix", _render_matrix_tab),
        Tab("rungs", "Normalisation variants", _render_normalization_tab),
        Tab("depth", "Depth", _render_depth_tab),
    ]
    render_tabs(state, tabs)


def _render_formula_tab(state: PageState, layout: TabbedLayout) -> None:
    zoomed, position = layout.select_zoom("near"), layout.select_unit(layout.select_layer())
    layout.render_canvas(plots.draw_coefficients, zoomed)
    render_text(
        "Node i sums the messages W h of its neighbours j, each times a coefficient Â. The coefficients are "
        "not learned: they follow from the degrees d, which count a self-loop where there is one.",
        "small",
    )
    st.html(render_formula_html(state.run, state.snapshot, layout.node, position))


def _render_matrix_tab(state: PageState, layout: TabbedLayout) -> None:
    layout.render_canvas(plots.draw_coefficients, layout.select_zoom())
    render_text(
        f"A layer multiplies the states by it. The outlined row is this {state.data.node_noun}'s. "
        f"{describe_matrix_subset(state.data, layout.node)}",
        "small",
        bold="The propagation matrix Â.",
    )
    render_chart(plots.plot_coefficient_matrix(state.run, layout.node), "matrix")


def _render_normalization_tab(state: PageState, layout: TabbedLayout) -> None:
    layout.render_canvas(plots.draw_coefficients, layout.select_zoom())
    runs = train_variants(state, {key: {"normalisation": key} for key in plots.NORMALIZATION_LABELS})
    rows = [
        (label, plots.NORMALIZATION_DESCRIPTIONS[key], format_test_score(runs.get(key)))
        for key, label in plots.NORMALIZATION_LABELS.items()
    ]
    render_table(["Variant", "", f"Test {get_metric_label(state.run)}"], rows)
    epoch = state.snapshot.epoch
    title = f"The outputs near epoch {epoch}." if epoch else "The outputs before training."
    render_text(plots.describe_output_rms(state.run, state.snapshot), "small", bold=title)
    render_chart(plots.plot_output_rms(runs, state.run.spec.normalization, epoch), "output-rms")


def _render_depth_tab(state: PageState, layout: TabbedLayout) -> None:
    spec = state.run.spec
    for label, num_layers, residual in _DEPTH_PRESETS:
        is_current = (spec.layers, spec.residual) == (num_layers, residual)
        layout.toolbar.button(
            f"Train {label}", disabled=is_current, on_click=_set_depth, args=[state, num_layers, residual]
        )
    choices = {number - 1: f"Layer {number}" for number in range(spec.layers - 1, 1, -1)}
    later_layer = layout.select_option("later", "Later layer", choices, menu_width=110) if choices else 0
    layout.render_canvas(plots.draw_oversmoothing, later_layer)

    # Residual connections have no effect on two layers, so those two variants share one run.
    variants = {
        (depth, residual): {"layers": depth, "residual": residual and depth > 2}
        for depth in reversed(_COMPARED_DEPTHS)
        for residual in (False, True)
    }
    runs = train_variants(state, variants)
    title, description = plots.describe_depth(state.run, state.snapshot)
    render_text(description, "small", bold=title)
    deepest_runs = [run for (depth, _), run in runs.items() if depth == _COMPARED_DEPTHS[-1]]
    render_chart(
        plots.plot_cosine_distances(state.run, deepest_runs, state.snapshot.epoch), "cosine-distances"
    )
    status = " Still training…" if len(runs) < len(variants) else ""
    render_text(f"One seed each.{status}", "small", bold="Test score by depth.")
    scores = {key: get_test_score(runs.get(key)) for key in variants}
    render_chart(plots.plot_scores_by_depth(state.run, scores), "depth")


def _set_depth(state: PageState, num_layers: int, residual: bool) -> None:
    state.query.set_parameter("layers", str(num_layers))
    state.query.set_parameter("residual", str(residual).lower())
