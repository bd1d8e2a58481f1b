"""`explorer.to_pyg`, and its round trip through `explorer.load`."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import ToUndirected
from torch_geometric.utils import coalesce

import explorer


@pytest.mark.parametrize("directed", [True, False])
def test_round_trip_preserves_every_tensor(directed):
    generator, nodes = torch.Generator().manual_seed(0), torch.arange(12)
    original = Data(
        x=torch.randn(12, 3, generator=generator),
        y=torch.where(nodes == 5, -1, nodes % 3),
        edge_index=torch.stack([nodes, (nodes + 5) % 12]),
        edge_weight=0.5 + torch.rand(12, generator=generator),
        edge_attr=torch.randn(12, 2, generator=generator),
        train_mask=nodes < 5,
        val_mask=nodes > 9,
        test_mask=(nodes > 5) & (nodes < 9),
    )
    original = original if directed else ToUndirected()(original)
    dataset = explorer.load(original)
    converted = explorer.to_pyg(dataset)
    assert converted.validate() and explorer.load(converted) == dataset
    converted.edge_index, (converted.edge_weight, converted.edge_attr) = coalesce(
        converted.edge_index, [converted.edge_weight, converted.edge_attr]
    )
    assert set(converted.keys()) == {*original.keys(), "num_nodes"}
    torch.testing.assert_close(
        {key: converted[key] for key, _ in original}, original.to_dict(), rtol=0, atol=0
    )


def test_saved_model_reads_the_edge_attr_of_new_nodes(tmp_path):
    def create_data(node_count, last_value=1.0):
        nodes = torch.arange(node_count)
        edge_attr = torch.where(nodes[1:] < 12, nodes[1:] % 3, last_value)
        edge_index = torch.stack([nodes[:-1], nodes[1:]])
        return Data(x=nodes[:, None].sin(), y=nodes % 2, edge_index=edge_index, edge_attr=edge_attr)

    explorer.save(
        explorer.train(create_data(12), model="graphnet", epochs=2), path := tmp_path / "model.safetensors"
    )
    zero, large = (explorer.predict(path, create_data(13, value)) for value in (0.0, 5.0))
    assert zero["confidence"].iloc[-1] != large["confidence"].iloc[-1]
    data = create_data(13)
    del data.edge_attr
    missing = explorer.predict(path, data)
    assert missing.equals(zero) and "get zeros" in " ".join(missing.attrs["notes"])


def test_learned_edges_point_from_the_neighbor_with_the_fused_weight():
    run = explorer.train("wine", model="glgnn", epochs=2)
    record, data = run.get_snapshot().record, explorer.to_pyg(run)
    expected = np.zeros((data.num_nodes, data.num_nodes), dtype=np.float32)
    for module, fusion_weight in enumerate(record.fusion_weights):
        for node, neighbors in enumerate(record.neighbors[module]):
            expected[neighbors, node] += fusion_weight * record.neighbor_weights[module, node]
    actual = torch.zeros(expected.shape).index_put(tuple(data.edge_index), data.edge_weight)
    assert not np.allclose(expected, expected.T)
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    np.testing.assert_array_equal(data.x, run.dataset.features)
    np.testing.assert_array_equal(data.train_mask, run.data.split == 0)


def test_table_has_no_edges_and_collection_has_a_batch_vector():
    table, collection = explorer.to_pyg("wine"), explorer.to_pyg("motifs")
    assert set(table.keys()) == {"x", "y", "num_nodes"}
    assert collection.is_undirected() and collection.batch.max() + 1 == len(collection.y)
