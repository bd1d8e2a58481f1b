"""Draws GCN's coefficients or GAT's attention as edge widths, with a hub's weaker edges aggregated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from explorer.analysis.coefficients import NodeSubset, WeightedEdges
from explorer.analysis.hops import get_neighbors
from explorer.data.preprocessed import PreprocessedDataset
from explorer.visualization import palette
from explorer.visualization.layers.common import build_node_mask, highlight_nodes, replace_edges
from explorer.visualization.layers.neighborhood import HUB_NEIGHBOR_COUNT, Viewport, is_hub, select_viewport
from explorer.visualization.scene import LegendEntry, Scene

_MAX_THICK_EDGES = 1500  # Above this, background edges are 1 px wide, which renders many times faster.


class WeightedView(NamedTuple):
    scene: Scene  # on all nodes
    viewport: Viewport
    remainder_text: str  # accounts for the incoming edges that are not labelled; "" if there are none


def build_weighted_view(
    graph: Scene,
    data: PreprocessedDataset,
    node: int,
    zoomed: bool,
    max_hops: int,
    get_edges: Callable[[NodeSubset], WeightedEdges],
    legend_label: str,
) -> WeightedView:
    """Highlight the edges into `node`. `get_edges` returns the weighted edges among the given nodes."""
    neighbors = get_neighbors(data, node)
    if not is_hub(data, node):
        viewport = select_viewport(data, node, zoomed, max_hops)
        scene = _add_edge_weights(graph, get_edges(viewport.nodes), node, neighbors, legend_label)
        return WeightedView(scene, viewport, "")

    (sources, targets), weights = get_edges((node, *neighbors.tolist()))
    entries = np.flatnonzero((targets == node) & (sources != node))
    order = np.argsort(-weights[entries], kind="stable")
    strongest, others = np.split(entries[order], [HUB_NEIGHBOR_COUNT])
    remainder = float(weights[others].sum(dtype=np.float64))
    viewport = select_viewport(data, node, zoomed, 1, hub_neighbors=sources[strongest])
    scene = _add_edge_weights(graph, get_edges(viewport.nodes), node, sources[strongest], legend_label)
    text = f" Named: the top {len(strongest)} edges; the other {len(others):,} sum to {remainder:.3g}."
    return WeightedView(scene, viewport._replace(remainder_value=remainder), text)


def _add_edge_weights(
    scene: Scene, edges: WeightedEdges, node: int, named_neighbors: np.ndarray, legend_label: str
) -> Scene:
    """Return `scene` with `edges`. Those to `node` from itself and `named_neighbors` are labelled."""
    edge_index, weights = edges
    is_named = build_node_mask(scene.num_nodes, [node, *named_neighbors])
    is_incoming = edge_index[1] == node
    is_labeled = is_incoming & is_named[edge_index[0]]
    scales = (weights / (weights[is_labeled].max(initial=0) or 1)).clip(max=1.5)
    is_crowded = len(named_neighbors) >= HUB_NEIGHBOR_COUNT
    is_thin = is_crowded or len(scales) > _MAX_THICK_EDGES
    background_widths = np.ones(len(scales)) if is_thin else 2.5 * scales
    max_width = 5 if is_crowded else 8  # Many wide arrows would merge around `node`.
    return replace_edges(
        highlight_nodes(scene, is_named),
        edge_index,
        [LegendEntry(legend_label, palette.MODEL, "line")],
        directed=True,
        label_mask=is_named,
        edge_color=is_labeled - 1,
        edge_width=np.where(is_labeled, 0.4 + max_width * scales, background_widths),
        edge_opacity=np.where(is_labeled, 0.9, 0.1 + 0.1 * scales.clip(max=1)),
        edge_value=np.where(is_labeled, weights, np.nan),
    )
