"""Attributes one prediction to edges and features, and measures the fidelity of the top edges."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from explorer.analysis.explanations.integrated_gradients import integrate_gradients
from explorer.analysis.explanations.node_attributions import attribute_nodes
from explorer.analysis.explanations.records import (
    DEFAULT_METHOD,
    Attributions,
    ExplanationRequest,
    Fidelity,
    encode_pairs,
    merge_messages,
)
from explorer.training.classification_metrics import predict_classes
from explorer.training.context import ModelContext
from explorer.training.metrics import compute_link_logits
from explorer.training.tasks.links import normalize_link_outputs

_BATCH_SIZE = 12
_LINK_PAIR = np.array([[0], [1]])


class _Objective(NamedTuple):
    """The explained quantity."""

    # The raw outputs, [batch_size, len(rows), out_channels] → log-odds or standardised numbers, [batch_size]
    compute_scores: Callable[[Tensor], Tensor]
    compute_prediction: Callable[[Tensor], float]  # all raw outputs → the value that users see
    class_index: int | None = None
    scale: float = 1  # converts the score to the label's unit


def explain_request(context: ModelContext, request: ExplanationRequest) -> Attributions:
    """Explain the model in `context`. The result depends only on its weights, its seed and `request`."""
    outputs, _ = context.evaluate()
    objective = _build_objective(context, request, outputs)
    forward = context.model.build_masked_forward(context.graph, torch.tensor(request.rows))
    num_features, num_edges = context.graph.features.shape[1], forward.edge_index.shape[1]
    is_regression = context.spec.task_info.is_regression

    def compute_scores(feature_masks: Tensor, edge_masks: Tensor) -> Tensor:
        return objective.compute_scores(forward.apply_masks(feature_masks, edge_masks))

    node_values = None
    with torch.enable_grad():
        if request.method == DEFAULT_METHOD:
            batch_size = 1 if forward.compute_batch_outputs is None else _BATCH_SIZE
            feature_values = integrate_gradients(
                lambda masks: compute_scores(masks, torch.ones(len(masks), num_edges)),
                num_features,
                batch_size,
            )
            values = integrate_gradients(
                lambda masks: compute_scores(torch.ones(len(masks), num_features), masks),
                num_edges,
                batch_size,
            )
            feature_values, values = objective.scale * feature_values, objective.scale * values
            if context.spec.task_info.is_graph_level:
                node_values = objective.scale * attribute_nodes(
                    context, request.rows[0], objective.compute_scores
                )
        else:
            from explorer.analysis.explanations.gnn_explainer import learn_masks

            seed = context.spec.seed
            feature_values, values = learn_masks(
                lambda feature_mask, edge_mask: compute_scores(feature_mask[None], edge_mask[None]),
                num_features,
                num_edges,
                is_regression,
                seed,
            )

    is_directed = forward.is_directed or context.data.directed
    reduce = np.add if request.method == DEFAULT_METHOD else np.maximum
    edge_index, edge_values = merge_messages(forward.edge_index, values, is_directed, reduce)
    # A number has no favoured direction. A class or a link is explained by the edges that support it.
    top_edges = np.flatnonzero(edge_values != 0 if is_regression else edge_values > 0)[: request.top_k]
    without_top, only_top = predict_edge_ablations(context, edge_index[:, top_edges], is_directed)
    return Attributions(
        request=request,
        class_index=objective.class_index,
        fidelity=Fidelity(*map(objective.compute_prediction, (outputs, without_top, only_top))),
        is_directed=is_directed,
        edge_index=edge_index,
        edge_values=edge_values,
        top_edges=top_edges,
        feature_values=feature_values,
        node_values=node_values,
    )


def predict_edge_ablations(
    context: ModelContext, edge_index: np.ndarray, is_directed: bool
) -> tuple[Tensor, Tensor]:
    """Return all raw outputs with the edges in `edge_index` deleted, and with every other edge deleted."""
    codes = encode_pairs(edge_index, is_directed)

    def is_listed(pairs: Tensor) -> Tensor:
        return torch.from_numpy(np.isin(encode_pairs(pairs.numpy(), is_directed), codes))

    with torch.no_grad():
        without_edges = context.model.predict_on_edges(context.graph, lambda pairs: ~is_listed(pairs))
        return without_edges, context.model.predict_on_edges(context.graph, is_listed)


def _build_objective(context: ModelContext, request: ExplanationRequest, outputs: Tensor) -> _Objective:
    task, task_info, row = context.task, context.spec.task_info, request.rows[0]
    if task_info.predicts_links:
        mean = outputs[:, :-1].mean(0)  # stays fixed under the masks, like the degrees

        def compute_logits(pair_outputs: Tensor) -> Tensor:
            endpoint_outputs = normalize_link_outputs(pair_outputs.flatten(0, 1), context.spec, mean)
            pairs = _LINK_PAIR + 2 * np.arange(len(pair_outputs))
            return compute_link_logits(endpoint_outputs, pairs)

        def compute_link_score(all_outputs: Tensor) -> float:
            pair_outputs = torch.from_numpy(task.postprocess(all_outputs)[list(request.rows)])
            return float(compute_link_logits(pair_outputs, _LINK_PAIR).sigmoid())

        return _Objective(compute_logits, compute_link_score)
    if task_info.is_regression:
        scale = np.diff(task.postprocess(torch.tensor([[0.0], [1.0]]))[:, 0]).item()
        return _Objective(
            lambda row_outputs: row_outputs[:, 0, 0],
            lambda all_outputs: float(task.postprocess(all_outputs)[row, 0]),
            scale=scale,
        )
    class_index = request.class_index
    if class_index is None:
        class_index = int(predict_classes(task.postprocess(outputs)[row], task.threshold))
    other_classes = torch.tensor([index for index in range(outputs.shape[1]) if index != class_index])
    return _Objective(
        lambda row_outputs: (
            row_outputs[:, 0, class_index] - row_outputs[:, 0].index_select(1, other_classes).logsumexp(1)
        ),
        lambda all_outputs: float(task.postprocess(all_outputs)[row, class_index]),
        class_index,
    )
