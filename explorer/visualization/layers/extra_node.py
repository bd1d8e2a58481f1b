"""Adds a node that is not in the data set to a scene: a new node, or the remainder of a hub's neighbours."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from explorer.visualization.scene import Scene, fill_default

_CANDIDATE_RADII = np.array([0.15, 0.22, 0.3, 0.4, 0.55])  # as fractions of the scene's extent
_CANDIDATE_ANGLE_COUNT = 36
_SUFFICIENT_CLEARANCE = 0.14  # as a fraction of the scene's extent
_RADIUS_PENALTY = 0.1


def append_node(scene: Scene, name: str, click_id: str, size: float, ring_color: int = -1) -> Scene:
    """Return `scene` with a last node that has no position yet. A click on it selects `click_id`."""

    def append_value(values: np.ndarray | None, value: float) -> np.ndarray | None:
        return None if values is None else np.append(values, [value])

    return replace(
        scene,
        ids=[*scene.ids, click_id],
        names=[*scene.display_names, name],
        fill=append_value(scene.fill, -1),
        ring=append_value(scene.ring, ring_color),
        size=append_value(fill_default(scene.size, 1, scene.num_nodes), size),
        opacity=append_value(scene.opacity, 1),
        square_mask=append_value(scene.square_mask, False),
        cross_mask=append_value(scene.cross_mask, False),
        label_mask=append_value(scene.label_mask, True),
        tooltip_fields=[
            field._replace(values=np.append(field.values, [np.nan if field.categories is None else -1]))
            for field in scene.tooltip_fields
        ],
    )


def append_remainder_node(scene: Scene, hub: int, count: int, value: float = math.nan) -> Scene:
    """Add one node for `count` neighbours of `hub`, with a dashed edge that is labelled with `value`."""
    edge = np.array([[scene.num_nodes], [hub]])

    def append_value(values: np.ndarray | None, default: float, added_value: float) -> np.ndarray:
        return np.append(fill_default(values, default, scene.num_edges), [added_value])

    return replace(
        append_node(scene, f"{count:,} more", scene.ids[hub], 1.3),
        edge_index=np.hstack([scene.edge_index, edge]),
        edge_color=append_value(scene.edge_color, -1, -1),
        edge_width=append_value(scene.edge_width, 1, 3),
        edge_opacity=append_value(scene.edge_opacity, 0.5, 0.9),
        edge_dashed=append_value(scene.edge_dashed, False, True),
        edge_value=append_value(scene.edge_value, math.nan, value),
        edge_wave=None if scene.edge_wave is None else append_value(scene.edge_wave, -1, -1),
    )


def find_free_position(positions: np.ndarray, anchor: np.ndarray) -> np.ndarray:
    """Return a point near `anchor` that is as far as necessary from all of `positions`."""
    extent = np.ptp(positions, axis=0).max() or 1
    angles = np.linspace(0, 2 * np.pi, _CANDIDATE_ANGLE_COUNT, endpoint=False) - 0.7
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    radii = _CANDIDATE_RADII.repeat(len(directions))
    candidates = anchor + extent * radii[:, None] * np.tile(directions, (len(_CANDIDATE_RADII), 1))
    clearances = KDTree(positions).query(candidates)[0] / extent
    scores = np.minimum(clearances, _SUFFICIENT_CLEARANCE) - _RADIUS_PENALTY * radii
    return candidates[scores.argmax()]
