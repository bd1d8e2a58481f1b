"""Tests whether attention explains: ranks edges by it and by integrated gradients, and compares the two."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from explorer.analysis.explanations.ground_truth import (
    compute_motif_auroc,
    find_motif_nodes,
    score_attributions,
)
from explorer.analysis.explanations.records import DEFAULT_TOP_K, ExplanationRequest, merge_messages
from explorer.models.activations import GATActivations, ModuleAttention

if TYPE_CHECKING:
    from explorer.training.context import ModelContext

MAX_NODES = 20

type LayerAttention = tuple[
    np.ndarray, np.ndarray
]  # (source, target) [2, num_messages], and α [num_messages]


class RankingScores(NamedTuple):
    """Means over test nodes in a motif."""

    auroc: float
    probability_drop: float  # of the predicted class, after deleting the top edges


def compare_edge_rankings(context: ModelContext) -> dict[str, RankingScores]:
    """Return the scores of "attribution", "attention" and "uniform", which is attention set to 1 / degree."""
    from explorer.analysis.explanations.explainer import explain_request, predict_edge_ablations

    data, layers, uniform_layers = context.data, [], []
    for layer in context.evaluate()[1]:
        if not isinstance(layer, GATActivations | ModuleAttention):
            continue
        structure = layer.adj.structure
        messages = np.stack([structure.indices.numpy(), structure.row_indices.numpy()])
        layers.append((messages, layer.attention.mean(1).numpy()))
        uniform_layers.append((messages, 1 / structure.row_counts.numpy()[messages[1]]))
    scores: dict[str, list[tuple[float, float]]] = {}
    for node in find_motif_nodes(data)[:MAX_NODES].tolist() if layers and data.classes else []:
        result = explain_request(context, ExplanationRequest((node,)))
        prediction, without_top_edges, _ = result.fidelity
        auroc = score_attributions(data, result)
        scores.setdefault("attribution", []).append((auroc, prediction - without_top_edges))
        for name, weights in (("attention", layers), ("uniform", uniform_layers)):
            edge_index, flows = compute_attention_flow(weights, node, data.num_nodes)
            outputs, _ = predict_edge_ablations(context, edge_index[:, :DEFAULT_TOP_K], is_directed=False)
            drop = prediction - context.task.postprocess(outputs)[node, result.class_index].item()
            scores.setdefault(name, []).append((compute_motif_auroc(data, node, edge_index, flows), drop))
    return {name: RankingScores(*np.nanmean(pairs, axis=0).tolist()) for name, pairs in scores.items()}


def compute_attention_flow(
    layers: list[LayerAttention], node: int, num_nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the undirected edges that reach `node`, by descending attention rollout.

    A path's weight is the product of its coefficients, and an edge gets the weights of the paths through it.
    """
    node_weights = (np.arange(num_nodes) == node).astype(float)
    all_messages, all_flows = [], []
    for (sources, targets), attention in reversed(layers):
        flows = attention * node_weights[targets]
        node_weights = np.bincount(sources, flows, num_nodes).astype(float)
        is_kept = (flows > 0) & (sources != targets)
        all_messages.append(np.stack([sources[is_kept], targets[is_kept]]))
        all_flows.append(flows[is_kept])
    return merge_messages(np.hstack(all_messages), np.concatenate(all_flows), is_directed=False)
