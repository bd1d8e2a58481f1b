"""Charts of GL-GNN's hop weights, graph updates and fusion."""

from itertools import pairwise

import numpy as np
from plotly.graph_objects import Figure

from explorer.data.dataset import VALIDATION
from explorer.panels.glgnn.analysis import (
    compute_module_scores,
    compute_neighbor_homophily,
    count_replaced_edges,
    get_iteration_snapshots,
    get_neighbors,
    get_record,
)
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import charts, palette
from explorer.visualization.scene import Scene, TooltipField


def plot_hop_weights(run: Run, epoch: int, module: int) -> Figure:
    snapshots = list(run.snapshots)  # a copy, because training appends to the list concurrently
    epochs = [snapshot.epoch for snapshot in snapshots]
    hop_weights = [get_record(snapshot).hop_weights[module] for snapshot in snapshots]
    history: np.ndarray = np.stack(hop_weights, axis=1)  # [num_hop_weights, num_snapshots]
    names = ["1 hop", *(f"{hops} hops" for hops in range(2, len(history))), "farther"]
    traces = [
        charts.build_line_trace(epochs, weights, name, palette.MODEL, dash)
        for weights, name, dash in zip(history, names, palette.LINE_DASHES, strict=False)
    ]
    return charts.build_figure(traces, "epoch", "hop weight", 170, shapes=[charts.build_vertical_line(epoch)])


def plot_edge_turnover(run: Run, snapshot: Snapshot) -> Figure:
    """Plot the number of edges gained and lost in each iteration."""
    transitions = list(pairwise(get_iteration_snapshots(run)))
    iterations = [get_record(after).iteration for _, after in transitions]
    counts: np.ndarray = np.array(
        [count_replaced_edges(before, after, None) for before, after in transitions]
    )
    traces = [
        {"type": "bar", "name": name, "x": iterations, "y": y, "marker": {"color": color}}
        for name, y, color in (("gained", counts, palette.MODEL), ("lost", -counts, palette.NEUTRAL))
    ]
    marker = charts.build_vertical_line(get_record(snapshot).iteration)
    return charts.build_figure(traces, "iteration", "edges", 180, barmode="relative", shapes=[marker])


def plot_homophily(run: Run, snapshot: Snapshot, knn_homophily: float | None) -> Figure:
    """Plot the learned graph's homophily by iteration, with `knn_homophily` as the baseline."""
    snapshots, data = get_iteration_snapshots(run), run.data
    iterations = [get_record(other).iteration for other in snapshots]
    homophily = [compute_neighbor_homophily(data, get_neighbors(other, None)) for other in snapshots]
    traces = [charts.build_line_trace(iterations, homophily, "learned", palette.MODEL)]
    if knn_homophily is not None:
        x_range = [0, max(iterations[-1], 1)]
        traces.append(
            charts.build_line_trace(x_range, [knn_homophily] * 2, "plain kNN", palette.NEUTRAL, "dash")
        )
    title = "edge homophily" if data.classes else "label correlation on edges"
    y_axis = {"tickformat": ".0%", "range": [0, 1.03]} if data.classes else {}
    marker = charts.build_vertical_line(get_record(snapshot).iteration)
    return charts.build_figure(traces, "iteration", title, 210, yaxis=y_axis, shapes=[marker])


def build_network_of_graphs(run: Run, snapshot: Snapshot) -> Scene:
    """Return a scene with one node per sub-module, where the edge j → i carries attention[i, j]."""
    record = get_record(snapshot)
    module_count = len(record.fusion_weights)
    score_format = "{:.0%}" if run.data.classes else "r = {:.2f}"
    scores = compute_module_scores(run.data, snapshot, VALIDATION)
    score_texts = ["no score" if np.isnan(score) else score_format.format(score) for score in scores]
    angles: np.ndarray = 2 * np.pi * np.arange(module_count) / module_count
    x, y = np.sin(angles), -np.cos(angles)
    targets, sources = np.indices(record.attention.shape).reshape(2, -1)
    return Scene(
        ids=[f"{number}: {text}" for number, text in enumerate(score_texts, start=1)],
        positions=np.column_stack([x, y]),
        palette=[palette.MODEL],
        fill=np.zeros(module_count, dtype=int),
        size=1 + 2.5 * record.fusion_weights,
        tooltip_fields=[TooltipField("fusion weight", record.fusion_weights)],
        edge_index=np.stack([sources, targets]),
        directed=True,
        edge_width=0.5 + 6 * record.attention.ravel(),
        edge_value=record.attention.ravel(),
    )
