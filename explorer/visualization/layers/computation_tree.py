"""Draws a computation tree: the root at the top, and the inputs of one layer on each level below it."""

import numpy as np

from explorer.analysis.hops import SampledNeighbors, TreeNodeStatus, build_computation_tree
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import palette
from explorer.visualization.formatting import truncate_text
from explorer.visualization.layers.neighborhood import compute_tree_offsets
from explorer.visualization.pyvis_diagram import get_diagram_extent
from explorer.visualization.run_scenes import build_graph_scene
from explorer.visualization.scene import Scene, TooltipField

MAX_TREE_DEPTH = 3
_MAX_CHILDREN_BY_DEPTH = {1: (12,), 2: (4, 3), 3: (2, 2, 1)}  # tree depth → neighbours drawn on each level
_MAX_LABEL_LENGTH = 7
_PLACEHOLDER_FORMATS: dict[TreeNodeStatus, str] = {
    "aggregated": "+{}",
    "not sampled": "({})",
    "held out": "[{}]",
}
# In the diagram's units. A line holds a node and the label below it.
_CHARACTER_WIDTH, _LABEL_MARGIN, _LINE_HEIGHT, _LEVEL_GAP = 9, 10, 46, 55


def build_tree_scene(
    run: Run,
    snapshot: Snapshot,
    root: int,
    depth: int,
    get_sampled_neighbors: SampledNeighbors | None = None,
    held_out_mask: np.ndarray | None = None,
) -> Scene:
    """Return the computation tree of `root`, with the node colours of the graph scene."""
    graph = build_graph_scene(run, snapshot)
    max_children = _MAX_CHILDREN_BY_DEPTH[min(depth, MAX_TREE_DEPTH)]
    tree = build_computation_tree(run.data, root, max_children, get_sampled_neighbors, held_out_mask)
    nodes: np.ndarray = np.array([entry.node for entry in tree])
    parents: np.ndarray = np.array([entry.parent for entry in tree])
    depths: np.ndarray = np.array([entry.depth for entry in tree])
    omitted_counts: np.ndarray = np.array([entry.omitted_count for entry in tree])
    statuses: np.ndarray = np.array([entry.status for entry in tree])
    is_graph_node, is_sampled, tree_indices = nodes >= 0, statuses == "aggregated", np.arange(len(tree))
    full_names = [
        graph.display_names[entry.node]
        if entry.node >= 0
        else _PLACEHOLDER_FORMATS[entry.status].format(entry.omitted_count)
        for entry in tree
    ]
    names = [truncate_text(name, _MAX_LABEL_LENGTH) for name in full_names]
    is_truncated = np.array(names) != np.array(full_names)

    sizes = np.where(is_graph_node, 0.9, 0.5)
    sizes[0] = 1.3
    truncated_counts = np.where(is_graph_node | ~is_sampled, np.nan, omitted_counts)
    unsampled_counts = np.where(statuses == "not sampled", omitted_counts, np.nan)
    held_out_counts = np.where(statuses == "held out", omitted_counts, np.nan)
    edge_index = np.stack([tree_indices[1:], parents[1:]])
    is_self_edge = nodes[1:] == nodes[parents[1:]]
    edge_color = np.where(is_self_edge, -1, is_sampled[1:] - 1)

    def select_colors(colors: np.ndarray | None) -> np.ndarray | None:
        return None if colors is None else np.where(is_graph_node, colors[nodes], -1)

    return Scene(
        ids=[str(index) for index in range(len(tree))],
        names=names,
        positions=_compute_positions(parents, depths, names),
        palette=graph.palette,
        fill=select_colors(graph.fill),
        ring=select_colors(graph.ring),
        size=sizes,
        opacity=np.where(is_sampled, 1, 0.4),
        tooltip_fields=[
            TooltipField("neighbours not drawn", truncated_counts),
            TooltipField("not sampled", unsampled_counts),
            TooltipField("held out", held_out_counts),
            TooltipField("name", np.where(is_truncated, tree_indices, -1), full_names),
        ],
        edge_index=edge_index,
        directed=True,
        edge_palette=[palette.MODEL],
        edge_color=edge_color,
        edge_dashed=is_self_edge,
    )


def _compute_positions(parents: np.ndarray, depths: np.ndarray, names: list[str]) -> np.ndarray:
    """Put each node on the first line of its level on which its label overlaps no other."""
    offsets = compute_tree_offsets(parents, 1)
    x = offsets * get_diagram_extent(len(names)) / (np.ptp(offsets) or 1)
    y, level_top = np.zeros(len(names)), 0
    for depth in range(depths.max() + 1):
        line_ends: list[float] = []
        for index in np.flatnonzero(depths == depth).tolist():  # from left to right
            half_width = (_CHARACTER_WIDTH * max(2, len(names[index])) + _LABEL_MARGIN) / 2
            free_lines = (line for line, end in enumerate(line_ends) if end <= x[index] - half_width)
            line = next(free_lines, len(line_ends))
            line_ends[line : line + 1] = [x[index] + half_width]
            y[index] = level_top + _LINE_HEIGHT * line
        level_top += _LINE_HEIGHT * len(line_ends) + _LEVEL_GAP
    return np.column_stack([x, y])
