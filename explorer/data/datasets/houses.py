"""A graph with planted motifs, whose edges are the ground truth for explanations."""

import numpy as np

from explorer.data.dataset import Dataset, create_dataset
from explorer.data.edges import to_undirected

# A square of nodes 0 to 3, and a roof node 4 above nodes 0 and 1.
_HOUSE_EDGES = np.array([[0, 1, 2, 3, 4, 4], [1, 2, 3, 0, 0, 1]])
_HOUSE_LABELS = (1, 1, 2, 2, 3)
_MAX_DEGREE_FEATURE = 6


def generate_houses(seed: int = 0, num_base_nodes: int = 150, num_houses: int = 40) -> Dataset:
    """Return a Barabási–Albert graph with attached houses, after BA-Shapes (Ying et al., 2019).

    A node's class is its role in a house. Its features are its one-hot degree, which does not determine it.
    """
    import networkx as nx

    rng, house_size = np.random.default_rng(seed), len(_HOUSE_LABELS)
    base_edges = np.array(nx.barabasi_albert_graph(num_base_nodes, 2, seed).edges).T
    offsets = num_base_nodes + house_size * np.arange(num_houses)
    house_edges = np.hstack([_HOUSE_EDGES + offset for offset in offsets])
    anchors = rng.choice(num_base_nodes, num_houses, replace=False)
    attachments = np.stack([anchors, offsets + rng.integers(house_size, size=num_houses)])
    edge_index = to_undirected(np.hstack([base_edges, house_edges, attachments]))
    degrees = np.bincount(edge_index.ravel()).clip(2, _MAX_DEGREE_FEATURE)
    feature_degrees = np.arange(2, _MAX_DEGREE_FEATURE + 1)
    names = [f"degree {degree}" for degree in feature_degrees]
    names[-1] += " or more"
    return create_dataset(
        "houses",
        degrees[:, None] == feature_degrees,
        np.append(np.zeros(num_base_nodes, dtype=int), np.tile(_HOUSE_LABELS, num_houses)),
        names,
        classes=["no house", "eaves", "floor", "roof"],
        label_name="role",
        edge_index=edge_index,
        node_motif_index=np.append(np.full(num_base_nodes, -1), np.arange(num_houses).repeat(house_size)),
        description=(
            f"A generated graph with {num_houses} five-node houses. A node's class is its role in a house, "
            "so the house's six edges are the correct explanation."
        ),
    )
