"""Attributes a whole-graph prediction to the graph's nodes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from torch import Tensor

from explorer.analysis.explanations.integrated_gradients import integrate_gradients
from explorer.data.graph_types import extract_graph
from explorer.training.context import ModelContext, build_graph


def attribute_nodes(
    context: ModelContext, graph_index: int, compute_scores: Callable[[Tensor], Tensor]
) -> np.ndarray:
    """Return the integrated gradients of a mask that multiplies all features of each node of one graph.

    `compute_scores` maps raw outputs, [1, 1, out_channels], to the explained quantity, [1].
    """
    data = extract_graph(context.data, graph_index)
    graph = build_graph(replace(data, features=data.features.toarray() if data.is_sparse else data.features))
    features = graph.features
    assert isinstance(features, Tensor)

    def compute_masked_scores(masks: Tensor) -> Tensor:
        return compute_scores(context.model(graph.with_features(features * masks.T))[None])

    return integrate_gradients(compute_masked_scores, data.num_nodes)
