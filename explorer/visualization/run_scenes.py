"""The scenes that most pages build on: a run's graph and hidden states, with labels and predictions."""

import math
import pkgutil
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from explorer.analysis.communities import detect_communities
from explorer.analysis.full_graph import get_full_graph
from explorer.data.dataset import TEST, TRAIN, VALIDATION, create_empty_edge_index
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import palette
from explorer.visualization.formatting import SPLIT_LABELS, format_score, get_metric_label, truncate_text
from explorer.visualization.positioning import get_hidden_positions
from explorer.visualization.scene import CanvasFrame, LegendEntry, Scene, TooltipField, fill_default
from explorer.visualization.typed_graphs import build_tiled_scene

_MAX_LEGEND_CLASSES = 12
_MAX_COLORED_COMMUNITIES = 7
_DENSE_EDGE_COUNT = 2000  # above this, edges are drawn thinner and fainter
_MAX_ARROWS = 400  # MAX_THIN_ARROWS in graph-drawing.js
_RING_ENTRY = LegendEntry("centre: truth, ring: prediction", marker="ring")


def build_graph_scene(run: Run, snapshot: Snapshot) -> Scene:
    """Return the message-passing graph. A node's fill is its label, and its ring the prediction."""
    data = run.data
    if data.node_graph_index is not None:
        return replace(build_tiled_scene(data), title="Graphs")
    scene = Scene(
        title="Graph" if data.has_graph else "Nearest-neighbour graph",
        ids=data.ids,
        names=data.node_names,
        edge_index=data.edge_index,
        directed=data.directed,
        # Laying out the unperturbed graph keeps the nodes still while a setting adds or removes edges.
        layout_edge_index=_get_unperturbed_edges(run),
    )
    if run.spec.task_info.predicts_node_labels:
        scene = color_by_label(scene, run, snapshot)
    elif data.classes:
        scene = replace(
            scene,
            palette=palette.get_class_colors(len(data.classes)),
            fill=data.labels,
            tooltip_fields=[TooltipField("class", data.labels, data.classes)],
            legend=build_class_legend(data.classes),
        )
    elif data.has_graph:
        scene = _color_by_community(scene, run)
    if data.directed and data.num_edges >= _MAX_ARROWS:
        entry = LegendEntry(f"directed: arrows show when under {_MAX_ARROWS} edges are in view")
        scene = replace(scene, legend=[*scene.legend, entry])
    if data.noise_edge_mask.any():
        scene = replace(
            scene,
            edge_palette=[palette.PLANTED],
            edge_color=data.noise_edge_mask - 1,
            edge_dashed=data.noise_edge_mask,
            legend=[*scene.legend, LegendEntry("planted edge", palette.PLANTED, "dashed")],
        )
    return scene


def color_by_label(scene: Scene, run: Run, snapshot: Snapshot) -> Scene:
    """Mark the label, prediction and split of each point of `scene`, which has one per output row."""
    data = run.data
    scene = (_color_by_class if data.classes else _color_by_value)(scene, run, snapshot)
    return replace(
        scene,
        square_mask=data.split == TRAIN,
        tooltip_fields=[*scene.tooltip_fields, TooltipField("role", data.split, SPLIT_LABELS)],
        legend=[*scene.legend, LegendEntry("training label", marker="square")],
    )


def build_hidden_scene(run: Run, snapshot: Snapshot) -> Scene:
    """Return the nodes, without edges, at the 2D projection of their last hidden states."""
    positions = get_hidden_positions(run, snapshot)
    # The bounds exclude outliers, usually hubs, which would compress all other nodes into one spot.
    low, high = np.quantile(positions, [0.002, 0.998], axis=0, method="nearest").tolist()
    return replace(
        build_graph_scene(run, snapshot),
        title="Hidden states in 2D",
        positions=positions,
        bounds=(*low, *high),
        label_mask=np.zeros(run.data.num_nodes, dtype=bool),
        edge_index=create_empty_edge_index(),
        edge_color=None,
        edge_dashed=None,
        edge_width=None,
        edge_opacity=None,
        edge_order=None,
        max_stretch=1,
        relative_width=0.7,
    )


def draw_graph_and_hidden_states(run: Run, snapshot: Snapshot, node: int | None) -> CanvasFrame:
    graph_panes = [build_graph_scene(run, snapshot)] if run.data.num_edges else []
    model_info = run.spec.model_info
    if model_info.learns_graph and model_info.export_scene_hook:
        graph_panes = [pkgutil.resolve_name(model_info.export_scene_hook)(run, snapshot)]
    return CanvasFrame([*graph_panes, build_hidden_scene(run, snapshot)], format_score_caption(run, snapshot))


def format_score_caption(run: Run, snapshot: Snapshot) -> str:
    scores = run.scores[snapshot.epoch]
    by_split = {"training": scores.train, "validation": scores.validation, "test": scores.test}
    texts = [
        f"{name} {format_score(run, score)}" for name, score in by_split.items() if not math.isnan(score)
    ]
    metric = get_metric_label(run)
    return f"{metric[0].upper()}{metric[1:]}: {', '.join(texts)}." if texts else ""


def build_class_legend(classes: Sequence[str]) -> list[LegendEntry]:
    entries = list(map(LegendEntry, classes, palette.get_class_colors(len(classes)), strict=True))
    if len(entries) > _MAX_LEGEND_CLASSES:
        omitted_count = len(entries) - _MAX_LEGEND_CLASSES + 1
        entries[-omitted_count:] = [LegendEntry(f"and {omitted_count} more: hover a node")]
    return entries


def build_ramp_legend_entry(label: str, low: float, high: float) -> LegendEntry:
    return LegendEntry(
        f"{truncate_text(label)}: {low:.3g} to {high:.3g}", ",".join(palette.SEQUENTIAL), "ramp"
    )


def add_held_out_edges(scene: Scene, run: Run, skip_test: bool = False) -> Scene:
    """Add the validation and test edges of `run` to a scene of its training graph."""
    if not run.data.held_out_pairs:
        return scene
    graph = get_full_graph(run)
    is_held_out = np.isin(graph.split, [VALIDATION] if skip_test else [VALIDATION, TEST])
    entry = LegendEntry("validation edge" if skip_test else "held-out edge", palette.NEUTRAL, "line")
    return add_highlighted_edges(scene, graph.edge_index[:, is_held_out], entry)


def add_highlighted_edges(scene: Scene, edge_index: np.ndarray, entry: LegendEntry) -> Scene:
    """Append opaque edges in the colour and line style of `entry`, and add `entry` to the legend."""
    added_count = edge_index.shape[1]

    def append_value(values: np.ndarray | None, default: float, added_value: float) -> np.ndarray:
        return np.append(fill_default(values, default, scene.num_edges), np.full(added_count, added_value))

    is_dense = scene.num_edges > _DENSE_EDGE_COUNT
    return replace(
        scene,
        edge_index=np.hstack([scene.edge_index, edge_index]),
        edge_palette=[*scene.edge_palette, entry.color],
        edge_color=append_value(scene.edge_color, -1, len(scene.edge_palette)),
        edge_dashed=append_value(scene.edge_dashed, False, entry.marker == "dashed"),
        edge_width=append_value(scene.edge_width, 1.0, 1.0 if is_dense and added_count > 50 else 2.0),
        edge_opacity=append_value(scene.edge_opacity, 0.15 if is_dense else 0.3, 1.0),
        legend=[*scene.legend, entry],
    )


def _get_unperturbed_edges(run: Run) -> np.ndarray:
    """Return the edges before noise edges were added and real edges removed."""
    data = run.data
    if data.has_graph and not run.dataset.generator:
        return run.dataset.edge_index
    edge_index = np.hstack([data.edge_index[:, ~data.noise_edge_mask], data.removed_edge_index])
    return edge_index[:, np.lexsort(edge_index[::-1])] if data.removed_edge_index.size else edge_index


def _color_by_class(scene: Scene, run: Run, snapshot: Snapshot) -> Scene:
    data, predictions = run.data, snapshot.predicted_classes
    return replace(
        scene,
        palette=palette.get_class_colors(len(data.classes)),
        fill=data.labels,
        ring=predictions,
        cross_mask=data.labeled_mask & (predictions != data.labels),
        tooltip_fields=[
            TooltipField("truth", data.labels, data.classes),
            TooltipField("predicted", predictions, data.classes),
            TooltipField("confidence", snapshot.confidence),
        ],
        legend=[*build_class_legend(data.classes), _RING_ENTRY, LegendEntry("wrong", marker="cross")],
    )


def _color_by_value(scene: Scene, run: Run, snapshot: Snapshot) -> Scene:
    data, predictions = run.data, snapshot.outputs[:, 0]
    low, high = np.nanquantile(data.labels, [0.02, 0.98])
    return replace(
        scene,
        palette=palette.build_color_ramp(),
        fill=palette.quantize_values(data.labels, low, high),
        ring=palette.quantize_values(predictions, low, high),
        tooltip_fields=[TooltipField("truth", data.labels), TooltipField("predicted", predictions)],
        legend=[build_ramp_legend_entry(data.label_name, low, high), _RING_ENTRY],
    )


def _color_by_community(scene: Scene, run: Run) -> Scene:
    communities = run.analyze(run.snapshots[0], detect_communities)
    colors = palette.get_class_colors(min(communities.max() + 1, _MAX_COLORED_COMMUNITIES))
    return replace(
        scene,
        palette=colors,
        fill=np.where(communities < len(colors), communities, -1),
        tooltip_fields=[TooltipField("community", communities + 1)],
        legend=[LegendEntry(f"community {number}", color) for number, color in enumerate(colors, start=1)],
    )
