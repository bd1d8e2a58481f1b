import networkx as nx
import numpy as np

from explorer.data.edges import to_undirected
from explorer.data.transforms.diffusion_features import compute_diffusion_features


def test_diffusion_features_have_nearest_neighbor_in_same_community():
    graph = nx.planted_partition_graph(6, 40, 0.2, 0.004, seed=0)
    features = compute_diffusion_features(to_undirected(np.array(graph.edges).T), len(graph) + 1, None)
    assert not features[-1].any()  # an isolated node
    similarity = features[:-1] @ features[:-1].T - 9 * np.eye(len(graph))
    assert np.mean(similarity.argmax(axis=1) // 40 == np.arange(240) // 40) > 0.97
