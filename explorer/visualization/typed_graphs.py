"""Scenes and layouts of small graphs whose nodes and edges have types, such as molecules."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from explorer.data.graph_types import (
    BOND_ORDERS,
    Types,
    get_edge_types,
    get_graph_nodes,
    get_node_types,
    has_bonds,
)
from explorer.data.preprocessed import PreprocessedDataset
from explorer.visualization import palette
from explorer.visualization.layout import compute_layout
from explorer.visualization.scene import LegendEntry, Scene

_MAX_KAMADA_KAWAI_NODES = 80  # its time is cubic
_MAX_LEGEND_TYPES = 8
_MAX_EDGE_WIDTH = 6
_MAX_HALF_HEIGHT = 0.8
_MIN_MOLECULE_RADIUS = 3.5  # in the unit of `node_positions`; keeps the bonds of a small molecule short
_TILE_SIZE = 2.2


def get_type_labels(data: PreprocessedDataset, types: Types) -> list[str]:
    """Return each node's element or type name."""
    names = [*types.names, data.node_noun]
    return list(data.node_symbols or (names[index] for index in types.indices))


def build_typed_scene(
    data: PreprocessedDataset, node_types: Types | None = None, edge_types: Types | None = None
) -> Scene:
    """Return a scene coloured by node type, with names such as "N 4", and without positions.

    Its palette starts with the colours of the labels, which types avoid.
    """
    types = node_types or get_node_types(data)
    num_classes, type_labels = len(data.classes), get_type_labels(data, types)
    colors = palette.get_class_colors(num_classes + max(len(types.names) - 1, 0))
    label_colors = colors[:num_classes] or palette.build_color_ramp()
    type_colors = [palette.NEUTRAL, *colors[num_classes:]]
    is_molecule = has_bonds(data)
    # Symbols name the atoms, and carbon has none, as in a structural formula.
    legend_types = [] if is_molecule else sorted(set(types.indices.tolist()) - {-1})
    legend = [LegendEntry(types.names[index], type_colors[index]) for index in legend_types]
    if len(legend) > _MAX_LEGEND_TYPES:
        legend[_MAX_LEGEND_TYPES:] = [
            LegendEntry(f"and {len(legend) - _MAX_LEGEND_TYPES} more: hover a node")
        ]
    scene = Scene(
        ids=data.ids,
        names=[
            f"{label} {node_id.rpartition(':')[2]}"
            for label, node_id in zip(type_labels, data.ids, strict=True)
        ],
        symbols=["" if label == "C" else label for label in type_labels] if is_molecule else None,
        palette=[*label_colors, *type_colors],
        fill=np.where(types.indices < 0, -1, len(label_colors) + types.indices),
        edge_index=data.edge_index,
        directed=data.directed,
        legend=legend,
        max_stretch=1,
    )
    return style_edge_types(scene, data, edge_types)


def style_edge_types(scene: Scene, data: PreprocessedDataset, types: Types | None = None) -> Scene:
    """Draw bonds by their order. Otherwise the first type is dashed, and each after the second is thicker."""
    scene = replace(scene, edge_opacity=np.full(data.num_edges, 0.8))
    names, indices = types or get_edge_types(data)
    if not names:
        return scene
    if has_bonds(data):
        orders = np.array([*(BOND_ORDERS[name] for name in names), 1.0])
        legend = [*scene.legend, LegendEntry("aromatic bond", marker="dashed")]
        return replace(scene, edge_order=orders[indices], legend=legend)
    legend = [*scene.legend, LegendEntry(names[0], marker="dashed"), LegendEntry(names[1], marker="line")]
    if len(names) > 2:
        legend.append(LegendEntry(f"thicker: {', then '.join(names[2:_MAX_LEGEND_TYPES])}", marker="bar"))
    widths = np.clip(2.0 * indices, 1, _MAX_EDGE_WIDTH)
    return replace(scene, edge_dashed=indices == 0, edge_width=widths, legend=legend)


def compute_graph_layout(data: PreprocessedDataset, graph: int) -> np.ndarray:
    """Return the node positions of `graph` in [-1, 1]², from its stored coordinates if it has any."""
    nodes = get_graph_nodes(data, graph)
    if data.node_positions is not None:
        return _fit_positions(data.node_positions[nodes], _MIN_MOLECULE_RADIUS)
    edge_index = data.edge_index[:, np.isin(data.edge_index, nodes).all(axis=0)]
    node_pairs = np.searchsorted(nodes, edge_index).T.tolist()
    return _compute_free_layout(tuple(map(tuple, node_pairs)), len(nodes))


@lru_cache(maxsize=4)
def build_tiled_scene(data: PreprocessedDataset) -> Scene:
    """Return all graphs. Those with stored coordinates are arranged in a square grid."""
    scene = build_typed_scene(data)
    if data.node_positions is None:
        return scene
    graph_index = np.asarray(data.node_graph_index)
    blocks = np.split(data.node_positions, np.flatnonzero(np.diff(graph_index)) + 1)
    positions = np.vstack([_fit_positions(block, _MIN_MOLECULE_RADIUS) for block in blocks])
    rows, columns = np.divmod(graph_index, math.ceil(math.sqrt(len(blocks))))
    return replace(scene, positions=positions + _TILE_SIZE * np.column_stack([columns, rows]))


@lru_cache(maxsize=1024)
def _compute_free_layout(node_pairs: tuple[tuple[int, int], ...], num_nodes: int) -> np.ndarray:
    """The Kamada–Kawai layout keeps edge lengths equal, but suits only a small, connected graph."""
    import networkx as nx

    graph = nx.empty_graph(num_nodes)
    graph.add_edges_from(node_pairs)
    edge_index = np.array(node_pairs, dtype=np.int64).reshape(-1, 2).T
    if num_nodes > _MAX_KAMADA_KAWAI_NODES or not nx.is_connected(graph):
        return _fit_positions(compute_layout(edge_index, num_nodes))
    # From its default start, a circle, Kamada–Kawai often leaves a ring twisted.
    initial_positions = dict(enumerate(compute_layout(edge_index, num_nodes, num_steps=30)))
    return _fit_positions(np.array(list(nx.kamada_kawai_layout(graph, pos=initial_positions).values())))


def _fit_positions(positions: np.ndarray, min_radius: float = 1e-9) -> np.ndarray:
    """Centre and scale `positions`, with their principal axis horizontal."""
    centered = positions - positions.mean(axis=0)
    rotated = centered @ np.linalg.eigh(centered.T @ centered)[1][:, ::-1]
    rotated -= (rotated.min(axis=0) + rotated.max(axis=0)) / 2
    half_width, half_height = rotated.max(axis=0)
    return (rotated / max(half_width, half_height / _MAX_HALF_HEIGHT, min_radius)).astype(np.float32)
