"""Embeds Plotly charts and pyvis diagrams in a page."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st
from plotly.graph_objects import Figure

from explorer.visualization.pyvis_diagram import render_diagram_html
from explorer.visualization.scene import Scene


def render_chart(figure: Figure, key: str, **kwargs: Any) -> Any:
    return st.plotly_chart(figure, key=key, config={"displayModeBar": False}, **kwargs)


def render_point_menu[T](
    label: str, points: Mapping[str, T], key: str, on_select: Callable[[T], None], width: int = 320
) -> None:
    """Render a menu of a chart's clickable points, because Plotly's points cannot take the keyboard focus.

    `points` maps each entry's text to the value that is passed to `on_select`. The menu is a select box
    that clears itself, because `st.menu_button` loses the focus after a selection.
    """

    def handle_change() -> None:
        text, st.session_state[key] = st.session_state[key], None
        if text in points:
            on_select(points[text])

    st.selectbox(
        label,
        points,
        index=None,
        key=key,
        on_change=handle_change,
        placeholder=label,
        label_visibility="collapsed",
        width=width,
    )


def render_diagram(scene: Scene, height: int = 300) -> None:
    st.iframe(render_diagram_html(scene, library_url="explorer/vis"), height=height)
