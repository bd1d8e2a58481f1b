"""The scene of a learned graph. `module` is a sub-module's index, or None for the fused graph."""

from dataclasses import replace

import numpy as np

from explorer.config.formatting import format_count
from explorer.data.edges import encode_edges
from explorer.panels.glgnn.analysis import (
    get_learned_edges,
    get_neighbors,
    get_record,
    get_removed_edge_mask,
    get_weighted_edges,
)
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import palette
from explorer.visualization.layout import align_procrustes, compute_layout, refine_layout
from explorer.visualization.positioning import track_positions
from explorer.visualization.run_scenes import build_graph_scene
from explorer.visualization.scene import LegendEntry, Scene

MAX_DRAWN_EDGES = 7000
_MAX_EDGE_WIDTH, _EDGE_WIDTH_STEP = 2.0, 0.25  # in pixels; the canvas batches edges by such steps
_MIN_DRAWN_WEIGHT = 0.01  # relative to a strong edge
EDGE_PALETTE = (palette.MODEL, palette.PLANTED)
NEUTRAL_INDEX, MODEL_INDEX, _NOISE_INDEX = -1, 0, 1  # into EDGE_PALETTE


def build_learned_graph_scene(run: Run, snapshot: Snapshot, module: int | None) -> Scene:
    """Return the evaluation graph, which is built without labels.

    With an input graph, the nodes keep its layout. Otherwise the layout follows the learned edges from
    one snapshot to the next.
    """
    scene, max_neighbors = build_graph_scene(run, snapshot), get_max_drawn_neighbors(run, module)
    title = "Learned graph, fused" if module is None else f"Graph of sub-module {module + 1}"
    title += format_edge_limit(run, snapshot, module, max_neighbors)
    learned_edges, weights = get_weighted_edges(get_record(snapshot), module, max_neighbors)
    widths = compute_edge_widths(weights)
    if run.data.num_edges:
        removed_mask = get_removed_edge_mask(snapshot, module)
        return _overlay_input_graph(replace(scene, title=title), run, learned_edges, widths, removed_mask)
    return replace(
        scene,
        title=title,
        edge_index=learned_edges,
        edge_width=widths,
        layout_edge_index=None,
        positions=_compute_positions(run, snapshot, module),
        legend=[*scene.legend, LegendEntry("width: edge weight", marker="line")],
    )


def compute_edge_widths(weights: np.ndarray) -> np.ndarray:
    """Return widths that are proportional to `weights`. A negligible edge has width 0, and is not drawn."""
    if not weights.any():
        return weights
    relative_weights = (weights / np.quantile(weights[weights > 0], 0.95)).clip(max=1)
    num_steps = np.ceil(relative_weights * _MAX_EDGE_WIDTH / _EDGE_WIDTH_STEP)
    return _EDGE_WIDTH_STEP * num_steps * (relative_weights >= _MIN_DRAWN_WEIGHT)


def format_edge_limit(run: Run, snapshot: Snapshot, module: int | None, max_neighbors: int) -> str:
    """Return "" if every edge is drawn. The model lowers `k` on a small graph, so the setting is not used."""
    if max_neighbors * run.data.num_nodes >= get_neighbors(snapshot, module).size:
        return ""
    return f" ({format_count(max_neighbors, 'strongest edge')} per {run.data.node_noun})"


def get_max_drawn_neighbors(run: Run, module: int | None) -> int:
    """Return how many learned edges to draw per node: at most 2 if the input graph is drawn too."""
    neighbor_count = run.spec.k * (run.spec.num_modules if module is None else 1)
    budget = MAX_DRAWN_EDGES // run.data.num_nodes
    return min(neighbor_count, max(1, min(2, budget)) if run.data.num_edges else max(3, budget))


def get_node_legend(scene: Scene) -> list[LegendEntry]:
    return [entry for entry in scene.legend if entry.marker not in ("line", "dashed")]


def _compute_positions(run: Run, snapshot: Snapshot, module: int | None) -> np.ndarray:
    """Return a layout that follows the learned edges. A sub-module's is aligned with the fused graph's."""
    max_neighbors = max(get_max_drawn_neighbors(run, module), 3)

    def update_positions(current: Snapshot, previous_positions: np.ndarray | None) -> np.ndarray:
        edge_index = get_learned_edges(current, module, max_neighbors)
        if previous_positions is None:
            positions = compute_layout(edge_index, run.data.num_nodes, 30)
        else:
            positions = refine_layout(previous_positions, edge_index, 12, 0.07)
        if module is None:
            return positions
        return align_procrustes(positions - positions.mean(axis=0), _compute_positions(run, current, None))

    return track_positions(run, snapshot, module, update_positions)


def _overlay_input_graph(
    scene: Scene, run: Run, learned_edges: np.ndarray, widths: np.ndarray, removed_mask: np.ndarray
) -> Scene:
    """Return `scene` with the input edges, followed by those of `learned_edges` that are new."""
    data = run.data
    duplicate_mask: np.ndarray = np.isin(encode_edges(learned_edges), encode_edges(data.edge_index))
    added_edges: np.ndarray = learned_edges[:, ~duplicate_mask]
    padding = (0, added_edges.shape[1])
    input_colors: np.ndarray = np.where(data.noise_edge_mask, _NOISE_INDEX, NEUTRAL_INDEX)
    input_opacities: np.ndarray = np.where(removed_mask, 0.1, 0.35)
    legend = [
        *get_node_legend(scene),
        LegendEntry("input edge", marker="line"),
        LegendEntry("removed", marker="dashed"),
        LegendEntry("added", palette.MODEL, "line"),
    ]
    if data.noise_edge_mask.any():
        legend.append(LegendEntry("planted", palette.PLANTED, "line"))
    return replace(
        scene,
        edge_index=np.hstack([data.edge_index, added_edges]),
        edge_palette=EDGE_PALETTE,
        edge_color=np.pad(input_colors, padding, constant_values=MODEL_INDEX),
        edge_dashed=np.pad(removed_mask, padding),
        edge_width=np.append(np.ones(data.num_edges), widths[~duplicate_mask]),
        edge_opacity=np.pad(input_opacities, padding, constant_values=0.12),
        legend=legend,
    )
