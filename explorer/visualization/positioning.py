"""Prepares a scene for drawing: crops it to the canvas's limits, and assigns node positions."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from explorer.data.edges import build_adjacency
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization.layout import align_procrustes, compute_layout
from explorer.visualization.scene import Scene

MAX_NODES, MAX_EDGES = 4000, 45_000


def is_too_large(scene: Scene) -> bool:
    return scene.num_nodes > MAX_NODES or scene.num_edges > MAX_EDGES


def position_scene(scene: Scene, center_id: str | None = None) -> Scene:
    """Return `scene` with positions. A scene that is too large is first cropped around `center_id`."""
    if is_too_large(scene):
        center = list(scene.ids).index(center_id) if center_id and center_id in scene.ids else None
        scene = _crop_scene(scene, center)
    if scene.positions is not None:
        return scene
    return replace(scene, positions=compute_layout(_get_layout_edges(scene), scene.num_nodes))


def track_positions(
    run: Run, snapshot: Snapshot, key: Hashable, update: Callable[[Snapshot, np.ndarray | None], np.ndarray]
) -> np.ndarray:
    """Return the positions at `snapshot`, where each snapshot's are `update(snapshot, previous_positions)`.

    The first snapshot receives None. The run caches every step under `key`.
    """
    positions = None
    for current in [*(earlier for earlier in run.snapshots if earlier.epoch < snapshot.epoch), snapshot]:
        cache_key = ("positions", key, current.epoch)
        positions = run.get_cached_array(cache_key, partial(update, current, positions))
    assert positions is not None
    return positions


def get_hidden_positions(run: Run, snapshot: Snapshot) -> np.ndarray:
    """Return the 2D projection of the last hidden layer, aligned so that it does not flip between epochs."""

    def align_snapshot(current: Snapshot, previous: np.ndarray | None) -> np.ndarray:
        return current.hidden_2d if previous is None else align_procrustes(current.hidden_2d, previous)

    return track_positions(run, snapshot, "hidden", align_snapshot)


def _get_layout_edges(scene: Scene) -> np.ndarray:
    return scene.edge_index if scene.layout_edge_index is None else scene.layout_edge_index


def _crop_scene(scene: Scene, center: int | None) -> Scene:
    """Keep nodes in breadth-first order from `center`, up to half of MAX_NODES and MAX_EDGES.

    `center` defaults to the node of highest degree. A scene without edges is sampled at random.
    """
    num_nodes, edge_index = scene.num_nodes, _get_layout_edges(scene)
    if center is None:
        center = int(np.bincount(edge_index.ravel(), minlength=num_nodes).argmax())
    if edge_index.size:
        adjacency = build_adjacency(edge_index, num_nodes)
        order = breadth_first_order(adjacency, center, return_predecessors=False)
        description = f"around {scene.display_names[center]}"
    else:
        shuffled = np.random.default_rng(0).permutation(num_nodes)
        order = np.append(center, shuffled[shuffled != center])
        description = "at random"
    rank = np.full(num_nodes, num_nodes)
    rank[order] = np.arange(len(order))
    # An edge enters the subgraph with the later of its two nodes.
    edge_ranks = np.sort(rank[scene.edge_index].max(axis=0, initial=0))
    kept_count = min(MAX_NODES // 2, len(order), *edge_ranks[MAX_EDGES // 2 :][:1])
    title = f"{scene.title}: {kept_count:,} of {num_nodes:,} shown, {description}"
    return replace(scene.extract_subgraph(np.sort(order[:kept_count])), title=title)
