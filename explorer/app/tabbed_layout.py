"""The layout of a page with tabs: a toolbar above the canvas, and the selected tab's panel beside it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import streamlit as st

from explorer.app.canvas import render_canvas
from explorer.app.controls import select_option
from explorer.app.page_state import PageState
from explorer.app.result_panels import render_result, render_selected_node
from explorer.config import RunSpec
from explorer.visualization.frame_stream import DrawFunction
from explorer.visualization.layers.formula_table import (
    LayerPosition,
    format_unit_name,
    get_num_heads,
    is_output_layer,
)

_MAX_WHOLE_GRAPH_NODES = 100  # A larger graph opens on the selected node's neighbourhood.
_MAX_TOOLBAR_SEGMENTS = 3
_MENU_WIDTH_PX = 105


class Tab(NamedTuple):
    key: str  # the value of `show_topic` in URLs and lessons, which must not change once released
    title: str
    render: Callable[[PageState, TabbedLayout], None]


class TabbedLayout:
    """A tab reads its options with the `select_*` methods, calls `render_canvas`, and renders its panel."""

    def __init__(self, state: PageState) -> None:
        self.state = state
        canvas_column, self.side_panel = st.columns([1.5, 1])
        self.toolbar = canvas_column.container(horizontal=True, vertical_alignment="center", key="options")
        self._canvas_container = canvas_column.container()

    @property
    def node(self) -> int:
        return self.state.node or 0  # never None, because tabbed pages set `PageConfig.default_node`

    def select_option(
        self, name: str, label: str, choices: Mapping[Any, str], default: Any = None, menu_width: int = 0
    ) -> Any:
        """Render an option in the toolbar, with `label` hidden. A `menu_width` in pixels forces a menu."""
        use_buttons = not menu_width and len(choices) <= _MAX_TOOLBAR_SEGMENTS
        with self.toolbar:
            return select_option(
                name,
                label,
                choices,
                default,
                buttons=use_buttons,
                width="content" if use_buttons else menu_width or _MENU_WIDTH_PX,
                label_visibility="collapsed",
            )

    def select_zoom(self, default: str | None = None) -> bool:
        """Return whether to show only the selected node's neighbourhood."""
        run = self.state.run
        is_large = run.spec.get(RunSpec.size, run.dataset.num_nodes) > _MAX_WHOLE_GRAPH_NODES
        choices = {"whole": "Whole graph", "near": "Neighbourhood"}
        return (
            self.select_option("zoom", "Zoom", choices, default or ("near" if is_large else "whole"))
            == "near"
        )

    def select_layer(
        self, default_index: int = -1, with_head: bool = True, head_counts: Sequence[int] = ()
    ) -> LayerPosition:
        """Return the selected layer and attention head. They are 1-based in the URL, and 0-based here.

        `head_counts` has one entry per layer. By default, it follows from the run's settings.
        """
        spec = self.state.run.spec
        head_counts = head_counts or [get_num_heads(spec, layer) for layer in range(spec.layers)]
        layers = _build_numbered_choices("Layer", len(head_counts))
        layer = self.select_option("layer", "Layer", layers, list(layers)[default_index]) - 1
        num_heads = head_counts[layer] if with_head else 1
        if num_heads == 1:
            return LayerPosition(layer, head=0)
        heads = _build_numbered_choices("Head", num_heads)
        return LayerPosition(
            layer, head=self.select_option("head", "Head", heads, menu_width=_MENU_WIDTH_PX) - 1
        )

    def select_unit(self, position: LayerPosition) -> LayerPosition:
        """Return `position` with the selected unit of its layer. None stands for the largest unit."""
        run = self.state.run
        is_output = is_output_layer(run.spec, position.layer)
        num_units = max(1, len(run.dataset.classes)) if is_output else run.spec.hidden
        choices = {0: "Largest unit"} | {
            unit + 1: f"Trace {format_unit_name(run, position.layer, unit)}" for unit in range(num_units)
        }
        unit_number = self.select_option("unit", "Unit", choices, menu_width=160)
        return position._replace(unit=unit_number - 1 if unit_number else None)

    def render_canvas(self, draw: DrawFunction, *options: Any) -> None:
        """Render the canvas, and the run's result and selected node at the top of the side panel."""
        with self._canvas_container:
            render_canvas(self.state, draw, *options, depends_on_node=True)
        with st.container(gap=None):
            render_result(self.state)
            render_selected_node(self.state)


def render_tabs(state: PageState, tabs: Sequence[Tab]) -> None:
    layout = TabbedLayout(state)
    with layout.side_panel:
        titles = {tab.key: tab.title for tab in tabs}
        key = select_option(
            "topic", "Topic", titles, buttons=True, label_visibility="collapsed", width="stretch"
        )
        next(tab for tab in tabs if tab.key == key).render(state, layout)


def _build_numbered_choices(prefix: str, count: int) -> dict[int, str]:
    return {number: f"{prefix} {number}" for number in range(1, count + 1)}
