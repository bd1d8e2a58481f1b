"""Renders one pane of the canvas as SVG or PNG, on a white background."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from explorer.exports.escaping import sanitize_xml_text
from explorer.visualization.formatting import truncate_text
from explorer.visualization.label_layout import compute_label_layout
from explorer.visualization.palette import MODEL, NEUTRAL
from explorer.visualization.scene import BarChart, LegendEntry, Marker, Pane, Scene, fill_default

_WIDTH, _MARGIN, _TITLE_HEIGHT, _LINE_HEIGHT = 900, 40, 50, 20  # pixels
_MAX_GRAPH_HEIGHT, _BAR_LABEL_WIDTH = 640, 250
_MAX_BARS, _MAX_ARROWS = 60, 500
_FONT_SIZE, _EDGE_FONT_SIZE = 13, 11
_FOREGROUND = "#22262F"
_FONT_FAMILY = "Helvetica, Arial, Liberation Sans, DejaVu Sans, sans-serif"
_BASELINE_OFFSET = 0.35  # below the centre of a line of text, in em
_OUTLINED_TEXT = {"text_anchor": "middle", "stroke": "white", "stroke_width": 3, "paint_order": "stroke"}
_DASH_PATTERN = "4 3"
_ARROWHEAD_ROTATION = np.exp(0.45j)  # points are complex numbers, so multiplying rotates by 0.45 radians


def render_svg(pane: Pane) -> str:
    """Return an SVG document. A `Scene` must have positions."""
    elements, bottom = _render_scene(pane) if isinstance(pane, Scene) else _render_bar_chart(pane)
    legend, bottom = _render_legend(pane.legend, bottom)
    size = f'width="{_WIDTH}" height="{bottom:.0f}" viewBox="0 0 {_WIDTH} {bottom:.0f}"'
    font = f'font-family="{_FONT_FAMILY}" font-size="{_FONT_SIZE}" fill="{_FOREGROUND}"'
    background = _render_element("rect", width="100%", height="100%", fill="white")
    title = _render_text(_MARGIN, 28, pane.title, font_size=16, font_weight="bold")
    start_tag = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([start_tag, background, title, *elements, *legend, "</svg>"])


def render_png(svg: str) -> bytes:
    """Rasterise `svg` at about 300 dpi for the width of a page."""
    from matplotlib import get_data_path
    from resvg_py import svg_to_bytes

    # resvg silently omits text for which it finds no font, so it gets one family of _FONT_FAMILY as a file.
    font_path = Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return svg_to_bytes(svg_string=svg, zoom=2.5, font_files=[str(font_path)])


def _render_scene(scene: Scene) -> tuple[list[str], float]:
    """Return the SVG elements, and the y coordinate below them."""
    points = np.asarray(scene.positions, dtype=float)
    points = points - points.min(axis=0)
    available_size = np.array([_WIDTH - 4 * _MARGIN, _MAX_GRAPH_HEIGHT])
    points *= (available_size / np.maximum(points.max(axis=0), 1e-9)).min()
    points += [(_WIDTH - points[:, 0].max()) / 2, _TITLE_HEIGHT + _MARGIN / 2]
    radii = np.clip(70 / np.sqrt(scene.num_nodes), 2, 8) * fill_default(scene.size, 1.0, scene.num_nodes)
    layers = (_render_edges, _render_nodes, _render_labels)
    elements = [element for render in layers for element in render(scene, points, radii)]
    return elements, points[:, 1].max() + _MARGIN


def _render_edges(scene: Scene, points: np.ndarray, radii: np.ndarray) -> Iterator[str]:
    num_edges, colors = scene.num_edges, [*scene.edge_palette, NEUTRAL]
    color = fill_default(scene.edge_color, -1, num_edges)
    width = fill_default(scene.edge_width, 0.8, num_edges)
    opacity = fill_default(scene.edge_opacity, 0.45, num_edges)
    dashed = fill_default(scene.edge_dashed, False, num_edges)
    orders = fill_default(scene.edge_order, 1.0, num_edges)
    for edge, (source, target) in enumerate(scene.edge_index.T):
        start, end, radius = complex(*points[source]), complex(*points[target]), radii[target]
        if source == target:
            path = f"M{_format_point(start)}a{radius:.1f} {radius:.1f} 0 1 1 .1 0"
        elif scene.directed and num_edges <= _MAX_ARROWS and start != end:
            backward = (start - end) / abs(start - end)
            tip, wing = end + backward * (radius + 1), 6 * backward * _ARROWHEAD_ROTATION
            tails = (start, tip + wing, tip + wing / _ARROWHEAD_ROTATION**2)
            path = "".join(_format_segment(tail, tip) for tail in tails)
        else:
            path = _format_segment(start, end)
        lines = [(path, dashed[edge])]
        if orders[edge] > 1 and start != end:
            inset, normal = 0.2 * (end - start), 1j * (end - start) / abs(end - start)
            gap = normal * (np.clip(0.14 * abs(end - start), 1, 5) + width[edge])
            lines += [
                (_format_segment(start + inset + offset, end - inset + offset), orders[edge] % 1 > 0)
                for offset in ((gap, -gap) if orders[edge] > 2 else (gap,))
            ]
        for line, is_dashed in lines:
            yield _render_element(
                "path",
                d=line,
                fill="none",
                stroke_dasharray=_DASH_PATTERN if is_dashed else None,
                stroke=colors[color[edge]],
                stroke_width=width[edge],
                stroke_opacity=opacity[edge],
            )


def _render_nodes(scene: Scene, points: np.ndarray, radii: np.ndarray) -> Iterator[str]:
    num_nodes, colors = scene.num_nodes, [*scene.palette, NEUTRAL]
    fill = fill_default(scene.fill, -1, num_nodes)
    opacity = fill_default(scene.opacity, 1.0, num_nodes)
    square_mask = fill_default(scene.square_mask, False, num_nodes)
    cross_mask = fill_default(scene.cross_mask, False, num_nodes)
    for node, ((x, y), radius) in enumerate(zip(points, radii, strict=True)):
        yield _render_marker(
            x,
            y,
            radius,
            square_mask[node],
            stroke_width=radius * (0.12 if scene.ring is None else 0.45),
            fill=colors[fill[node]],
            stroke="white" if scene.ring is None else colors[scene.ring[node]],
            fill_opacity=opacity[node],
            stroke_opacity=opacity[node],
        )
        if cross_mask[node]:
            yield _render_cross(x, y, 0.55 * radius)
        if scene.symbols and (symbol := scene.symbols[node]):
            yield _render_text(x, y + 4, symbol, font_size=_EDGE_FONT_SIZE, **_OUTLINED_TEXT)


def _render_labels(scene: Scene, points: np.ndarray, radii: np.ndarray) -> Iterator[str]:
    bounds = (0, _TITLE_HEIGHT - 15, _WIDTH, points[:, 1].max() + _MARGIN - 15)
    for label in compute_label_layout(scene, points, radii, bounds, (_FONT_SIZE, _EDGE_FONT_SIZE)):
        if label.leader_end is not None:
            path = _format_segment(complex(*points[label.nodes[0]]), label.leader_end)
            yield _render_element("path", d=path, stroke=_FOREGROUND, stroke_width=0.5)
        baseline = label.center.imag + _BASELINE_OFFSET * label.font_size
        yield _render_text(
            label.center.real, baseline, label.text, font_size=label.font_size, **_OUTLINED_TEXT
        )


def _render_bar_chart(chart: BarChart) -> tuple[list[str], float]:
    """Return the SVG elements, and the y coordinate below them."""
    num_bars, left = len(chart.ids), _BAR_LABEL_WIDTH
    colors = [*chart.palette, MODEL if chart.fill is None else NEUTRAL]
    fill, hatch_mask = fill_default(chart.fill, -1, num_bars), fill_default(chart.hatch_mask, False, num_bars)
    elements, y = [], _TITLE_HEIGHT
    for bar, (name, value) in enumerate(zip(chart.ids[:_MAX_BARS], chart.values, strict=False)):
        y += _LINE_HEIGHT
        width = float((_WIDTH - left - 2 * _MARGIN) * value)
        style = {"fill": colors[fill[bar]], "opacity": 0.5 if hatch_mask[bar] else None}
        elements += [
            _render_text(left - 8, y, truncate_text(name, 32), text_anchor="end"),
            _render_element("rect", x=left, y=y - 12, width=width, height=15, **style),
            _render_text(left + width + 6, y, f"{value:.2f}" if value else chart.zero_label or "0"),
        ]
        if chart.reference_values is not None:
            width = float((_WIDTH - left - 2 * _MARGIN) * chart.reference_values[bar])
            elements.append(_render_element("rect", x=left, y=y + 3, width=width, height=3, fill=NEUTRAL))
    if num_bars > _MAX_BARS:
        y += _LINE_HEIGHT
        elements.append(_render_text(left, y, f"and {num_bars - _MAX_BARS:,} more"))
    return elements, y + _MARGIN


def _render_legend(entries: Sequence[LegendEntry], y: float) -> tuple[list[str], float]:
    """Return the SVG elements of a legend that starts at `y`, and the y coordinate below them."""
    elements, x = [], float(_MARGIN)
    for entry in entries:
        if entry.marker == "tick":  # an image has no ticks
            continue
        label = re.sub(": hover.*", "", truncate_text(entry.label, 60))  # an image has no tooltips
        colors = entry.color.split(",")
        width = 12 * len(colors) + 7 * len(label) + 28
        if x + width > _WIDTH:
            x, y = _MARGIN, y + _LINE_HEIGHT
        for index, color in enumerate(colors):
            elements.append(_render_swatch(x + 6 + 12 * index, y - 4, color, entry.marker))
        elements.append(_render_text(x + 12 * len(colors) + 6, y, label))
        x += width
    return elements, y + _LINE_HEIGHT if entries else y


def _render_swatch(x: float, y: float, color: str, marker: Marker) -> str:
    match marker:
        case "line" | "dashed":
            dashes = _DASH_PATTERN if marker == "dashed" else None
            path = f"M{x - 7} {y}h14"
            return _render_element("path", d=path, stroke=color, stroke_width=2, stroke_dasharray=dashes)
        case "cross":
            return _render_cross(x, y, 4)
        case "ring":
            return _render_marker(x, y, 5, False, fill="white", stroke=color, stroke_width=2.5)
        case _:
            opacity = 0.5 if marker == "hatched" else None
            return _render_marker(x, y, 6.5, marker != "dot", fill=color, opacity=opacity)


def _render_marker(x: float, y: float, radius: float, is_square: bool, **style: Any) -> str:
    if is_square:
        half = 0.92 * radius
        return _render_element("rect", x=x - half, y=y - half, width=2 * half, height=2 * half, **style)
    return _render_element("circle", cx=x, cy=y, r=radius, **style)


def _render_cross(x: float, y: float, half_size: float) -> str:
    center, offsets = complex(x, y), (half_size * (1 + 1j), half_size * (1 - 1j))
    path = "".join(_format_segment(center - offset, center + offset) for offset in offsets)
    return _render_element("path", d=path, stroke=_FOREGROUND, stroke_width=0.4 * half_size)


def _render_text(x: float, y: float, text: str, **style: Any) -> str:
    return _render_element("text", escape(sanitize_xml_text(text)), x=float(x), y=float(y), **style)


def _render_element(tag: str, content: str = "", **attributes: Any) -> str:
    """Underscores in attribute names become hyphens, and attributes that are None are omitted."""
    formatted = " ".join(
        f'{name.replace("_", "-")}="{f"{value:.4g}" if isinstance(value, float | np.floating) else value}"'
        for name, value in attributes.items()
        if value is not None
    )
    return f"<{tag} {formatted}>{content}</{tag}>" if content else f"<{tag} {formatted}/>"


def _format_segment(start: complex, end: complex) -> str:
    return f"M{_format_point(start)}L{_format_point(end)}"


def _format_point(point: complex) -> str:
    return f"{point.real:.1f} {point.imag:.1f}"
