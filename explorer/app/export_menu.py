"""The Export menu of the training pages. A file is built only when its button is clicked."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import PurePath
from typing import TYPE_CHECKING

import streamlit as st

from explorer.app.async_results import schedule_rerun
from explorer.app.page_state import PageState
from explorer.app.text import display_errors, render_text
from explorer.config.errors import JobCancelledError
from explorer.visualization.scene import Scene

# `explorer.exports` is imported inside functions, so that it does not delay a page's first paint.
if TYPE_CHECKING:
    from explorer.exports.catalog import Export

_BUTTON_LABELS = {
    ".parquet": "Parquet",
    ".graphml": "GraphML",
    ".py": "Python",
    ".safetensors": "Save",
}  # by file suffix
_DEFAULT_STYLE_LABEL = "As on the page"


@st.fragment
def render_export_menu(state: PageState) -> None:
    with (popover := st.popover("Export", key="export", on_change="rerun")), display_errors():
        if popover.open:
            results_column, image_column = st.container(width=720).columns([5, 4], gap="medium")
            with results_column:
                _render_result_exports(state)
            with image_column:
                _render_image_exports(state)


def _render_result_exports(state: PageState) -> None:
    from explorer.exports.catalog import list_data_exports
    from explorer.exports.escaping import describe_escaped_text
    from explorer.exports.tables import iter_user_texts
    from explorer.storage.saved_model import SavedModel

    run, selected_snapshot = state.run, state.snapshot
    choices = {
        "best": "The best epoch" if run.is_finished else "The latest epoch",
        "shown": "The epoch shown",
    }
    choice = st.radio(
        "**Results of**",
        choices,
        format_func=choices.__getitem__,
        horizontal=True,
        help="The best epoch is chosen on validation data, and is the one whose score the page reports.",
        key="export epoch",
    )
    snapshot = selected_snapshot if choice == "shown" else run.get_snapshot()
    if run.is_finished:
        render_text(f"Epoch {snapshot.epoch}.", "small")
    else:
        render_text(f"Epoch {snapshot.epoch}. Training has not ended yet.", "small")
        schedule_rerun("export")
    _render_download_buttons(list_data_exports(run, snapshot))
    if note := describe_escaped_text(iter_user_texts(run, snapshot)):
        render_text(note, "small")
    if run.spec.task_info.predicts_labels:
        render_text(SavedModel.from_run(run, snapshot).describe_contents(), "small")


def _render_image_exports(state: PageState) -> None:
    from explorer.exports.catalog import list_image_exports
    from explorer.exports.image import render_svg
    from explorer.exports.styling import (
        COMMUNITY,
        ImageStyle,
        apply_style,
        get_node_attributes,
        has_communities,
    )

    panes, snapshot = state.get_canvas_frame().panes, state.snapshot
    titles = [f"{number}. {pane.title}" for number, pane in enumerate(panes, start=1)]
    first_scene_index = next((index for index, pane in enumerate(panes) if isinstance(pane, Scene)), 0)
    pane = panes[titles.index(st.selectbox("**Image**", titles, first_scene_index))]
    if not isinstance(pane, Scene):
        _render_download_buttons(list_image_exports(lambda: render_svg(pane)))
        return
    attributes = get_node_attributes(pane, state.data)
    color_options = list(attributes)
    if COMMUNITY not in attributes and has_communities(pane, state.data):
        color_options.append(COMMUNITY)
    size_options = [name for name, attribute in attributes.items() if attribute.categories is None]
    color_column, size_column = st.columns(2)
    style = ImageStyle(
        color_by=color_column.selectbox("Colour by", color_options, None, placeholder=_DEFAULT_STYLE_LABEL),
        size_by=size_column.selectbox("Size by", size_options, None, placeholder=_DEFAULT_STYLE_LABEL),
        label_count=st.slider("Names on the largest nodes", 0, 100, ImageStyle.label_count),
        largest_component=st.toggle("Largest component only"),
        show_legend=st.toggle("Legend", True),
    )
    _render_download_buttons(
        list_image_exports(lambda: render_svg(apply_style(pane, state.run, snapshot, style)))
    )


def _render_download_buttons(exports: Iterable[Export]) -> None:
    """Render one row per label, with a button for each file format."""
    for label, formats in groupby(exports, key=lambda export: export.label):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            render_text(label)
            for file_name, _, build in formats:
                suffix = PurePath(file_name).suffix
                button_label = _BUTTON_LABELS.get(suffix, suffix[1:].upper())
                data = partial(_build_export, build)
                st.download_button(
                    button_label, data, file_name, key=f"export {file_name}", on_click="ignore"
                )


def _build_export[T](build: Callable[[], T]) -> T:
    """Return `build()`. A download outlives a change of run, which cancels that run's pending analyses."""
    while True:
        with suppress(JobCancelledError):
            return build()
