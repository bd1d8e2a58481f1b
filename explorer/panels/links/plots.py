"""Canvas frames and charts for link prediction and unsupervised embeddings."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from plotly.graph_objects import Figure

from explorer.analysis.full_graph import get_full_graph
from explorer.analysis.links import compute_link_scores, suggest_links
from explorer.config.formatting import format_count
from explorer.data.dataset import TEST
from explorer.panels.links.analysis import (
    compute_precision_recall_points,
    compute_roc_points,
    get_training_sample,
)
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import charts, palette
from explorer.visualization.formatting import truncate_text
from explorer.visualization.run_scenes import (
    add_held_out_edges,
    add_highlighted_edges,
    build_graph_scene,
    build_hidden_scene,
)
from explorer.visualization.scene import CanvasFrame, LegendEntry, Scene

TOP_K = 6  # suggested links, or nearest nodes, of the selected node
_CURVE_STYLES = ((palette.MODEL, "solid"), (palette.NEUTRAL, "dot"), (palette.NEUTRAL, "dash"))
_RATE_AXIS = {"range": [-0.01, 1.02], "tickformat": ".0%"}


def draw_link_predictions(run: Run, snapshot: Snapshot, node: int) -> CanvasFrame:
    """Draw the recovered and missed test edges, and the suggested links of `node`."""
    edge_index, is_edge = run.data.held_out_pairs[TEST]
    is_predicted = compute_link_scores(snapshot.outputs, edge_index) > 0.5
    suggestions = suggest_links(get_full_graph(run), snapshot.outputs, node, TOP_K)
    # Smaller nodes leave more of the edges visible.
    scene = replace(build_graph_scene(run, snapshot), size=np.full(run.data.num_nodes, 0.7))
    scene = add_held_out_edges(scene, run, skip_test=True)
    for edges, entry in (
        (edge_index[:, is_edge & is_predicted], LegendEntry("test edge, recovered", palette.MODEL, "line")),
        (edge_index[:, is_edge & ~is_predicted], LegendEntry("test edge, missed", palette.NEUTRAL, "dashed")),
        (suggestions, LegendEntry("likeliest missing links of the node", palette.MODEL, "dashed")),
    ):
        scene = add_highlighted_edges(scene, edges, entry)
    true_positives, false_positives = (is_predicted & is_edge).sum(), (is_predicted & ~is_edge).sum()
    caption = (
        f"{true_positives:,} of {format_count(is_edge.sum(), 'test edge')} score above ½, "
        f"and so do {false_positives:,} of {format_count((~is_edge).sum(), 'pair')} with no edge."
    )
    return CanvasFrame([scene, _build_embedding_scene(run, snapshot, relative_width=0.55)], caption)


def draw_random_walk(run: Run, snapshot: Snapshot, node: int) -> CanvasFrame:
    """Draw this epoch's walk and negative samples for `node`, on the graph and in the embedding."""
    walk, negatives = run.analyze(snapshot, get_training_sample, node, snapshot.epoch)
    walk_edge_index: np.ndarray = np.stack((walk[:-1], walk[1:]))
    scenes = (
        add_held_out_edges(build_graph_scene(run, snapshot), run),
        _build_embedding_scene(run, snapshot, relative_width=1),
    )
    names = run.data.display_names
    subject = f"{run.data.node_noun} {truncate_text(names[node])}"
    if len(walk):
        path = " → ".join(truncate_text(names[visited], 14) for visited in walk)
        caption = (
            f"This epoch, {subject} is pulled toward its walk and pushed from the negatives. Walk: {path}"
        )
    else:
        caption = f"No walk starts at {subject}: it has no edge in training."
    return CanvasFrame([_highlight_sample(scene, walk_edge_index, negatives) for scene in scenes], caption)


def plot_roc_curves(scores_by_name: Mapping[str, np.ndarray], is_edge: np.ndarray) -> Figure:
    """`scores_by_name` lists the model first, then up to two baselines."""
    traces = []
    for (name, scores), (color, dash) in zip(scores_by_name.items(), _CURVE_STYLES, strict=False):
        false_positive_rates, true_positive_rates = compute_roc_points(scores, is_edge)
        traces.append(charts.build_line_trace(false_positive_rates, true_positive_rates, name, color, dash))
    return charts.build_figure(
        traces, "false positive rate", "true positive rate", 250, xaxis=_RATE_AXIS, yaxis=_RATE_AXIS
    )


def plot_precision_recall_curves(scores_by_name: Mapping[str, np.ndarray], is_edge: np.ndarray) -> Figure:
    """`scores_by_name` lists the model first, then up to two baselines."""
    traces = []
    for (name, scores), (color, dash) in zip(scores_by_name.items(), _CURVE_STYLES, strict=False):
        recall, precision = compute_precision_recall_points(scores, is_edge)
        trace = charts.build_line_trace(recall, precision, name, color, dash)
        trace["line"]["shape"] = "vh"  # steps, because linear interpolation overstates precision across ties
        traces.append(trace)
    return charts.build_figure(traces, "recall", "precision", 250, xaxis=_RATE_AXIS, yaxis=_RATE_AXIS)


def _build_embedding_scene(run: Run, snapshot: Snapshot, relative_width: float) -> Scene:
    scene = build_hidden_scene(run, snapshot)
    return replace(scene, title="Node embeddings in 2D", legend=(), relative_width=relative_width)


def _highlight_sample(scene: Scene, walk_edge_index: np.ndarray, negatives: np.ndarray) -> Scene:
    nodes = np.arange(scene.num_nodes)
    is_positive, is_negative = np.isin(nodes, walk_edge_index[1]), np.isin(nodes, negatives)
    is_sampled = is_negative | np.isin(nodes, walk_edge_index)
    sampled_size = max(1.3, scene.num_nodes**0.3 / 4.5)  # compensates for the small radius in large graphs
    edge_wave = np.append(np.full(scene.num_edges, -1), np.arange(walk_edge_index.shape[1]))
    scene = add_highlighted_edges(scene, walk_edge_index, LegendEntry("walk", palette.MODEL, "line"))
    return replace(
        scene,
        palette=[*scene.palette, palette.MODEL],
        ring=np.where(is_positive, len(scene.palette), -1),
        cross_mask=is_negative,
        size=np.where(is_sampled, sampled_size, 1),
        opacity=np.where(is_sampled, 1, 0.45),
        edge_wave=edge_wave if scene.positions is None else None,  # animated on the graph only
        legend=[
            *scene.legend,
            LegendEntry("positive", palette.MODEL, "ring"),
            LegendEntry("negative", marker="cross"),
        ],
    )
