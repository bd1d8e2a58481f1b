"""The loss that trains the selection vector s.

The GCN cannot train s, because its first weight matrix undoes any scaling of the features. Two
predictors without that freedom are used instead, both on X̃ = X ⊙ s:

- a soft nearest-neighbour vote, as in neighbourhood components analysis (NCA; Goldberger et al., 2004),
  ŷ_i = Σ_{j≠i} softmax_j(−½ τ ‖x̃_i − x̃_j‖² / ‖s‖) y_j, which finds interactions;
- a small MLP with weight decay, which finds weak additive effects.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

HIDDEN_CHANNELS = 32
INITIAL_TEMPERATURE = 3.0


class Predictions(NamedTuple):
    """Class probabilities or standardised numbers, [M, num_queries, out_channels] each."""

    vote: Tensor
    mlp: Tensor


class SelectionLoss(nn.Module):
    def __init__(self, num_modules: int, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.log_temperature = nn.Parameter(torch.full((num_modules, 1), math.log(INITIAL_TEMPERATURE)))
        self.w0 = nn.Parameter(torch.randn(num_modules, in_channels, HIDDEN_CHANNELS) / in_channels**0.5)
        self.b0 = nn.Parameter(torch.zeros(num_modules, 1, HIDDEN_CHANNELS))
        self.w1 = nn.Parameter(torch.randn(num_modules, HIDDEN_CHANNELS, out_channels) / HIDDEN_CHANNELS**0.5)
        self.b1 = nn.Parameter(torch.zeros(num_modules, 1, out_channels))
        self.w_skip = nn.Parameter(torch.zeros(num_modules, in_channels, out_channels))

    def predict(
        self,
        feature_weights: Tensor,
        queries: Tensor,
        references: Tensor,
        reference_targets: Tensor,
        reference_weights: Tensor,
        *,
        leave_one_out: bool,
    ) -> Predictions:
        """Predict the targets of `queries` under `feature_weights` of shape [M, in_channels].

        With `leave_one_out`, the queries are the first rows of `references` and do not vote for themselves.
        """
        w0: Tensor = self.w0
        w_skip: Tensor = self.w_skip
        active = feature_weights.detach().any(0).nonzero()[:, 0]
        if 2 * len(active) < feature_weights.shape[1]:  # a zero weight contributes nothing, so skip it
            feature_weights, queries, references, w0, w_skip = (
                tensor.index_select(1, active)
                for tensor in (feature_weights, queries, references, w0, w_skip)
            )
        norms = feature_weights.detach().norm(dim=1, keepdim=True).clamp(min=1e-3)
        metric = feature_weights.square() * self.log_temperature.exp() / norms
        # −½‖q − r‖² = q·r − ½‖r‖² − ½‖q‖², and the last term is constant within a softmax.
        offsets = reference_weights.log() - 0.5 * metric @ references.square().T
        logits = (queries * metric[:, None]) @ references.T + offsets[:, None]
        if leave_one_out:
            logits = logits - 1e9 * torch.eye(len(queries), len(references))
        selected = queries * feature_weights[:, None]
        outputs = (selected @ w0 + self.b0).relu() @ self.w1 + selected @ w_skip + self.b1
        if outputs.shape[2] > 1:
            outputs = outputs.mT.softmax(1).mT  # torch's softmax is slow along a short last axis
        return Predictions(logits.softmax(2) @ reference_targets, outputs)

    def forward(
        self, feature_weights: Tensor, x: Tensor, targets: Tensor, row_weights: Tensor, num_queries: int
    ) -> Tensor:
        """Return the leave-one-out loss on the first `num_queries` rows of `x`, summed over sub-modules."""
        vote, mlp = self.predict(
            feature_weights, x[:num_queries], x, targets, row_weights, leave_one_out=True
        )
        expected = targets[:num_queries]
        vote_loss = compute_squared_errors(vote, expected)
        if targets.shape[1] > 1:
            # NCA's own objective rewards a sharp vote, which is what reveals interactions such as parity.
            vote_loss = (vote_loss + 1 - (vote * expected).sum(2)) / 2
        row_losses = (vote_loss + compute_squared_errors(mlp, expected)).sum(0) / 2
        return (row_losses * row_weights[:num_queries]).mean()


def compute_squared_errors(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return each row's squared error; for one-hot `targets` this is the Brier score."""
    return (predictions - targets).square().sum(-1)
