"""Scenes and figures of a node's receptive field, its influence scores, and edits to the graph."""

from dataclasses import replace

import numpy as np
from plotly.graph_objects import Figure

from explorer.analysis.architecture import describe_missing_hops, get_num_hops
from explorer.analysis.hops import (
    compute_hop_distances,
    compute_receiver_distances,
    compute_receptive_field_sizes,
    get_neighbors,
    sort_nodes_by_distance,
)
from explorer.analysis.influence import compute_influence
from explorer.analysis.what_if import (
    Edit,
    predict_edited_graph,
    predict_permuted_graph,
    resolve_edits,
    sample_permutation,
)
from explorer.config.formatting import format_count
from explorer.data.edges import build_adjacency
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import palette
from explorer.visualization.layers.common import (
    FADED_OPACITY,
    MAX_MATRIX_NODES,
    BarSeries,
    build_node_mask,
    format_node,
    format_prediction,
    highlight_nodes,
    plot_bars,
    plot_matrix,
    replace_edges,
)
from explorer.visualization.layers.neighborhood import HUB_NEIGHBOR_COUNT, select_viewport
from explorer.visualization.run_scenes import build_graph_scene
from explorer.visualization.scene import CanvasFrame, LegendEntry, Scene, TooltipField

_THIN_EDGE_THRESHOLD = 500  # From this many inward edges on, they are 1 px wide.
_MIN_PLOTTED_HOPS = 5


def draw_graph(run: Run, snapshot: Snapshot, node: int, zoomed: bool) -> CanvasFrame:
    """Draw the plain graph, for a tab that does not apply to the model."""
    viewport = select_viewport(run.data, node, zoomed, _get_zoom_radius(run))
    return CanvasFrame([viewport.crop_scene(build_graph_scene(run, snapshot))], "")


def draw_receptive_field(run: Run, snapshot: Snapshot, node: int, zoomed: bool, num_hops: int) -> CanvasFrame:
    """Animate messages along the shortest paths to `node`, starting `num_hops` away."""
    data, distances = run.data, compute_hop_distances(run.data, node)
    is_in_field = distances <= num_hops
    source_distances, target_distances = distances[data.edge_index]
    is_reversed = (source_distances < target_distances) & (not data.directed)
    inward_edge_index = np.where(is_reversed, data.edge_index[::-1], data.edge_index)
    outer_distances = distances[inward_edge_index[0]]
    is_inward = (outer_distances <= num_hops) & (outer_distances > distances[inward_edge_index[1]])
    inward_width = 1.8 if is_inward.sum() < _THIN_EDGE_THRESHOLD else 1.0
    animation_steps = outer_distances[is_inward].max(initial=0) - outer_distances
    edge_wave = np.where(is_inward, animation_steps, -1).astype(int)
    scene = replace_edges(
        highlight_nodes(_add_distance_tooltip(build_graph_scene(run, snapshot), distances), is_in_field),
        inward_edge_index,
        [LegendEntry("shortest path", palette.MODEL, "line")],
        edge_color=is_inward - 1,
        edge_width=np.where(is_inward, inward_width, 1),
        edge_opacity=np.where(is_inward, 0.7, FADED_OPACITY),
        edge_wave=edge_wave,
    )
    caption = (
        f"After {format_count(num_hops, 'layer')}, the receptive field of {format_node(data, node)} is "
        f"{int(is_in_field.sum()):,} of {format_count(data.num_nodes, data.node_noun)}, itself included."
    )
    return CanvasFrame(
        [select_viewport(data, node, zoomed, _get_zoom_radius(run)).crop_scene(scene)], caption
    )


def plot_receptive_field_sizes(run: Run, node: int, num_hops: int) -> Figure:
    sizes = compute_receptive_field_sizes(run.data, node, max(_MIN_PLOTTED_HOPS, get_num_hops(run)))
    hops, y_title = range(len(sizes)), f"{run.data.node_noun}s"
    colors = [palette.MODEL if hop <= num_hops else palette.NEUTRAL for hop in hops]
    return plot_bars(list(map(str, hops)), [BarSeries(y_title, sizes, colors)], "hops", y_title, 190, ",d")


def draw_influence(run: Run, snapshot: Snapshot, node: int, zoomed: bool) -> CanvasFrame:
    data, num_layers = run.data, get_num_hops(run)
    influence, distances = run.analyze(snapshot, compute_influence, node), compute_hop_distances(data, node)
    scene = highlight_nodes(_add_distance_tooltip(build_graph_scene(run, snapshot), distances), influence > 0)
    relative_influence = influence / (influence.max() or 1)
    sizes = 0.55 + 1.9 * np.sqrt(relative_influence)
    is_field_edge = compute_receiver_distances(data, node, data.edge_index) < num_layers
    edge_opacities = np.where(is_field_edge, 0.5, FADED_OPACITY / 2)
    scene = replace(
        scene,
        size=sizes,
        edge_opacity=edge_opacities,
        tooltip_fields=[*scene.tooltip_fields, TooltipField("fraction of influence", influence)],
        legend=[*scene.legend, LegendEntry("size: influence; faded: none")],
    )
    influential_nodes = format_count(int((influence > 0).sum()), data.node_noun)
    caption = f"The prediction for {format_node(data, node)} is influenced by {influential_nodes}"
    if not describe_missing_hops(run):
        caption += f"; its receptive field has {(distances <= num_layers).sum():,}"
    caption += "."
    outside_influence = influence[distances > num_layers]
    if len(outside_influence) and not describe_missing_hops(run):
        total = f"{outside_influence.sum():.2g}" if outside_influence.any() else "exactly zero"
        caption += f" The influence of the {len(outside_influence):,} beyond hop {num_layers} is {total}."
    neighbors = get_neighbors(data, node)
    order = np.argsort(-influence[neighbors], kind="stable")
    viewport = select_viewport(
        data, node, zoomed, num_layers + 1, hub_neighbors=neighbors[order[:HUB_NEIGHBOR_COUNT]]
    )
    return CanvasFrame([viewport.crop_scene(scene)], caption)


def plot_influence_by_hop(run: Run, snapshot: Snapshot, node: int) -> Figure:
    num_layers, influence = _get_zoom_radius(run), run.analyze(snapshot, compute_influence, node)
    hop_bins = compute_hop_distances(run.data, node).clip(max=num_layers + 1).astype(int)
    series = [BarSeries("influence", np.bincount(hop_bins, influence, num_layers + 2), palette.MODEL)]
    categories = ["itself", *(str(hop + 1) for hop in range(num_layers)), "farther"]
    return plot_bars(categories, series, "hops away", "fraction of influence", 220, ".1~%")


def draw_edited_graph(
    run: Run, snapshot: Snapshot, node: int, zoomed: bool, edits: tuple[Edit, ...]
) -> CanvasFrame:
    data, outputs = run.data, run.analyze(snapshot, predict_edited_graph, edits)
    changes = resolve_edits(data, edits)
    edge_index = np.hstack([data.edge_index, changes.added_edge_index])
    is_added = np.arange(edge_index.shape[1]) >= data.num_edges
    is_removed = np.pad(changes.removed_edge_mask, (0, changes.added_edge_index.shape[1]))
    is_changed = is_added | is_removed
    graph = build_graph_scene(run, replace(snapshot, outputs=outputs))
    scene = replace_edges(
        highlight_nodes(graph, ~build_node_mask(data.num_nodes, changes.zeroed_nodes)),
        edge_index,
        [
            LegendEntry("removed", palette.PLANTED, "dashed"),
            LegendEntry("added", palette.PLANTED, "line"),
            LegendEntry("faded: zeroed features"),
        ],
        edge_palette=[palette.PLANTED],
        edge_color=is_changed - 1,
        edge_dashed=is_removed,
        edge_width=np.where(is_changed, 2.5, 1),
    )
    prediction = format_prediction(data, snapshot.outputs[node], snapshot.threshold)
    caption = f"The prediction for {format_node(data, node)} is {prediction}"
    if edits:
        caption += f"; with your changes, {format_prediction(data, outputs[node], snapshot.threshold)}"
    edited_nodes = [endpoint for edit in edits for endpoint in edit]
    viewport = select_viewport(data, node, zoomed, _get_zoom_radius(run), edited_nodes)
    return CanvasFrame([viewport.crop_scene(scene)], f"{caption}.")


def draw_permuted_graph(run: Run, snapshot: Snapshot, node: int, zoomed: bool, seed: int) -> CanvasFrame:
    data, outputs = run.data, run.analyze(snapshot, predict_permuted_graph, seed)
    names = [f"#{index}" for index in sample_permutation(data.num_nodes, seed)]
    scene = replace(build_graph_scene(run, replace(snapshot, outputs=outputs)), names=names)
    max_change = np.abs(outputs - snapshot.outputs).max()
    caption = (
        f"{names[node]} was {format_node(data, node)}. The largest change in any output is {max_change:.1g}."
    )
    return CanvasFrame(
        [select_viewport(data, node, zoomed, _get_zoom_radius(run)).crop_scene(scene)], caption
    )


def plot_permuted_adjacency(data: PreprocessedDataset, node: int, seed: int) -> Figure:
    permutation = sample_permutation(data.num_nodes, seed)
    nearest_nodes = sort_nodes_by_distance(data, node)[:MAX_MATRIX_NODES]
    nodes = nearest_nodes[permutation[nearest_nodes].argsort()]
    matrix = build_adjacency(data.edge_index, data.num_nodes, directed=data.directed)[nodes][
        :, nodes
    ].toarray()
    return plot_matrix(matrix, [f"#{index}" for index in permutation[nodes]], nodes.tolist().index(node), 430)


def _add_distance_tooltip(scene: Scene, distances: np.ndarray) -> Scene:
    finite_distances = np.where(np.isfinite(distances), distances, np.nan)
    return replace(scene, tooltip_fields=[*scene.tooltip_fields, TooltipField("hops away", finite_distances)])


def _get_zoom_radius(run: Run) -> int:
    return max(1, get_num_hops(run))
