"""The request for an explanation and its result, as NumPy arrays."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from explorer.data.edges import encode_edges

# The keys are public: they are values of `method` and of the URL parameter `show_explainer`.
METHOD_LABELS = {"integrated_gradients": "Integrated gradients", "gnnexplainer": "GNNExplainer"}
DEFAULT_METHOD = "integrated_gradients"
DEFAULT_TOP_K = 5


class ExplanationRequest(NamedTuple):
    rows: tuple[int, ...]  # one node, one graph of a collection, or the two nodes of a link
    class_index: int | None = None  # None selects the predicted class, and is required without classes
    method: str = DEFAULT_METHOD
    top_k: int = DEFAULT_TOP_K  # the number of edges that the fidelity removes or keeps


class Fidelity(NamedTuple):
    """The class's probability, the link's score or the predicted number, from three runs of the model."""

    prediction: float
    without_top_edges: float
    only_top_edges: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Attributions:
    """The edges are those that the model masks, usually the receptive field, by descending magnitude."""

    request: ExplanationRequest
    class_index: int | None  # of the explained class
    fidelity: Fidelity
    is_directed: bool  # otherwise an edge appears once, in the direction of its stronger message
    edge_index: np.ndarray = field(repr=False)  # [2, num_edges] as (source, target)
    edge_values: np.ndarray = field(repr=False)  # [num_edges]
    top_edges: np.ndarray = field(repr=False)  # up to `request.top_k` indices into the edges
    feature_values: np.ndarray = field(repr=False)  # [num_features]
    # For each node of an explained graph of a collection, by integrated gradients; otherwise None.
    node_values: np.ndarray | None = field(default=None, repr=False)


def merge_messages(
    edge_index: np.ndarray, values: np.ndarray, is_directed: bool, reduce: np.ufunc = np.add
) -> tuple[np.ndarray, np.ndarray]:
    """Reduce the `values` of each edge's messages. Return the edges and totals by descending magnitude."""
    order = np.argsort(-np.abs(values), kind="stable")
    edge_index, values = edge_index[:, order], values[order]
    codes = encode_pairs(edge_index, is_directed)
    _, strongest, inverse = np.unique(codes, return_index=True, return_inverse=True)
    totals = np.zeros(len(strongest))
    reduce.at(totals, inverse, values)
    order = np.argsort(-np.abs(totals), kind="stable")
    return edge_index[:, strongest[order]], totals[order]


def encode_pairs(edge_index: np.ndarray, is_directed: bool) -> np.ndarray:
    """Return one code per pair. Unless `is_directed`, both directions have the same code."""
    return encode_edges(edge_index if is_directed else np.sort(edge_index, axis=0))
