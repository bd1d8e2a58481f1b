"""Operations on edge indices.

The canonical form is int64 [2, num_edges] as (source, target), with each edge once and no self-loops, sorted
lexicographically. In an undirected graph, source < target.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from explorer.data.dataset import Dataset


def orient_edges(pairs: np.ndarray, directed: bool) -> np.ndarray:
    """Return `pairs` [2, n] unchanged if `directed`, and otherwise with the lower index first."""
    return pairs if directed else np.sort(pairs, axis=0)


def canonicalize_edges(pairs: np.ndarray, directed: bool) -> np.ndarray:
    """Return node `pairs` [2, n] in canonical form, without self-loops or duplicates."""
    edge_index = orient_edges(np.asarray(pairs, dtype=np.int64).reshape(2, -1), directed)
    codes = encode_edges(edge_index)[edge_index[0] != edge_index[1]]
    return decode_edges(np.unique(codes))


def to_undirected(pairs: np.ndarray) -> np.ndarray:
    return canonicalize_edges(pairs, directed=False)


def find_edge_indices(dataset: Dataset, pairs: np.ndarray) -> np.ndarray:
    """Return the column of `dataset.edge_index` for each of `pairs` [2, n], or -1 if it is not an edge."""
    edge_codes, codes = encode_edges(dataset.edge_index), encode_edges(orient_edges(pairs, dataset.directed))
    return np.where(np.isin(codes, edge_codes), edge_codes.searchsorted(codes), -1)


def repeat_edge_values(dataset: Dataset, values: np.ndarray) -> np.ndarray:
    """Expand `values` [num_edges, ...] to one row per column of `dataset.message_edge_index`."""
    return values if dataset.directed else np.concatenate([values, values])


def merge_reverse_edges(
    edge_index: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Return the undirected edges, the larger weight of each, and each input edge's index among them."""
    codes, merged_indices = np.unique(encode_edges(np.sort(edge_index, axis=0)), return_inverse=True)
    if weights is None:
        return decode_edges(codes), None, merged_indices
    merged_weights: np.ndarray = np.zeros(len(codes), dtype=weights.dtype)
    np.maximum.at(merged_weights, merged_indices, weights)
    return decode_edges(codes), merged_weights, merged_indices


def average_edge_values(values: np.ndarray, merged_indices: np.ndarray) -> np.ndarray:
    """Return the float32 mean of the rows of `values` [n, width] that share an index in `merged_indices`."""
    counts: np.ndarray = np.bincount(merged_indices)
    sums: np.ndarray = np.zeros((len(counts), values.shape[1]))
    np.add.at(sums, merged_indices, values)
    return (sums / counts[:, None]).astype(np.float32)


def encode_edges(edge_index: np.ndarray) -> np.ndarray:
    """Return one int64 code per edge, for set operations. Codes sort in the edges' lexicographic order."""
    return (edge_index[0].astype(np.int64) << 32) | edge_index[1]


def decode_edges(codes: np.ndarray) -> np.ndarray:
    sources, targets = codes >> 32, codes & 0xFFFFFFFF
    return np.stack([sources, targets])


def build_adjacency(
    edge_index: np.ndarray, num_nodes: int, weights: np.ndarray | None = None, *, directed: bool = False
) -> sparse.csr_array:
    """Return [num_nodes, num_nodes], whose row i lists the sources of node i. `weights` defaults to ones."""
    values = np.ones(edge_index.shape[1], dtype=np.float32) if weights is None else weights
    matrix = sparse.csr_array((values, tuple(edge_index.astype(np.int32))), shape=(num_nodes, num_nodes))
    return (matrix.T if directed else matrix + matrix.T).tocsr()


def sample_pairs(
    num_nodes: int, count: int, rng: np.random.Generator, node_sides: np.ndarray | None = None
) -> np.ndarray:
    """Return [2, count] uniformly random nodes. With `node_sides`, row i holds only nodes of side i."""
    if node_sides is None:
        return rng.integers(num_nodes, size=(2, count))
    side_nodes = [np.flatnonzero(node_sides == side) for side in (0, 1)]
    return np.stack([rng.choice(nodes, count) for nodes in side_nodes])


def sample_non_edges(
    edge_index: np.ndarray,
    num_nodes: int,
    count: int,
    rng: np.random.Generator,
    *,
    directed: bool = False,
    node_sides: np.ndarray | None = None,
) -> np.ndarray:
    """Return `count` distinct node pairs absent from `edge_index`, in random order, or all if fewer exist.

    With `node_sides`, each pair joins the two sides of a bipartite graph.
    """
    if node_sides is None:
        pair_count = num_nodes * (num_nodes - 1) // (1 if directed else 2)
    else:
        pair_count = int((node_sides == 0).sum()) * int((node_sides == 1).sum())
    count = max(0, min(count, pair_count - edge_index.shape[1]))
    edge_codes = encode_edges(edge_index)
    sampled_codes = np.zeros(0, dtype=np.int64)
    while len(sampled_codes) < count:
        candidates = canonicalize_edges(sample_pairs(num_nodes, 2 * count + 1000, rng, node_sides), directed)
        new_codes = np.setdiff1d(encode_edges(candidates), edge_codes, assume_unique=True)
        sampled_codes = np.union1d(sampled_codes, new_codes)
    return decode_edges(rng.permutation(sampled_codes)[:count])


def rewire_edges(
    edge_index: np.ndarray, rng: np.random.Generator, round_count: int = 20, *, directed: bool = False
) -> np.ndarray:
    """Randomize the edges by degree-preserving double-edge swaps: a–b and c–d become a–d and c–b."""
    swap_count = edge_index.shape[1] // 2
    for _ in range(round_count):
        order = rng.permutation(edge_index.shape[1])
        edge_index = edge_index[:, order] if directed else rng.permuted(edge_index[:, order], axis=0)
        targets = np.roll(edge_index[1, : 2 * swap_count], swap_count)
        swapped = np.stack([edge_index[0, : 2 * swap_count], targets])
        proposed_codes = encode_edges(orient_edges(swapped, directed))
        current_codes = encode_edges(orient_edges(edge_index, directed))
        all_codes = np.append(proposed_codes, current_codes)
        codes, counts = np.unique(all_codes, return_counts=True)
        # A swap is accepted only if neither of its two edges is a duplicate or a self-loop.
        is_unique = counts[np.searchsorted(codes, proposed_codes)] == 1
        is_valid = is_unique & (swapped[0] != swapped[1])
        is_partner_valid = np.roll(is_valid, swap_count)
        accepted = np.flatnonzero(is_valid & is_partner_valid)
        edge_index[:, accepted] = swapped[:, accepted]
    return canonicalize_edges(edge_index, directed)
