"""The five steps of a GL-GNN sub-module, one function each.

1. select_features   X̃ = X ⊙ s
2. append_labels     X̃' = [X̃ ‖ Y]
3. score_pairs       R = softmax_row(X̃' X̃'ᵀ) + Σ_λ V_λ H^λ + V_o H̃
4. keep_top_k        A = the k largest entries of each row of R
5. update_features   Z = softmax(Â ReLU(Â X̃ W₀ + b₀) W₁ + b₁)
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from explorer.models.base import OptionalGenerator, apply_dropout, multiply_weights
from explorer.models.graph import Features, scale_columns
from explorer.models.sparse import SparseMatrix, compute_symmetric_scales

# Pairs at 1 and 2 hops have a weight each (K = 2). All farther pairs get this distance, and the weight V_o.
FAR_HOPS = 3


def select_features(x: Features, selection: Tensor) -> Features:
    """Step 1: X̃ = X ⊙ s, for `x` [N, num_features] and `selection` [num_features]."""
    return scale_columns(x, selection)


def append_labels(train_labels: Tensor) -> Tensor:
    """Step 2: return the Y of X̃' = [X̃ ‖ Y], [N, num_classes]. A label of −1 gives a zero row.

    Y is not concatenated, because X̃' X̃'ᵀ = X̃ X̃ᵀ + Y Yᵀ and Y must never be an input of the GCN.
    """
    return one_hot(train_labels + 1)[:, 1:].float()


def score_pairs(similarities: Tensor, hops: Tensor, hop_weights: Tensor) -> Tensor:
    """Step 3: R = softmax_row(X̃' X̃'ᵀ) + Σ_λ V_λ H^λ + V_o H̃, for any set of pairs.

    Args:
        similarities: The first summand, from `scoring.Similarity`.
        hops: Each pair's distance in the previous graph, from 1 to `FAR_HOPS`; shaped like `similarities`.
        hop_weights: V₁, V₂ and V_o.
    """
    return similarities + hop_weights.take(hops.long() - 1)


def keep_top_k(scores: Tensor, k: int) -> Tensor:
    """Step 4: return the indices of the `k` largest `scores` of each row in descending order, [rows, k]."""
    num_rows, num_columns = scores.shape
    chunk_size = int((num_columns / k) ** 0.5)
    if chunk_size < 6:
        return scores.topk(k).indices
    # A row's top k lie in the k chunks with the largest maxima, and maxima are cheaper than `topk`.
    num_chunks = num_columns // chunk_size
    chunk_maxima = scores[:, : chunk_size * num_chunks].unflatten(1, (chunk_size, num_chunks)).amax(1)
    best_chunks = chunk_maxima.topk(k, sorted=False).indices
    candidates = (best_chunks[:, None] + num_chunks * torch.arange(chunk_size)[:, None]).flatten(1)
    remainder = torch.arange(chunk_size * num_chunks, num_columns).expand(num_rows, -1)
    candidates = torch.cat([candidates, remainder], dim=1)
    return candidates.gather(1, scores.gather(1, candidates).topk(k).indices)


def update_features(
    aggregated: Tensor,
    weights: GCNWeights,
    propagate: Callable[[Tensor], Tensor],
    dropout: float,
    generator: OptionalGenerator,
) -> tuple[Tensor, Tensor]:
    """Step 5: a two-layer GCN on the learned graph, for all sub-modules at once.

    Args:
        aggregated: Â X̃ W₀, [M, N, hidden_channels], which is overwritten.
        propagate: The second layer's multiplication by Â.

    Returns:
        Z before its softmax, [M, N, out_channels], and H, [M, N, hidden_channels].
    """
    # H = ReLU(Â X̃ W₀ + b₀)
    hidden = aggregated.add_(weights.b0).relu_()
    # Z = Â H W₁ + b₁
    logits = propagate(multiply_weights(apply_dropout(hidden, dropout, generator), weights.w1)) + weights.b1
    return logits, hidden


def build_normalized_adj(edge_index: Tensor, edge_weight: Tensor, num_nodes: int) -> SparseMatrix:
    """Return Â = D^-½ (A + I) D^-½, with D_ii = 1 + Σ_j A_ij. An edge (j, i) is the entry A_ij."""
    edge_index = torch.cat([edge_index, torch.arange(num_nodes).expand(2, -1)], dim=1)
    edge_weight = torch.cat([edge_weight, torch.ones(num_nodes)])
    source, target = edge_index
    source_scale, target_scale = compute_symmetric_scales(source, target, edge_weight, num_nodes)
    return SparseMatrix.from_edges(edge_index, edge_weight * (source_scale * target_scale), num_nodes)


class GCNWeights(nn.Module):
    """W₀, b₀, W₁ and b₁ of step 5, stacked over the sub-modules."""

    def __init__(self, num_modules: int, in_channels: int, hidden_channels: int, out_channels: int) -> None:
        super().__init__()
        self.w0 = _init_glorot(num_modules, in_channels, hidden_channels)
        self.b0 = nn.Parameter(torch.zeros(num_modules, 1, hidden_channels))
        self.w1 = _init_glorot(num_modules, hidden_channels, out_channels)
        self.b1 = nn.Parameter(torch.zeros(num_modules, 1, out_channels))


def _init_glorot(num_modules: int, in_channels: int, out_channels: int) -> nn.Parameter:
    bound = (6 / (in_channels + out_channels)) ** 0.5
    return nn.Parameter((2 * torch.rand(num_modules, in_channels, out_channels) - 1) * bound)
