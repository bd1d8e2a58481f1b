"""The graph network's node, edge and global states, and its training mini-batches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from explorer.data.edges import build_adjacency
from explorer.data.preprocessed import PreprocessedDataset
from explorer.models.activations import GraphNetActivations, filter_activations
from explorer.panels.graphnet.analysis.edits import Edits, apply_edits, get_graph_index

if TYPE_CHECKING:
    from explorer.training.context import ModelContext

_MAX_NEIGHBORHOOD_NODES = 20


class Subgraph(NamedTuple):
    node_indices: np.ndarray  # sorted
    edge_indices: np.ndarray  # columns of `edge_index`


class LayerStates(NamedTuple):
    """The states of some nodes, edges or graphs in every layer. Layer 0 is the encoded input."""

    indices: np.ndarray
    vectors: np.ndarray  # [num_layers + 1, len(indices), hidden_channels]
    norm_z_scores: np.ndarray  # [num_layers + 1, len(indices)]: L2 norms, standardised within each layer


class SubgraphStates(NamedTuple):
    nodes: LayerStates
    edges: LayerStates
    graph: LayerStates  # the global state
    edge_index: np.ndarray  # [2, num_edges], into `nodes`


class GraphBatch(NamedTuple):
    """A mini-batch of graphs, joined into one graph with a block-diagonal adjacency matrix."""

    graph_indices: np.ndarray  # into the data set
    edge_index: np.ndarray  # [2, num_edges], both directions
    node_batch_index: np.ndarray  # [num_nodes], into `graph_indices`


def get_subgraph(data: PreprocessedDataset, node: int) -> Subgraph:
    """Return the graph that contains `node`; in single-graph data, its breadth-first neighbourhood."""
    if data.node_graph_index is None:
        adjacency = build_adjacency(data.edge_index, data.num_nodes)
        search_order = breadth_first_order(adjacency, node, return_predecessors=False)
        node_indices = np.sort(search_order[:_MAX_NEIGHBORHOOD_NODES])
    else:
        node_indices = np.flatnonzero(data.node_graph_index == data.node_graph_index[node])
    edge_mask = np.isin(data.edge_index, node_indices).all(axis=0)
    return Subgraph(node_indices, np.flatnonzero(edge_mask))


def compute_subgraph_states(context: ModelContext, node: int, edits: Edits = ()) -> SubgraphStates:
    """Return the states, in every layer, of `get_subgraph(data, node)` after `edits`.

    Norms are standardised by the statistics of the unedited data, so that an edit does not shift the scale.
    """
    from explorer.training.context import build_graph

    data, (node_indices, edge_indices) = context.data, get_subgraph(context.data, node)
    indices = {"node": node_indices, "edge": edge_indices, "global": np.array([get_graph_index(data, node)])}
    edge_index = node_indices.searchsorted(data.edge_index[:, edge_indices])
    reference_layers = layers = filter_activations(context.evaluate()[1], GraphNetActivations)
    rows = indices
    if edits:
        graph = apply_edits(data, node, edits)
        layers = filter_activations(context.evaluate(build_graph(graph))[1], GraphNetActivations)
        edge_index = graph.edge_index
        rows = {
            "node": np.arange(graph.num_nodes),
            "edge": np.arange(graph.num_edges),
            "global": np.arange(1),
        }
        indices["edge"] = rows["edge"]

    def collect_states(kind: str) -> LayerStates:
        vectors: np.ndarray = np.stack([state[rows[kind]] for state in _list_states(layers, kind)])
        z_scores = np.linalg.norm(vectors.astype(np.float64), axis=2)
        reference_states = _list_states(reference_layers, kind)
        layer_norms = [np.linalg.norm(state.astype(np.float64), axis=1) for state in reference_states]
        norms: np.ndarray = np.stack(layer_norms)
        if norms.size:
            mean, std = norms.mean(axis=1, keepdims=True), norms.std(axis=1, keepdims=True)
            # The extra terms keep rounding errors between equal states from being amplified.
            z_scores = (z_scores - mean) / (std + 1e-4 * mean + 1e-12)
        return LayerStates(indices[kind], vectors, z_scores)

    return SubgraphStates(
        collect_states("node"), collect_states("edge"), collect_states("global"), edge_index
    )


def _list_states(layers: Sequence[GraphNetActivations], kind: str) -> list[np.ndarray]:
    tensors = [layers[0].input_states[kind], *(layer.output_states[kind] for layer in layers)]
    return [tensor.numpy() for tensor in tensors]


def get_first_batch(context: ModelContext, epoch: int) -> GraphBatch:
    """Return the first training mini-batch of `epoch`."""
    from explorer.models.batching import batch_graphs

    graph_indices = next(context.task.generate_batches(context.create_epoch_rng(epoch))).rows
    batch = batch_graphs(context.graph, graph_indices)
    return GraphBatch(graph_indices.numpy(), batch.edge_index.numpy(), np.asarray(batch.node_graph_index))
