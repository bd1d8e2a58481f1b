"""GAT's attention coefficients, and their distance from uniform attention."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from explorer.analysis.coefficients import NodeSubset, WeightedEdges, select_weighted_edges, to_edge_index
from explorer.analysis.hops import sort_nodes_by_distance
from explorer.data.edges import encode_edges, orient_edges
from explorer.data.preprocessed import PreprocessedDataset
from explorer.models.activations import AttentionActivations, GATActivations, filter_attention
from explorer.training.records import Snapshot

if TYPE_CHECKING:
    from explorer.training.context import ModelContext

type EdgeType = Literal["same class", "other class", "neighbours", "planted", "itself"]

UNIFORM_ENTROPY_THRESHOLD = 0.97  # A head with at least this normalised entropy is "nearly uniform".
_ROUNDING_TOLERANCE = 1e-5
_MAX_KEYS, _MAX_QUERIES = 6, 11


class NodeAttention(NamedTuple):
    """One node's attention in one layer, for all its sources."""

    sources: np.ndarray
    attention: np.ndarray  # [len(sources), heads]
    gcn_coefficients: np.ndarray  # what symmetric normalisation gives the same sources
    head_outputs: np.ndarray | None  # [heads, out_channels]: each head's weighted sum; None for a PyG layer
    normalized_entropy: np.ndarray  # [heads], over the whole graph


class AttentionHistory(NamedTuple):
    epochs: list[int]
    normalized_entropy: np.ndarray  # [num_epochs, heads]
    attention_ratios: dict[EdgeType, np.ndarray]  # [num_epochs, heads]: attention ÷ uniform attention


def compute_edge_attention(
    context: ModelContext, layer: int, head: int, nodes: NodeSubset
) -> tuple[WeightedEdges, float]:
    """Return the attention of `head` on the edges among `nodes`, and its entropy over the whole graph."""
    activations = _evaluate_layers(context)[layer]
    edges = select_weighted_edges(nodes, activations.adj.structure, activations.attention[:, head].numpy())
    return edges, compute_normalized_entropy(activations)[head]


def compute_node_attention(context: ModelContext, node: int) -> list[NodeAttention]:
    """Return the attention of `node` in each layer."""
    from explorer.models.gcn import normalize_adjacency

    gcn_adj = context.graph.get_cached(normalize_adjacency, "symmetric")
    gcn_entries = slice(*gcn_adj.structure.indptr[node : node + 2].tolist())
    gcn_row = np.zeros(context.graph.num_nodes, dtype=np.float32)
    gcn_row[gcn_adj.structure.indices[gcn_entries].numpy()] = gcn_adj.values[gcn_entries].numpy()
    layers = []
    for activations in _evaluate_layers(context):
        attention, structure = activations.attention.numpy(), activations.adj.structure
        entries = np.arange(*structure.indptr[node : node + 2].tolist())
        sources = structure.indices.numpy()[entries]
        head_outputs = activations.head_outputs if isinstance(activations, GATActivations) else None
        node_attention = NodeAttention(
            sources=sources,
            attention=attention[entries],
            gcn_coefficients=gcn_row[sources],
            head_outputs=None if head_outputs is None else head_outputs[node].numpy().copy(),
            normalized_entropy=compute_normalized_entropy(activations),
        )
        layers.append(node_attention)
    return layers


def compute_attention_history(
    context: ModelContext, layer: int, snapshots: tuple[Snapshot, ...]
) -> AttentionHistory:
    """Evaluate `layer` at each of `snapshots`. This overwrites the weights of `context`."""
    structure = _evaluate_layers(context)[layer].adj.structure
    edge_index = to_edge_index(structure)
    edge_masks = classify_edges(context.data, edge_index)
    uniform_attention = 1 / structure.row_counts.numpy()[edge_index[1]]
    entropies = []
    ratios: dict[EdgeType, list[np.ndarray]] = {edge_type: [] for edge_type in edge_masks}
    for snapshot in snapshots:
        context.load_weights(snapshot.weights)
        activations = _evaluate_layers(context)[layer]
        entropies.append(compute_normalized_entropy(activations))
        for edge_type, mask in edge_masks.items():
            total_attention = activations.attention.numpy()[mask].sum(axis=0)
            ratios[edge_type].append(total_attention / uniform_attention[mask].sum())
    ratio_arrays = {edge_type: np.array(values) for edge_type, values in ratios.items()}
    return AttentionHistory([snapshot.epoch for snapshot in snapshots], np.array(entropies), ratio_arrays)


def compute_shared_key_attention(
    context: ModelContext, queries: tuple[int, ...], keys: tuple[int, ...], layer: int, head: int
) -> np.ndarray:
    """Return [len(queries), len(keys)]: the attention if every query's neighbours were exactly `keys`.

    The two sets must be disjoint. Each row is normalised over the keys, without the self-loop.
    """
    import torch

    graph = context.graph
    edge_index = torch.cartesian_prod(torch.tensor(keys), torch.tensor(queries)).T
    edge_features = graph.edge_features
    if edge_features is not None:
        edge_features = edge_features.median(0).values.expand(edge_index.shape[1], -1)
    bipartite = replace(
        graph, edge_index=edge_index, edge_weight=None, edge_features=edge_features, directed=True
    )
    activations = filter_attention(context.evaluate(bipartite)[1])[layer]
    nodes = np.array([*queries, *keys])
    edges = select_weighted_edges(
        (*queries, *keys), activations.adj.structure, activations.attention[:, head].numpy()
    )
    attention = edges.to_dense(nodes)[: len(queries), len(queries) :]
    return attention / attention.sum(axis=1, keepdims=True).clip(min=1e-30)


def count_reversed_key_pairs(attention: np.ndarray) -> int:
    """Return how many pairs of keys (columns) two queries (rows) rank in opposite orders, beyond rounding."""
    is_higher = attention[:, :, None] - attention[:, None, :] > _ROUNDING_TOLERANCE
    is_ever_higher = is_higher.any(axis=0)
    return int((is_ever_higher & is_ever_higher.T).sum()) // 2


def select_queries_and_keys(data: PreprocessedDataset, node: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return `node` and other queries from the whole graph, and the nodes nearest to `node` as keys."""
    others = sort_nodes_by_distance(data, node)[1:]
    key_count = max(1, min(_MAX_KEYS, len(others) // 2))
    keys, candidates = others[:key_count], np.sort(others[key_count:])
    queries = candidates[:: len(candidates) // _MAX_QUERIES + 1]
    return (node, *queries.tolist()), tuple(keys.tolist())


def compute_normalized_entropy(activations: AttentionActivations) -> np.ndarray:
    """Return [heads]: Σ_i H(α_i) / Σ_i log d_i, which is 1 for uniform attention."""
    attention = activations.attention
    max_entropy = activations.adj.structure.row_counts.clamp(min=1).log().sum().item()
    if not max_entropy:
        return np.ones(attention.shape[1])
    return -attention.xlogy(attention).sum(0).numpy() / max_entropy


def classify_edges(data: PreprocessedDataset, edge_index: np.ndarray) -> dict[EdgeType, np.ndarray]:
    """Return disjoint masks over the directed `edge_index`, for the edge types that occur in it."""
    sources, targets = edge_index
    is_noise, is_self_loop = find_noise_edges(data, edge_index), sources == targets
    is_input_edge = ~is_self_loop & ~is_noise
    masks: dict[EdgeType, np.ndarray] = {}
    if data.classes:
        is_labeled = is_input_edge & data.labeled_mask[sources] & data.labeled_mask[targets]
        is_same_class = data.labels[sources] == data.labels[targets]
        masks["same class"], masks["other class"] = is_labeled & is_same_class, is_labeled & ~is_same_class
    else:
        masks["neighbours"] = is_input_edge
    masks["planted"], masks["itself"] = is_noise, is_self_loop
    return {edge_type: mask for edge_type, mask in masks.items() if mask.any()}


def find_noise_edges(data: PreprocessedDataset, edge_index: np.ndarray) -> np.ndarray:
    """Return a mask of the edges in `edge_index` that were added as noise."""
    codes = encode_edges(orient_edges(edge_index, data.directed))
    return np.isin(codes, encode_edges(data.edge_index[:, data.noise_edge_mask]))


def _evaluate_layers(context: ModelContext) -> list[AttentionActivations]:
    return filter_attention(context.evaluate()[1])
