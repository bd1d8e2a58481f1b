"""Steps 1 to 4 for one sub-module, in chunks of rows, so that no N × N matrix is stored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from explorer.models.glgnn.steps import FAR_HOPS, append_labels, keep_top_k, score_pairs, select_features
from explorer.models.graph import Features
from explorer.models.sparse import SparseMatrix

SCORE_CHUNK_SIZE = 500_000


class TopK(NamedTuple):
    """The selected neighbours of some rows. Each tensor is [rows, k]."""

    neighbors: Tensor
    scores: Tensor  # without the hop term
    hops: Tensor


class Similarity:
    """softmax_row(X̃ X̃ᵀ + Y Yᵀ): the score without its hop term, between query rows and N reference rows."""

    label_weight = 1.0  # the coefficient of Y Yᵀ
    excludes_self = False  # whether a row is barred from its top k

    def __init__(self, x: Features, selection: Tensor) -> None:
        self.selection, self.num_rows = selection, x.shape[0]
        self.reference = self.embed_rows(x, selection)

    @staticmethod
    def embed_rows(x: Features, selection: Tensor) -> Features:
        """Return X̃. A dense result omits the dropped features."""
        selected = select_features(x, selection)
        return selected if isinstance(selected, SparseMatrix) else selected[:, selection != 0]

    def split_rows(self, rows: Tensor) -> Sequence[Tensor]:
        """Split `rows` into chunks of about `SCORE_CHUNK_SIZE` scores."""
        return rows.split(max(64, SCORE_CHUNK_SIZE // self.num_rows))

    def score_rows(self, rows: Tensor, labels: Tensor | None = None) -> Tensor:
        """Return [len(rows), N] for these reference rows. `labels` is Y in training, else None."""
        label_factors = None if labels is None else (labels[rows], labels.T)
        return self._score_queries(self.reference[rows], label_factors)

    def select_for_new_rows(self, new_x: Features, k: int) -> TopK:
        """Return each new row's top `k` reference rows. New rows have no label and no previous edges."""
        queries = self.embed_rows(new_x, self.selection)
        chunks = self.split_rows(torch.arange(queries.shape[0]))
        results = [self._score_queries(queries[chunk]).topk(k) for chunk in chunks]
        neighbors = torch.cat([result.indices for result in results])
        scores = torch.cat([result.values for result in results])
        return TopK(neighbors, scores, torch.full_like(neighbors, FAR_HOPS))

    def _score_queries(self, queries: Features, label_factors: tuple[Tensor, Tensor] | None = None) -> Tensor:
        scores = self._compute_feature_term(queries)
        if label_factors is not None:
            scores = scores.addmm(*label_factors, alpha=self.label_weight)
        return self._normalize_scores(scores)

    def _compute_feature_term(self, queries: Features) -> Tensor:
        if isinstance(queries, SparseMatrix):
            return (self.reference @ queries.to_dense().T).T.contiguous()
        assert isinstance(self.reference, Tensor)
        return queries @ self.reference.T

    def _normalize_scores(self, scores: Tensor) -> Tensor:
        return scores.softmax(1)


def compute_hop_distances(previous_adj: sparse.csr_array, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distances from `rows` in the previous graph, and the flat indices of those within 2 hops.

    The distances are [len(rows), N]. Row i of `previous_adj` lists the sources of row i's messages.
    The distance from a row to itself is `FAR_HOPS`.
    """
    one_hop = previous_adj[rows.numpy()]
    hops = np.full(one_hop.shape, FAR_HOPS, dtype=np.uint8)
    row_offsets = np.arange(len(rows)) * one_hop.shape[1]

    def get_flat_indices(adj: sparse.csr_array) -> np.ndarray:
        row_counts = np.diff(adj.indptr)
        return row_offsets.repeat(row_counts) + adj.indices

    one_hop_indices, two_hop_indices = get_flat_indices(one_hop), get_flat_indices(one_hop @ previous_adj)
    flat_hops = hops.reshape(-1)
    flat_hops[two_hop_indices] = 2
    flat_hops[one_hop_indices] = 1
    flat_hops[row_offsets + rows.numpy()] = FAR_HOPS
    near_indices = np.append(one_hop_indices, two_hop_indices)
    return torch.from_numpy(hops), torch.from_numpy(near_indices)


def select_top_k(
    similarity: Similarity,
    previous_adj: sparse.csr_array,
    hop_weights: Tensor,
    k: int,
    train_labels: Tensor | None = None,
) -> TopK:
    """Run steps 3 and 4 for every row or, given `train_labels`, for the training rows with the label term."""
    rows, labels = torch.arange(similarity.num_rows), None
    if train_labels is not None:
        rows, labels = rows[train_labels >= 0], append_labels(train_labels)
    # Subtracting V_o from every score preserves the ranking, so only the pairs within 2 hops need updating.
    hop_bonus, results = hop_weights - hop_weights[-1], []
    for chunk in similarity.split_rows(rows):
        scores = similarity.score_rows(chunk, labels)
        hops, near_indices = compute_hop_distances(previous_adj, chunk)
        scores.put_(near_indices, score_pairs(scores.take(near_indices), hops.take(near_indices), hop_bonus))
        if similarity.excludes_self:
            scores[torch.arange(len(chunk)), chunk] = -torch.inf
        neighbors = keep_top_k(scores, k)
        hops = hops.gather(1, neighbors)
        results.append((neighbors, score_pairs(scores.gather(1, neighbors), hops, -hop_bonus), hops))
    return TopK(*(torch.cat(chunks) for chunks in zip(*results, strict=True)))
