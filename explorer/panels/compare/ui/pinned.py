"""The tab that compares the page's run with the pinned runs."""

import streamlit as st

from explorer.app.async_results import schedule_rerun
from explorer.app.canvas import render_canvas
from explorer.app.controls import select_option
from explorer.app.figures import render_chart
from explorer.app.page_state import PageState
from explorer.app.pins import PINS_TAB_PARAMETERS, get_pin_label, get_pins, parse_pin, remove_pin
from explorer.app.run_links import resolve_run
from explorer.app.text import escape_markdown, render_table, render_text
from explorer.config import InputError
from explorer.panels.compare.plots.charts import plot_validation_curves
from explorer.panels.compare.plots.scenes import ComparedRun, draw_disagreement
from explorer.panels.compare.plots.summaries import build_difference_table
from explorer.panels.compare.ui.common import SWEEP_KEY
from explorer.training.run import Run


def render_pins_tab(state: PageState) -> None:
    state.session.unsubscribe_sweep(SWEEP_KEY)
    pinned_runs = _subscribe_pinned_runs(state)
    runs_by_label = {get_pin_label(index): run for index, run in enumerate(pinned_runs)}
    current_label = next((label for label, run in runs_by_label.items() if run is state.run), "This run")
    is_training = not all(run.is_finished for run in pinned_runs)
    left, right = st.columns([1.6, 1])
    with right:
        pin_index = _select_pin(state, pinned_runs)
    with left:
        pin = None if pin_index is None else ComparedRun(get_pin_label(pin_index), pinned_runs[pin_index])
        render_canvas(state, draw_disagreement, current_label, pin, height=680)
    with right:
        runs = {current_label: state.run} | runs_by_label
        curve = select_option(
            "curve", "Curve", {"score": "Score", "loss": "Loss"}, label_visibility="collapsed"
        )
        render_chart(plot_validation_curves(runs, state.snapshot.epoch, curve == "loss"), "curves")
        with st.container(key="differences"):
            render_table(*build_difference_table(runs), 300)
        if len(runs) > 1:
            render_text(
                "Each run has one seed. A sweep shows whether a difference holds across seeds.", "small"
            )
    if is_training:
        schedule_rerun("pins", 1.0)


def _subscribe_pinned_runs(state: PageState) -> list[Run]:
    runs: list[Run] = []
    for pin in get_pins():
        try:
            dataset, spec = resolve_run(parse_pin(pin))
            runs.append(state.session.subscribe_run(dataset, spec, f"pin {len(runs)}"))
        except InputError as error:  # an expired upload or an invalid URL
            st.toast(escape_markdown(f"A pin was removed. {error}"))
            remove_pin(pin)
    return runs


def _select_pin(state: PageState, pinned_runs: list[Run]) -> int | None:
    """Return the index of the pin to compare with, or None if no pin differs from the page's run."""
    labels = {index: get_pin_label(index) for index, run in enumerate(pinned_runs) if run is not state.run}
    if not labels:
        hint = (
            "Now move a slider, or choose another model."
            if pinned_runs
            else "Press Pin here or on any other page."
        )
        render_text(hint, "notice", "Nothing to compare with yet.")
        return None
    with st.container(horizontal=True, vertical_alignment="center"):
        index = select_option("against", "Mark where it disagrees with", labels, max(labels), buttons=True)
        pin = get_pins()[index]
        st.button(
            "Open this run", on_click=_open_pin, args=[state, pin], help="Load its settings into the sidebar"
        )
        if st.button("Remove", f"remove {index}", help="Unpin it"):
            remove_pin(pin)
            st.rerun()
    return index


def _open_pin(state: PageState, pin: str) -> None:
    state.query.replace(parse_pin(pin) | PINS_TAB_PARAMETERS)
