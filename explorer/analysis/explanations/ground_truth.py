"""Scores edge rankings against the planted motifs of a generated graph."""

import numpy as np

from explorer.analysis.explanations.records import Attributions, encode_pairs
from explorer.data.dataset import TEST
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.metrics import compute_auroc


def find_motif_nodes(data: PreprocessedDataset, split: int = TEST) -> np.ndarray:
    """Return the nodes of `split` that are in a motif."""
    nodes = data.get_split_indices(split)
    return nodes[:0] if data.node_motif_index is None else nodes[data.node_motif_index[nodes] >= 0]


def get_motif_edge_mask(data: PreprocessedDataset, node: int, edge_index: np.ndarray) -> np.ndarray | None:
    """Return which edges of `edge_index` belong to the motif of `node`, or None if it is in no motif."""
    motif_index = data.node_motif_index
    if motif_index is None or motif_index[node] < 0:
        return None
    is_motif_edge = (motif_index[data.edge_index] == motif_index[node]).all(axis=0) & ~data.noise_edge_mask
    motif_codes = encode_pairs(data.edge_index[:, is_motif_edge], is_directed=False)
    return np.isin(encode_pairs(edge_index, is_directed=False), motif_codes)


def compute_motif_auroc(
    data: PreprocessedDataset, node: int, edge_index: np.ndarray, values: np.ndarray
) -> float:
    """Return the AUROC of |`values`| for the motif of `node`; NaN if all edges or none are in the motif."""
    is_motif_edge = get_motif_edge_mask(data, node, edge_index)
    return np.nan if is_motif_edge is None else compute_auroc(np.abs(values), is_motif_edge)


def score_attributions(data: PreprocessedDataset, attributions: Attributions) -> float:
    """Return `compute_motif_auroc` for the explanation of a node.

    Edges with no attribution are not scored unless they are in the motif: they would inflate the result.
    """
    node, edge_index, values = attributions.request.rows[0], attributions.edge_index, attributions.edge_values
    if (is_motif_edge := get_motif_edge_mask(data, node, edge_index)) is None:
        return np.nan
    is_scored = is_motif_edge | (values != 0)
    return compute_auroc(np.abs(values[is_scored]), is_motif_edge[is_scored])
