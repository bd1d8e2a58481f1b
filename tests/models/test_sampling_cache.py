import gc
import weakref

import torch

from explorer.data.datasets.registry import load_builtin
from explorer.models.sampling import get_receptive_field
from explorer.training.context import ModelContext


def test_only_the_latest_mini_batch_keeps_its_receptive_field():
    dataset = load_builtin("karate")
    graph = ModelContext(dataset, dataset.create_spec("sage")).graph
    first_adj = weakref.ref(get_receptive_field(graph, graph.adj, torch.tensor([0]), 2)[1][0])
    assert get_receptive_field(graph, graph.adj, torch.tensor([0]), 2)[1][0] is first_adj()
    get_receptive_field(graph, graph.adj, torch.tensor([1]), 2)
    gc.collect()
    assert first_adj() is None


def test_deep_receptive_field_equals_powers_of_the_adjacency_matrix():
    dataset, targets = load_builtin("karate"), torch.tensor([16, 3])
    graph = ModelContext(dataset, dataset.create_spec("gcn")).graph
    adj = graph.adj_with_self_loops.normalize_rows()
    x, adjs = get_receptive_field(graph, adj, targets, 9)
    actual, expected = (
        features if torch.is_tensor(features) else features.to_dense() for features in (x, graph.features)
    )
    for layer_adj in adjs:
        actual, expected = layer_adj @ actual, adj @ expected
    torch.testing.assert_close(actual, expected[targets])
    assert adjs[0] is adjs[1]
