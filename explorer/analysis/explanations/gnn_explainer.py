"""Runs PyG's GNNExplainer (Ying et al., 2019) on a function of a feature mask and an edge mask."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import SimpleConv

from explorer.models.seeding import seed_torch

# GNNExplainer draws its initial edge logits with a variance of 2 / num_nodes. This keeps them near zero.
_NUM_PROXY_NODES = 200


class _MaskProxy(nn.Module):
    """Presents `compute_score` to PyG as a model on a star graph with all-ones features.

    PyG applies its masks to the features and to the star's messages, which therefore equal the masks.
    """

    def __init__(self, compute_score: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.compute_score, self.star = compute_score, SimpleConv()

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        size = (1, edge_index.shape[1])
        edge_mask = self.star((torch.ones(1, 1), None), edge_index, size=size)[:, 0]
        return self.compute_score(x[0], edge_mask).reshape(1)


def learn_masks(
    compute_score: Callable[[Tensor, Tensor], Tensor],
    num_features: int,
    num_edges: int,
    is_regression: bool,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the feature mask and the edge mask, in [0, 1], with PyG's default hyperparameters.

    `compute_score(feature_mask, edge_mask)` is a log-odds, which the masks maximise, or a regression output,
    which they preserve. The binary cross-entropy of a class's log-odds equals the multiclass cross-entropy.
    """
    x = torch.ones(_NUM_PROXY_NODES, num_features)
    edge_index = torch.stack([torch.zeros(num_edges, dtype=torch.long), torch.arange(num_edges)])
    with torch.no_grad():
        target = compute_score(x[0], torch.ones(num_edges)).reshape(1) if is_regression else torch.ones(1)
    mode = "regression" if is_regression else "binary_classification"
    explainer = Explainer(
        _MaskProxy(compute_score),
        GNNExplainer(),
        explanation_type="phenomenon",
        model_config={"mode": mode, "task_level": "graph", "return_type": "raw"},
        node_mask_type="common_attributes",
        edge_mask_type="object" if num_edges else None,
    )
    with seed_torch(seed):
        explanation = explainer(x, edge_index, target=target)
    edge_mask = explanation.edge_mask if num_edges else torch.zeros(0)
    return explanation.node_mask[0].double().numpy(), edge_mask.double().numpy()
