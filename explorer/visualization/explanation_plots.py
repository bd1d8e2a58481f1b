"""The explanatory subgraph of a prediction, and the texts and bar charts beside it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from plotly.graph_objects import Figure

from explorer.analysis.explanations.ground_truth import get_motif_edge_mask
from explorer.analysis.explanations.records import DEFAULT_METHOD, Attributions
from explorer.config.formatting import format_count
from explorer.data.edges import find_edge_indices
from explorer.data.graph_types import get_graph_name, get_graph_nodes
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import charts, palette
from explorer.visualization.formatting import truncate_text
from explorer.visualization.frame_stream import DrawFunction
from explorer.visualization.run_scenes import build_graph_scene
from explorer.visualization.scene import CanvasFrame, LegendEntry, Scene, TooltipField
from explorer.visualization.typed_graphs import compute_graph_layout

type SceneBuilder = Callable[[Run, Snapshot], Scene]  # returns a scene of all the run's nodes

DEFAULT_MAX_EDGES = 14
_MAX_WHOLE_GRAPH_EDGES = 120
_NEGATIVE, _, _POSITIVE = palette.DIVERGING
_BAR_HEIGHT_PX = 19
_NODE_COLOR_COUNT = 15
_NAMED_NODE_COUNT = 5


class SnapshotExplanation(NamedTuple):
    epoch: int
    attributions: Attributions


def describe_target(run: Run, attributions: Attributions) -> str:
    """Return the explained prediction as a phrase, such as "node 5 as Officer"."""
    data, task, rows = run.data, run.spec.task_info, attributions.request.rows
    if task.predicts_links:
        return "the link " + " – ".join(truncate_text(data.display_names[row], 16) for row in rows)
    if task.is_graph_level:
        subject = truncate_text(get_graph_name(data, rows[0]), 20)
    else:
        subject = f"{data.node_noun} {truncate_text(data.display_names[rows[0]], 20)}"
    if attributions.class_index is None:
        return subject
    return f"{subject} as {truncate_text(data.classes[attributions.class_index], 20)}"


def get_attribution_unit(run: Run, attributions: Attributions) -> str:
    if attributions.request.method != DEFAULT_METHOD:
        return "mask, 0 to 1"
    return truncate_text(run.data.label_name, 20) if run.spec.task_info.is_regression else "log-odds"


def list_fidelity_rows(run: Run, attributions: Attributions) -> list[tuple[str, str]]:
    """Return (condition, formatted prediction) for the full graph and the two edge ablations."""
    top_edges = format_count(len(attributions.top_edges), "top edge")
    conditions = ("All edges", f"Without the {top_edges}", f"Only the {top_edges}")
    number_format = ".4g" if run.spec.task_info.is_regression else ".3f"
    if attributions.class_index is not None:
        number_format = ".1%"
    texts = [format(value, number_format) for value in attributions.fidelity]
    return list(zip(conditions, texts, strict=True))[: 3 if len(attributions.top_edges) else 1]


def get_prediction_label(run: Run) -> str:
    task = run.spec.task_info
    return "score" if task.predicts_links else "prediction" if task.is_regression else "probability"


def build_explanation_scene(
    scene: Scene, run: Run, attributions: Attributions, max_edges: int | None = None
) -> Scene:
    """Return the edges of largest |attribution| and their nodes. `scene` has all the run's nodes."""
    task, values, rows = run.spec.task_info, attributions.edge_values, attributions.request.rows
    if max_edges is None:
        max_edges = _MAX_WHOLE_GRAPH_EDGES if task.is_graph_level else DEFAULT_MAX_EDGES
        required_edges = attributions.top_edges
    else:
        required_edges = attributions.top_edges[:0]
    edge_count = int(np.count_nonzero(values))
    shown = np.union1d(np.arange(min(max_edges, edge_count)), required_edges)
    edge_index, shown_values = attributions.edge_index[:, shown], values[shown]
    strength = np.abs(shown_values) / (np.abs(values).max(initial=0) or 1)
    is_target = np.isin(np.arange(scene.num_nodes), rows)
    if task.is_graph_level:
        is_target = np.asarray(run.data.node_graph_index) == rows[0]
    is_dashed, legend = _get_edge_legend(run, attributions, edge_index)
    layout_edges = np.column_stack([edge_index, rows]) if task.predicts_links else edge_index
    edge_order = scene.edge_order
    scene = replace(
        scene,
        title=f"Why {describe_target(run, attributions)}: {len(shown)} of {format_count(edge_count, 'edge')}",
        positions=None,
        bounds=None,
        layout_edge_index=layout_edges,
        size=None if task.is_graph_level else np.where(is_target, 1.6, 1),
        label_mask=None,
        edge_index=edge_index,
        directed=attributions.is_directed,
        edge_palette=[_NEGATIVE, _POSITIVE],
        edge_color=(shown_values > 0).astype(int),
        edge_width=1 + 5 * strength,
        edge_opacity=0.45 + 0.55 * strength,
        edge_dashed=is_dashed,
        edge_order=None if edge_order is None else edge_order[find_edge_indices(run.data, edge_index)],
        edge_value=np.where(np.isin(shown, attributions.top_edges), shown_values, np.nan),
        legend=[*(entry for entry in scene.legend if entry.marker not in ("line", "dashed", "bar")), *legend],
    )
    scene = scene.extract_subgraph(np.union1d(edge_index, np.flatnonzero(is_target)))
    return _style_whole_graph(scene, run, attributions) if task.is_graph_level else scene


def _style_whole_graph(scene: Scene, run: Run, attributions: Attributions) -> Scene:
    """Position the explained graph as in the gallery, and colour its nodes by their attributions."""
    graph, values = attributions.request.rows[0], attributions.node_values
    scene = replace(scene, positions=compute_graph_layout(run.data, graph), layout_edge_index=None)
    if values is None:
        return scene
    limit = np.abs(values).max() or 1
    has_symbol = np.array(scene.symbols or [""]) != ""
    label_mask = np.argsort(np.argsort(-np.abs(values))) < _NAMED_NODE_COUNT
    top_pairs = attributions.edge_index[:, attributions.top_edges]
    entry = LegendEntry(
        f"{run.data.node_noun}: {-limit:.2g} to {limit:+.2g}", ",".join(palette.DIVERGING), "ramp"
    )
    return replace(
        scene,
        palette=palette.build_color_ramp(palette.DIVERGING, _NODE_COLOR_COUNT),
        fill=palette.quantize_values(values, -limit, limit, _NODE_COLOR_COUNT),
        size=np.where(has_symbol, 1.3, 0.6 + 0.6 * np.abs(values) / limit),  # a symbol would hide the fill
        label_mask=label_mask | np.isin(get_graph_nodes(run.data, graph), top_pairs),
        tooltip_fields=[TooltipField("attribution", values)],
        legend=[entry, *(item for item in scene.legend if item.marker != "dot")],
    )


def draw_explanation(
    run: Run,
    snapshot: Snapshot,
    node: int,
    draw_overview: DrawFunction,
    build_scene: SceneBuilder | None,
    explanation: SnapshotExplanation | None,
) -> CanvasFrame:
    """Return the frame of `draw_overview`, with the explanatory subgraph in place of its later panes."""
    frame = draw_overview(run, snapshot, node)
    if explanation is None:
        return frame
    nodes = (build_scene or build_graph_scene)(run, run.get_snapshot(explanation.epoch))
    scene = build_explanation_scene(nodes, run, explanation.attributions)
    if snapshot.epoch != explanation.epoch:
        scene = replace(scene, title=f"Epoch {explanation.epoch}. {scene.title}")
    overview, *replaced_panes = frame.panes
    # Taking over the width of the replaced panes keeps the overview's nodes still.
    relative_width = sum(pane.relative_width for pane in replaced_panes) or 1
    return CanvasFrame([overview, replace(scene, relative_width=relative_width)], frame.caption)


def format_edge_names(attributions: Attributions, count: int, names: Sequence[str]) -> list[str]:
    separator = " → " if attributions.is_directed else " – "
    pairs = attributions.edge_index[:, :count].T
    return [separator.join(truncate_text(names[node], 9) for node in pair) for pair in pairs]


def plot_attribution_bars(names: Sequence[str], values: np.ndarray, limit: float) -> Figure:
    """Return one signed horizontal bar per name, on an axis from −`limit` to `limit`."""
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "y": np.arange(len(values)),
        "marker": {"color": [_POSITIVE if value > 0 else _NEGATIVE for value in values]},
        "text": [f"{value:+.2g}" if abs(value) < 10 else f"{value:+,.0f}" for value in values],
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "hoverinfo": "x",
    }
    low, high = (-1.6 * limit if (values < 0).any() else 0), (1.6 * limit if (values > 0).any() else 0)
    return charts.build_figure(
        [trace],
        height=_BAR_HEIGHT_PX * len(values) + 10,
        xaxis={"range": [low, high], "showticklabels": False, "showgrid": False, "zeroline": True},
        yaxis=charts.build_category_axis(names, autorange="reversed", showgrid=False),
    )


def _get_edge_legend(
    run: Run, attributions: Attributions, edge_index: np.ndarray
) -> tuple[np.ndarray | None, list[LegendEntry]]:
    """Return which edges are dashed, because they are outside the known motif, and the edges' legend."""
    task = run.spec.task_info
    labels = ("raises the prediction", "lowers it") if task.is_regression else ("evidence for", "against")
    legend = [LegendEntry(labels[0], _POSITIVE, "line"), LegendEntry(labels[1], _NEGATIVE, "line")]
    if attributions.request.method != DEFAULT_METHOD:
        legend = [LegendEntry("width: edge mask", _POSITIVE, "line")]
    is_motif_edge = get_motif_edge_mask(run.data, attributions.request.rows[0], edge_index)
    if is_motif_edge is None or not task.predicts_node_labels:
        return None, legend
    return ~is_motif_edge, [*legend, LegendEntry("outside the motif", marker="dashed")]
