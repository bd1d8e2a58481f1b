"""Embeddings and attention coefficients of the whole graph, for export."""

from typing import TYPE_CHECKING

import numpy as np

from explorer.analysis.coefficients import to_edge_index
from explorer.data.edges import decode_edges, encode_edges
from explorer.models.activations import filter_attention

if TYPE_CHECKING:
    from explorer.training.context import ModelContext


def compute_embeddings(context: ModelContext) -> np.ndarray:
    """Return the last layer's input, one row per node or graph. A one-layer model gives its outputs."""
    outputs, trace = context.evaluate()
    return (trace[-2].output if len(trace) > 1 else outputs).numpy()


def compute_all_attention(context: ModelContext) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the edges that any layer attends to, by target, and each layer's attention [num_edges, heads].

    An edge that a layer lacks, such as a self-loop, has zero attention there.
    """
    layers = filter_attention(context.evaluate()[1])
    layer_codes = [encode_edges(to_edge_index(layer.adj.structure)[::-1]) for layer in layers]
    codes = np.unique(np.concatenate(layer_codes))
    tables = [np.zeros((len(codes), layer.attention.shape[1]), dtype=np.float32) for layer in layers]
    for table, layer, edge_codes in zip(tables, layers, layer_codes, strict=True):
        table[codes.searchsorted(edge_codes)] = layer.attention.numpy()
    return decode_edges(codes)[::-1], tables
