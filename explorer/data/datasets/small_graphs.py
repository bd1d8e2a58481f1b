"""Node-classification graphs that need no download."""

import numpy as np
from scipy import sparse

from explorer.data.dataset import Dataset, create_dataset
from explorer.data.edges import to_undirected


def load_karate() -> Dataset:
    import networkx as nx

    graph = nx.karate_club_graph()
    classes = ["Mr. Hi", "Officer"]
    return create_dataset(
        "karate",
        sparse.eye_array(len(graph), format="csr"),
        np.array([classes.index(club) for _, club in graph.nodes(data="club")]),
        [f"is member {node}" for node in graph],
        classes=classes,
        label_name="club",
        edge_index=to_undirected(np.array(graph.edges).T),
        split_sizes=(4, 10),
        description=(
            "34 members of a karate club that split in two (Zachary, 1977). We know only who are friends."
        ),
    )


def generate_communities(
    num_nodes: int = 240, homophily: float = 0.8, class_separation: float = 1.5, /
) -> Dataset:
    """Return a four-class graph. Each node draws three edges, intra-class with probability `homophily`."""
    rng = np.random.default_rng(0)
    num_classes, num_features = 4, 8
    labels = np.arange(num_nodes) % num_classes
    sources = np.repeat(np.arange(num_nodes), 3)
    class_offsets = rng.integers(1, num_classes, len(sources))
    is_inter_class = rng.random(len(sources)) >= homophily
    target_classes = (labels[sources] + class_offsets * is_inter_class) % num_classes
    targets = rng.integers(num_nodes // num_classes, size=len(sources)) * num_classes + target_classes
    # Each class shifts two features, so that any two class means are `class_separation` apart.
    class_means = np.tile(np.eye(num_classes), num_features // num_classes) * class_separation / 2
    return create_dataset(
        "communities",
        class_means[labels] + rng.standard_normal((num_nodes, num_features)),
        labels,
        [f"feature {index + 1}" for index in range(num_features)],
        classes=list("ABCD"),
        label_name="community",
        edge_index=to_undirected(np.stack([sources, targets])),
        split_sizes=(max(num_classes, round(num_nodes / 6)), round(num_nodes / 4)),
        generator_parameters={"size": num_nodes, "homophily": homophily, "signal": class_separation},
        generator=generate_communities,
        description="A generated graph of four communities, with adjustable homophily and feature signal.",
    )
