"""`Figure`, an image that displays inline in a notebook, and the graph figure of a run."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from explorer.config import InputError
from explorer.config.formatting import format_count
from explorer.data.edges import build_adjacency
from explorer.exports.image import render_png, render_svg
from explorer.exports.tables import build_edge_table
from explorer.training.run import Run
from explorer.visualization.layers.common import format_node
from explorer.visualization.positioning import position_scene
from explorer.visualization.run_scenes import build_graph_scene
from explorer.visualization.scene import LegendEntry, Scene

_MAX_LABELS = 40


@dataclass(frozen=True, eq=False)
class Figure:
    """An SVG image. A notebook displays it inline."""

    title: str
    svg: str = field(repr=False)
    scene: Scene = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg

    def save(self, path: str | Path) -> Path:
        """Write the figure as SVG or PNG, according to the extension of `path`, and return the path."""
        path = Path(path).expanduser()
        if (extension := path.suffix.lower()) not in (".svg", ".png"):
            raise InputError(f"path must end in .svg or .png, not {path.name!r}.")
        content = self.svg.encode() if extension == ".svg" else render_png(self.svg)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path


def render_figure(scene: Scene, center_id: str | None = None) -> Figure:
    """Lay out `scene`, and label its largest nodes, then those of highest degree."""
    scene = position_scene(scene, center_id)
    degrees = np.bincount(scene.edge_index.ravel(), minlength=scene.num_nodes)
    order = np.lexsort((-degrees,) if scene.size is None else (-degrees, -scene.size))
    scene = replace(scene, label_mask=np.argsort(order) < _MAX_LABELS)
    return Figure(scene.title, render_svg(scene), scene)


def plot_run_graph(run: Run, node: int | None, hops: int, max_edges: int | None) -> Figure:
    """Return the graph of `run`, or the nodes within `hops` of `node`, with at most `max_edges` edges."""
    scene, weights = _build_weighted_scene(run)
    data, total_count = run.data, scene.num_edges
    degrees = np.bincount(scene.edge_index.ravel(), minlength=scene.num_nodes)
    is_shown, edge_hops = np.ones(scene.num_nodes, dtype=bool), np.zeros(scene.num_edges)
    if node is not None:
        # In a directed graph the neighbourhood is the receptive field, so edges are followed backward.
        adjacency = build_adjacency(scene.edge_index, scene.num_nodes)
        if scene.directed:
            adjacency = sparse.csr_array(
                (np.ones(scene.num_edges), tuple(scene.edge_index[::-1])), adjacency.shape
            )
        distances = dijkstra(adjacency, indices=node, unweighted=True, limit=hops)
        is_shown, edge_hops = np.isfinite(distances), distances[scene.edge_index].sum(axis=0)
        total_count = int(np.isfinite(edge_hops).sum())
        title = f"{scene.title}: within {format_count(hops, 'hop')} of {format_node(data, node)}"
        scene = replace(scene, title=title, size=np.where(np.arange(scene.num_nodes) == node, 1.6, 1))

    # Nearer edges come first, so that a filtered neighbourhood stays connected.
    order = np.lexsort((-degrees[scene.edge_index].min(axis=0), -weights, edge_hops))
    is_kept = np.argsort(order) < (total_count if max_edges is None else min(total_count, max_edges))
    if is_kept.sum() < total_count:
        scene = replace(scene, title=f"{scene.title} ({is_kept.sum():,} of {total_count:,} edges)")
        is_shown = np.isin(np.arange(scene.num_nodes), scene.edge_index[:, is_kept])
    if not (is_shown.all() and is_kept.all()):
        scene = replace(scene, layout_edge_index=None).extract_subgraph(np.flatnonzero(is_shown), is_kept)
    return render_figure(scene, None if node is None else data.ids[node])


def _build_weighted_scene(run: Run) -> tuple[Scene, np.ndarray]:
    """Return the scene of the learned graph, or else of the message-passing graph, and its edge weights."""
    snapshot, data = run.get_snapshot(), run.data
    scene, weights = build_graph_scene(run, snapshot), data.edge_weights
    if run.spec.model_info.learns_graph:
        table, ids = build_edge_table(run, snapshot), pd.Index(data.ids)
        # The table points from a row to its neighbours. Messages, and the arrows, point the other way.
        edge_index = np.stack([ids.get_indexer(table["target"]), ids.get_indexer(table["source"])])
        weights = table["weight"].to_numpy()
        scene = replace(
            scene,
            title="Learned graph",
            edge_index=edge_index,
            layout_edge_index=None,
            directed=True,
            edge_color=None,
            edge_dashed=None,
            legend=[entry for entry in scene.legend if entry.marker != "dashed"],
        )
    if weights is None:
        return scene, np.ones(scene.num_edges)
    widths = 0.4 + 2.6 * weights / (weights.max(initial=0) or 1)
    legend = [*scene.legend, LegendEntry("width: edge weight", marker="line")]
    return replace(scene, edge_width=widths, legend=legend), weights
