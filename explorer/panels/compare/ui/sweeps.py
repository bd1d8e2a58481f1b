"""The sweep tab: one or two settings, varied over several models and seeds."""

import streamlit as st

from explorer.app.background_runs import render_sweep_progress, subscribe_background_runs
from explorer.app.controls import select_option
from explorer.app.page_state import PageState
from explorer.app.query_state import OPTION_PREFIX
from explorer.app.text import render_table, render_text
from explorer.config import MODELS, SETTINGS, InputError
from explorer.config.registry import NO_GRAPH_BASELINE, get_supported_models
from explorer.config.run_spec import get_changed_settings
from explorer.execution.grid import SweepGrid, get_default_sweep_values, split_values
from explorer.execution.sweep import Sweep
from explorer.exports.sweep_tables import build_ranking_table, encode_grid_csv
from explorer.panels.compare.plots.charts import plot_sweep_heatmap, plot_sweep_lines
from explorer.panels.compare.ui.common import (
    SWEEP_KEY,
    render_csv_download,
    render_run_chart,
    render_run_menu,
    select_seeds,
)
from explorer.visualization.formatting import get_metric_label

_MAX_RUNS = 1000
_MAX_TABLE_ROWS = 60
# These settings come first in the menus.
_FEATURED_SETTING_KEYS = (
    "homophily",
    "layers",
    "noise_features",
    "noise_edges",
    "labels_per_class",
    "k",
    "knn",
    "fanout",
)


def render_sweep_tab(state: PageState) -> None:
    try:
        grid = _select_grid(state)
    except InputError:
        state.session.unsubscribe_sweep(SWEEP_KEY)
        raise
    sweep = subscribe_background_runs(state.session, SWEEP_KEY, state.run.dataset, grid.specs)
    left, right = st.columns([1.45, 1])
    with right:
        render_sweep_progress(state.session, SWEEP_KEY)
        header, rows = build_ranking_table(grid, sweep.results)
        metric_name = get_metric_label(grid)
        render_text(
            f"The test {metric_name} does not affect the order.",
            "small",
            f"Ranked by validation {metric_name}.",
        )
        render_table(header, rows[:_MAX_TABLE_ROWS], 440)
        if len(rows) > _MAX_TABLE_ROWS:
            render_text(f"And {len(rows) - _MAX_TABLE_ROWS:,} more in the download.", "small")
        render_csv_download("sweep.csv", lambda: encode_grid_csv(grid, sweep.results))
    with left:
        _render_sweep_chart(state, grid, sweep)


def _render_sweep_chart(state: PageState, grid: SweepGrid, sweep: Sweep) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        split_labels = {"validation": "Validation", "test": "Test"}
        split = select_option("part", "Score", split_labels, label_visibility="collapsed")
        if len(grid.axes) == 1:
            figure = plot_sweep_lines(grid, sweep.results, split)
            caption = "Each band is one standard deviation over the seeds. Click a point"
        else:
            model_labels = {model: MODELS[model].label for model in grid.models}
            model = select_option("mapped", "Model", model_labels, label_visibility="collapsed", buttons=True)
            figure = plot_sweep_heatmap(grid, model, sweep.results, split)
            caption = "Each cell is the mean over the seeds. Click one"
        render_run_menu(state, figure, "sweep", grid.specs)
    render_run_chart(state, figure, "sweep", grid.specs)
    render_text(f"{caption} to open its first seed's run.", "small")


def _select_grid(state: PageState) -> SweepGrid:
    dataset, spec = state.run.dataset, state.run.spec
    settings = get_changed_settings(dataset.metadata, spec)
    axis_row, model_row = (st.container(horizontal=True, vertical_alignment="bottom") for _ in range(2))
    with model_row:
        models, seeds = _select_models(state), select_seeds(state, default_count=3)
    applicable_keys = {
        key
        for model in models
        for key in dataset.create_spec(model, spec.task, strict=False, **settings).values
    }
    x_labels = {
        key: SETTINGS[key].label
        for key in (*_FEATURED_SETTING_KEYS, *SETTINGS)
        if key in applicable_keys and not isinstance(SETTINGS[key].default, tuple)
    }
    with axis_row:
        x_key = select_option(
            "x", "Vary", x_labels, width=210, help="The sidebar sets everything that is not varied."
        )
        axes = {x_key: _select_values(state, x_key)}
        y_labels = {"none": "Nothing else"} | {key: label for key, label in x_labels.items() if key != x_key}
        y_key = select_option("y", "And", y_labels, width=210, help="A second setting makes a heatmap.")
        if y_key != "none":
            axes[y_key] = _select_values(state, y_key)
    return SweepGrid(dataset, models, spec.task, axes, settings, seeds, _MAX_RUNS)


def _select_models(state: PageState) -> list[str]:
    parameter, spec = f"{OPTION_PREFIX}models", state.run.spec
    supported = get_supported_models(spec.task)
    requested = split_values(state.query.parameters.get(parameter, f"{spec.model},{NO_GRAPH_BASELINE}"))
    models = [model for model in dict.fromkeys(requested) if model in supported] or [spec.model]
    binding = state.query.bind_widget(parameter, models, ",".join)
    st.pills(
        "Models", supported, selection_mode="multi", format_func=lambda model: MODELS[model].label, **binding
    )
    return models


def _select_values(state: PageState, setting_key: str) -> list[str]:
    parameter, setting = f"{OPTION_PREFIX}values_{setting_key}", SETTINGS[setting_key]
    text = state.query.parameters.get(parameter, "")
    if not split_values(text):
        text = ", ".join(map(setting.format, get_default_sweep_values(setting)))
    help_text = f"{setting.help} Separate the values by commas; each is {setting.allowed_values_text}."
    st.text_input(
        f"Values of {setting.label.lower()}", help=help_text, **state.query.bind_widget(parameter, text)
    )
    return split_values(text)
