"""Pooled models against PyG's layers and `global_*_pool`, with the same weights."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric import nn as pyg

from explorer.config.registry import get_supported_models
from explorer.data.datasets.graph_collections import generate_motifs
from explorer.models.batching import batch_graphs
from explorer.training.context import ModelContext
from explorer.training.run import train_in_process

PLAIN_LAYERS = {"layers": 2, "root_weight": False, "layer_norm": False, "residual": False}


def create_context(model, **settings):
    dataset = generate_motifs(30)
    spec = dataset.create_spec(model, strict=False, epochs=1, hidden=5, **settings)
    return ModelContext(dataset, spec, train_in_process(dataset, spec).get_snapshot().weights)


def encode_with_pyg(context):
    """Return the node states of `context.model.encoder`, computed by PyG's layers."""
    encoder, edge_index = context.model.encoder, context.graph.edge_index
    x = context.graph.features.to_dense()
    if context.spec.model == "gin":
        return encoder.module(x, edge_index)  # It consists of PyG's `GINConv`.
    for index, layer in enumerate(encoder.layers):
        weights = {"lin.weight": layer.lin.weight.T, "bias": layer.bias}
        if context.spec.model == "gcn":
            conv, activation = pyg.GCNConv(*layer.lin.weight.shape), torch.relu
        else:
            conv = pyg.GATConv(x.shape[1], layer.att_src.shape[1], layer.heads, layer.concat)
            weights |= {"att_src": layer.att_src[None], "att_dst": layer.att_dst[None]}
            activation = torch.nn.functional.elu
        conv.load_state_dict(weights)
        x = conv(activation(x) if index else x, edge_index)
    return x


@pytest.mark.parametrize("model", ["gcn", "gat", "gin"])
@pytest.mark.parametrize(
    ("readout", "global_pool"),
    [("sum", pyg.global_add_pool), ("mean", pyg.global_mean_pool), ("max", pyg.global_max_pool)],
)
def test_pooled_model_matches_pyg(model, readout, global_pool):
    context = create_context(model, readout=readout, **PLAIN_LAYERS)
    pooled = global_pool(encode_with_pyg(context).relu(), context.graph.node_graph_index)
    outputs, trace = context.evaluate()
    assert_close(trace[-2].output, pooled)
    assert_close(outputs, context.model.head(context.model.standardize(pooled)), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("model", get_supported_models("graph"))
def test_graph_output_is_independent_of_its_batch_and_unchanged_by_full_masks(model):
    context, rows = create_context(model), torch.tensor([7, 2, 11])
    expected = context.evaluate()[0][rows]
    assert_close(context.evaluate(batch_graphs(context.graph, rows))[0], expected, rtol=1e-4, atol=1e-4)

    forward = context.model.build_masked_forward(context.graph, rows[:1])
    assert set(context.data.node_graph_index[forward.edge_index].ravel()) <= {7}
    edge_mask = torch.ones(forward.edge_index.shape[1])
    assert_close(forward.compute_outputs(torch.ones(2), edge_mask), expected[:1], rtol=1e-4, atol=1e-4)
    if context.spec.model_info.uses_graph:
        masked_outputs = forward.compute_outputs(torch.ones(2), 0 * edge_mask).detach()
        assert not np.allclose(masked_outputs, expected[:1], atol=1e-3)
