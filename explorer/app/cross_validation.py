"""Cross-validation in the app: the offer beside a test score, the folds' progress, and their result."""

from dataclasses import dataclass, field

import streamlit as st

from explorer.analysis.cross_validation import CrossValidatedRun, is_test_split_small
from explorer.app.background_runs import render_sweep_progress
from explorer.app.page_state import PageState
from explorer.app.query_state import OPTION_PREFIX, QueryState
from explorer.app.session import Session
from explorer.app.session_store import get_session_value
from explorer.app.text import render_table, render_text
from explorer.config import InputError, RunSpec
from explorer.config.formatting import format_count
from explorer.data.dataset import TEST
from explorer.data.folds import FOLD_COUNT, Fold, create_folds
from explorer.execution.cross_validation import get_finished_runs
from explorer.execution.scheduler import get_shared_scheduler
from explorer.execution.sweep import Sweep
from explorer.training.run import Run

_PARAMETER = f"{OPTION_PREFIX}folds"
_SWEEP_KEY = "cross-validation"
_MAX_LISTED_COLUMNS = 15


@dataclass
class _CrossValidationState:
    """The session's latest cross-validation."""

    key: tuple[RunSpec, int] | None = None  # the run and the fold count
    folds: list[Fold] = field(default_factory=list)
    error_message: str = ""
    result: CrossValidatedRun | None = None


def attach_cross_validation(run: Run, query: QueryState, session: Session) -> Run:
    """Return `run` with the cross-validation that the URL requests, if it has finished; otherwise `run`.

    The whole page and its exports then report the verdict of the folds.
    """
    cache, key = get_session_value(_CrossValidationState), (run.spec, _get_fold_count(query))
    if cache.key != key:
        session.unsubscribe_sweep(_SWEEP_KEY)
        return run
    return cache.result or run


def render_cross_validation_offer(state: PageState) -> None:
    """Render a warning with a primary button if the test split is small. Call it before the test score."""
    if _is_offered(state) and not _get_fold_count(state.query) and is_test_split_small(state.data):
        row_count = len(state.data.get_split_indices(TEST))
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            _render_start_button(state, is_primary=True)
            render_text(f"A score on {format_count(row_count, 'test row')} is unreliable here.", "small")
    elif _is_offered(state) and (fold_count := _get_fold_count(state.query)):
        _render_cross_validation(state, fold_count)


def render_cross_validation_link(state: PageState) -> None:
    """Render a plain button if the test split is large enough. Call it after the test score."""
    if _is_offered(state) and not _get_fold_count(state.query) and not is_test_split_small(state.data):
        _render_start_button(state, is_primary=False)


def _is_offered(state: PageState) -> bool:
    spec = state.run.spec
    return spec.task_info.predicts_labels and not spec.is_pretrained and not state.run.error


def _get_fold_count(query: QueryState) -> int:
    """Return the fold count in the URL, or 0 if there is none."""
    if _PARAMETER not in query.parameters:
        return 0
    try:
        return FOLD_COUNT.parse(query.parameters[_PARAMETER])
    except InputError as error:
        query.reject_parameter(_PARAMETER, f"{OPTION_PREFIX}{error}")
        return 0


def _render_start_button(state: PageState, is_primary: bool) -> None:
    st.button(
        "Cross-validate",
        "cross-validate",
        help=f"Train {FOLD_COUNT.default} more models, so that every labelled row is held out once.",
        type="primary" if is_primary else "secondary",
        on_click=state.query.set_parameter,
        args=[_PARAMETER, str(FOLD_COUNT.default)],
    )


def _render_cross_validation(state: PageState, fold_count: int) -> None:
    cache, run = get_session_value(_CrossValidationState), state.run
    if isinstance(run, CrossValidatedRun):
        _render_result(state, run)
        return
    if not run.is_finished:
        render_text("Cross-validation starts when this run has finished.", "small")
        state.session.complete_canvas_run()
        return
    if cache.key != (run.spec, fold_count):
        try:
            folds, error_message = create_folds(run.dataset, run.spec, fold_count), ""
        except InputError as error:
            folds, error_message = [], str(error)
        cache.key, cache.folds = (run.spec, fold_count), folds
        cache.error_message, cache.result = error_message, None
    if cache.error_message:
        render_text(cache.error_message, "notice")
        return
    if cache.result is None:
        _subscribe_folds(state.session, cache.folds)
        render_text("", bold=f"{fold_count}-fold cross-validation")
        render_sweep_progress(state.session, _SWEEP_KEY)
        if fold_runs := get_finished_runs(state.session.sweeps[_SWEEP_KEY]):
            cache.result = CrossValidatedRun(run, fold_runs)
    if cache.result:
        st.rerun()  # `attach_cross_validation` runs outside the page's fragment.


def _subscribe_folds(session: Session, folds: list[Fold]) -> None:
    datasets, pool = {fold.spec: fold.dataset for fold in folds}, get_shared_scheduler().pool

    def start_sweep() -> Sweep:
        return Sweep(pool, datasets, datasets, max_in_flight=max(1, pool.size - 1), keep_runs=True)

    if (sweep := session.sweeps.get(_SWEEP_KEY)) is None or sweep.specs != tuple(datasets):
        session.subscribe_sweep(_SWEEP_KEY, tuple(datasets), start_sweep)


def _render_result(state: PageState, run: CrossValidatedRun) -> None:
    from explorer.exports import cross_validation as texts  # imported late, like every export

    render_text(run.verdict.warning, bold=f"{texts.describe_pooled_score(run)}.")
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.popover("Fold details"), st.container(width=520):
            render_text(texts.describe_fold_scores(run), bold=run.verdict.text)
            if (frequency := run.selection_frequency) is not None:
                render_text(texts.describe_selection_frequency(run, 3))
                most_frequent = frequency[frequency > 0].nlargest(_MAX_LISTED_COLUMNS)
                rows = [[name, f"{value:.0%}"] for name, value in most_frequent.items()]
                render_table(["most frequently kept", "selection frequency"], rows, 200)
            render_text(f"{texts.METHOD_NOTE} Export has the full tables.", "small")
        if st.button(
            "Remove", "remove cross-validation", type="tertiary", help="Show the single split only."
        ):
            state.query.set_parameter(_PARAMETER, None)
            state.query.write_url()
            st.rerun()
