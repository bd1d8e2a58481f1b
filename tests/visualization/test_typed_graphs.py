from itertools import combinations

import numpy as np

from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.visualization.typed_graphs import compute_graph_layout


def count_crossings(points, edges):
    def get_side(edge, node):
        return np.linalg.det(points[[edge[1], node]] - points[edge[0]]) > 0

    return sum(
        get_side(first, second[0]) != get_side(first, second[1])
        and get_side(second, first[0]) != get_side(second, first[1])
        for first, second in combinations(edges, 2)
        if not set(first) & set(second)
    )


def test_molecules_without_coordinates_are_drawn_without_crossing_bonds(load_downloaded):
    dataset = load_downloaded("mutag")
    data = preprocess_dataset(dataset, dataset.create_spec("gcn"))
    for graph in range(0, len(data.labels), 3):
        nodes = np.flatnonzero(data.node_graph_index == graph)
        edges = data.edge_index[:, np.isin(data.edge_index[0], nodes)] - nodes[0]
        assert count_crossings(compute_graph_layout(data, graph), edges.T.tolist()) == 0, graph
