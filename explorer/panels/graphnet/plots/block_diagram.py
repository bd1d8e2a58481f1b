"""A diagram of the graph network block, with a clickable switch on each message and pooling path."""

from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from explorer.config import SETTINGS, RunSpec
from explorer.config.graphnet import MESSAGE_PATHS, POOLING_PATHS
from explorer.visualization import charts, palette

_POSITIONS = {
    "global": (0.0, 2.3),
    "node": (-1.8, 0.0),
    "edge": (1.8, 0.0),
    "prediction": (0.0, 0.95),
    "neighbours": (-1.8, 1.9),
}
_STATE_LABELS = {"global": "U<br>global", "node": "V<br>nodes", "edge": "E<br>edges"}


def plot_block_diagram(spec: RunSpec, height: int = 280) -> Figure:
    """Plot the block. The `customdata` of a switch is the key of its setting."""
    # Arrows are offset to their right, so that the two directions between a pair of states do not overlap.
    segments = {
        key: _compute_segment(source, target, 0.11)
        for key, (source, target) in MESSAGE_PATHS.items()
        if source != target
    }
    segments[RunSpec.node_to_node.key] = _compute_segment("neighbours", "node")
    segments |= {
        key: _compute_segment(kind, "prediction") for key, kind in POOLING_PATHS.items() if key in spec.values
    }
    enabled = {key: bool(spec.values[key]) for key in segments}
    readout = _compute_segment("global" if spec.task_info.is_graph_level else "node", "prediction")
    arrows = [_build_arrow(readout, True), *(_build_arrow(segments[key], enabled[key]) for key in segments)]

    # Switches are off-centre for the same reason. Those of pooling paths lie further in, where there is room.
    switch_positions = [
        start + (0.62 if key in POOLING_PATHS else 0.38) * (end - start)
        for key, (start, end) in segments.items()
    ]
    switches = _build_markers(
        switch_positions,
        ["on" if is_enabled else "off" for is_enabled in enabled.values()],
        {"size": 24, "color": [_get_path_color(is_enabled) for is_enabled in enabled.values()]},
        customdata=list(segments),
        hovertext=[f"{SETTINGS[key].label}: click to switch" for key in segments],
        hoverinfo="text",
    )
    states = _build_markers(
        [_POSITIONS[kind] for kind in _STATE_LABELS],
        list(_STATE_LABELS.values()),
        {"size": 54, "color": "#566070"},
    )
    annotations = [
        {"x": x, "y": y, "text": name, "showarrow": False}
        for name, (x, y) in _POSITIONS.items()
        if name not in _STATE_LABELS
    ]
    return charts.build_figure(
        [*arrows, states, switches],
        height=height,
        xaxis={"visible": False, "range": [-2.3, 2.3]},
        yaxis={"visible": False, "range": [-0.35, 2.65]},
        annotations=annotations,
        dragmode=False,
        showlegend=False,
    )


def _compute_segment(source: str, target: str, offset: float = 0) -> np.ndarray:
    """Return an arrow's [start, end], shortened to clear both labels and shifted right by `offset`."""
    start: np.ndarray = np.array(_POSITIONS[source])
    end: np.ndarray = np.array(_POSITIONS[target])
    direction = (end - start) / np.linalg.norm(end - start)
    normal: np.ndarray = np.array([direction[1], -direction[0]])
    start_margin, end_margin = (0.36 if name in _STATE_LABELS else 0.2 for name in (source, target))
    start, end = start + start_margin * direction, end - end_margin * direction
    return np.stack([start, end]) + offset * normal


def _get_path_color(is_enabled: bool) -> str:
    return palette.MODEL if is_enabled else palette.NEUTRAL


def _build_arrow(segment: np.ndarray, is_enabled: bool) -> charts.Trace:
    color = _get_path_color(is_enabled)
    dash, width = ("solid", 2) if is_enabled else ("dot", 1)
    arrowhead = {
        "symbol": "arrow",
        "angleref": "previous",
        "size": [0, 11],
        "color": color,
        "line": {"width": 0},
        "opacity": 1,
    }
    line = charts.build_line_trace(segment[:, 0], segment[:, 1], "", color, dash, width)
    return line | {"mode": "lines+markers", "marker": arrowhead, "hoverinfo": "skip"}


def _build_markers(
    positions: list[Any], labels: list[str], marker: dict[str, Any], **attributes: Any
) -> charts.Trace:
    x, y = np.transpose(positions)
    style = {"marker": marker, "textfont": {"color": "white", "size": 12}, "hoverinfo": "skip"}
    return {"type": "scatter", "mode": "markers+text", "x": x, "y": y, "text": labels, **style, **attributes}
