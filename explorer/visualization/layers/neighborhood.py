"""Crops a scene to one node's neighbourhood, laid out radially with one ring per hop."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from explorer.analysis.coefficients import NodeSubset
from explorer.analysis.hops import compute_hop_distances, get_degrees, get_neighbors
from explorer.config.formatting import format_count
from explorer.data.edges import build_adjacency
from explorer.data.preprocessed import PreprocessedDataset
from explorer.visualization.layers.common import build_node_mask, format_node
from explorer.visualization.layers.extra_node import append_remainder_node
from explorer.visualization.positioning import MAX_EDGES, MAX_NODES
from explorer.visualization.scene import Scene

MAX_NEIGHBORHOOD_NODES = 200
MAX_DRAWN_NEIGHBORS = 30  # A node with more neighbours is a hub.
HUB_NEIGHBOR_COUNT = 16  # of a hub's neighbours are drawn; one more node stands for the others
_REMAINDER_GAP_ANGLE = 0.6  # in radians


class Viewport(NamedTuple):
    """The nodes that the canvas shows."""

    data: PreprocessedDataset
    center: int
    nodes: NodeSubset = None
    title: str = ""
    remainder_count: int = 0  # the neighbours of `center` that are not in `nodes`
    remainder_value: float = math.nan  # the sum of the values on their edges to `center`

    def crop_scene(self, scene: Scene) -> Scene:
        """Return the subgraph of `scene` on `nodes` in a radial layout, or `scene` if `nodes` is None."""
        if self.nodes is None:
            return scene
        scene = replace(scene, title=self.title, layout_edge_index=self.data.edge_index)
        scene = scene.extract_subgraph(np.array(self.nodes))
        center = self.nodes.index(self.center)
        gap_angle = _REMAINDER_GAP_ANGLE if self.remainder_count else 0
        assert scene.layout_edge_index is not None
        positions = compute_radial_layout(scene.layout_edge_index, scene.num_nodes, center, gap_angle)
        if self.remainder_count:
            is_near = compute_hop_distances(self.data, self.center)[list(self.nodes)] <= 1
            scene = replace(
                scene,
                label_mask=is_near if scene.label_mask is None else scene.label_mask,
                size=np.where(is_near, 1, 0.5) if scene.size is None else scene.size,
            )
            scene = append_remainder_node(scene, center, self.remainder_count, self.remainder_value)
            positions = np.vstack([positions, [1, 0]])
        radius = float(np.linalg.norm(positions, axis=1).max()) * 1.08 or 1.0
        return replace(
            scene, positions=positions, bounds=(-radius, -radius, radius, radius), max_stretch=1.25
        )


def is_hub(data: PreprocessedDataset, node: int) -> bool:
    return len(get_neighbors(data, node)) > MAX_DRAWN_NEIGHBORS


def select_viewport(
    data: PreprocessedDataset,
    node: int,
    zoomed: bool,
    max_hops: int,
    required_nodes: Sequence[int] | np.ndarray = (),
    hub_neighbors: Sequence[int] | np.ndarray = (),
) -> Viewport:
    """Select the whole graph, unless `zoomed` is set or the graph is too large to draw.

    Otherwise select `required_nodes`, then the nodes within `max_hops` of `node` in order of distance, up to
    MAX_NEIGHBORHOOD_NODES in total. Of a hub's neighbours, only `hub_neighbors` are selected; by default, the
    required ones and those of highest degree.
    """
    num_drawn_edges = 2 * data.num_edges + data.num_nodes  # both directions, and self-loops
    if not zoomed and data.num_nodes <= MAX_NODES and num_drawn_edges <= MAX_EDGES:
        return Viewport(data, node)
    distances = compute_hop_distances(data, node)
    is_required = build_node_mask(data.num_nodes, [node, *required_nodes])
    is_in_range = distances <= max_hops
    is_selected = is_in_range | is_required
    if is_hub(data, node):
        if not len(hub_neighbors):
            hub_neighbors = _select_hub_neighbors(data, node, is_required)
        is_selected &= _find_connected_nodes(data, node, hub_neighbors, max_hops)
        if is_required.sum() <= MAX_DRAWN_NEIGHBORS:
            is_selected |= is_required
    count = min(MAX_NEIGHBORHOOD_NODES, int(is_selected.sum()))
    nodes = np.lexsort((distances, ~is_required, ~is_selected))[:count]
    nodes.sort()
    title = f"Within {format_count(max_hops, 'hop')} of {format_node(data, node)}"
    shown_count, in_range_count = is_in_range[nodes].sum(), is_in_range.sum()
    if shown_count < in_range_count:
        title += f": {shown_count} of {in_range_count:,} shown"
    remainder_count = len(np.setdiff1d(get_neighbors(data, node), nodes))
    return Viewport(data, node, tuple(nodes.tolist()), title, remainder_count)


def _select_hub_neighbors(data: PreprocessedDataset, node: int, is_required: np.ndarray) -> np.ndarray:
    neighbors = get_neighbors(data, node)
    order = np.lexsort((-get_degrees(data)[neighbors], ~is_required[neighbors]))
    count = np.clip(is_required[neighbors].sum(), HUB_NEIGHBOR_COUNT, MAX_DRAWN_NEIGHBORS)
    return neighbors[order[:count]]


def _find_connected_nodes(
    data: PreprocessedDataset, node: int, neighbors: Sequence[int] | np.ndarray, max_hops: int
) -> np.ndarray:
    """Return a mask of the nodes with a shortest path to `node` of up to `max_hops` through `neighbors`."""
    distances, (sources, targets) = compute_hop_distances(data, node), data.message_edge_index
    mask = build_node_mask(data.num_nodes, [node, *neighbors])
    for hop in range(2, max_hops + 1):
        is_inward = mask[targets] & (distances[sources] == hop)
        mask[sources[is_inward]] = True
    return mask


def compute_radial_layout(
    edge_index: np.ndarray, num_nodes: int, center: int, gap_angle: float = 0
) -> np.ndarray:
    """Return [num_nodes, 2] positions whose radius is the hop distance from `center`.

    Each node lies within the angular sector of its parent in the breadth-first tree. Unreachable nodes lie on
    an extra outer ring. A sector of `gap_angle` around the positive x-axis stays empty.
    """
    reachable_nodes, predecessors = breadth_first_order(build_adjacency(edge_index, num_nodes), center)
    unreachable_nodes = np.flatnonzero(~build_node_mask(num_nodes, reachable_nodes))
    order = np.append(reachable_nodes, unreachable_nodes)
    tree_indices = order.argsort()
    parent_nodes = np.where(predecessors < 0, center, predecessors)
    parents = tree_indices[parent_nodes[order]]
    depths = np.zeros(num_nodes)
    for index in range(1, len(reachable_nodes)):
        depths[index] = depths[parents[index]] + 1
    depths[len(reachable_nodes) :] = depths.max() + 1
    angles = gap_angle / 2 + (2 * np.pi - gap_angle) * compute_tree_offsets(parents, 0.6)
    x, y = depths * np.cos(angles), depths * np.sin(angles)
    return np.column_stack([x, y])[tree_indices]


def compute_tree_offsets(parents: np.ndarray, exponent: float) -> np.ndarray:
    """Return the centre of each tree node's interval within [0, 1]. Parents must precede their children.

    Siblings divide their parent's interval in proportion to their leaf counts raised to `exponent`.
    """
    count = len(parents)
    leaf_counts = np.zeros(count)
    for index in range(count - 1, 0, -1):
        leaf_counts[parents[index]] += float(leaf_counts[index]) or 1
    weights = leaf_counts.clip(min=1) ** exponent
    child_weight_sums = np.bincount(parents[1:], weights[1:], count)
    widths, next_starts, centers = np.ones(count), np.zeros(count), np.full(count, 0.5)
    for index, parent in enumerate(parents[1:], start=1):
        widths[index] = widths[parent] * weights[index] / child_weight_sums[parent]
        next_starts[index] = next_starts[parent]
        centers[index] = next_starts[parent] + widths[index] / 2
        next_starts[parent] += widths[index]
    return centers
