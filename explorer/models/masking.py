"""A trained model as a differentiable function of an edge mask and a feature mask, for explanations.

As in `torch_geometric.explain`, an edge mask multiplies each message before the aggregation. Degrees,
attention coefficients and self-loops are not masked.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from explorer.models.graph import Features
from explorer.models.sparse import SparseMatrix

MAX_BATCHED_VALUES = 200_000  # input and hidden values per mask; above this, batching saves no time

type EdgeFilter = Callable[[Tensor], Tensor]  # edge_index [2, num_edges] → a boolean mask of the kept edges


class MaskedForward(NamedTuple):
    """`compute_outputs(feature_mask, edge_mask)` returns [len(rows), out_channels] for the requested rows.

    `feature_mask` is [num_features], shared by all nodes. `edge_mask` has one entry per column of
    `edge_index`. Masks of ones give the model's own outputs.
    """

    edge_index: np.ndarray  # [2, num_masked_edges] as (source, target), in the full graph's node indices
    compute_outputs: Callable[[Tensor, Tensor], Tensor]
    is_directed: bool = False  # if true, (u, v) and (v, u) are two edges even on undirected input data
    # Optional, and faster on a small receptive field: the same function of masks with a leading batch axis.
    compute_batch_outputs: Callable[[Tensor, Tensor], Tensor] | None = None

    def apply_masks(self, feature_masks: Tensor, edge_masks: Tensor) -> Tensor:
        """Return [batch_size, len(rows), out_channels] for masks with a leading batch axis."""
        if self.compute_batch_outputs is not None:
            return self.compute_batch_outputs(feature_masks, edge_masks)
        return torch.stack(list(map(self.compute_outputs, feature_masks, edge_masks, strict=True)))


class EdgeMaskIndex:
    """Maps messages, which may repeat across layers and include self-loops, to the distinct masked edges."""

    def __init__(self, messages: Tensor) -> None:
        """`messages` is [2, num_messages] as (source, target)."""
        pairs = messages.numpy()
        is_masked = pairs[0] != pairs[1]
        shape = (int(pairs.max(initial=0)) + 1,) * 2
        codes = np.ravel_multi_index(tuple(pairs[:, is_masked]), shape)
        codes, inverse = np.unique(codes, return_inverse=True)
        self.edge_index = np.stack(np.unravel_index(codes, shape))
        indices = np.full(len(is_masked), len(codes))
        indices[is_masked] = inverse
        self._indices = torch.from_numpy(indices)

    def expand_mask(self, edge_mask: Tensor) -> Tensor:
        """Map [num_masked_edges, …] to [num_messages, …]. A self-loop gets 1."""
        return torch.cat([edge_mask, edge_mask.new_ones(1, *edge_mask.shape[1:])]).index_select(
            0, self._indices
        )


def mask_features(x: Features, feature_masks: Tensor) -> Features:
    """Return row i of `x` times mask c of `feature_masks`, [count, num_features], in row i × count + c."""
    if isinstance(x, Tensor):
        return (x[:, None] * feature_masks).flatten(0, 1)
    count = len(feature_masks)
    copies = x[torch.arange(x.shape[0]).repeat_interleave(count)]
    mask_indices = copies.structure.row_indices % count * x.shape[1] + copies.structure.indices
    return SparseMatrix(
        copies.structure, copies.values * feature_masks.flatten().index_select(0, mask_indices)
    )
