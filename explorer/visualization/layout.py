"""Deterministic graph layout: pivot MDS, refined by a force-directed simulation."""

from functools import lru_cache

import numpy as np
from scipy.sparse.csgraph import shortest_path

from explorer.data.edges import build_adjacency, to_undirected

_NUM_PIVOTS = 24
_REPULSION_SAMPLE_SIZE = 192


def compute_layout(edge_index: np.ndarray, num_nodes: int, num_steps: int = 120) -> np.ndarray:
    """Return positions of shape [num_nodes, 2]. The same edges always give the same positions."""
    return _compute_cached_layout(edge_index.astype(np.int32).tobytes(), num_nodes, num_steps)


@lru_cache(maxsize=64)
def _compute_cached_layout(edge_bytes: bytes, num_nodes: int, num_steps: int) -> np.ndarray:
    edge_index = to_undirected(np.frombuffer(edge_bytes, dtype=np.int32))
    positions = _compute_pivot_mds(edge_index, num_nodes)
    return refine_layout(positions, edge_index, num_steps, max_displacement=0.08)


def refine_layout(
    positions: np.ndarray, edge_index: np.ndarray, num_steps: int, max_displacement: float
) -> np.ndarray:
    """Run a force-directed simulation from `positions`, and return the new positions.

    Edges attract, nodes repel, and gravity keeps the connected components together. One step moves a node
    by at most `max_displacement`, a limit that decays linearly over the steps.
    """
    num_nodes, rng = len(positions), np.random.default_rng(0)
    adjacency = build_adjacency(edge_index, num_nodes)
    degree = adjacency.sum(axis=1)[:, None]
    mass = np.sqrt(degree + 1)
    stiffness = 5 * num_nodes**0.25 / float(np.sqrt(degree.mean() + 1))
    points, velocity = positions.astype(np.float32), np.float32(0)
    for temperature in np.linspace(1, 0.05, num_steps, dtype=np.float32):
        # Repulsion is estimated from a sample of nodes, which keeps a step linear in the graph's size.
        sample = rng.permutation(num_nodes)[:_REPULSION_SAMPLE_SIZE]
        sample_points, sample_mass = points[sample], mass[sample]
        squared_norms = (points**2).sum(axis=1, keepdims=True)
        # kernel[i, j] = 1 / (‖pᵢ − pⱼ‖² + ε), computed in place.
        kernel = points @ (-2 * sample_points.T)
        kernel += squared_norms + np.float32(0.1 / num_nodes)
        kernel += squared_norms[sample].T
        np.reciprocal(kernel, out=kernel)
        moments = kernel @ np.hstack([sample_points * sample_mass, sample_mass]) / sample_mass.sum()
        repulsion = points * moments[:, 2:] - moments[:, :2]
        attraction = adjacency @ points - degree * points
        force = mass * (repulsion - points) + stiffness * attraction  # −points is the gravity
        velocity = np.float32(0.6) * velocity + force / (stiffness * degree + 4 * mass)
        speed = np.linalg.norm(velocity, axis=1, keepdims=True)
        velocity *= np.minimum(1, max_displacement * temperature / (speed + np.float32(1e-9)))
        points = points + velocity
    return points


def _compute_pivot_mds(edge_index: np.ndarray, num_nodes: int) -> np.ndarray:
    """Return classical MDS of the hop distances to a few pivot nodes (Brandes and Pich, 2006)."""
    rng = np.random.default_rng(0)
    pivots = rng.permutation(num_nodes)[:_NUM_PIVOTS]
    hops = shortest_path(build_adjacency(edge_index, num_nodes), unweighted=True, indices=pivots).T
    is_reachable = np.isfinite(hops)
    squared = np.where(is_reachable, hops, hops[is_reachable].mean()) ** 2
    centered = squared - squared.mean(axis=0) - squared.mean(axis=1, keepdims=True) + squared.mean()
    points = rng.normal(0, 0.02, (num_nodes, 2))  # jitter separates nodes with identical distances
    components = np.linalg.svd(centered, full_matrices=False)[0][:, :2]
    points[:, : components.shape[1]] += components * np.sqrt(num_nodes) / 2.5
    return points


def align_procrustes(points: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return `points` rotated or reflected to best match `reference` (orthogonal Procrustes)."""
    u, _, vh = np.linalg.svd(points.astype(np.float64).T @ reference)
    return (points @ (u @ vh)).astype(np.float32)
