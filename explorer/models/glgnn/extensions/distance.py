"""Scores by Euclidean distance, as an alternative to the softmax of dot products."""

import numpy as np
import torch
from torch import Tensor

from explorer.models.glgnn.features import normalize_l2, to_matrix
from explorer.models.glgnn.scoring import Similarity
from explorer.models.graph import Features
from explorer.models.sparse import SparseMatrix
from explorer.neighbors import compute_candidate_products

KTH_NEIGHBOR_LOGIT = 2.0  # the temperature gives a typical row's k-th neighbour minus this feature term
MAX_MARGIN_RATIO = 3.0  # caps the distance scale, in margins between the k-th neighbour and the mean row


class DistanceSimilarity(Similarity):
    """−½ ‖x̃_i − x̃_j‖² / temperature + ¼ Y Yᵀ. Sparse rows are L2-normalised, giving the cosine distance."""

    label_weight = 0.25
    excludes_self = True  # every row is its own nearest neighbour

    def __init__(self, x: Features, selection: Tensor, k: int) -> None:
        super().__init__(x, selection)
        self._augmented_reference: Tensor | None = None
        if isinstance(self.reference, Tensor):
            self._augmented_reference = _augment_rows(self.reference, is_reference=True).T.contiguous()
        self.temperature = 1.0  # the estimate below needs unscaled distances
        self.temperature = self._estimate_temperature(k)

    @staticmethod
    def embed_rows(x: Features, selection: Tensor) -> Features:
        selected = Similarity.embed_rows(x, selection)
        return normalize_l2(selected) if isinstance(selected, SparseMatrix) else selected

    def score_candidates(self, candidates: np.ndarray) -> Tensor:
        """Return the feature term between each row and its `candidates`, both [N, num_candidates]."""
        if isinstance(self.reference, SparseMatrix):
            matrix = to_matrix(self.reference)
            products = compute_candidate_products(matrix, matrix, candidates) - 1
        else:
            queries, reference = (_augment_rows(self.reference, flag).numpy() for flag in (False, True))
            products = compute_candidate_products(queries, reference, candidates)
        return torch.from_numpy(products).div_(self.temperature)

    def _estimate_temperature(self, k: int) -> float:
        sample = torch.arange(0, self.num_rows, self.num_rows // 64 + 1)
        distances = -self.score_rows(sample).detach()
        kth_distance = distances.topk(min(k + 1, self.num_rows), largest=False).values[:, -1].mean()
        # Distances concentrate in high dimensions, where only the margin to the mean distance is informative.
        scale = min(float(kth_distance), MAX_MARGIN_RATIO * float(distances.mean() - kth_distance))
        # If most rows have k exact duplicates, `kth_distance` is zero or rounding error.
        return max(scale, 1e-3 * float(distances.mean()), 1e-6) / KTH_NEIGHBOR_LOGIT

    def _compute_feature_term(self, queries: Features) -> Tensor:
        if isinstance(queries, SparseMatrix):  # for unit vectors, −½ ‖x − y‖² = x · y − 1
            return super()._compute_feature_term(queries).sub_(1).div_(self.temperature)
        assert self._augmented_reference is not None
        return _augment_rows(queries, is_reference=False) / self.temperature @ self._augmented_reference

    def _normalize_scores(self, scores: Tensor) -> Tensor:
        return scores  # `LearnedGraphs` applies a softmax over the top k only


def _augment_rows(x: Tensor, is_reference: bool) -> Tensor:
    """Append two columns, so that one product gives [x, −½‖x‖², 1] · [y, 1, −½‖y‖²] = −½ ‖x − y‖²."""
    columns = [-x.square().sum(1, keepdim=True) / 2, torch.ones(len(x), 1)]
    return torch.cat([x, *(columns[::-1] if is_reference else columns)], dim=1)
