"""Propagation of the training labels without features, used to evaluate graphs and to test columns."""

import torch
from torch import Tensor

from explorer.models.glgnn.steps import build_normalized_adj

NUM_HOPS = 6
DECAY = 0.8  # per hop
NUM_FOLDS = 5


def propagate_labels(
    edge_index: Tensor, num_nodes: int, rows: Tensor, labels: Tensor, seed_mask: Tensor
) -> Tensor:
    """Return the weighted mean of the centred labels that reach each node, or zero where none does.

    Args:
        rows: The labelled nodes.
        labels: [len(rows), channels].
        seed_mask: [len(rows), num_trials], with 1 for each label that a trial propagates.

    Returns:
        [num_nodes, num_trials, channels].
    """
    adj = build_normalized_adj(edge_index, torch.ones(edge_index.shape[1]), num_nodes)
    means = seed_mask.T @ labels / seed_mask.sum(0).clamp(min=1)[:, None]
    # An extra channel of ones accumulates the denominator of the weighted mean.
    signals = torch.cat([labels[:, None] - means, torch.ones(*seed_mask.shape, 1)], dim=2)
    signals = signals * seed_mask[:, :, None]
    propagated = seeds = torch.zeros(num_nodes, signals[0].numel()).index_copy(0, rows, signals.flatten(1))
    for _ in range(NUM_HOPS):
        propagated = seeds.add(adj @ propagated, alpha=DECAY)
    propagated = propagated.unflatten(1, signals.shape[1:])
    return propagated[:, :, :-1] / propagated[:, :, -1:].clamp(min=1e-20)


def score_label_propagation(edge_index: Tensor, num_nodes: int, rows: Tensor, labels: Tensor) -> float:
    """Return the cross-validated correlation of propagated and true `labels`, or 0 if it is negative."""
    fold_index = torch.arange(len(rows)) % NUM_FOLDS
    seed_mask = (fold_index[:, None] != torch.arange(NUM_FOLDS)).float()
    predictions = propagate_labels(edge_index, num_nodes, rows, labels, seed_mask)[rows, fold_index]
    centered_labels = labels - labels.mean(0)
    return max(0, float(torch.cosine_similarity(predictions.flatten(), centered_labels.flatten(), dim=0)))
