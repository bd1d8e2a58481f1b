"""Renders a scene as an interactive pyvis diagram, in one HTML page that needs no internet access."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from explorer.visualization.label_layout import Bounds, Label, compute_label_layout
from explorer.visualization.palette import NEUTRAL
from explorer.visualization.positioning import position_scene
from explorer.visualization.scene import Scene, fill_default

_PYVIS_DIRECTORY = Path(getattr(find_spec("pyvis"), "origin", "")).parent
LIBRARY_DIRECTORY = _PYVIS_DIRECTORY / "templates" / "lib" / "vis-9.1.2"
_LIBRARY_FILE = "vis-network.min.js"
_MAX_LABELED_NODES = 80
_NODE_RADIUS, _FONT_SIZES = 11, (16, 15)  # in the diagram's units; the font sizes are for (nodes, edges)
_LABEL_MARGIN = 100  # how far beyond the outermost nodes a label may reach
_ROUNDNESS, _BEND = 0.18, 0.082  # of a curved edge, and the resulting offset of its midpoint per unit length

# Replaces pyvis's template, which loads Bootstrap from a CDN and can render a tooltip as HTML.
_TEMPLATE = """<!doctype html><meta charset="utf-8">
<style>html, body, #diagram { height: 100%; margin: 0; overflow: hidden }
.vis-tooltip { position: absolute; visibility: hidden; padding: 4px 8px; white-space: pre; border-radius: 4px;
  font: 12px sans-serif; color: #fff; background: #2b303b; pointer-events: none }</style>
<div id="diagram"></div>{{ library | safe }}
<script>
const container = document.getElementById("diagram");
const content = { nodes: {{ nodes | tojson }}, edges: {{ edges | tojson }} };
const options = { physics: false, edges: { arrowStrikethrough: false } };
const network = new vis.Network(container, content, options);
// The diagram has no keyboard controls, so it is no tab stop.
for (const element of [window.frameElement, container.firstChild]) element?.setAttribute("tabindex", "-1");
const labels = {{ labels | tojson }};

// vis-network's own labels overlap. These are offsets from their nodes, so they follow a dragged node.
network.on("afterDrawing", (context) => {
  const { color } = getComputedStyle(window.frameElement ?? document.body);
  context.save();
  Object.assign(context, { fillStyle: color, strokeStyle: color, lineJoin: "round" });
  Object.assign(context, { textAlign: "center", textBaseline: "middle" });
  for (const { text, font_size, nodes, offset, leader } of labels) {
    const points = nodes.map((node) => network.getPosition(node));
    const [x, y] = ["x", "y"].map((axis) => (points[0][axis] + points.at(-1)[axis]) / 2);
    Object.assign(context, { font: `${font_size}px sans-serif`, lineWidth: 5 });
    context.globalCompositeOperation = "destination-out"; // erases the edges behind the text
    context.strokeText(text, x + offset[0], y + offset[1]);
    context.globalCompositeOperation = "source-over";
    context.fillText(text, x + offset[0], y + offset[1]);
    context.lineWidth = 0.6;
    if (leader) context.stroke(new Path2D(`M${x} ${y}l${leader}`));
  }
  context.restore();
});

function fitBounds() {
  const [left, top, right, bottom] = {{ bounds | tojson }};
  const scale = Math.min(container.clientWidth / (right - left), container.clientHeight / (bottom - top), 1);
  if (scale) network.moveTo({ position: { x: (left + right) / 2, y: (top + bottom) / 2 }, scale });
}
network.on("resize", fitBounds);
network.once("afterDrawing", fitBounds);
</script>"""


def render_diagram_html(scene: Scene, library_url: str | None = None) -> str:
    """Return the page. It loads vis-network from the directory `library_url`, or else embeds it."""
    from jinja2 import DictLoader, Environment
    from pyvis.network import Network

    scene = position_scene(scene)
    points = np.asarray(scene.positions, dtype=float)
    points = points * get_diagram_extent(scene.num_nodes) / (np.ptp(points, axis=0).max() or 1)
    radii = _NODE_RADIUS * fill_default(scene.size, 1.0, scene.num_nodes)
    curved_mask = _get_curved_mask(scene)
    label_mask = fill_default(scene.label_mask, scene.num_nodes <= _MAX_LABELED_NODES, scene.num_nodes)
    labels = compute_label_layout(
        replace(scene, label_mask=label_mask),
        points,
        radii,
        _get_bounds(points, _LABEL_MARGIN),
        _FONT_SIZES,
        _BEND * curved_mask,
    )
    network = Network(directed=scene.directed, cdn_resources="remote")
    # Assigned directly, because each call of `add_node` or `add_edge` takes linear time.
    network.nodes, network.edges = _build_nodes(scene, points, radii), _build_edges(scene, radii, curved_mask)
    network.templateEnv = Environment(loader=DictLoader({network.path: _TEMPLATE}), autoescape=True)
    network.templateEnv.globals["library"] = (
        f'<script src="{library_url}/{_LIBRARY_FILE}"></script>'
        if library_url
        else f"<script>{(LIBRARY_DIRECTORY / _LIBRARY_FILE).read_text(encoding='utf-8')}</script>"
    )
    network.templateEnv.globals["labels"] = [_serialize_label(label, points) for label in labels]
    corners = [corner for label in labels for corner in label.corners]
    padding = 2 * radii[:, None]  # includes a self-loop
    network.templateEnv.globals["bounds"] = _get_bounds(
        np.vstack([points - padding, points + padding, *corners]), 6
    )
    return network.generate_html()


def _get_bounds(points: np.ndarray, margin: float) -> Bounds:
    (left, top), (right, bottom) = points.min(axis=0) - margin, points.max(axis=0) + margin
    return left, top, right, bottom


def _get_curved_mask(scene: Scene) -> np.ndarray:
    """Return which edges are curved: the reciprocal ones, which would otherwise overlap."""
    pairs = list(map(tuple, scene.edge_index.T.tolist()))
    directed_pairs = set(pairs) if scene.directed else set()
    return np.array([(target, source) in directed_pairs for source, target in pairs], dtype=bool)


def _serialize_label(label: Label, points: np.ndarray) -> dict[str, Any]:
    """Return `label` with its coordinates relative to the mean position of its nodes."""
    origin = complex(*points[list(label.nodes)].mean(axis=0))

    def get_offset(point: complex) -> list[float]:
        return [(point - origin).real, (point - origin).imag]

    return {
        "text": label.text,
        "font_size": label.font_size,
        "nodes": label.nodes,
        "offset": get_offset(label.center),
        "leader": None if label.leader_end is None else get_offset(label.leader_end),
    }


def get_diagram_extent(num_nodes: int) -> float:
    """Return the length to which the longer side of a scene is scaled, in the unit of the font size."""
    return 70 * num_nodes**0.5 + 160


def _build_nodes(scene: Scene, points: np.ndarray, radii: np.ndarray) -> list[dict[str, Any]]:
    num_nodes, colors, names = scene.num_nodes, [*scene.palette, NEUTRAL], scene.display_names
    fill = fill_default(scene.fill, -1, num_nodes).tolist()
    ring = fill if scene.ring is None else scene.ring.tolist()
    opacity = fill_default(scene.opacity, 1, num_nodes).tolist()
    square_mask = fill_default(scene.square_mask, False, num_nodes)
    return [
        {
            "id": node,
            "title": "\n".join([names[node], *_format_tooltip_lines(scene, node)]),
            "x": x,
            "y": y,
            "shape": "square" if square_mask[node] else "dot",
            "size": float(radii[node]),
            "opacity": opacity[node],
            "borderWidth": 3,
            "color": {"background": colors[fill[node]], "border": colors[ring[node]]},
        }
        for node, (x, y) in enumerate(points.tolist())
    ]


def _build_edges(scene: Scene, radii: np.ndarray, curved_mask: np.ndarray) -> list[dict[str, Any]]:
    num_edges, colors = scene.num_edges, [*scene.edge_palette, NEUTRAL]
    color = fill_default(scene.edge_color, -1, num_edges).tolist()
    width = fill_default(scene.edge_width, 1, num_edges).tolist()
    opacity = fill_default(scene.edge_opacity, 0.7, num_edges).tolist()
    dashed = fill_default(scene.edge_dashed, False, num_edges)
    value = fill_default(scene.edge_value, np.nan, num_edges).tolist()
    return [
        {
            "from": source,
            "to": target,
            "width": width[edge],
            "dashes": bool(dashed[edge]),
            **({} if np.isnan(value[edge]) else {"title": f"{value[edge]:.2g}"}),
            **(
                {"selfReference": {"size": float(radii[source]), "angle": np.pi / 2}}
                if source == target
                else {}
            ),
            "color": {"color": colors[color[edge]], "opacity": opacity[edge]},
            "arrows": {"to": {"enabled": scene.directed, "scaleFactor": 0.5}},
            "smooth": {"enabled": bool(curved_mask[edge]), "type": "curvedCW", "roundness": _ROUNDNESS},
        }
        for edge, (source, target) in enumerate(scene.edge_index.T.tolist())
    ]


def _format_tooltip_lines(scene: Scene, node: int) -> list[str]:
    lines = []
    for label, values, categories in scene.tooltip_fields:
        if np.isnan(value := values[node]):
            continue
        if categories is None:
            lines.append(f"{label}: {value:.3g}")
        elif value >= 0:
            lines.append(f"{label}: {categories[int(value)]}")
    return lines
