"""Widgets that the ablation and sweep tabs share: the seed count, clickable charts and the CSV download."""

import html
from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st
from plotly.graph_objects import Figure

from explorer.app.controls import select_option
from explorer.app.figures import render_chart, render_point_menu
from explorer.app.navigation import get_page
from explorer.app.page_state import PageState
from explorer.app.query_state import build_run_parameters
from explorer.app.run_links import get_run_page_path
from explorer.config import RunSpec

SWEEP_KEY = "compare"  # shared by both tabs, so that switching tabs cancels the previous tab's runs
_SEED_COUNTS = (3, 5, 10, 20)


def select_seeds(state: PageState, default_count: int) -> range:
    help_text = "Each seed draws other initial weights and, unless the data fixes it, another split."
    labels = {count: str(count) for count in _SEED_COUNTS}
    seed_count = select_option("seeds", "Seeds", labels, default_count, help=help_text)
    return range(state.run.spec.seed, state.run.spec.seed + seed_count)


def render_run_chart(state: PageState, figure: Figure, key: str, specs: Sequence[RunSpec]) -> None:
    """Render `figure`. A click on a point opens the run `specs[customdata[0]]`."""
    for point in render_chart(figure, key, on_select="rerun", selection_mode="points").selection.points:
        if "customdata" in point:
            _open_run(state, specs[point["customdata"][0]])


def render_run_menu(state: PageState, figure: Figure, key: str, specs: Sequence[RunSpec]) -> None:
    """Render a menu of the runs that `render_run_chart` opens, named by their points' hover texts."""
    points = {
        html.unescape(text): specs[spec_index]
        for trace in figure.data
        if trace.customdata
        for text, (spec_index,) in zip(trace.text, trace.customdata, strict=True)
    }
    selection_key = f"{key} selected run"  # passes the spec from the callback to the rerun
    render_point_menu(
        "Open a run", points, f"{key} menu", partial(st.session_state.__setitem__, selection_key)
    )
    if spec := st.session_state.pop(selection_key, None):
        _open_run(state, spec)


def _open_run(state: PageState, spec: RunSpec) -> None:
    parameters = build_run_parameters(state.source, state.run.dataset.metadata, spec)
    st.switch_page(get_page(get_run_page_path(spec)), query_params=parameters)


def render_csv_download(file_name: str, build_csv: Callable[[], bytes]) -> None:
    st.download_button(
        "Download CSV", build_csv, file_name, "text/csv", help="One row per finished run", on_click="ignore"
    )
