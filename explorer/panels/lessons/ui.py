"""The lesson menu, and the card above the page that a lesson sets up."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import streamlit as st

from explorer.app.async_results import schedule_rerun
from explorer.app.navigation import get_page
from explorer.app.page_state import PageState
from explorer.app.text import display_errors, escape_markdown, render_text
from explorer.panels.lessons.lesson import Lesson
from explorer.panels.lessons.loader import load_all_lessons

_FAILED_CLAIMS_NOTICE = (
    "With the current settings, the lesson's conclusion does not hold. Restart restores them."
)


def render_lesson_menu(state: PageState) -> None:
    # The key changes with every navigation, which closes the menu after a click on one of its links.
    menu = st.popover(
        "Lessons", type="primary", key=f"lessons {state.query.navigation_count}", on_change="rerun"
    )
    with menu:
        if menu.open:
            render_text("Each asks a question, and sets up a live run that answers it.", "small")
            for name, lesson in load_all_lessons().items():
                _render_lesson_link(
                    name, f"**{escape_markdown(lesson.title)}.** {escape_markdown(lesson.question)}"
                )


@contextmanager
def render_lesson_card(state: PageState) -> Iterator[None]:
    """Wrap a page's body. The question renders before it and the answer after it, so as not to delay it."""
    placeholder, name = st.container(), state.query.parameters.get("lesson")
    lessons = load_all_lessons()
    if name is None or name not in lessons:
        if name is not None:
            state.query.reject_parameter("lesson", f"there is no lesson called {name[:40]!r}.")
        yield
        return
    lesson, card = lessons[name], placeholder.container(border=True, key="lesson")
    with card, st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None, key="lesson-question"):
            render_text("", bold=lesson.question)
            render_text(lesson.instructions)
        with st.container(horizontal=True, vertical_alignment="center", width="content"):
            show_answer = st.toggle("Show the answer", key=f"answer to {name}")
            _render_lesson_link(name, "Restart")
            if next_name := dict(pairwise(lessons)).get(name):
                _render_lesson_link(next_name, "Next")
            st.button("Close", type="tertiary", on_click=state.query.set_parameter, args=["lesson", None])
    yield
    if show_answer:
        with card, display_errors():
            _render_answer(state, lesson)


def _render_answer(state: PageState, lesson: Lesson) -> None:
    dataset = state.run.dataset
    # The live run gets a second subscription, so that it finishes even while the timeline is paused.
    runs = {
        name: state.session.subscribe_run(dataset, spec, f"lesson {name}")
        for name, spec in lesson.create_specs(dataset, state.run.spec).items()
    }
    if all(run.is_finished for run in runs.values()):
        answer = lesson.evaluate_answer(runs, state.node or 0)
        render_text(
            f"{answer.text} {lesson.explanation if answer.claims_hold else _FAILED_CLAIMS_NOTICE}", "notice"
        )
    else:
        render_text("The runs that give the answer are training…", "notice")
        schedule_rerun("lesson")


def _render_lesson_link(name: str, label: str) -> None:
    lesson = load_all_lessons()[name]
    st.page_link(get_page(lesson.page_path), label=label, query_params={**lesson.parameters, "lesson": name})
