"""Scenes and figures of attention: on the graph, by head, and over training."""

from dataclasses import replace

import numpy as np
from plotly.graph_objects import Figure

from explorer.analysis.coefficients import NodeSubset, WeightedEdges
from explorer.analysis.formula import split_top_sources
from explorer.panels.gat.analysis import (
    UNIFORM_ENTROPY_THRESHOLD,
    AttentionHistory,
    EdgeType,
    NodeAttention,
    compute_attention_history,
    compute_edge_attention,
    compute_node_attention,
    find_noise_edges,
)
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import charts, palette
from explorer.visualization.formatting import truncate_text
from explorer.visualization.layers.common import format_node, replace_edges
from explorer.visualization.layers.edge_weights import build_weighted_view
from explorer.visualization.layers.extra_node import append_remainder_node
from explorer.visualization.layers.neighborhood import compute_radial_layout
from explorer.visualization.run_scenes import build_graph_scene
from explorer.visualization.scene import CanvasFrame, LegendEntry, Scene

_MAX_PANES = 10
_MAX_STAR_SOURCES, _MAX_BARS = 12, 9
_BAR_HEIGHT_PX = 17
_MIN_HISTORY_SNAPSHOTS = 12
_HISTORY_EDGE_BUDGET = 60_000  # edges × snapshots
_EDGE_TYPE_STYLES: dict[EdgeType, tuple[str, str]] = {  # colour and dash
    "same class": (palette.MODEL, "solid"),
    "neighbours": (palette.MODEL, "solid"),
    "other class": (palette.MODEL, "dot"),
    "planted": (palette.PLANTED, "dash"),
    "itself": (palette.NEUTRAL, "solid"),
}


def draw_attention(
    run: Run, snapshot: Snapshot, node: int, zoomed: bool, layer: int, head: int
) -> CanvasFrame:
    def get_edges(nodes: NodeSubset) -> WeightedEdges:
        return run.analyze(snapshot, compute_edge_attention, layer, head, nodes)[0]

    graph = build_graph_scene(run, snapshot)
    scene, viewport, remainder_text = build_weighted_view(
        graph, run.data, node, zoomed, 1, get_edges, "attention"
    )
    entropy = run.analyze(snapshot, compute_edge_attention, layer, head, viewport.nodes)[1]
    is_uniform = entropy >= UNIFORM_ENTROPY_THRESHOLD
    summary = "nearly uniform, like a plain mean" if is_uniform else "not uniform"
    caption = f"Over all nodes this head is {summary}: normalised entropy {entropy:.1%}."
    return CanvasFrame([viewport.crop_scene(_mark_noise_edges(scene, run, node))], caption + remainder_text)


def draw_heads(run: Run, snapshot: Snapshot, node: int, layer: int) -> CanvasFrame:
    """Draw one pane per head: for all layers if they fit in _MAX_PANES, otherwise for `layer` only."""
    layers, graph = run.analyze(snapshot, compute_node_attention, node), build_graph_scene(run, snapshot)
    total_heads = sum(entry.attention.shape[1] for entry in layers)
    shown_layers = dict(enumerate(layers)) if total_heads <= _MAX_PANES else {layer: layers[layer]}
    max_attention = max(entry.attention.max(initial=0) for entry in shown_layers.values()) or 1
    panes, uniform_count = [], 0
    for index, entry in shown_layers.items():
        uniform_count += int((entry.normalized_entropy >= UNIFORM_ENTROPY_THRESHOLD).sum())
        for head in range(entry.attention.shape[1]):
            scene = _build_star_scene(graph, run, node, entry, head, max_attention)
            panes.append(replace(scene, title=f"Layer {index + 1}, head {head + 1}"))
    shown, omitted = _split_star_sources(layers[layer], node)
    subset = ""
    if len(omitted):
        subset = f": the {len(shown) - 1} strongest neighbours in any head, and {len(omitted):,} more summed"
    caption = (
        f"What {format_node(run.data, node)} attends to in each head{subset}. "
        f"Nearly uniform: {uniform_count} of {len(panes)}."
    )
    return CanvasFrame(panes, caption)


def plot_attention_weights(run: Run, snapshot: Snapshot, node: int, layer: int, head: int) -> Figure:
    """Plot the attention of `node` in `head`, with GCN's coefficients and uniform attention marked.

    The remainder has a bar on an axis of its own, because on a hub it is far longer than any other.
    """
    entry = run.analyze(snapshot, compute_node_attention, node)[layer]
    attention = entry.attention[:, head]
    shown, omitted = split_top_sources(attention, entry.sources == node, _MAX_BARS)
    names = [
        "itself" if source == node else truncate_text(run.data.display_names[source], 12)
        for source in entry.sources[shown]
    ]
    # The values are in the tick labels, where no marker or line can cover them.
    labels = [f"{name}: {value:.2g}" for name, value in zip(names, attention[shown], strict=True)]
    rows, uniform = np.arange(len(shown)), 1 / max(1, len(attention))
    bar = {"type": "bar", "orientation": "h", "hovertemplate": "%{x:.3g}"}
    gcn_style = {
        "type": "scatter",
        "mode": "markers",
        "marker": {"color": palette.NEUTRAL, "symbol": "diamond"},
    }
    traces: list[charts.Trace] = [
        {**bar, "name": "attention", "x": attention[shown], "y": rows, "marker": {"color": palette.MODEL}},
        {**gcn_style, "name": "GCN", "x": entry.gcn_coefficients[shown], "y": rows, "hoverinfo": "x+name"},
        charts.build_line_trace(
            [uniform] * 2, [-0.5, len(shown) - 0.5], "uniform", palette.NEUTRAL, "dash", 1.5, hoverinfo="skip"
        ),
    ]
    y_axis = charts.build_category_axis(
        labels, range=[len(shown) - 0.5, -0.5], zeroline=False, showgrid=False
    )
    bars_height = _BAR_HEIGHT_PX * max(4, len(shown))
    if not len(omitted):
        return charts.build_figure(traces, "weight", "", bars_height + 75, yaxis=y_axis)

    remainder = float(attention[omitted].sum())
    remainder_bar = {"x": [remainder], "y": [0], "xaxis": "x2", "yaxis": "y2", "showlegend": False}
    traces.append({**bar, **remainder_bar, "name": "remainder", "marker": {"color": palette.NEUTRAL}})
    remainder_labels, plot_height = [f"{len(omitted):,} more: {remainder:.2g}"], bars_height + 45
    axis = {"fixedrange": True, "automargin": True}
    title = f"{len(shown)} shown ({1 - remainder:.2f}) + {len(omitted):,} more ({remainder:.2f}) = 1"
    return charts.build_figure(
        traces,
        height=plot_height + 70,
        yaxis=y_axis | {"domain": [1 - bars_height / plot_height, 1]},
        xaxis2=axis | {"anchor": "y2", "range": [0, 1], "title": {"text": title, "standoff": 4}},
        yaxis2=charts.build_category_axis(
            remainder_labels, domain=[0, _BAR_HEIGHT_PX / plot_height], anchor="x2", zeroline=False, **axis
        ),
    )


def plot_shared_key_attention(run: Run, keys: tuple[int, ...], attention: np.ndarray) -> Figure:
    """Plot one line per row of `attention`, with a dot on its maximum. The first row is the selected node."""
    traces, x = [], np.arange(len(keys))
    for index, row in reversed(list(enumerate(attention))):
        name, color, width = (
            ("other queries", palette.NEUTRAL, 1) if index else ("selected", palette.MODEL, 2.5)
        )
        marker = {"size": np.where(x == row.argmax(), 9, 0).tolist(), "color": color}
        properties = {"mode": "lines+markers", "marker": marker, "showlegend": index < 2}
        traces.append(charts.build_line_trace(x, row, name, color, "solid", width, **properties))
    x_axis = charts.build_category_axis([run.data.display_names[key] for key in keys], zeroline=False)
    return charts.build_figure(traces, "key", "attention", 205, xaxis=x_axis)


def plot_head_outputs(head_outputs: np.ndarray) -> Figure:
    values = np.vstack([head_outputs, head_outputs.mean(axis=0)])
    heatmap = {
        "type": "heatmap",
        "z": values,
        "x0": 1,
        "zmid": 0,
        "xgap": 1,
        "ygap": 1,
        "colorscale": list(zip((0, 0.5, 1), palette.DIVERGING, strict=True)),
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "hovertemplate": "%{y}, unit %{x}: %{z:.3g}<extra></extra>",
    }
    names = [*(f"head {head + 1}" for head in range(len(head_outputs))), "average"]
    y_axis = charts.build_category_axis(names, autorange="reversed", showgrid=False, zeroline=False)
    return charts.build_figure([heatmap], "unit", "", 260, yaxis=y_axis, xaxis={"tickformat": "d"})


def plot_attention_history(run: Run, layer: int, head: int, epoch: int) -> tuple[Figure, Figure]:
    """Return two figures over the epochs: normalised entropy, and attention by edge type."""
    epochs, entropies, attention_ratios = _get_history(run, layer)
    entropy_traces = [
        charts.build_line_trace(
            epochs, values, "other heads", palette.NEUTRAL, width=1, showlegend=index == 0
        )
        for index, values in enumerate(np.delete(entropies, head, axis=1).T)
    ]
    entropy_traces.append(
        charts.build_line_trace(epochs, entropies[:, head], f"head {head + 1}", palette.MODEL)
    )
    ratio_traces = [
        charts.build_line_trace(epochs, ratios[:, head], edge_type, *_EDGE_TYPE_STYLES[edge_type])
        for edge_type, ratios in attention_ratios.items()
    ]
    epoch_line = charts.build_vertical_line(epoch)
    uniform_line = epoch_line | {"x0": 0, "x1": 1, "xref": "paper", "y0": 1, "y1": 1, "yref": "y"}
    layout = {"shapes": [uniform_line, epoch_line], "xaxis": {"range": [0, run.spec.epochs]}}
    return (
        charts.build_figure(
            entropy_traces, "epoch", "entropy ÷ uniform", 220, yaxis={"tickformat": ".1~%"}, **layout
        ),
        charts.build_figure(
            ratio_traces, "epoch", "attention ÷ uniform", 240, hovermode="x unified", **layout
        ),
    )


def _get_history(run: Run, layer: int) -> AttentionHistory:
    """Evaluate evenly spaced snapshots within _HISTORY_EDGE_BUDGET, plus the last and the best."""
    snapshots = run.snapshots
    max_count = max(_MIN_HISTORY_SNAPSHOTS, _HISTORY_EDGE_BUDGET // (run.data.num_edges + 1))
    selected = {*snapshots[:: len(snapshots) // max_count + 1], snapshots[-1], run.get_snapshot()}
    ordered = tuple(snapshot for snapshot in snapshots if snapshot in selected)
    return run.analyze(snapshots[0], compute_attention_history, layer, ordered)


def _split_star_sources(entry: NodeAttention, node: int) -> tuple[np.ndarray, np.ndarray]:
    """Rank the sources by their maximum over the heads, so that all panes of a layer show the same ones."""
    return split_top_sources(entry.attention.max(axis=1), entry.sources == node, _MAX_STAR_SOURCES)


def _build_star_scene(
    graph: Scene, run: Run, node: int, entry: NodeAttention, head: int, max_attention: float
) -> Scene:
    """Return the edges into `node` in `head`, with `node` at the centre."""
    shown, omitted = _split_star_sources(entry, node)
    sources, attention = entry.sources[shown], entry.attention[:, head]
    targets, nodes = np.full(len(sources), node), np.union1d(sources, node)
    scene = replace_edges(
        graph,
        np.stack([sources, targets]),
        [LegendEntry("attention", palette.MODEL, "line")],
        directed=True,
        layout_edge_index=None,
        edge_color=np.zeros(len(sources), dtype=int),
        edge_width=0.3 + 6.5 * attention[shown] / max_attention,
        edge_opacity=np.full(len(sources), 0.9),
    )
    scene = _mark_noise_edges(scene, run, node).extract_subgraph(nodes)
    scene, center = replace(scene, size=np.full(len(nodes), 0.75)), nodes.tolist().index(node)
    if len(omitted):
        scene = append_remainder_node(scene, center, len(omitted), float(attention[omitted].sum()))
    positions = compute_radial_layout(scene.edge_index, scene.num_nodes, center)
    return replace(scene, positions=positions, max_stretch=1.2)


def _mark_noise_edges(scene: Scene, run: Run, node: int) -> Scene:
    """Recolour the noise edges that end at `node`."""
    if not run.data.noise_edge_mask.any() or scene.edge_color is None:
        return scene
    is_marked = find_noise_edges(run.data, scene.edge_index) & (scene.edge_index[1] == node)
    return replace(
        scene,
        edge_palette=[palette.MODEL, palette.PLANTED],
        edge_color=np.where(is_marked, 1, scene.edge_color),
        legend=[*scene.legend, LegendEntry("on a planted edge", palette.PLANTED, "line")],
    )
