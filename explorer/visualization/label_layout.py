"""Greedy label placement for exported images and pyvis diagrams. No two labels overlap."""

import unicodedata
from typing import NamedTuple

import numpy as np

from explorer.visualization.formatting import truncate_text
from explorer.visualization.scene import Scene, fill_default

type Bounds = tuple[float, float, float, float]  # left, top, right, bottom

_DIRECTIONS = np.array([(0, -1), (0, 1), (1, 0), (-1, 0), (0.7, -0.7), (-0.7, -0.7), (0.7, 0.7), (-0.7, 0.7)])
_GAPS = np.array([2, 14, 28, 44, 62, 82])  # in pixels from the node; all but the first get a leader line
_EDGE_FRACTIONS = np.array([0.4, 0.5, 0.6, 0.3, 0.7])
_MAX_EDGE_LABELS = 40


class Label(NamedTuple):
    text: str
    font_size: float
    center: complex
    nodes: tuple[int, ...]  # the labelled node, or the source and target of the labelled edge
    leader_end: complex | None = None  # where a line from the node meets a distant label

    @property
    def corners(self) -> np.ndarray:
        """The top left and bottom right of the estimated bounding box."""
        center, half_size = (
            np.array([self.center.real, self.center.imag]),
            _estimate_half_size(self.text, self.font_size),
        )
        return np.stack([center - half_size, center + half_size])


def compute_label_layout(
    scene: Scene,
    points: np.ndarray,
    radii: np.ndarray,
    bounds: Bounds,
    font_sizes: tuple[float, float],
    edge_bends: np.ndarray | None = None,
) -> list[Label]:
    """Position the names in `scene.label_mask`, largest nodes first, then the edge values, largest first.

    A label that fits nowhere within `bounds` is omitted. `font_sizes` is for (nodes, edges). `edge_bends` is
    the offset of each edge's midpoint to its left, as a fraction of its length.
    """
    layout, (node_font_size, edge_font_size) = _LabelLayout(bounds, points, radii), font_sizes
    sources, targets = scene.edge_index.tolist()
    for node in scene.edge_index[0, scene.edge_index[0] == scene.edge_index[1]]:
        layout.add_box(points[node] - [0, 1.5 * radii[node]], np.array([1, 0.5]) * radii[node])  # a self-loop
    edge_directions = _sum_edge_directions(scene.edge_index, points)
    nodes = np.flatnonzero(fill_default(scene.label_mask, False, scene.num_nodes)).tolist()
    labels = [
        layout.add_node_label(
            truncate_text(scene.display_names[node]), node_font_size, node, edge_directions[node]
        )
        for node in sorted(nodes, key=lambda node: -radii[node])
    ]
    values = fill_default(scene.edge_value, np.nan, scene.num_edges)
    bends = fill_default(edge_bends, 0.0, scene.num_edges)
    edges = np.argsort(-np.abs(values), kind="stable")[:_MAX_EDGE_LABELS]  # NaN is sorted last
    labels += [
        layout.add_edge_label(
            f"{values[edge]:.2g}", edge_font_size, sources[edge], targets[edge], bends[edge]
        )
        for edge in edges
        if not np.isnan(values[edge])
    ]
    return sorted(filter(None, labels), key=lambda label: (len(label.nodes), label.nodes))


class _LabelLayout:
    def __init__(self, bounds: Bounds, points: np.ndarray, radii: np.ndarray) -> None:
        self.low, self.high = np.array(bounds[:2]), np.array(bounds[2:])
        self.points, self.radii = points, radii
        self.centers, self.half_sizes = np.zeros((0, 2)), np.zeros((0, 2))  # of the occupied boxes

    def add_box(self, center: np.ndarray, half_size: np.ndarray) -> None:
        self.centers = np.vstack([self.centers, center])
        self.half_sizes = np.vstack([self.half_sizes, half_size])

    def add_node_label(
        self, text: str, font_size: float, node: int, edge_direction: np.ndarray
    ) -> Label | None:
        """Reserve the nearest free position around `node`, away from `edge_direction`, or return None."""
        half_size = _estimate_half_size(text, font_size)
        distances = _GAPS.repeat(len(_DIRECTIONS))[:, None] + self.radii[node]
        order = np.argsort(_DIRECTIONS @ edge_direction, kind="stable")
        directions = np.tile(_DIRECTIONS[order], (len(_GAPS), 1))
        anchors = self.points[node] + directions * distances
        centers = anchors + np.sign(directions) * half_size
        if (index := self._reserve_box(centers, half_size)) is None:
            return None
        leader_end = complex(*anchors[index]) if index >= len(_DIRECTIONS) else None
        return Label(text, font_size, complex(*centers[index]), (node,), leader_end)

    def add_edge_label(
        self, text: str, font_size: float, source: int, target: int, bend: float
    ) -> Label | None:
        """Reserve a free position along the edge, or above a self-loop. Return None if there is none."""
        fractions, delta = _EDGE_FRACTIONS[:, None], self.points[target] - self.points[source]
        left_normal = np.array([delta[1], -delta[0]])  # y points down
        centers = (
            self.points[source] + fractions * delta + 4 * fractions * (1 - fractions) * bend * left_normal
        )
        if source == target:
            centers[:, 1] -= 2 * self.radii[target] + font_size * (0.7 + np.arange(len(centers)))
        if (index := self._reserve_box(centers, _estimate_half_size(text, font_size))) is None:
            return None
        return Label(text, font_size, complex(*centers[index]), (source, target))

    def _reserve_box(self, centers: np.ndarray, half_size: np.ndarray) -> int | None:
        """Return the index of the first free one of `centers`, preferring a near one clear of the nodes."""
        label_offsets = np.abs(centers[:, None] - self.centers)
        is_free = ~(label_offsets < self.half_sizes + half_size).all(axis=2).any(axis=1)
        is_free &= ((centers - half_size >= self.low) & (centers + half_size <= self.high)).all(axis=1)
        if not is_free.any():
            return None
        node_offsets = np.abs(centers[: 2 * len(_DIRECTIONS), None] - self.points)
        covers_node = (node_offsets < half_size + 0.7 * self.radii[:, None]).all(axis=2).any(axis=1)
        is_clear = is_free[: len(covers_node)] & ~covers_node
        index = int(is_clear.argmax() if is_clear.any() else is_free.argmax())
        self.add_box(centers[index], half_size)
        return index


def _sum_edge_directions(edge_index: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return, for each node, the sum of the unit vectors along its edges."""
    sources, targets = edge_index
    deltas = points[targets] - points[sources]
    units = deltas / np.linalg.norm(deltas, axis=1, keepdims=True).clip(min=1e-9)
    sums = np.zeros_like(points)
    np.add.at(sums, sources, units)
    np.subtract.at(sums, targets, units)
    return sums


def _estimate_half_size(text: str, font_size: float) -> np.ndarray:
    """Return half the width and height of `text`. The viewer chooses the font, so the width is generous."""
    return np.array([sum(map(_estimate_character_width, text)) + 0.2, 1.1]) * font_size / 2


def _estimate_character_width(character: str) -> float:
    """Return the width in em."""
    if character in "MWmw@%…" or unicodedata.east_asian_width(character) in "WF":
        return 1
    return 0.78 if character.isupper() else 0.35 if character in " .,:;'ijlt" else 0.62
