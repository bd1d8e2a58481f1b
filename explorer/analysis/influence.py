"""Gradient × input attribution of one node's prediction to the features of every node."""

from typing import TYPE_CHECKING

import numpy as np

from explorer.config import InputError

if TYPE_CHECKING:
    from explorer.models.graph import Features
    from explorer.training.context import ModelContext


def compute_influence(context: ModelContext, node: int) -> np.ndarray:
    """Return [num_nodes]: each node's fraction of Σ |feature × gradient| for the largest output of `node`.

    The gradient is taken on the whole graph, so the zeros outside the receptive field are computed, not set.
    """
    import torch

    features, model = context.graph.features, context.model

    def to_feature_matrix(values: torch.Tensor) -> Features:
        return values if isinstance(features, torch.Tensor) else features.with_values(values)

    values = (features if isinstance(features, torch.Tensor) else features.values).clone().requires_grad_()
    with torch.enable_grad():
        outputs = model(context.graph.with_features(to_feature_matrix(values)))
        if not outputs.requires_grad:
            label = context.spec.model_info.label
            raise InputError(f"Influence needs gradients, but {label} is not differentiable in its features.")
        [gradient] = torch.autograd.grad(outputs[node].max(), values, materialize_grads=True)
    attributions = to_feature_matrix((gradient * values.detach()).abs())
    node_totals = (attributions @ torch.ones(features.shape[1], 1)).numpy()[:, 0]
    return node_totals / (node_totals.sum() or 1)
