"""Builders for Plotly figures in the app's common style."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from explorer.visualization.formatting import truncate_text
from explorer.visualization.palette import NEUTRAL

type Trace = dict[str, Any]

LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
_MAX_TICK_LABEL_LENGTH = 22


def build_figure(
    traces: Iterable[Trace], x_title: str = "", y_title: str = "", height: int = 220, **layout: Any
) -> Figure:
    """Return a figure of `traces`, with `layout` overriding the default style.

    Plotly's validation is skipped, because it takes longer than building the figure. Traces and layout must
    therefore be fully nested dictionaries, without shorthands such as `marker_color`.
    """
    traces = list(traces)
    for axis, title in (("xaxis", x_title), ("yaxis", y_title)):
        axis_title = {"text": escape_label(title), "standoff": 6}
        layout[axis] = {"title": axis_title, "automargin": True, "fixedrange": True} | layout.get(axis, {})
    default_layout = {
        "height": height,
        "margin": {"l": 4, "r": 8, "t": 6, "b": 4},
        "showlegend": sum("name" in trace for trace in traces) > 1,
        "legend": LEGEND,
        "template": {},
    }
    return Figure({"data": traces, "layout": default_layout | layout}, _validate=False)


def build_line_trace(
    x: Any, y: Any, name: str, color: str, dash: str = "solid", width: float = 2, **properties: Any
) -> Trace:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": escape_label(name),
        "line": {"color": color, "dash": dash, "width": width},
        "x": np.asarray(x),
        "y": np.asarray(y),
        **properties,
    }


def build_vertical_line(x: float) -> dict[str, Any]:
    """Return an entry for the layout's `shapes` that marks `x`, such as the current epoch."""
    style = {"color": NEUTRAL, "width": 1, "dash": "dot"}
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": style}


def build_category_axis(names: Sequence[str], **properties: Any) -> dict[str, Any]:
    """Return an axis that labels the coordinates 0, 1, … with `names`.

    Plotly's own category axis would merge duplicate names and parse numeric ones.
    """
    tick_labels = [escape_label(truncate_text(name, _MAX_TICK_LABEL_LENGTH)) for name in names]
    return {"tickvals": list(range(len(names))), "ticktext": tick_labels, **properties}


def escape_label(text: str) -> str:
    """Escape `text`, because Plotly interprets a subset of HTML in every label."""
    return html.escape(text, quote=False)
