"""Scenes and figures of GCN's coefficients, its normalisation variants, and over-smoothing."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from plotly.graph_objects import Figure

from explorer.analysis.coefficients import NodeSubset, WeightedEdges, compute_coefficients
from explorer.analysis.hops import sort_nodes_by_distance
from explorer.config import RunSpec
from explorer.config.formatting import format_count
from explorer.panels.gcn.analysis import (
    DepthDiagnosis,
    compute_layer_statistics,
    compute_propagated_distances,
    compute_weight_scale,
    diagnose_depth,
    project_normalized_states,
)
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import charts, palette
from explorer.visualization.formatting import get_metric_label, is_percentage
from explorer.visualization.layers.common import (
    MAX_MATRIX_NODES,
    BarSeries,
    plot_bars,
    plot_matrix,
)
from explorer.visualization.layers.edge_weights import build_weighted_view
from explorer.visualization.layout import align_procrustes
from explorer.visualization.positioning import track_positions
from explorer.visualization.run_scenes import build_graph_scene, build_hidden_scene
from explorer.visualization.scene import CanvasFrame, Scene

NORMALIZATION_LABELS = RunSpec.normalization.choices or {}
NORMALIZATION_DESCRIPTIONS = {
    "adjacency": "A node sums its neighbours, and omits its own state.",
    "self_loops": "Self-loops add its own state, but hubs get far larger sums.",
    "row": "Each row sums to one, so a node takes a plain mean.",
    "symmetric": "Both degrees count, so a hub's message is scaled down.",
}
_NORMALIZATION_DASHES = ("dot", "dashdot", "dash", "solid")
_MIN_PLOTTED_DISTANCE = 1e-10  # The axis is logarithmic.
_DIAGNOSIS_TITLES: dict[DepthDiagnosis, str] = {
    "distinct states": "No oversmoothing.",
    "weight collapse": "Weight collapse, more than oversmoothing.",
    "oversmoothing": "Oversmoothing.",
    "other cause": "The states converge, but not by oversmoothing.",
}


def draw_coefficients(run: Run, snapshot: Snapshot, node: int, zoomed: bool) -> CanvasFrame:
    def get_edges(nodes: NodeSubset) -> WeightedEdges:
        return run.analyze(run.snapshots[0], compute_coefficients, nodes)

    graph, normalization = build_graph_scene(run, snapshot), run.spec.normalization
    scene, viewport, remainder_text = build_weighted_view(
        graph, run.data, node, zoomed, 2, get_edges, "coefficient"
    )
    caption = f"{NORMALIZATION_LABELS[normalization]}: {NORMALIZATION_DESCRIPTIONS[normalization]}"
    return CanvasFrame([viewport.crop_scene(scene)], caption + remainder_text)


def plot_coefficient_matrix(run: Run, node: int) -> Figure:
    nodes = sorted(sort_nodes_by_distance(run.data, node)[:MAX_MATRIX_NODES].tolist())
    matrix = run.analyze(run.snapshots[0], compute_coefficients, tuple(nodes)).to_dense(np.array(nodes))
    return plot_matrix(matrix, [run.data.display_names[index] for index in nodes], nodes.index(node), 450)


def plot_output_rms(runs: Mapping[str, Run], selected_normalization: str, epoch: int) -> Figure:
    """Plot each layer's root mean square pre-activation, for `runs` keyed by normalisation."""
    traces = []
    for (normalization, label), dash in zip(NORMALIZATION_LABELS.items(), _NORMALIZATION_DASHES, strict=True):
        if (run := runs.get(normalization)) and run.snapshots:
            rms = run.analyze(run.get_snapshot(epoch), compute_layer_statistics).rms
            traces.append(_build_layer_trace(rms, label, normalization == selected_normalization, dash))
    y_axis = {"type": "log", "minorloglabels": "complete", "exponentformat": "power"}
    return charts.build_figure(traces, "layer", "RMS of the outputs", 250, xaxis={"dtick": 1}, yaxis=y_axis)


def describe_output_rms(run: Run, snapshot: Snapshot) -> str:
    rms = run.analyze(snapshot, compute_layer_statistics).rms
    later_text = f" and {rms[-1]:.3g} after layer {len(rms)}" if len(rms) > 1 else ""
    label = NORMALIZATION_LABELS[run.spec.normalization]
    return f"With {label}, their root mean square is {rms[0]:.3g} after layer 1{later_text}."


def describe_depth(run: Run, snapshot: Snapshot) -> tuple[str, str]:
    """Return the diagnosis of the hidden states at `snapshot`, and the values that it follows from."""
    distances = run.analyze(snapshot, compute_layer_statistics).cosine_distances
    if len(distances) < 2:
        return "Depth.", "Oversmoothing needs several hidden layers: each one makes the states more alike."
    propagated = run.analyze(snapshot, compute_propagated_distances)
    weight_scale = compute_weight_scale(snapshot.weights, run.snapshots[0].weights)
    diagnosis = diagnose_depth(distances, propagated, weight_scale)
    text = (
        f"The distance goes from {distances[0]:.2g} to {distances[-1]:.2g}, and to {propagated[-1]:.2g} by "
        f"propagation alone. The weights have {weight_scale:.0%} of their initial norm"
    )
    if diagnosis == "weight collapse":
        text += ", so the biases, which all nodes share, take over"
        text += ". Weight decay 0 prevents that" if run.spec.weight_decay else ""
    return _DIAGNOSIS_TITLES[diagnosis], f"{text}."


def draw_oversmoothing(run: Run, snapshot: Snapshot, node: int, later_layer: int) -> CanvasFrame:
    """Draw the states of the first layer and `later_layer` on one fixed scale, so that a collapse shows."""
    distances = run.analyze(snapshot, compute_layer_statistics).cosine_distances
    if len(distances):
        later_text = (
            f", and {distances[later_layer]:.2g} after layer {later_layer + 1}" if later_layer else ""
        )
        caption = (
            f"Mean cosine distance: {distances[0]:.2g} after layer 1{later_text}; 0 means identical states."
        )
    else:
        caption = "A single layer has no hidden states: these are its outputs."
    return CanvasFrame(
        [_build_state_scene(run, snapshot, layer) for layer in sorted({0, later_layer})], caption
    )


def plot_cosine_distances(selected_run: Run, other_runs: list[Run], epoch: int) -> Figure:
    traces = []
    for run in dict.fromkeys([*other_runs, selected_run]):
        if run.snapshots:
            distances = run.analyze(run.get_snapshot(epoch), compute_layer_statistics).cosine_distances
            depth = format_count(run.spec.layers, "layer")
            name, dash = (f"{depth}, residual", "dash") if run.spec.residual else (depth, "solid")
            distances = distances.clip(min=_MIN_PLOTTED_DISTANCE)
            traces.append(_build_layer_trace(distances, name, run is selected_run, dash))
    propagated = selected_run.analyze(selected_run.get_snapshot(epoch), compute_propagated_distances)
    if len(propagated) > 1:
        x, y = np.arange(len(propagated)) + 1, propagated.clip(min=_MIN_PLOTTED_DISTANCE)
        traces.append(charts.build_line_trace(x, y, "propagation alone", palette.SERIES[1], "dot"))
    axes = {"xaxis": {"dtick": 2, "tick0": 1}, "yaxis": {"type": "log", "exponentformat": "power"}}
    return charts.build_figure(traces, "hidden layer", "cosine distance", 215, showlegend=True, **axes)


def plot_scores_by_depth(run: Run, scores: Mapping[tuple[int, bool], float]) -> Figure:
    """Plot `scores`, keyed by (layers, residual) and NaN while training, in the metric of `run`."""
    depths = sorted({num_layers for num_layers, _ in scores})
    series = [
        BarSeries("plain", [scores[depth, False] for depth in depths], palette.NEUTRAL),
        BarSeries("residual", [scores[depth, True] for depth in depths], palette.MODEL),
    ]
    number_format = ".0%" if is_percentage(run.metric) else ".2f"
    return plot_bars(
        list(map(str, depths)), series, "layers", f"test {get_metric_label(run)}", 215, number_format
    )


def _build_layer_trace(values: np.ndarray, name: str, is_selected: bool, dash: str) -> charts.Trace:
    color = palette.MODEL if is_selected else palette.NEUTRAL
    layer_numbers = np.arange(1, len(values) + 1)
    return charts.build_line_trace(
        layer_numbers, values, name, color, dash, mode="lines+markers", marker={"size": 5}
    )


def _build_state_scene(run: Run, snapshot: Snapshot, layer: int) -> Scene:
    def update_positions(current_snapshot: Snapshot, previous_positions: np.ndarray | None) -> np.ndarray:
        # The first principal component is vertical, because the panes are taller than they are wide.
        positions = run.analyze(current_snapshot, project_normalized_states, layer)[:, ::-1]
        return positions if previous_positions is None else align_procrustes(positions, previous_positions)

    return replace(
        build_hidden_scene(run, snapshot),
        title=f"States after layer {layer + 1}",
        positions=track_positions(run, snapshot, ("normalized_states", layer), update_positions),
        bounds=(-0.75, -1.1, 0.75, 1.1),
        size=np.full(run.data.num_nodes, 0.7),
    )
