import networkx as nx
import numpy as np
from torch_geometric.io import read_tu_data

from explorer.data.datasets.downloads import get_cache_directory
from explorer.data.datasets.registry import load_builtin


def test_mutag_matches_pyg_reader(load_downloaded):
    data = load_downloaded("mutag")
    expected, slices, _ = read_tu_data(str(get_cache_directory() / "mutag"), "MUTAG")
    node_offsets = np.repeat(slices["x"][:-1].numpy(), slices["edge_index"].diff().numpy())
    edge_index = expected.edge_index.numpy() + node_offsets

    assert np.array_equal(data.features.toarray(), expected.x)
    assert np.array_equal(data.labels, expected.y)
    assert np.array_equal(np.bincount(data.node_graph_index), slices["x"].diff())
    assert np.array_equal(data.edge_index, edge_index[:, edge_index[0] < edge_index[1]])
    assert np.array_equal(data.edge_features, expected.edge_attr[edge_index[0] < edge_index[1]])
    assert (data.labels == data.classes.index("mutagenic")).sum() == 125


def test_motif_cores_are_isomorphic_only_within_a_class():
    data = load_builtin("motifs")
    union_graph, is_core = nx.Graph(data.edge_index.T.tolist()), data.features.toarray()[:, 0] == 1
    cores = [
        union_graph.subgraph(np.flatnonzero(is_core & (data.node_graph_index == graph)))
        for graph in range(12)
    ]

    assert np.array_equal(*data.node_graph_index[data.edge_index])
    assert {(len(core), core.size()) for core in cores} == {(5, 6)}
    is_isomorphic = [[nx.is_isomorphic(first, second) for second in cores] for first in cores]
    assert np.array_equal(is_isomorphic, data.labels[:12, None] == data.labels[:12])
