"""A step's equation for the selected row, and the switches for its terms."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from explorer.app.controls import render_setting_control
from explorer.app.page_state import PageState
from explorer.app.text import render_table, render_text
from explorer.config import RunSpec, Setting
from explorer.panels.glgnn.plots.equations import FilledEquation
from explorer.training.records import Snapshot
from explorer.training.run import Run

_PAPER_SETTINGS = (RunSpec.append_labels, RunSpec.hop_prior, RunSpec.attention)


def render_switches(state: PageState, settings: Sequence[Setting[Any]]) -> None:
    """Render a control for each of `settings` that applies to the run, labelled with its origin."""
    spec = state.run.spec
    with st.container(key="switches", horizontal=True, vertical_alignment="center"):
        for setting in filter(spec.has, settings):
            label = f"{setting.label} ({'paper' if setting in _PAPER_SETTINGS else 'ours'})"
            render_setting_control(replace(setting, label=label), spec.values[setting.key], key_prefix="term")


def render_equation(
    state: PageState,
    fill_equation: Callable[[Run, Snapshot, int, int], FilledEquation],
    module: int | None,
    height: int = 420,
) -> None:
    """Render the equation in `module`. If that is None, it is the first sub-module."""
    data, row = state.data, state.node or 0
    equation = fill_equation(state.run, state.snapshot, module or 0, row)
    title = f"{data.node_noun.capitalize()} {data.display_names[row]}"
    if equation.is_per_module:
        title += f" in sub-module {(module or 0) + 1}"
    render_text("Highlighted terms are ours." if "<mark" in equation.html else "", "small", bold=f"{title}.")
    with st.container(key="equation"):
        st.html(f'<div class="formula"><p>{equation.html}</p></div>')
        render_table(equation.header, equation.rows, height)
    if equation.note:
        render_text(equation.note, "small")
