import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg_nn
from torch_geometric.data import Data
from torch_geometric.utils import to_torch_csr_tensor

import explorer
from explorer.analysis.architecture import get_num_hops
from explorer.analysis.hops import compute_hop_distances
from explorer.analysis.influence import compute_influence
from explorer.analysis.what_if import predict_edited_graph, predict_permuted_graph
from explorer.config import InputError
from explorer.config.errors import UserCodeError

NUM_NODES = 24


@pytest.fixture
def data():
    """A directed graph with unscaled features, a constant column, a self-loop and a repeated edge."""
    torch.manual_seed(0)
    x = 5 + 3 * torch.randn(NUM_NODES, 4)
    x[:, 3] = 7
    edge_index = torch.cat([torch.randint(NUM_NODES, (2, 40)), torch.tensor([[2, 0, 0], [2, 1, 1]])], dim=1)
    split = torch.arange(NUM_NODES) % 4
    masks = {"train_mask": split < 2, "val_mask": split == 2, "test_mask": split == 3}
    y = torch.arange(NUM_NODES) % 3
    return Data(x, edge_index, torch.randn(43, 2), y, edge_weight=torch.rand(43) + 0.1, **masks)


class Network(nn.Module):
    def __init__(self, create_conv, edge_keyword=None, out_channels=3):
        super().__init__()
        self.first, self.second = create_conv(4, 6), create_conv(6, 6)
        self.norm, self.head, self.edge_keyword = nn.BatchNorm1d(6), nn.Linear(6, out_channels), edge_keyword

    def forward(self, x, edge_index, edge_weight=None, edge_attr=None):
        keywords = self.select_keywords(edge_weight, edge_attr)
        x = self.apply_activation(self.first(x, edge_index, **keywords))
        return self.head(self.second(x, edge_index, **keywords).tanh())

    def apply_activation(self, x):
        return nn.functional.dropout(self.norm(x).tanh(), 0.5, self.training)

    def select_keywords(self, edge_weight, edge_attr):
        values = {"edge_weight": edge_weight, "edge_attr": edge_attr}
        return {key: value for key, value in values.items() if key == self.edge_keyword}


ATTENTION_LAYERS = {
    "GATConv": (lambda m, n: pyg_nn.GATConv(m, n // 2, heads=2, edge_dim=2), "edge_attr"),
    "GATv2Conv": (lambda m, n: pyg_nn.GATv2Conv(m, n // 3, heads=3),),
    "TransformerConv": (lambda m, n: pyg_nn.TransformerConv(m, n // 2, heads=2, edge_dim=2), "edge_attr"),
}
LAYERS = ATTENTION_LAYERS | {
    "GCNConv": (lambda m, n: pyg_nn.GCNConv(m, n, cached=True), "edge_weight"),
    "SAGEConv": (lambda m, n: pyg_nn.SAGEConv(-1, n, aggr="max"),),
    "GINConv": (lambda m, n: pyg_nn.GINConv(nn.Linear(m, n)),),
    "ChebConv": (lambda m, n: pyg_nn.ChebConv(m, n, K=3), "edge_weight"),
    "GraphConv": (lambda m, n: pyg_nn.GraphConv(m, n, flow="target_to_source"), "edge_weight"),
}


def call_module(module, data):
    with torch.no_grad():
        return copy.deepcopy(module).eval()(data.x, data.edge_index, data.edge_weight, data.edge_attr)


def create_trained_module(layer, data):
    module = Network(*LAYERS[layer])
    module(data.x, data.edge_index, data.edge_weight, data.edge_attr).square().sum().backward()
    return module


@pytest.mark.parametrize("layer", LAYERS)
def test_predictions_equal_a_direct_call_and_the_module_is_unchanged(layer, data):
    module = create_trained_module(layer, data)
    state, gradients = copy.deepcopy(module.state_dict()), [p.grad.clone() for p in module.parameters()]
    random_state = torch.get_rng_state()
    run = explorer.wrap_model(module, data)
    expected = call_module(module, data).softmax(1)

    np.testing.assert_allclose(run.get_snapshot().outputs, expected, atol=1e-6)
    assert run.test == pytest.approx((expected.argmax(1) == data.y)[data.test_mask].float().mean().item())
    np.testing.assert_allclose(
        run.analyze(run.get_snapshot(), predict_permuted_graph, 1), expected, atol=1e-5
    )
    assert get_num_hops(run) == (4 if layer == "ChebConv" else 2)
    assert ("attention" in explorer.results(run)) == (layer in ATTENTION_LAYERS)
    explorer.explain_prediction(run, node=1)
    assert module.training and torch.equal(random_state, torch.get_rng_state())
    torch.testing.assert_close(module.state_dict(), state, atol=0, rtol=0)
    torch.testing.assert_close([p.grad for p in module.parameters()], gradients, atol=0, rtol=0)


@pytest.mark.parametrize("layer", ATTENTION_LAYERS)
def test_attention_and_hidden_states_equal_a_direct_call(layer, data):
    module = create_trained_module(layer, data).eval()
    tables = explorer.results(explorer.wrap_model(module, data))
    table, x = tables["attention"], data.x
    keywords = module.select_keywords(data.edge_weight, data.edge_attr)
    sources, targets = (table[column].astype(int).to_numpy() for column in ("source", "target"))
    for number, conv, activate in (
        (1, module.first, module.apply_activation),
        (2, module.second, torch.tanh),
    ):
        with torch.no_grad():
            x, (edge_index, attention) = conv(x, data.edge_index, return_attention_weights=True, **keywords)
            x = activate(x)
        expected = torch.zeros(NUM_NODES, NUM_NODES, conv.heads).index_put(tuple(edge_index), attention, True)
        actual = np.zeros(expected.shape)
        actual[sources, targets] = table.filter(like=f"layer_{number}_")
        np.testing.assert_allclose(actual, expected, atol=1e-6)
    np.testing.assert_allclose(tables["embeddings"].iloc[:, -6:], x, atol=1e-6)


def test_what_if_equals_the_module_on_the_edited_data_despite_cached_layers(data):
    module = create_trained_module("GCNConv", data)
    run = explorer.wrap_model(module, data)
    actual = run.analyze(run.get_snapshot(), predict_edited_graph, ((0, 1), (5, 5), (1, 0)))

    is_kept = (data.edge_index != torch.tensor([[0], [1]])).any(0)
    edited = data.edge_subgraph(is_kept).clone()
    edited.x[5] = 0
    edited.edge_index = torch.cat([edited.edge_index, torch.tensor([[1], [0]])], dim=1)
    edited.edge_weight = torch.cat([edited.edge_weight, data.edge_weight.median()[None]])
    module.first._cached_edge_index = module.second._cached_edge_index = None
    np.testing.assert_allclose(actual, call_module(module, edited).softmax(1), atol=1e-6)
    assert np.abs(actual - run.get_snapshot().outputs).max() > 1e-3


def test_influence_and_attributions_are_zero_outside_the_receptive_field(data):
    run = explorer.wrap_model(create_trained_module("GATv2Conv", data), data)
    distances = compute_hop_distances(run.data, 1)
    influence = run.analyze(run.get_snapshot(), compute_influence, 1)
    np.testing.assert_array_equal(influence > 0, distances <= 2)
    targets = explorer.explain_prediction(run, node=1).edges["target"].astype(int)
    assert len(targets) and (distances[targets] <= 1).all()


def test_edge_mask_equals_pyg_set_masks(data):
    from torch_geometric.explain.algorithm.utils import set_masks

    module = create_trained_module("GATv2Conv", data).eval()
    run = explorer.wrap_model(module, data)
    pair_factors = torch.rand(NUM_NODES, NUM_NODES).fill_diagonal_(1)

    def compute_masked_outputs(context):
        forward = context.model.build_masked_forward(context.graph, torch.arange(NUM_NODES))
        return forward.compute_outputs(torch.ones(4), pair_factors[tuple(forward.edge_index)])

    actual = run.analyze(run.get_snapshot(), compute_masked_outputs)
    set_masks(module, pair_factors[tuple(data.edge_index)], data.edge_index, apply_sigmoid=False)
    torch.testing.assert_close(actual, module(data.x, data.edge_index))


class Recorder(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg_nn.GraphConv(4, 1).double()

    def forward(self, data):
        Recorder.received = data.clone()
        data.x.mul_(2)
        return self.conv(data.x, data.edge_index)[:, 0], None


def test_regression_module_receives_the_exact_float64_data(data):
    data.x, data.y = torch.randn(NUM_NODES, 4, dtype=torch.float64), 1000 + 50 * torch.randn(NUM_NODES)
    original, module = data.clone(), Recorder()
    run = explorer.wrap_model(module, data)
    received = run.analyze(
        run.get_snapshot(), lambda context: context.evaluate() and context.model.module.received
    )
    for key, value in original.items():
        assert torch.equal(received[key], value) and torch.equal(data[key], value)
    assert run.spec.task == "regression"
    np.testing.assert_allclose(run.get_snapshot().outputs[:, 0], module(original)[0].detach(), atol=1e-3)


@pytest.mark.parametrize("activation", [nn.LogSoftmax(1), nn.Softmax(1)])
def test_sequential_on_adj_t_with_normalized_outputs_and_an_absent_class(activation, data):
    adj_t = to_torch_csr_tensor(data.edge_index.flip(0), size=NUM_NODES)
    module = pyg_nn.Sequential("x, adj_t", [(pyg_nn.GCNConv(4, 5), "x, adj_t -> x"), activation])
    run = explorer.wrap_model(module, Data(data.x, y=data.y + 1, adj_t=adj_t))
    expected = module[0](data.x, adj_t).softmax(1).detach()
    np.testing.assert_allclose(run.get_snapshot().outputs, expected, atol=1e-6)
    np.testing.assert_allclose(
        run.analyze(run.get_snapshot(), predict_permuted_graph, 1), expected, atol=1e-5
    )
    assert "0" in set(explorer.explain_prediction(run, node=1, label=0).edges["source"].astype(str))
    assert np.isnan(run.test)  # Without masks, no node is known to be held out.


def test_single_logit_is_binary_classification(data):
    module, data.y = Network(pyg_nn.GCNConv, out_channels=1), (data.y == 0).float()
    outputs = explorer.wrap_model(module, data).get_snapshot().outputs
    np.testing.assert_allclose(outputs[:, 1:], call_module(module, data).sigmoid(), atol=1e-6)


def test_export_omits_the_files_that_would_need_code(data, tmp_path):
    run = explorer.wrap_model(create_trained_module("GATConv", data), data)
    names = {path.name for path in explorer.export(run, tmp_path)}
    assert {"predictions.csv", "attention.csv", "report.html", "picture.svg"} <= names
    assert not names & {"model.safetensors", "reproduce.py"}
    with pytest.raises(InputError, match="cannot be saved"):
        explorer.save(run, tmp_path / "saved")
    with pytest.raises(InputError, match="only to its own data"):
        explorer.train("karate", model=run.spec.model)
    with pytest.raises(InputError, match="needs a factory"):
        explorer.cross_validate(run.dataset, model=run.spec.model)
    with pytest.raises(InputError, match="epochs is not a setting"):
        explorer.train(run.dataset, model=run.spec.model, epochs=3)


def test_invalid_arguments_name_their_cause(data):
    with pytest.raises(InputError, match="instance, not a type"):
        explorer.wrap_model(Network, data)
    with pytest.raises(InputError, match="class indices from 0 to 1"):
        explorer.wrap_model(Network(pyg_nn.GCNConv, out_channels=2), data)
    data.x = data.x[:, :3]
    with pytest.raises(
        UserCodeError, match=r'(?s)Network.forward failed.*test_wrapping.py", line \d+, in forward'
    ):
        explorer.wrap_model(Network(pyg_nn.GCNConv), data)
