"""The canvas frame of each GL-GNN step. `module` is a sub-module's index, or None for the fused graph."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from explorer.config.formatting import format_count
from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.data.edges import decode_edges, encode_edges
from explorer.panels.glgnn.analysis import (
    compute_module_scores,
    count_edge_changes,
    count_replaced_edges,
    find_previous_snapshot,
    get_neighbors,
    get_record,
    get_removed_edge_mask,
    get_weighted_edges,
)
from explorer.panels.glgnn.plots.learned_graph import (
    EDGE_PALETTE,
    MAX_DRAWN_EDGES,
    MODEL_INDEX,
    NEUTRAL_INDEX,
    build_learned_graph_scene,
    compute_edge_widths,
    format_edge_limit,
    get_max_drawn_neighbors,
    get_node_legend,
)
from explorer.panels.glgnn.plots.selection_bars import build_selection_bars
from explorer.panels.glgnn.plots.summaries import summarize_selection
from explorer.panels.glgnn.row_terms import compute_pair_scores, get_training_graph, project_module_hidden
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import palette
from explorer.visualization.layout import align_procrustes
from explorer.visualization.positioning import track_positions
from explorer.visualization.run_scenes import build_hidden_scene, format_score_caption
from explorer.visualization.scene import CanvasFrame, LegendEntry, Scene, fill_default


def draw_feature_selection(
    run: Run, snapshot: Snapshot, node: int | None, module: int | None, previous_weights: Mapping[str, float]
) -> CanvasFrame:
    bars = build_selection_bars(run, snapshot, module, previous_weights)
    return CanvasFrame(
        [bars, build_learned_graph_scene(run, snapshot, module)], summarize_selection(run, snapshot)
    )


def draw_label_graphs(run: Run, snapshot: Snapshot, node: int | None, module: int) -> CanvasFrame:
    """Show the training graph beside the evaluation graph, and colour the edges that only one of them has."""
    scene, record = build_learned_graph_scene(run, snapshot, module), get_record(snapshot)
    neighbors, neighbor_weights = run.analyze(snapshot, get_training_graph)
    training_record = replace(record, neighbors=neighbors, neighbor_weights=neighbor_weights)
    titles = "Training graph, with labels", "Evaluation graph, without labels"
    legend = [*get_node_legend(scene), LegendEntry("only in this graph", palette.MODEL, "line")]
    max_neighbors, panes = max(3, MAX_DRAWN_EDGES // run.data.num_nodes), []
    for title, shown, other in zip(titles, (training_record, record), (record, training_record), strict=True):
        edge_index, weights = get_weighted_edges(shown, module, max_neighbors)
        is_shared = np.isin(encode_edges(edge_index), encode_edges(get_weighted_edges(other, module)[0]))
        panes.append(
            replace(
                scene,
                title=title + format_edge_limit(run, snapshot, module, max_neighbors),
                edge_index=edge_index,
                edge_palette=EDGE_PALETTE,
                edge_color=np.where(is_shared, NEUTRAL_INDEX, MODEL_INDEX),
                edge_width=np.where(is_shared, compute_edge_widths(weights), 2.0 * (weights > 0)),
                edge_opacity=np.where(is_shared, 0.2, 1.0),
                edge_dashed=None,
                legend=legend,
            )
        )
    train_rows = run.data.get_split_indices(TRAIN)
    training_neighbors, evaluation_neighbors = (
        neighbors[module, train_rows],
        record.neighbors[module, train_rows],
    )
    is_replaced = (training_neighbors[:, :, None] != evaluation_neighbors[:, None]).all(axis=2)
    counts = f"{is_replaced.sum():,} of the {is_replaced.size:,} neighbours"
    caption = (
        f"{_format_iteration(snapshot)}: the labels change {counts} of the training {run.data.node_noun}s."
    )
    return CanvasFrame(panes, caption)


def draw_pair_scores(run: Run, snapshot: Snapshot, node: int, module: int) -> CanvasFrame:
    """Highlight the top-k neighbours of `node` and its best rejected candidates."""
    scene = build_learned_graph_scene(run, snapshot, module)
    terms = run.analyze(snapshot, compute_pair_scores, module, node).terms
    highlight_mask: np.ndarray = np.zeros(scene.num_nodes, dtype=bool)
    highlight_mask[[node, *terms.rows]] = True
    candidate_edges: np.ndarray = np.stack([terms.rows, np.full_like(terms.rows, node)])
    padding = (scene.num_edges, 0)  # the learned graph's edges come first, as a background
    candidate_mask: np.ndarray = np.pad(np.ones_like(terms.selected_mask), padding)
    selected_mask: np.ndarray = np.pad(terms.selected_mask, padding)
    scene = replace(
        scene,
        opacity=np.where(highlight_mask, 1, 0.3),
        size=np.where(highlight_mask, 1.3, 0.8),
        label_mask=highlight_mask,
        edge_index=np.hstack([scene.edge_index, candidate_edges]),
        edge_palette=EDGE_PALETTE,
        edge_color=np.where(selected_mask, MODEL_INDEX, NEUTRAL_INDEX),
        edge_dashed=candidate_mask & ~selected_mask,
        edge_width=np.append(
            fill_default(scene.edge_width, 1.0, scene.num_edges), np.full(len(terms.rows), 2.0)
        ),
        edge_opacity=np.where(candidate_mask, 1.0, 0.08),
        legend=[
            *get_node_legend(scene),
            LegendEntry("selected at evaluation", palette.MODEL, "line"),
            LegendEntry("best rejected", marker="dashed"),
        ],
    )
    name, k = f"{run.data.node_noun} {run.data.display_names[node]}", terms.selected_mask.sum()
    caption = f"{_format_iteration(snapshot)}: {name} scores all the others and links to the top {k}."
    return CanvasFrame([scene], caption)


def draw_graph_updates(run: Run, snapshot: Snapshot, node: int | None) -> CanvasFrame:
    """Show every learned graph with the edges gained and lost since the previous iteration."""
    previous, prefix = find_previous_snapshot(run, snapshot), _format_iteration(snapshot)
    modules = [*range(run.spec.num_modules), None]
    panes = [_build_update_scene(run, snapshot, previous, module) for module in modules]
    if previous is None:
        return CanvasFrame(panes, f"{prefix}: the initial graphs, from random selection vectors.")
    edge_count = format_count(get_neighbors(snapshot, None).size, "edge")
    replaced_count, iteration = count_replaced_edges(previous, snapshot, None), get_record(previous).iteration
    caption = f"{prefix}: {replaced_count:,} of {edge_count} were replaced since iteration {iteration}."
    return CanvasFrame(panes, caption)


def draw_edge_changes(run: Run, snapshot: Snapshot, node: int | None, module: int | None) -> CanvasFrame:
    """Show the input edges that were kept, those that were removed, and the added edges, in three panes."""
    scene = build_learned_graph_scene(run, snapshot, module)
    input_mask: np.ndarray = np.arange(scene.num_edges) < run.data.num_edges
    removed_mask: np.ndarray = np.zeros_like(input_mask)
    removed_mask[input_mask] = get_removed_edge_mask(snapshot, module)
    edge_masks = {
        "Kept": input_mask & ~removed_mask,
        "Removed": removed_mask,
        "Added (the strongest)": ~input_mask,
    }
    all_nodes: np.ndarray = np.arange(scene.num_nodes)
    panes = [
        replace(scene.extract_subgraph(all_nodes, mask), title=title, edge_opacity=None)
        for title, mask in edge_masks.items()
    ]
    kept, removed, added = (count.total for count in count_edge_changes(run.data, snapshot, module))
    counts = f"{kept:,} input edges kept, {removed:,} removed, and {added:,} added"
    return CanvasFrame(panes, f"{_format_iteration(snapshot)}: {counts}.")


def draw_convolution(run: Run, snapshot: Snapshot, node: int | None, module: int | None) -> CanvasFrame:
    """Show a sub-module's own graph, predictions, hidden states and scores, or else the fused ones."""
    graph, hidden = build_learned_graph_scene(run, snapshot, module), build_hidden_scene(run, snapshot)
    if module is None:  # the fusion has no hidden states, and a snapshot stores the last sub-module's
        hidden = replace(hidden, title=f"{hidden.title}, sub-module {run.spec.num_modules}")
        return CanvasFrame([graph, hidden], f"Fused. {format_score_caption(run, snapshot)}")

    def align_snapshot(current: Snapshot, previous: np.ndarray | None) -> np.ndarray:
        positions = run.analyze(current, project_module_hidden, module)
        return positions if previous is None else align_procrustes(positions, previous)

    positions = track_positions(run, snapshot, ("hidden", module), align_snapshot)
    panes = graph, replace(hidden, positions=positions, bounds=None)
    metric_name, score_format = ("accuracy", ".1%") if run.data.classes else ("correlation", ".2f")
    splits = {"training": TRAIN, "validation": VALIDATION, "test": TEST}
    scores = {
        name: compute_module_scores(run.data, snapshot, split)[module] for name, split in splits.items()
    }
    texts = [f"{name} {score:{score_format}}" for name, score in scores.items() if not np.isnan(score)]
    return CanvasFrame(
        [_show_module_predictions(pane, run, snapshot, module) for pane in panes],
        f"Sub-module {module + 1} alone, {metric_name}: {', '.join(texts) or 'too few labels'}.",
    )


def draw_fusion(run: Run, snapshot: Snapshot, node: int | None) -> CanvasFrame:
    """Show each sub-module's graph with its own predictions, followed by the fused graph."""
    panes = []
    for module, fusion_weight in enumerate(get_record(snapshot).fusion_weights):
        scene = _show_module_predictions(
            build_learned_graph_scene(run, snapshot, module), run, snapshot, module
        )
        panes.append(replace(scene, title=f"Sub-module {module + 1}, fusion weight {fusion_weight:.0%}"))
    return CanvasFrame(
        [*panes, build_learned_graph_scene(run, snapshot, None)], format_score_caption(run, snapshot)
    )


def build_export_scene(run: Run, snapshot: Snapshot) -> Scene:
    """Return the fused graph. This is the model's `export_scene_hook`."""
    return build_learned_graph_scene(run, snapshot, None)


def _show_module_predictions(scene: Scene, run: Run, snapshot: Snapshot, module: int) -> Scene:
    """Replace the fused predictions in `scene` with those of `module`."""
    data, predictions = run.data, get_record(snapshot).module_predictions[module]
    label_field, prediction_field, *_ = scene.tooltip_fields
    if not data.classes:
        return replace(scene, ring=None, tooltip_fields=[label_field])
    return replace(
        scene,
        ring=predictions,
        cross_mask=data.labeled_mask & (predictions != data.labels),
        tooltip_fields=[label_field, prediction_field._replace(values=predictions)],
    )


def _build_update_scene(run: Run, snapshot: Snapshot, previous: Snapshot | None, module: int | None) -> Scene:
    scene = build_learned_graph_scene(run, snapshot, module)
    max_neighbors = get_max_drawn_neighbors(run, module)
    previous_edges, previous_weights = get_weighted_edges(
        get_record(previous or snapshot), module, max_neighbors
    )
    current_codes, previous_codes = encode_edges(scene.edge_index), encode_edges(previous_edges)
    all_widths = np.append(
        fill_default(scene.edge_width, 1.0, scene.num_edges), compute_edge_widths(previous_weights)
    )
    codes, first_indices = np.unique(np.append(current_codes, previous_codes), return_index=True)
    gained_mask: np.ndarray = np.isin(codes, previous_codes, invert=True)
    lost_mask: np.ndarray = np.isin(codes, current_codes, invert=True)
    return replace(
        scene,
        edge_index=decode_edges(codes),
        edge_palette=EDGE_PALETTE,
        edge_color=np.where(gained_mask, MODEL_INDEX, NEUTRAL_INDEX),
        edge_dashed=lost_mask,
        edge_width=all_widths[first_indices],
        edge_opacity=np.where(gained_mask | lost_mask, 0.5, 0.12),
        legend=[
            *get_node_legend(scene),
            LegendEntry("gained", palette.MODEL, "line"),
            LegendEntry("lost", marker="dashed"),
        ],
    )


def _format_iteration(snapshot: Snapshot) -> str:
    return f"Iteration {get_record(snapshot).iteration}"
