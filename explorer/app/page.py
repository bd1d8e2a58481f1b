"""The scaffolding of a training page: its header, sidebar, live run and body fragment."""

from collections.abc import Callable
from functools import wraps

import streamlit as st

from explorer.app.async_results import schedule_rerun
from explorer.app.cross_validation import attach_cross_validation
from explorer.app.export_menu import render_export_menu
from explorer.app.messages import render_messages
from explorer.app.navigation import get_page
from explorer.app.page_config import PageConfig
from explorer.app.page_state import ActivePageState, PageState
from explorer.app.pins import render_pin_button
from explorer.app.query_state import get_query_state
from explorer.app.session import get_session
from explorer.app.session_store import DEFAULT_PAGE_PATH, get_session_value
from explorer.app.sidebar import render_sidebar
from explorer.app.text import display_errors, render_text
from explorer.config import RunSpec
from explorer.data.dataset import Dataset
from explorer.data.transforms.direction import list_direction_warnings
from explorer.panels.lessons.ui import render_lesson_card, render_lesson_menu
from explorer.training.records import EpochScores
from explorer.training.run import Run


def open_page(description: str, config: PageConfig) -> PageState:
    """Render the header and sidebar, and start the run that the URL specifies without waiting for it."""
    query, session = get_query_state(), get_session()
    header = st.container(horizontal=True, vertical_alignment="center")
    # Markdown is in Streamlit's main bundle and paints first, whereas the HTML element loads lazily.
    header.container(key="description").markdown(description)
    # Notices get their own container, so that the canvas keeps its element index and is not remounted.
    with st.container():
        dataset, spec = render_sidebar(config)
        _render_reader_warnings(dataset, spec)
    run, active_page = session.subscribe_run(dataset, spec), get_session_value(ActivePageState)
    is_start_page = query.page_path == DEFAULT_PAGE_PATH and query.parameters == config.default_parameters
    query.displayed_run = None if is_start_page else run
    run = attach_cross_validation(run, query, session)
    previous_state = active_page.state
    previous_scores = _get_previous_run_scores(run, previous_state)
    state = active_page.state = PageState(run, query, session, config.default_node, previous_scores)
    state.epoch, state.navigation_count = state.url_epoch, query.navigation_count
    is_same_view = previous_state and previous_state.navigation_count == state.navigation_count
    if previous_state and is_same_view and previous_state.run.spec == run.spec:
        state.epoch = previous_state.epoch
    with header:
        _render_toolbar(state)
    return state


def page_fragment(render_body: Callable[[PageState], None]) -> Callable[[PageState], None]:
    """Decorate a page's body, so that only it reruns when the epoch, node, pick or an option changes."""

    @st.fragment
    @wraps(render_body)
    def render_fragment(state: PageState) -> None:
        if state.query.run_changed:
            st.rerun()
        state.refresh_snapshot()
        notice_placeholder, was_finished = st.empty(), state.run.is_finished
        with render_lesson_card(state), display_errors():
            if state.run.spec.model_info.is_user_code:
                state.wait_until_started()  # so that an early traceback replaces the canvas
            render_body(state)
        if errors := state.query.validation_errors:
            with notice_placeholder:
                render_text(" ".join(errors), "notice", bold="Part of the URL was ignored:")
        if not was_finished and state.session.is_canvas_paused and not state.session.is_training_paused:
            schedule_rerun("completion")  # A paused canvas does not report the end of training.
        state.query.write_url()

    return render_fragment


def _render_reader_warnings(dataset: Dataset, spec: RunSpec) -> None:
    """Stop the page before training if its task predicts a label that is not confirmed."""
    render_messages([*dataset.warnings, *list_direction_warnings(dataset, spec)])
    if dataset.label_candidates and spec.task_info.predicts_labels:
        if st.button("Choose the label", type="primary"):
            query = get_query_state()
            query.set_parameter("data", query.parameters["data"])
            st.switch_page(get_page("data"))
        st.stop()


def _render_toolbar(state: PageState) -> None:
    with st.container(horizontal=True, width="content", wrap=False):
        render_lesson_menu(state)
        render_pin_button(state)
        with st.container(width="content"):  # A fragment would otherwise take half the row.
            render_export_menu(state)


def _get_previous_run_scores(run: Run, previous_state: PageState | None) -> list[EpochScores]:
    """Return the scores of the last different run, if it had the same data and task as `run`."""
    if previous_state is None:
        return []
    previous_run = previous_state.run
    previous_spec = previous_run.spec
    if (previous_spec.data_fingerprint, previous_spec.task) != (run.spec.data_fingerprint, run.spec.task):
        return []
    if previous_spec == run.spec or not previous_run.scores:
        return previous_state.previous_run_scores
    return previous_run.scores
