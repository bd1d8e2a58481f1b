"""Scenes and figures of neighbour sampling, and of inductive prediction."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from plotly.graph_objects import Figure

from explorer.analysis.hops import (
    compute_hop_distances,
    compute_receiver_distances,
    compute_receptive_field_sizes,
)
from explorer.analysis.what_if import predict_with_new_node
from explorer.config.formatting import format_count
from explorer.data.edges import encode_edges, orient_edges
from explorer.data.preprocessed import PreprocessedDataset
from explorer.panels.sage.analysis import (
    FANOUTS,
    compute_mean_sample_sizes,
    predict_from_samples,
    sample_neighborhood,
)
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import charts, palette
from explorer.visualization.formatting import truncate_text
from explorer.visualization.layers.common import (
    FADED_OPACITY,
    BarSeries,
    build_node_mask,
    format_prediction,
    highlight_nodes,
    plot_bars,
    replace_edges,
)
from explorer.visualization.layers.computation_tree import build_tree_scene
from explorer.visualization.layers.extra_node import append_node, find_free_position
from explorer.visualization.layers.neighborhood import select_viewport
from explorer.visualization.positioning import position_scene
from explorer.visualization.run_scenes import build_graph_scene, format_score_caption
from explorer.visualization.scene import CanvasFrame, LegendEntry, Scene, TooltipField

_JITTER_STEP = 0.618  # Multiples of the golden ratio, modulo 1, cover [0, 1) evenly.
_HELD_OUT_COLOR = palette.SERIES[1]
_HUB_NODE_SCALE = 0.55  # At full size, the sampled neighbours of a hub overlap.


def draw_sample(run: Run, snapshot: Snapshot, node: int, zoomed: bool, draw: int) -> CanvasFrame:
    """Draw the sampled neighbourhood of `node` over its full receptive field."""
    data, num_layers = run.data, run.spec.layers
    sample = run.analyze(snapshot, sample_neighborhood, node, snapshot.epoch, draw)
    sampled_data = _get_training_data(data) if sample.step else data
    distances = compute_hop_distances(sampled_data, node)
    is_in_field, is_sampled_node = distances <= num_layers, build_node_mask(data.num_nodes, sample.nodes)
    unsampled_node_opacities = np.where(is_in_field, 2 * FADED_OPACITY, FADED_OPACITY / 2)

    sampled_edges = np.hstack(sample.hop_edges)
    sampled_codes = encode_edges(orient_edges(sampled_edges, data.directed))
    unsampled_edges = data.edge_index[:, ~np.isin(encode_edges(data.edge_index), sampled_codes)]
    edge_index = np.hstack([unsampled_edges, sampled_edges])
    first_sampled = unsampled_edges.shape[1]
    is_sampled_edge = np.arange(edge_index.shape[1]) >= first_sampled
    edge_widths = np.where(is_sampled_edge, 1.8, 1)
    edge_widths[first_sampled : first_sampled + sample.hop_edges[0].shape[1]] = 4.5
    is_candidate_edge = compute_receiver_distances(sampled_data, node, edge_index) < num_layers
    edge_opacities = np.where(is_candidate_edge, 0.5, 0.1)
    edge_opacities[is_sampled_edge] = 0.85
    legend = [
        LegendEntry("sampled (thick: first hop)", palette.MODEL, "line"),
        LegendEntry("not sampled", marker="line"),
    ]
    is_held_out = data.inductive_mask & bool(sample.step)
    is_held_out_edge = is_held_out[edge_index].any(axis=0)
    if is_held_out.any():
        legend.append(LegendEntry("held out: not in the training graph", _HELD_OUT_COLOR, "dashed"))
    graph = build_graph_scene(run, snapshot)
    viewport = select_viewport(data, node, zoomed, num_layers, sample.nodes)
    node_scale = _HUB_NODE_SCALE if viewport.remainder_count else 1
    status_field = TooltipField("in training", is_held_out - 1, ["held out"])
    scene = replace_edges(
        graph,
        edge_index,
        legend,
        tooltip_fields=[*graph.tooltip_fields, status_field],
        opacity=np.where(is_sampled_node, 1, unsampled_node_opacities),
        size=node_scale * np.where(is_sampled_node, 1.15, 0.75),
        edge_palette=[palette.MODEL, _HELD_OUT_COLOR],
        edge_color=np.where(is_held_out_edge, 1, is_sampled_edge - 1),
        edge_dashed=is_held_out_edge,
        edge_width=edge_widths,
        edge_opacity=edge_opacities,
    )
    origin = (
        f"Sampled in training at epoch {snapshot.epoch}"
        if sample.step
        else "A new sample, not used in training"
    )
    field_size = format_count(int(is_in_field.sum()), data.node_noun)
    caption = f"{origin}: {len(sample.nodes):,} of the {field_size} in the receptive field."
    is_excluded = (compute_hop_distances(data, node) <= num_layers) & ~is_in_field
    if is_excluded.any():
        indirect_count = (is_excluded & ~is_held_out).sum()
        indirect_text = f", and {indirect_count:,} reached only through them" if indirect_count else ""
        caption += f" Not counted: {(is_excluded & is_held_out).sum():,} held out{indirect_text}."
    return CanvasFrame([viewport.crop_scene(scene)], caption)


def build_sample_tree_scene(run: Run, snapshot: Snapshot, node: int, draw: int) -> Scene:
    sample = run.analyze(snapshot, sample_neighborhood, node, snapshot.epoch, draw)

    def get_sampled_neighbors(target: int, hop: int) -> np.ndarray:
        sources, targets = sample.hop_edges[hop]
        return sources[targets == target]

    held_out_mask = run.data.inductive_mask if sample.step else None
    return build_tree_scene(run, snapshot, node, len(sample.hop_edges), get_sampled_neighbors, held_out_mask)


def plot_sampled_predictions(run: Run, snapshot: Snapshot, node: int, draw: int) -> Figure:
    """Return a strip plot of each sample's output for the class that the full neighbourhood predicts."""
    data, full_output = run.data, snapshot.outputs[node]
    column = int(snapshot.predicted_classes[node])
    values = run.analyze(snapshot, predict_from_samples, node)[:, column]
    shown_value = run.analyze(snapshot, sample_neighborhood, node, snapshot.epoch, draw).output[column]
    scatter = {"type": "scatter", "mode": "markers", "hoverinfo": "x"}
    jitter = np.arange(len(values)) * _JITTER_STEP % 1
    small_marker, large_marker = (
        {"color": palette.MODEL, "opacity": 0.45},
        {"color": palette.MODEL, "size": 15},
    )
    traces: list[charts.Trace] = [
        {**scatter, "name": "a sample", "x": values, "y": jitter, "marker": small_marker},
        {**scatter, "name": "the one shown", "x": [shown_value], "y": [0.5], "marker": large_marker},
        charts.build_line_trace(
            [full_output[column]] * 2, [-0.1, 1.1], "all neighbours", palette.NEUTRAL, "dash", hoverinfo="x"
        ),
    ]
    if data.classes:
        x_title = f"probability of {truncate_text(data.classes[column])}"
        x_axis = {"range": [-0.03, 1.03], "tickformat": ".0%"}
    else:
        x_title, x_axis = f"predicted {data.label_name}", {}
    return charts.build_figure(traces, x_title, "", 240, xaxis=x_axis, yaxis={"visible": False})


def plot_sample_sizes(run: Run, node: int) -> Figure:
    field_size = compute_receptive_field_sizes(run.data, node, run.spec.layers)[-1]
    sizes = [*run.analyze(run.snapshots[0], compute_mean_sample_sizes, node), field_size]
    fanouts, y_title = [*map(str, FANOUTS), "all"], f"{run.data.node_noun}s sampled"
    colors = [palette.MODEL if fanout == run.spec.fanout else palette.NEUTRAL for fanout in fanouts]
    return plot_bars(
        fanouts, [BarSeries(y_title, sizes, colors)], "fan-out at every hop", y_title, 210, ",.0f"
    )


def draw_inductive_split(run: Run, snapshot: Snapshot, node: int, zoomed: bool) -> CanvasFrame:
    """Highlight the nodes and edges that were absent from the training graph."""
    data, scene = run.data, build_graph_scene(run, snapshot)
    if data.inductive_mask.any():
        is_inductive_edge = data.inductive_mask[data.edge_index].any(axis=0)
        scene = replace_edges(
            highlight_nodes(scene, data.inductive_mask),
            data.edge_index,
            [
                LegendEntry("added after training", _HELD_OUT_COLOR, "dashed"),
                LegendEntry("faded: seen in training"),
            ],
            edge_palette=[_HELD_OUT_COLOR],
            edge_color=is_inductive_edge - 1,
            edge_dashed=is_inductive_edge,
            edge_opacity=np.where(is_inductive_edge, 0.6, FADED_OPACITY / 2),
        )
    viewport = select_viewport(data, node, zoomed, run.spec.layers)
    return CanvasFrame([viewport.crop_scene(scene)], format_score_caption(run, snapshot))


def draw_new_node(
    run: Run,
    snapshot: Snapshot,
    node: int,
    zoomed: bool,
    neighbors: tuple[int, ...] | None,
    copy_features: bool,
) -> CanvasFrame:
    """Draw the graph with a new node that is connected to `neighbors`, or to `node` if that is None."""
    data, neighbors = run.data, (node,) if neighbors is None else neighbors
    outputs = run.analyze(snapshot, predict_with_new_node, neighbors, node if copy_features else None)
    viewport = select_viewport(data, node, zoomed, max(1, run.spec.layers - 1), neighbors)
    scene = position_scene(
        viewport.crop_scene(build_graph_scene(run, replace(snapshot, outputs=outputs[:-1])))
    )
    # build_graph_scene colours exactly num_nodes outputs. Dropping the first row makes the new node the last.
    ring_colors = build_graph_scene(run, replace(snapshot, outputs=outputs[1:])).ring
    is_neighbor = np.isin(viewport.nodes or range(data.num_nodes), neighbors)
    ring_color = -1 if ring_colors is None else ring_colors[-1]
    scene = _append_new_node(scene, np.flatnonzero(is_neighbor), ring_color, data.ids[node])
    prediction = format_prediction(data, outputs[-1], snapshot.threshold)
    return CanvasFrame([scene], f"The new {data.node_noun} is predicted {prediction}, with no retraining.")


def _append_new_node(scene: Scene, neighbors: np.ndarray, ring_color: int, click_id: str) -> Scene:
    """Add a node in free space beside `neighbors`. A click on it selects `click_id`."""
    assert scene.positions is not None
    centroid = (scene.positions[neighbors] if len(neighbors) else scene.positions).mean(axis=0)
    targets = np.full(len(neighbors), scene.num_nodes)
    new_edge_index = np.stack([neighbors, targets])
    is_new_edge = np.arange(scene.num_edges + len(neighbors)) >= scene.num_edges
    return replace_edges(
        append_node(scene, "new", click_id, 1.8, ring_color),
        np.hstack([scene.edge_index, new_edge_index]),
        [LegendEntry("new edge", palette.MODEL, "line")],
        positions=np.vstack([scene.positions, find_free_position(scene.positions, centroid)]),
        bounds=None,
        edge_color=is_new_edge - 1,
        edge_width=np.where(is_new_edge, 3, 1),
        edge_opacity=None,
        edge_value=None,
        edge_wave=is_new_edge - 1,
    )


@lru_cache(maxsize=2)
def _get_training_data(data: PreprocessedDataset) -> PreprocessedDataset:
    return data.mask_inductive_nodes() if data.inductive_mask.any() else data
