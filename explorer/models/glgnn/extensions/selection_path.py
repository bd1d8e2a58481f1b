"""Trains the selection vector by projected gradient descent along a regularisation path.

    J(s) = loss(s) + Σ_c (λ a_c + κ_c) ‖s_c‖ + ½ γ ‖s − prior‖²,   0 ≤ s ≤ 1

s_c holds column c's weights in all sub-modules, so ‖s_c‖ is a (sparse) group lasso penalty. λ is zero during
a warm-up, and then rises geometrically until one column is left. The projection onto s ≥ 0 produces exact
zeros. `selection_loss` defines the loss, and `selector` sets a, κ, γ and the prior.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from explorer.config.glgnn import MAX_SPARSITY, MIN_SPARSITY
from explorer.models.glgnn.extensions.labeled_rows import LabeledRows
from explorer.models.glgnn.extensions.selection_loss import SelectionLoss
from explorer.models.optimizer import Adam

NUM_QUERIES, NUM_REFERENCES = 128, 384  # per step, so that a step's cost does not depend on the row count
GROUP_RATIO = 0.7  # the remainder is a plain L1 penalty, which lets sub-modules keep different columns
MIN_PROTECTED_WEIGHT = 0.05
TEMPERATURE_LR, MLP_LR, MLP_WEIGHT_DECAY = 0.07, 0.02, 0.01


@dataclass(frozen=True, kw_only=True)
class Penalty:
    """The terms of J besides the loss, and the constraints on s. Masks and weights are [num_columns]."""

    adaptive_weights: Tensor  # a
    irrelevance_weights: Tensor  # κ
    prior: Tensor  # [M, num_columns]
    prior_strength: float  # γ
    associated_mask: Tensor  # stays above zero during the warm-up
    protected_mask: Tensor  # stays above zero after the warm-up too
    allowed_mask: Tensor  # false for constant and excluded columns


class SelectionPath(nn.Module):
    step: Tensor
    importance: Tensor  # [num_columns]: the number of steps survived, with the weight as a tie-breaker

    def __init__(
        self,
        initial_selection: Tensor,
        feature_column_index: Tensor,
        out_channels: int,
        lr: float,
        num_warmup_steps: int,
        num_ramp_steps: int,
    ) -> None:
        super().__init__()
        self.feature_column_index = feature_column_index
        self.num_warmup_steps, self.num_ramp_steps = num_warmup_steps, num_ramp_steps
        self.selection = nn.Parameter(initial_selection.clone())
        self.loss = loss = SelectionLoss(len(initial_selection), len(feature_column_index), out_channels)
        self.register_buffer("step", torch.tensor(0))
        self.register_buffer("importance", torch.zeros(initial_selection.shape[1]))
        # The path takes several steps per epoch, so it has a separate optimiser, whose state is in buffers.
        groups: list[dict[str, Any]] = [
            {"params": [self.selection], "lr": lr},
            {"params": [loss.log_temperature], "lr": TEMPERATURE_LR},
            {"params": [loss.w0, loss.w1, loss.w_skip], "weight_decay": MLP_WEIGHT_DECAY},
            {"params": [loss.b0, loss.b1]},
        ]
        self.optimizer = Adam(groups, MLP_LR, 0.0, None)
        self.moments = nn.Module()
        for index, tensor in enumerate(tensor for state in self.optimizer.state.values() for tensor in state):
            self.moments.register_buffer(str(index), tensor)

    @property
    def ramp_step(self) -> int:
        """The number of steps since the end of the warm-up; negative before that."""
        return int(self.step) - self.num_warmup_steps

    @property
    def sparsity(self) -> float:
        """λ at the current step."""
        if self.ramp_step <= 0:
            return 0.0
        return MIN_SPARSITY * (MAX_SPARSITY / MIN_SPARSITY) ** (self.ramp_step / self.num_ramp_steps)

    @property
    def num_kept(self) -> int:
        return int(self.selection.any(0).sum())

    def compute_objective(self, rows: LabeledRows, target_variance: float, penalty: Penalty) -> Tensor:
        """Return J(s) on a mini-batch of `rows`. Dividing by `target_variance` makes the loss unitless."""
        s = self.selection
        feature_weights = s.index_select(1, self.feature_column_index)
        loss = self.loss(feature_weights, torch.from_numpy(rows.x), rows.targets, rows.weights, NUM_QUERIES)
        group_norms = (len(s) * s.square().sum(0) + 1e-12).sqrt()
        column_norms = GROUP_RATIO * group_norms + (1 - GROUP_RATIO) * s.sum(0)
        l1_weights = self.sparsity * penalty.adaptive_weights + penalty.irrelevance_weights
        shrinkage = penalty.prior_strength / 2 * (s - penalty.prior).square().sum()
        return loss / max(target_variance, 1e-6) + l1_weights @ column_norms + shrinkage

    @torch.no_grad()
    def take_step(self, train: LabeledRows, penalty: Penalty, generator: np.random.Generator) -> None:
        self.step += 1
        s, previous = self.selection, self.selection.clone()
        rows = train.take_rows(generator.choice(len(train), min(len(train), NUM_REFERENCES), replace=False))
        with torch.enable_grad():
            self.compute_objective(rows, train.target_variance, penalty).backward()
        self.optimizer.step()

        protected_mask = penalty.protected_mask | (penalty.associated_mask & (self.ramp_step <= 0))
        s.clamp_(min=0).mul_(penalty.allowed_mask & (previous.any(0) | protected_mask))
        # The temperature can absorb the scale of s. Unless that scale is fixed, s shrinks without selecting.
        largest = s.amax(1, keepdim=True)
        rescaled = torch.where(largest > 0, s / largest, previous * penalty.allowed_mask)
        s.copy_(rescaled.clamp(min=MIN_PROTECTED_WEIGHT * protected_mask))
        column_weights = s.amax(0)
        self.importance += (column_weights > 0) + 0.1 * column_weights

    @torch.no_grad()
    def predict(self, queries: LabeledRows, references: LabeledRows) -> Tensor:
        """Return the mean of all sub-modules' votes and MLP outputs, [len(queries), out_channels]."""
        feature_weights = self.selection.index_select(1, self.feature_column_index)
        x, reference_x = torch.from_numpy(queries.x), torch.from_numpy(references.x)
        predictions = self.loss.predict(
            feature_weights, x, reference_x, references.targets, references.weights, leave_one_out=False
        )
        return torch.cat(predictions).mean(0)
