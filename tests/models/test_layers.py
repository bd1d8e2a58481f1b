"""Each layer's outputs and gradients against those of PyG's layer with the same weights."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from torch.testing import assert_close
from torch_geometric.nn import GATConv, GCNConv, SAGEConv, SimpleConv

from explorer.models.gat import GATLayer
from explorer.models.gcn import GCNLayer, normalize_adjacency
from explorer.models.graph import Graph, to_features
from explorer.models.mpnn import MPNNLayer
from explorer.models.sage import SAGELayer
from explorer.models.sparse import SparseMatrix

IN_CHANNELS, OUT_CHANNELS, HEADS = 5, 3, 4
TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}


@st.composite
def draw_graph(draw):
    """Directed, with self-loops, repeated edges and an isolated node; features dense or sparse."""
    num_nodes = draw(st.integers(2, 9))
    seed = draw(st.integers(0, 1000))
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    edges = rng.integers(num_nodes - 1, size=(2, draw(st.integers(0, 25))))
    features = rng.standard_normal((num_nodes, IN_CHANNELS), dtype=np.float32)
    if draw(st.booleans()):
        features = sparse.csr_array(features * (features > -0.5))
    return Graph(to_features(features), torch.from_numpy(edges))


def to_dense(x):
    return x if isinstance(x, torch.Tensor) else x.to_dense()


def randomize_parameters(layer):
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    return layer


def assert_matches_reference(layer, adj, graph, reference):
    """`reference(features)` must use `layer`'s parameters, so that their gradients can be compared."""
    leaves = list(layer.parameters())
    if isinstance(graph.features, torch.Tensor):
        leaves.append(graph.features.requires_grad_())
    actual, expected = layer(graph.features, adj).pre_activation, reference(to_dense(graph.features))
    assert_close(actual, expected, **TOLERANCE)
    grad_output = torch.randn_like(actual)
    gradients = (
        torch.autograd.grad(out, leaves, grad_output, materialize_grads=True) for out in (actual, expected)
    )
    assert_close(*gradients, **TOLERANCE)


def bind_weights(module, weights, *arguments, **options):
    return lambda features: torch.func.functional_call(module, weights, (features, *arguments), options)


@given(draw_graph(), st.booleans())
def test_gcn_equals_pyg(graph, weighted):
    if weighted:  # equal for parallel edges, because PyG keeps an unspecified one of repeated self-loops
        graph = Graph(graph.features, graph.edge_index, 0.5 + graph.edge_index[0] + graph.edge_index[1] / 3)
    layer = randomize_parameters(GCNLayer(IN_CHANNELS, OUT_CHANNELS))
    weights = {"lin.weight": layer.lin.weight.T, "bias": layer.bias}
    reference = bind_weights(GCNConv(IN_CHANNELS, OUT_CHANNELS), weights, graph.edge_index, graph.edge_weight)
    assert_matches_reference(layer, normalize_adjacency(graph, "symmetric"), graph, reference)


@given(draw_graph())
def test_gcn_with_root_weight_equals_pyg_plus_linear_term(graph):
    layer = randomize_parameters(GCNLayer(IN_CHANNELS, OUT_CHANNELS, root_weight=True))
    weights = {"lin.weight": layer.lin.weight.T, "bias": layer.bias}
    convolve = bind_weights(GCNConv(IN_CHANNELS, OUT_CHANNELS), weights, graph.edge_index)
    adj = normalize_adjacency(graph, "symmetric")
    assert_matches_reference(layer, adj, graph, lambda x: convolve(x) + x @ layer.lin_root.weight)


def test_normalize_adjacency_equals_dense_formulas():
    graph = Graph(torch.zeros(4, 1), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]))
    a = torch.tensor([[0.0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    a_with_loops = a + torch.eye(4)
    inverse = torch.diag(1 / a_with_loops.sum(1))
    expected = {"adjacency": a, "self_loops": a_with_loops, "row": inverse @ a_with_loops}
    expected["symmetric"] = inverse.sqrt() @ a_with_loops @ inverse.sqrt()
    assert_close({name: normalize_adjacency(graph, name).to_dense() for name in expected}, expected)


def build_pyg_gat(layer, graph, **options):
    weights = {"lin.weight": layer.lin.weight.T, "bias": layer.bias}
    weights |= {"att_src": layer.att_src[None], "att_dst": layer.att_dst[None]}
    if has_root_weight := layer.lin_root is not None:
        weights["res.weight"] = layer.lin_root.weight.T
    module = GATConv(IN_CHANNELS, OUT_CHANNELS, HEADS, layer.concat, residual=has_root_weight)
    return bind_weights(module, weights, graph.edge_index, **options)


@given(draw_graph(), st.booleans(), st.booleans())
def test_gat_equals_pyg(graph, concat, root_weight):
    layer = randomize_parameters(GATLayer(IN_CHANNELS, OUT_CHANNELS, HEADS, concat, root_weight=root_weight))
    assert_matches_reference(layer, graph.adj_with_self_loops, graph, build_pyg_gat(layer, graph))


@given(draw_graph())
def test_gat_attention_equals_pyg_and_sums_to_one(graph):
    layer = randomize_parameters(GATLayer(IN_CHANNELS, OUT_CHANNELS, HEADS, True))
    attention = layer(graph.features, graph.adj_with_self_loops).attention
    _, ((sources, targets), alpha) = build_pyg_gat(layer, graph, return_attention_weights=True)(
        to_dense(graph.features)
    )
    zeros, edges = torch.zeros(graph.num_nodes, graph.num_nodes, HEADS), graph.adj_with_self_loops.structure
    actual = zeros.index_put((edges.row_indices, edges.indices), attention, accumulate=True)
    assert_close(actual, zeros.index_put((targets, sources), alpha, accumulate=True), **TOLERANCE)
    assert_close(actual.sum(1), torch.ones(graph.num_nodes, HEADS))
    assert_close(actual[-1, -1], torch.ones(HEADS))  # the isolated node attends to itself alone


@given(draw_graph())
def test_sage_mean_equals_pyg(graph):
    layer = randomize_parameters(SAGELayer(IN_CHANNELS, OUT_CHANNELS, "mean"))
    weights = {"lin_l.weight": layer.lin_message.weight.T, "lin_l.bias": layer.bias}
    weights["lin_r.weight"] = layer.lin_root.weight.T
    reference = bind_weights(SAGEConv(IN_CHANNELS, OUT_CHANNELS), weights, graph.edge_index)
    assert_matches_reference(layer, graph.adj, graph, reference)


@given(draw_graph())
def test_sage_gcn_equals_pyg_mean_with_self_loops(graph):
    layer = randomize_parameters(SAGELayer(IN_CHANNELS, OUT_CHANNELS, "gcn"))
    edges = torch.cat([graph.edge_index, torch.arange(graph.num_nodes).expand(2, -1)], dim=1)
    weights = {"lin_l.weight": layer.lin_message.weight.T, "lin_l.bias": layer.bias}
    reference = bind_weights(SAGEConv(IN_CHANNELS, OUT_CHANNELS, root_weight=False), weights, edges)
    assert_matches_reference(layer, graph.adj, graph, reference)


@given(draw_graph())
def test_sage_pool_equals_pyg(graph):
    layer = randomize_parameters(SAGELayer(IN_CHANNELS, IN_CHANNELS, "pool"))
    weights = {"lin.weight": layer.lin_message.weight.T, "lin.bias": layer.lin_message.bias}
    weights |= {"lin_l.weight": layer.lin_merge.weight.T, "lin_l.bias": layer.bias}
    weights["lin_r.weight"] = layer.lin_root.weight.T
    reference = bind_weights(
        SAGEConv(IN_CHANNELS, IN_CHANNELS, "max", project=True), weights, graph.edge_index
    )
    assert_matches_reference(layer, graph.adj, graph, reference)


@given(draw_graph())
def test_sage_lstm_equals_per_node_lstm(graph):
    layer = SAGELayer(IN_CHANNELS, OUT_CHANNELS, "lstm")

    def compute_reference(features):
        messages, final_states = layer.lin_message(features), []
        for node in range(graph.num_nodes):
            incoming = messages[graph.edge_index[0, graph.edge_index[1] == node]]
            final_states.append(
                layer.lstm(incoming[incoming.sum(1).argsort()])[0][-1]
                if len(incoming)
                else torch.zeros(OUT_CHANNELS)
            )
        return layer.lin_root(features) + layer.lin_merge(torch.stack(final_states)) + layer.bias

    assert_matches_reference(layer, graph.adj, graph, compute_reference)


@pytest.mark.parametrize("aggregate", ["sum", "mean", "max"])
@given(graph=draw_graph())
def test_mpnn_equals_pyg_aggregation(aggregate, graph):
    layer, conv = randomize_parameters(MPNNLayer(IN_CHANNELS, OUT_CHANNELS, aggregate)), SimpleConv(aggregate)

    def compute_reference(features):
        return layer.lin_root(features) + conv(layer.lin_message(features), graph.edge_index)

    assert_matches_reference(layer, graph.adj, graph, compute_reference)


def test_sparse_product_gradient_with_more_entries_than_cells():
    edge_index = torch.tensor([[0, 0, 1, 1, 0, 1], [0, 0, 0, 1, 1, 0]])
    values, dense = torch.rand(6, requires_grad=True), torch.rand(2, 3)
    matrix = SparseMatrix.from_edges(edge_index, values, 2)
    (actual,) = torch.autograd.grad((matrix @ dense).square().sum(), values, retain_graph=True)
    (expected,) = torch.autograd.grad((matrix.to_dense() @ dense).square().sum(), values)
    assert_close(actual, expected)
