"""Steps 3 and 4 on a bounded number of candidates per row, so that their cost is linear in the rows.

A row's candidates are its approximate nearest neighbours, and samples of the rows at one and two hops in the
previous graph. A candidate that is in neither sample counts as far. Neighbours of neighbours are often near
(Dong et al., 2011), so the recall improves from one iteration to the next.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from explorer.models.glgnn.extensions.distance import DistanceSimilarity
from explorer.models.glgnn.features import to_matrix
from explorer.models.glgnn.scoring import TopK
from explorer.models.glgnn.steps import FAR_HOPS, keep_top_k, score_pairs
from explorer.neighbors import MAX_EXACT_ROWS, find_candidates

NEAREST_PER_NEIGHBOR = 2  # above 1, because the label and hop terms reorder the nearest rows
ONE_HOP_PER_NEIGHBOR = 2  # above 1, for the input edges
MAX_TWO_HOP_CANDIDATES = 64
NUM_PROBES = 6
MAX_EXACT_TWO_HOP_PATHS = MAX_EXACT_ROWS**2


class ScoredCandidates(NamedTuple):
    """Each tensor is [N, num_candidates]. A row itself and any repeated candidate have the score −∞."""

    rows: Tensor
    scores: Tensor  # the feature term
    hops: Tensor

    def select_top_k(self, hop_weights: Tensor, k: int, train_labels: Tensor | None = None) -> TopK:
        """Return the top k of every row or, given `train_labels`, of the training rows with their labels."""
        candidates, scores, hops = self
        if train_labels is not None:
            train_rows = (train_labels >= 0).nonzero()[:, 0]
            candidates, scores, hops = (tensor.index_select(0, train_rows) for tensor in self)
            has_same_label = train_labels.take(candidates) == train_labels[train_rows, None]
            scores = scores.add(has_same_label, alpha=DistanceSimilarity.label_weight)
        indices = keep_top_k(score_pairs(scores, hops, hop_weights), k)
        return TopK(*(tensor.gather(1, indices) for tensor in (candidates, scores, hops)))


def is_too_large_for_all_pairs(previous_adj: sparse.csr_array) -> bool:
    """Whether there are too many rows, or hubs make too many two-hop paths, for `scoring.select_top_k`."""
    degrees = np.diff(previous_adj.indptr)
    return len(degrees) > MAX_EXACT_ROWS or degrees[previous_adj.indices].sum() > MAX_EXACT_TWO_HOP_PATHS


def score_candidates(
    similarity: DistanceSimilarity, previous_adj: sparse.csr_array, k: int, seed: int
) -> ScoredCandidates:
    num_rows, rng = similarity.num_rows, np.random.default_rng(seed)
    num_nearest = min(NEAREST_PER_NEIGHBOR * k + 1, num_rows)
    nearest = find_candidates(to_matrix(similarity.reference), num_nearest, NUM_PROBES, seed)
    one_hop = _sample_neighbors(previous_adj, ONE_HOP_PER_NEIGHBOR * k, rng)
    width = one_hop.shape[1]
    first, second = np.divmod(rng.permutation(width**2)[:MAX_TWO_HOP_CANDIDATES], max(width, 1))
    two_hop = one_hop.take(one_hop[:, first] * width + second)

    # One sort groups the copies of a candidate, with the one at the fewest hops first.
    blocks = [4 * one_hop + 1, 4 * two_hop + 2, 4 * nearest + FAR_HOPS]
    keys = np.concatenate(blocks, axis=1, dtype=np.int32)
    keys.sort(axis=1)
    rows, hops = (keys >> 2).astype(np.int64), (keys & 3).astype(np.uint8)
    is_invalid = rows == np.arange(num_rows)[:, None]
    is_invalid[:, 1:] |= rows[:, 1:] == rows[:, :-1]
    scores = similarity.score_candidates(rows).masked_fill_(torch.from_numpy(is_invalid), -torch.inf)
    return ScoredCandidates(torch.from_numpy(rows), scores, torch.from_numpy(hops))


def _sample_neighbors(adj: sparse.csr_array, max_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return up to `max_count` evenly spaced entries of each row. A short row repeats its entries.

    A row without entries lists itself, which adds no candidate that is not already nearer.
    """
    degrees = np.diff(adj.indptr)[:, None]
    count = min(max_count, int(degrees.max()))
    starts = rng.integers(2**30, size=degrees.shape)
    offsets = (starts + np.arange(count) * np.maximum(degrees // max(count, 1), 1)) % np.maximum(degrees, 1)
    neighbors = adj.indices.take(adj.indptr[:-1, None] + offsets, mode="clip")
    return np.where(degrees > 0, neighbors, np.arange(len(degrees))[:, None])
