"""Weights the learned graph against the input graph, by how well each propagates the training labels."""

from torch import Tensor

from explorer.models.glgnn.extensions.label_propagation import score_label_propagation

MAX_LEARNED_WEIGHT = 5.0  # of a row's k learned edges together; a self-loop or an input edge has weight 1
DEAD_BAND = 2 / 3, 4  # between these score ratios, neither graph is preferred


def compute_graph_weight_ratio(
    learned_edge_index: Tensor, input_edge_index: Tensor, num_nodes: int, rows: Tensor, labels: Tensor
) -> float:
    """Return more than 1 if the learned graph is clearly better, less if the input graph is, and else 1."""
    learned_score, input_score = (
        score_label_propagation(edge_index, num_nodes, rows, labels) ** 2 + 0.02
        for edge_index in (learned_edge_index, input_edge_index)
    )
    ratio = learned_score / input_score
    return ratio / min(max(ratio, DEAD_BAND[0]), DEAD_BAND[1])


def get_learned_weight(graph_weight_ratio: float | None) -> float:
    """Return the total weight of a row's learned edges. The ratio is None if no input edges are kept."""
    return MAX_LEARNED_WEIGHT if graph_weight_ratio is None else min(graph_weight_ratio, MAX_LEARNED_WEIGHT)


def reweight_input_edges(edge_confidence: Tensor, graph_weight_ratio: float) -> Tensor:
    """Return the weights of the input edges.

    Below a ratio of 1 the input graph is more reliable than the features that `edge_confidence` comes from,
    so the weights tend to 1. Above it, they are scaled down.
    """
    return edge_confidence ** min(1, graph_weight_ratio) / max(1, graph_weight_ratio)
