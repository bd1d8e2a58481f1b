"""Each convention of PyG's `Data` is read, or refused by name."""

import numpy as np
import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData, InMemoryDataset, TemporalData
from torch_geometric.transforms import ToSparseTensor, ToUndirected

from explorer.config import InputError
from explorer.data.dataset import TEST, TRAIN, UNUSED, VALIDATION
from explorer.data.edges import find_edge_indices
from explorer.data.readers import load_dataset

NODES = torch.arange(6)
EDGE_INDEX = torch.tensor([[0, 1, 3, 4], [2, 0, 1, 5]])
WEIGHTS = torch.tensor([0.5, 2, 3, 4])
EDGE_ATTR = torch.arange(8.0).reshape(4, 2)


def create_data(data_class=Data, **attributes):
    x = torch.arange(12.0).reshape(6, 2) / 4
    return data_class(**{"x": x, "y": NODES % 2, "edge_index": EDGE_INDEX} | attributes)


def load_data(**attributes):
    return load_dataset(create_data(**attributes))


def get_warning_text(dataset):
    return " ".join(message.text for message in dataset.warnings)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_adj_t_equals_the_edge_index_that_it_was_built_from(layout):
    data = create_data(edge_weight=WEIGHTS, edge_attr=EDGE_ATTR)
    converted = ToSparseTensor(layout=layout)(data)
    assert "edge_index" not in converted
    dataset = load_dataset(converted)
    assert dataset.directed and dataset.edge_index.tolist() == EDGE_INDEX.tolist()
    assert dataset == load_dataset(data)


def test_dense_adj_t_is_the_transpose_of_adj():
    adj = torch.zeros(6, 6).index_put(tuple(EDGE_INDEX), WEIGHTS)
    expected = load_data(edge_weight=WEIGHTS)
    assert load_data(edge_index=None, adj=adj) == load_data(edge_index=None, adj_t=adj.T) == expected


def test_only_asymmetric_data_is_directed_by_default():
    symmetric = ToUndirected()(create_data(edge_weight=WEIGHTS))
    assert not load_dataset(symmetric).directed and load_dataset(symmetric).num_edges == 4
    assert load_dataset(symmetric, directed=True).num_edges == 8
    assert not load_dataset(create_data(), directed=False).directed
    symmetric.edge_weight[0] += 1
    assert load_dataset(symmetric).directed


def test_self_loops_and_repeated_edges_are_reported_and_mapped():
    edge_index = torch.tensor([[3, 2, 0, 3], [1, 2, 4, 1]])
    dataset = load_data(edge_index=edge_index, edge_weight=WEIGHTS, edge_attr=EDGE_ATTR)
    assert dataset.edge_index.tolist() == [[0, 3], [4, 1]]
    assert dataset.edge_weights.tolist() == [3, 4.5] and dataset.edge_features.tolist() == [[4, 5], [3, 4]]
    assert find_edge_indices(dataset, edge_index.numpy()).tolist() == [1, -1, 0, 1]
    assert all(text in " ".join(dataset.notes) for text in ("1 self-loop", "1 repeated edge", "averaged"))


@pytest.mark.parametrize("edge_attr", [EDGE_ATTR, WEIGHTS])
def test_edge_attr_becomes_edge_features(edge_attr):
    dataset = load_data(edge_attr=edge_attr)
    assert dataset.edge_features.tolist() == edge_attr.reshape(4, -1).tolist()
    assert dataset.edge_weights is None and "not used" not in " ".join(dataset.notes)


def test_equivalent_shapes_dtypes_and_subclasses_give_one_dataset():
    class CitationData(Data):
        pass

    expected = load_data(edge_weight=WEIGHTS)
    x = create_data().x
    assert expected.edge_weights.tolist() == WEIGHTS.tolist() and expected.features.tolist() == x.tolist()
    assert load_data(edge_weight=WEIGHTS[:, None], y=NODES[:, None] % 2) == expected
    assert load_data(edge_weight=WEIGHTS.bfloat16(), x=x.bfloat16()) == expected
    assert (
        load_data(edge_weight=WEIGHTS.numpy(), x=x.to_sparse(), edge_index=EdgeIndex(EDGE_INDEX)) == expected
    )
    assert load_data(data_class=CitationData, edge_weight=WEIGHTS) == expected


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ({"train_mask": NODES < 2}, [TRAIN] * 2 + [TEST] * 4),
        ({"test_mask": NODES < 2}, [TEST] * 2 + [TRAIN] * 4),
        (
            {"train_mask": (NODES < 2).long(), "val_mask": NODES == 2},
            [TRAIN, TRAIN, VALIDATION] + [UNUSED] * 3,
        ),
        ({"train_mask": NODES[:2], "test_mask": NODES[3:]}, [TRAIN, TRAIN, UNUSED] + [TEST] * 3),
        ({"train_idx": NODES[2:], "valid_idx": NODES[:1]}, [VALIDATION, UNUSED] + [TRAIN] * 4),
    ],
)
def test_masks_and_indices_define_the_split(masks, expected):
    assert load_data(**masks).split.tolist() == expected


def test_one_of_several_splits_is_selected_and_reported():
    data = create_data(train_mask=torch.stack([NODES < 2, (NODES // 2) == 1], dim=1), test_mask=NODES > 3)
    first, second = load_dataset(data), load_dataset(data, split_column="split 1")
    assert first.split.tolist() == [TRAIN, TRAIN, UNUSED, UNUSED, TEST, TEST]
    assert second.split.tolist() == [UNUSED, UNUSED, TRAIN, TRAIN, TEST, TEST]
    assert "2 splits" in get_warning_text(first) and second.columns == ["feature 0", "feature 1"]
    with pytest.raises(InputError, match="'split 0' to 'split 1'"):
        load_dataset(data, split_column="split 2")


def test_overlapping_masks_give_a_warning():
    assert "overlap in 1 node" in get_warning_text(load_data(train_mask=NODES < 3, test_mask=NODES > 1))


def test_every_unread_attribute_is_named():
    extra = {f"extra_{index}": NODES for index in range(12)} | {
        "pos": torch.ones(6, 2),
        "adj_t": torch.eye(6),
    }
    text = get_warning_text(load_data(**extra))
    assert all(f"“{key}”" in text for key in extra)
    assert "edge_attr" in get_warning_text(load_data(edge_index=None, edge_attr=EDGE_ATTR))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (HeteroData(paper={"x": torch.ones(3, 2)}), "HeteroData.*to_homogeneous"),
        (TemporalData(src=NODES, dst=NODES, t=NODES), "TemporalData"),
        (InMemoryDataset(), "Item 0 of the graphs is a NoneType"),
        (create_data(y=torch.tensor([1])), "y must.*list of graphs"),
        (create_data(y=torch.ones(6, 3)), "y must.*multi-label"),
        (create_data(x=torch.ones(6, 2, dtype=torch.cfloat)), "x must hold real"),
        (create_data(edge_index=EDGE_INDEX.T), "edge_index must"),
        (create_data(edge_weight=EDGE_ATTR), "edge_weight must have one value"),
        (create_data(edge_attr=EDGE_ATTR[:3]), "edge_attr must have one row"),
        (create_data(edge_attr=EDGE_ATTR * np.nan), "edge_attr must be finite"),
        (create_data(edge_index=None, adj_t=torch.ones(6, 5)), "adj_t must have shape"),
        (create_data(train_mask=torch.tensor([0, 6])), "train_mask must"),
        (create_data(train_mask=torch.tensor([True, False])), "train_mask must"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_data_is_refused_by_name(source, expected):
    with pytest.raises(InputError, match=expected):
        load_dataset(source)
