"""Link prediction results: pair scores, suggested links, and neighbourhood-overlap baselines."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from explorer.analysis.full_graph import FullGraph, get_full_graph
from explorer.data.dataset import SPLIT_NAMES, TEST, VALIDATION
from explorer.data.edges import build_adjacency
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.metrics import LOGIT_SCALE, compute_link_logits, compute_pair_cosines
from explorer.training.records import Snapshot
from explorer.training.run import Run

SUGGESTIONS_PER_NODE = 10
_PAIR_CHUNK_SIZE = 1000  # bounds memory: a hub's adjacency row is copied for each of its pairs
_MAX_LOGITS_PER_CHUNK = 4_000_000


def compute_link_scores(outputs: np.ndarray, edge_index: np.ndarray) -> np.ndarray:
    """Return each pair's edge probability under the training prior of one non-edge per edge."""
    return expit(compute_link_logits(outputs, edge_index))


def compute_heuristic_scores(data: PreprocessedDataset, edge_index: np.ndarray) -> dict[str, np.ndarray]:
    """Return name → scores for the common-neighbours and Adamic-Adar baselines, on the training edges.

    Nodes on different sides of a bipartite graph have no common neighbour, so it has other baselines.
    """
    adjacency = build_adjacency(data.edge_index, data.num_nodes)
    if data.node_sides is not None:
        source_degree, target_degree = adjacency.sum(axis=1)[edge_index]
        path_counts = _count_three_hop_paths(adjacency, edge_index)
        return {"3-hop paths": path_counts, "degree product": source_degree * target_degree}
    counts, adamic_adar = _compute_overlap(adjacency, edge_index)
    return {"common neighbours": counts, "Adamic-Adar": adamic_adar}


def compute_link_baselines(data: PreprocessedDataset) -> dict[str, np.ndarray]:
    """Return `compute_heuristic_scores` for the test pairs."""
    return compute_heuristic_scores(data, data.held_out_pairs[TEST].edge_index)


def count_connecting_paths(graph: FullGraph, edge_index: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the name and the counts of the shortest paths that a pair of non-adjacent nodes can have.

    They are counted on the whole input graph. Held-out edges contribute, so this is not a valid baseline.
    """
    if graph.node_sides is not None:
        return "3-hop paths", _count_three_hop_paths(graph.input_adjacency, edge_index).astype(int)
    counts, _ = _compute_overlap(graph.input_adjacency, edge_index)
    return "common neighbours", counts.astype(int)


def _count_three_hop_paths(adjacency: sparse.csr_array, edge_index: np.ndarray) -> np.ndarray:
    """Return A³[u, v] for each pair (u, v). For an edge, this includes the walks that use it."""
    chunk_size = max(1, min(_PAIR_CHUNK_SIZE, _MAX_LOGITS_PER_CHUNK // adjacency.shape[0]))
    counts = []
    for sources, targets in np.split(edge_index, range(chunk_size, edge_index.shape[1], chunk_size), axis=1):
        unique_sources, source_rows = np.unique(sources, return_inverse=True)
        two_hop_counts = (adjacency[unique_sources] @ adjacency).toarray()
        pair_indices, neighbors = adjacency[targets].nonzero()
        path_counts = two_hop_counts[source_rows[pair_indices], neighbors]
        counts.append(np.bincount(pair_indices, path_counts, minlength=len(sources)))
    return np.concatenate(counts)


def _compute_overlap(adjacency: sparse.csr_array, edge_index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Σ 1 and Σ 1 / log(degree(w)) over the common neighbours w of each pair."""
    degree = adjacency.sum(axis=1)
    inverse_log_degree = 1 / np.log(np.maximum(degree, 2))
    weights = np.column_stack([np.ones(len(degree)), inverse_log_degree])
    chunks = np.split(edge_index, range(_PAIR_CHUNK_SIZE, edge_index.shape[1], _PAIR_CHUNK_SIZE), axis=1)
    sums = np.vstack(
        [adjacency[sources].multiply(adjacency[targets]) @ weights for sources, targets in chunks]
    )
    return sums[:, 0], sums[:, 1]


def suggest_links(graph: FullGraph, outputs: np.ndarray, nodes: int | np.ndarray, count: int) -> np.ndarray:
    """Return [2, num_pairs]: for each of `nodes` in turn, its `count` best-scored non-edges of `graph`.

    In a bipartite graph, only nodes of the other side are candidates.
    """
    node_indices: np.ndarray = np.atleast_1d(nodes)
    count = min(count, graph.num_nodes)
    chunk_size = max(1, _MAX_LOGITS_PER_CHUNK // graph.num_nodes)
    # For a fixed source u, `compute_link_logits` ranks the targets v by LOGIT_SCALE z_u · z_v + b_v.
    queries = LOGIT_SCALE * outputs[node_indices]
    queries[:, -1] = 1
    chunks = []
    for start in range(0, len(node_indices), chunk_size):
        sources = node_indices[start : start + chunk_size]
        logits = queries[start : start + chunk_size] @ outputs.T
        logits[graph.union_adjacency[sources].nonzero()] = -np.inf
        logits[np.arange(len(sources)), sources] = -np.inf
        if graph.node_sides is not None:
            logits[graph.node_sides[sources, None] + graph.node_sides != 1] = -np.inf
        targets = np.argpartition(logits, -count, axis=1)[:, -count:]
        rows, columns = np.isfinite(np.take_along_axis(logits, targets, axis=1)).nonzero()
        pairs = np.stack([sources[rows], targets[rows, columns]])
        order = np.lexsort((pairs[1], -compute_link_logits(outputs, pairs), rows))
        chunks.append(pairs[:, order])
    return np.hstack(chunks)


def build_suggestion_table(run: Run, snapshot: Snapshot) -> pd.DataFrame:
    """Return each node's best-scored non-edges. `rank` counts from 1 within each `source`."""
    graph = get_full_graph(run)
    pairs = suggest_links(graph, snapshot.outputs, np.arange(graph.num_nodes), SUGGESTIONS_PER_NODE)
    ids: np.ndarray = np.asarray(run.data.ids, dtype=object)
    columns: dict[str, Any] = {}
    columns["source"], columns["target"] = ids[pairs]
    first_rows = np.searchsorted(pairs[0], pairs[0])
    columns["rank"] = np.arange(pairs.shape[1]) - first_rows + 1
    columns["score"] = compute_link_scores(snapshot.outputs, pairs)
    path_name, path_counts = count_connecting_paths(graph, pairs)
    columns[re.sub(r"\W", "_", path_name)] = path_counts
    if run.data.node_names:
        names: np.ndarray = np.asarray(run.data.node_names, dtype=object)
        columns["source_name"], columns["target_name"] = names[pairs]
    return pd.DataFrame(columns)


def build_link_table(run: Run, snapshot: Snapshot) -> pd.DataFrame:
    """Return the validation and test pairs, with their labels and the scores behind the run's AUC."""
    ids: np.ndarray = np.asarray(run.data.ids, dtype=object)
    tables = []
    for split in (VALIDATION, TEST):
        edge_index, is_edge = run.data.held_out_pairs[split]
        if run.spec.task_info.predicts_links:
            scores = compute_link_scores(snapshot.outputs, edge_index)
        else:  # an unsupervised embedding has no bias dimension
            scores = expit(LOGIT_SCALE * compute_pair_cosines(snapshot.outputs, edge_index))
        columns: dict[str, Any] = {}
        columns["source"], columns["target"] = ids[edge_index]
        columns |= {"split": SPLIT_NAMES[split], "is_edge": is_edge, "score": scores}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)
