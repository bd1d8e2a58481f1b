"""Canvas frames of a graph collection: a gallery, a mini-batch, and one graph before and after edits."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from explorer.config.formatting import format_count
from explorer.data.dataset import TEST
from explorer.data.graph_types import get_graph_name
from explorer.data.preprocessed import PreprocessedDataset
from explorer.panels.graphnet.analysis.edits import (
    Edits,
    apply_edits,
    get_graph_index,
    get_graph_types,
    predict_edited_graph,
)
from explorer.panels.graphnet.analysis.states import GraphBatch, get_first_batch
from explorer.training.classification_metrics import predict_classes
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization.formatting import truncate_text
from explorer.visualization.positioning import get_hidden_positions
from explorer.visualization.run_scenes import color_by_label, format_score_caption
from explorer.visualization.scene import CanvasFrame, Scene
from explorer.visualization.typed_graphs import build_tiled_scene, build_typed_scene, compute_graph_layout

_MAX_SMALL_GRAPH_NODES = 20  # with a larger mean size, the gallery is 3 × 3 instead of 4 × 4
_MAX_BATCH_GRAPHS = 6
_CELL_WIDTH, _CELL_HEIGHT = 2.4, 2.6  # a graph's layout spans [-1, 1]²
_BADGE_OFFSET = (0, 1.1)
_MAX_BADGE_NAME_LENGTH = 12


def draw_gallery(run: Run, snapshot: Snapshot, node: int) -> CanvasFrame:
    """Show test graphs with their predictions, beside the embeddings of all graphs."""
    embeddings = replace(
        _build_graph_points(run, snapshot, node),
        positions=get_hidden_positions(run, snapshot),
        relative_width=0.5,
        max_stretch=3,
    )
    return CanvasFrame(
        [_build_gallery_scene(run, snapshot, node), embeddings], format_score_caption(run, snapshot)
    )


def draw_batch(run: Run, snapshot: Snapshot, node: int) -> CanvasFrame:
    """Show the first graphs of the epoch's first mini-batch, beside their adjacency matrix."""
    batch = run.analyze(snapshot, get_first_batch, snapshot.epoch)
    graphs = batch.graph_indices[:_MAX_BATCH_GRAPHS]
    panes = [
        _build_grid_scene(run, snapshot, node, graphs, "The batch's first graphs", column_count=2),
        _build_adjacency_scene(_build_graph_points(run, snapshot, node), batch, len(graphs)),
    ]
    caption = (
        f"This epoch's first step joins {format_count(len(batch.graph_indices), 'graph')} into one of "
        f"{len(batch.node_batch_index):,} nodes. Its matrix is block-diagonal, so no message crosses graphs."
    )
    return CanvasFrame(panes, caption)


def draw_edited_graph(run: Run, snapshot: Snapshot, node: int, edits: Edits) -> CanvasFrame:
    """Show the graph of `node` before and after `edits`, each with its prediction."""
    data, graph = run.data, get_graph_index(run.data, node)

    def build_scene(title: str, applied_edits: Edits, outputs: np.ndarray) -> Scene:
        prediction = _format_prediction(run, snapshot, outputs)
        if data.classes:
            prediction += f" ({outputs[predict_classes(outputs, snapshot.threshold)]:.0%})"
        return replace(build_edited_scene(data, node, applied_edits), title=f"{title}: {prediction}")

    name = truncate_text(get_graph_name(data, graph), 20)
    panes = [
        build_scene(name, (), snapshot.outputs[graph]),
        build_scene("Edited", edits, run.analyze(snapshot, predict_edited_graph, node, edits)),
    ]
    return CanvasFrame(
        panes, f"Click any {data.node_noun}, then change it or its edges. The weights stay as trained."
    )


def build_edited_scene(data: PreprocessedDataset, node: int, edits: Edits) -> Scene:
    """Return the graph of `node` after `edits`, at the positions of the unedited graph."""
    graph = apply_edits(data, node, edits)
    scene = build_typed_scene(graph, *get_graph_types(data, graph))
    return replace(scene, positions=compute_graph_layout(data, get_graph_index(data, node)))


def build_collection_scene(run: Run, snapshot: Snapshot) -> Scene:
    """Return all graphs as one scene, coloured by node type."""
    return build_tiled_scene(run.data)


def build_export_scene(run: Run, snapshot: Snapshot) -> Scene | None:
    """Return the gallery, or None for single-graph data. This is the model's `export_scene_hook`."""
    return None if run.data.node_graph_index is None else _build_gallery_scene(run, snapshot, 0)


def _format_prediction(run: Run, snapshot: Snapshot, outputs: np.ndarray) -> str:
    classes = run.data.classes
    return classes[int(predict_classes(outputs, snapshot.threshold))] if classes else f"{outputs[0]:.3g}"


def _build_gallery_scene(run: Run, snapshot: Snapshot, node: int) -> Scene:
    """Return a grid of test graphs (any graphs without a test split) that includes the graph of `node`."""
    data, selected_graph = run.data, get_graph_index(run.data, node)
    graphs, title = data.get_split_indices(TEST), "Test graphs"
    if not len(graphs):
        graphs, title = np.arange(len(data.split)), "Graphs"
    column_count = 4 if data.num_nodes <= _MAX_SMALL_GRAPH_NODES * len(data.labels) else 3
    # Evenly spaced, because a file may be sorted by label.
    shown = graphs[np.unique(np.linspace(0, len(graphs) - 1, column_count**2).round().astype(int))]
    if selected_graph not in shown:
        shown = np.append(shown[: column_count**2 - 1], selected_graph)
    if (shown_count := np.isin(shown, graphs).sum()) < len(graphs):
        title += f" ({shown_count} of {len(graphs):,})"
    if selected_graph not in graphs:
        title += ", and the selected one"
    return _build_grid_scene(run, snapshot, node, shown, title, column_count)


def _build_adjacency_scene(graph_points: Scene, batch: GraphBatch, graph_count: int) -> Scene:
    """Return the adjacency matrix of the first `graph_count` graphs, with a point for each non-zero entry."""
    entry_blocks: np.ndarray = batch.node_batch_index[batch.edge_index[0]]
    entry_mask: np.ndarray = entry_blocks < graph_count
    entries: np.ndarray = batch.edge_index.T[entry_mask]  # [num_entries, 2]
    # Each block is outlined by four edges between corner nodes of size zero.
    boundaries = [int(batch.node_batch_index.searchsorted(block)) - 0.5 for block in range(graph_count + 1)]
    corners = [
        corner
        for start, end in pairwise(boundaries)
        for corner in ((start, start), (end, start), (end, end), (start, end))
    ]
    corner_positions: np.ndarray = np.array(corners)
    corner_nodes: np.ndarray = len(entries) + np.arange(len(corners)).reshape(-1, 4)
    previous_corners: np.ndarray = np.roll(corner_nodes, 1, axis=1)
    outline_edges: np.ndarray = np.stack([corner_nodes, previous_corners]).reshape(2, -1)
    corner_blocks: np.ndarray = np.arange(graph_count).repeat(4)
    blocks: np.ndarray = np.append(entry_blocks[entry_mask], corner_blocks)
    positions: np.ndarray = np.vstack([entries, corner_positions])
    sizes: np.ndarray = np.zeros(len(positions))
    sizes[: len(entries)] = 0.42
    return replace(
        graph_points.extract_subgraph(batch.graph_indices[blocks]),
        title="Their adjacency matrix: a dot for each edge, both ways",
        positions=positions,
        size=sizes,
        edge_index=outline_edges,
        ring=None,
        cross_mask=None,
        square_mask=None,
        legend=(),
        relative_width=1.3,
    )


def _build_graph_points(run: Run, snapshot: Snapshot, node: int) -> Scene:
    """Return one point per graph. It has the id of one of the graph's nodes, so that a click selects it."""
    data = run.data
    representatives = np.unique(np.asarray(data.node_graph_index), return_index=True)[1]
    representatives[get_graph_index(data, node)] = node
    scene = Scene(
        title="Graph embeddings in 2D",
        ids=[data.ids[index] for index in representatives.tolist()],
        names=[get_graph_name(data, graph) for graph in range(len(representatives))],
        label_mask=np.zeros(len(representatives), dtype=bool),
        max_stretch=1,
    )
    return color_by_label(scene, run, snapshot)


def _build_grid_scene(
    run: Run, snapshot: Snapshot, node: int, graphs: np.ndarray, title: str, column_count: int
) -> Scene:
    """Return a grid of `graphs`, each above a badge that shows its label and its prediction."""
    data = run.data
    node_graph_index: np.ndarray = np.asarray(data.node_graph_index)
    nodes_by_graph = [np.flatnonzero(node_graph_index == graph) for graph in graphs]
    nodes: np.ndarray = np.concatenate(nodes_by_graph)
    drawings = build_tiled_scene(data).extract_subgraph(nodes)
    rows, columns = np.divmod(np.arange(len(graphs)), column_count)
    cell_centers: np.ndarray = np.column_stack([columns * _CELL_WIDTH, rows * _CELL_HEIGHT])
    layouts = [compute_graph_layout(data, graph) + cell_centers[index] for index, graph in enumerate(graphs)]
    positions: np.ndarray = np.vstack([*layouts, cell_centers + _BADGE_OFFSET])
    # Every node carries the id and tooltip of its graph. The badges follow the nodes.
    point_graphs: np.ndarray = np.append(node_graph_index[nodes], graphs)
    points = _build_graph_points(run, snapshot, node).extract_subgraph(point_graphs)
    badge_mask: np.ndarray = np.arange(points.num_nodes) >= len(nodes)
    badge_names = [
        f"{truncate_text(get_graph_name(data, graph).removeprefix('graph '), _MAX_BADGE_NAME_LENGTH)}: "
        + _format_prediction(run, snapshot, snapshot.outputs[graph])
        for graph in graphs
    ]
    row_count = math.ceil(len(graphs) / column_count)
    scene = replace(
        drawings,
        title=f"{title}, with predictions",
        ids=points.ids,
        names=[*(points.names or ())[: len(nodes)], *badge_names],
        symbols=drawings.symbols and [*drawings.symbols, *[""] * len(graphs)],
        positions=positions,
        bounds=(-1, -0.8, _CELL_WIDTH * column_count - 1.4, _CELL_HEIGHT * row_count - 1.3),
        max_stretch=1 if drawings.symbols else 1.2,
        fill=np.append(np.asarray(drawings.fill), np.asarray(points.fill)[badge_mask]),
        ring=np.where(badge_mask, np.asarray(points.ring), -1),
        cross_mask=None if points.cross_mask is None else badge_mask & points.cross_mask,
        square_mask=badge_mask & np.asarray(points.square_mask),
        size=np.where(badge_mask, 1.1, 0.25 if drawings.symbols else 0.5),
        label_mask=badge_mask,
        tooltip_fields=points.tooltip_fields,
        legend=[*points.legend, *drawings.legend],
    )
    # The badges are moved to the front, where they receive the selection ring.
    return scene.extract_subgraph(np.argsort(~badge_mask, kind="stable"))
