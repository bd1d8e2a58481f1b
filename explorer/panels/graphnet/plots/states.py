"""Plots of the graph network's node, edge and global states by layer."""

from dataclasses import replace

import numpy as np
from plotly.graph_objects import Figure

from explorer.data.graph_types import get_edge_types
from explorer.panels.graphnet.analysis.edits import Edits
from explorer.panels.graphnet.analysis.states import SubgraphStates, compute_subgraph_states
from explorer.panels.graphnet.plots.gallery import build_edited_scene
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import charts, palette
from explorer.visualization.layout import compute_layout
from explorer.visualization.run_scenes import draw_graph_and_hidden_states
from explorer.visualization.scene import CanvasFrame, LegendEntry, Scene, TooltipField
from explorer.visualization.typed_graphs import style_edge_types

_MAX_PANES = 6
_COLOR_COUNT = 15
_MAX_Z_SCORE = 2  # the end of the colour scale


def draw_single_graph(run: Run, snapshot: Snapshot, node: int) -> CanvasFrame:
    """Show the graph with its edge types, which only this model reads; without any, the default view."""
    (graph_pane, *other_panes), caption = frame = draw_graph_and_hidden_states(run, snapshot, node)
    if not get_edge_types(run.data).names or not other_panes or not isinstance(graph_pane, Scene):
        return frame
    return CanvasFrame([style_edge_types(graph_pane, run.data)], caption)


def draw_states_by_layer(run: Run, snapshot: Snapshot, node: int, edits: Edits) -> CanvasFrame:
    """Show the subgraph around `node` once per layer, coloured by the standardised norm of each state."""
    states = run.analyze(snapshot, compute_subgraph_states, node, edits)
    scene = _build_subgraph_scene(run, states, node, edits)
    z_scores: np.ndarray = np.hstack([states.graph.norm_z_scores, states.nodes.norm_z_scores])
    graph_norms: np.ndarray = np.linalg.norm(states.graph.vectors, axis=2)
    node_norms: np.ndarray = np.linalg.norm(states.nodes.vectors, axis=2)
    norms: np.ndarray = np.hstack([graph_norms, node_norms])
    global_last_order = np.roll(np.arange(scene.num_nodes), -1)  # so that its id resolves to the real node
    panes = [
        replace(
            scene,
            title=f"After layer {layer}" if layer else "Input, edited" if edits else "Input",
            fill=_map_to_colors(z_scores[layer]),
            edge_color=_map_to_colors(states.edges.norm_z_scores[layer]),
            tooltip_fields=[TooltipField("state norm", norms[layer])],
        ).extract_subgraph(global_last_order)
        for layer in _select_layers(run.spec.layers)
    ]
    return CanvasFrame(
        panes, "Nodes or edges with equal inputs come to differ only through an enabled message path."
    )


def plot_state_heatmap(run: Run, states: SubgraphStates, node: int) -> Figure:
    """Plot the state vectors of `node`, of its first incident edge and of its graph."""
    local_node = states.nodes.indices.tolist().index(node)
    incident_edges = np.flatnonzero((states.edge_index == local_node).any(axis=0))
    vectors_by_kind = {"node": states.nodes.vectors[:, local_node]}
    if len(incident_edges):
        vectors_by_kind["edge"] = states.edges.vectors[:, incident_edges[0]]
    vectors_by_kind["global"] = states.graph.vectors[:, 0]
    rows = {
        f"{kind}, {f'layer {layer}' if layer else 'input'}": vectors[layer]
        for kind, vectors in vectors_by_kind.items()
        for layer in _select_layers(run.spec.layers)
    }
    width = max(map(len, rows.values()))
    padded_rows = [np.pad(row, (0, width - len(row)), constant_values=np.nan) for row in rows.values()]
    heatmap = {
        "type": "heatmap",
        "z": np.stack(padded_rows),
        "zmid": 0,
        "colorscale": list(zip((0, 0.5, 1), palette.DIVERGING, strict=True)),
        "colorbar": {"thickness": 8, "outlinewidth": 0},
        "ygap": 1,
        "hovertemplate": "unit %{x}: %{z:.3g}<extra></extra>",
    }
    y_axis = charts.build_category_axis(list(rows), autorange="reversed", showgrid=False, zeroline=False)
    return charts.build_figure([heatmap], "hidden unit", height=50 + 15 * len(rows), yaxis=y_axis)


def _build_subgraph_scene(run: Run, states: SubgraphStates, node: int, edits: Edits) -> Scene:
    """Return the uncoloured subgraph, with one extra point for the global state.

    That point has the id of `node` and comes first.
    """
    data, node_indices, edge_index = run.data, states.nodes.indices, states.edge_index
    if data.node_graph_index is None:
        names = [data.display_names[index] for index in node_indices]
        drawing = Scene(ids=names, positions=compute_layout(edge_index, len(node_indices)))
    else:
        drawing = build_edited_scene(data, node, edits)
    positions = np.asarray(drawing.positions)
    extent = float(np.ptp(positions, axis=0).max()) or 1
    global_position: np.ndarray = positions.min(axis=0) - np.array([0.15 * extent, 0])
    global_mask: np.ndarray = np.arange(len(node_indices) + 1) == 0
    colors = palette.build_color_ramp(palette.DIVERGING, _COLOR_COUNT)
    return Scene(
        ids=[data.ids[index] for index in (node, *node_indices)],
        names=["global", *drawing.display_names],
        symbols=drawing.symbols and ["", *drawing.symbols],
        positions=np.vstack([global_position, positions]),
        max_stretch=1,
        palette=colors,
        size=np.where(global_mask, 1.7, 1),
        label_mask=global_mask,
        edge_index=edge_index + 1,
        directed=data.directed,
        edge_palette=colors,
        edge_order=drawing.edge_order,
        edge_width=np.full(edge_index.shape[1], 2.0 if drawing.symbols else 4.0),
        edge_opacity=np.ones(edge_index.shape[1]),
        legend=[
            LegendEntry("state norm: below to above its layer's mean", ",".join(palette.DIVERGING), "ramp")
        ],
    )


def _map_to_colors(z_scores: np.ndarray) -> np.ndarray:
    return palette.quantize_values(z_scores, -_MAX_Z_SCORE, _MAX_Z_SCORE, _COLOR_COUNT)


def _select_layers(num_layers: int) -> list[int]:
    """Return up to `_MAX_PANES` evenly spaced layers, from 0 (the input) to `num_layers`."""
    return sorted({round(pane * num_layers / (_MAX_PANES - 1)) for pane in range(_MAX_PANES)})
