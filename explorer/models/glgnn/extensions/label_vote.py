"""One step of label propagation on the learned graph, added to each sub-module's output.

    Z_i += β Σ_j A_ij (y_j − ȳ) / (Σ_j A_ij + ε),  over the neighbours j ≠ i that are training rows

A is always the label-free graph. A row never votes for itself, so β is trained on leave-one-out votes.
"""

import torch
from torch import Tensor, nn

from explorer.models.glgnn.features import encode_labels
from explorer.models.sparse import CSRStructure, SparseMatrix

SMOOTHING = 0.5  # ε, which shrinks the vote of a row with few labelled neighbours


class LabelVote(nn.Module):
    labels: Tensor  # [N]: the class index or standardised target of each training row, and NaN elsewhere

    def __init__(self, num_modules: int, num_nodes: int, out_channels: int) -> None:
        super().__init__()
        self.out_channels = out_channels
        self.scale = nn.Parameter(torch.full((num_modules, 1, 1), 1.0 if out_channels > 1 else 0.5))  # β
        self.register_buffer("labels", torch.full((num_nodes,), torch.nan))

    def compute_votes(
        self, neighbors: Tensor, neighbor_weights: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """Return the votes before β, [M, num_rows, out_channels], from arrays of [M, num_rows, k].

        `mask` multiplies the normalised weights. It is the only argument that gets a gradient.
        """
        num_modules, num_rows, k = neighbors.shape
        is_labeled = ~self.labels.isnan()
        targets = encode_labels(self.labels.nan_to_num(), self.out_channels)
        centered = (targets - targets[is_labeled].mean(0)) * is_labeled[:, None]
        sources = neighbors.long()
        weights = neighbor_weights.detach() * (
            is_labeled[sources] & (sources != torch.arange(num_rows)[:, None])
        )
        weights = weights / (weights.sum(2, keepdim=True) + SMOOTHING)
        if mask is not None:
            weights = weights * mask
        structure = CSRStructure(
            k * torch.arange(num_modules * num_rows + 1), sources.flatten(), len(self.labels)
        )
        return (SparseMatrix(structure, weights.flatten()) @ centered).unflatten(0, (num_modules, num_rows))
