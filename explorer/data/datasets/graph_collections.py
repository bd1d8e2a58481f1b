"""Data for the graph network: graph collections, and a graph whose labels depend only on edge features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from explorer.data.dataset import Dataset, create_dataset
from explorer.data.datasets.downloads import fetch_dataset
from explorer.data.edges import encode_edges, to_undirected

# Each motif has five nodes and six edges, so that only the topology distinguishes the classes.
_MOTIF_EDGES = {
    "house": [(0, 1), (1, 2), (2, 3), (3, 0), (0, 4), (1, 4)],
    "bow tie": [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 2)],
    "kite": [(0, 1), (1, 2), (2, 3), (3, 0), (1, 3), (2, 4)],
}
_MOTIF_NODE_COUNT = 5


def generate_motifs(num_graphs: int = 120, /) -> Dataset:
    """Return graphs that each consist of one motif and two to six randomly attached nodes."""
    rng = np.random.default_rng(0)
    labels = np.arange(num_graphs) % len(_MOTIF_EDGES)
    node_counts = _MOTIF_NODE_COUNT + rng.integers(2, 7, num_graphs)
    node_offsets = np.cumsum(node_counts) - node_counts
    motifs, edge_blocks, node_types = list(_MOTIF_EDGES.values()), [], []
    for label, node_count, offset in zip(labels, node_counts, node_offsets, strict=True):
        tail_edges = [(int(rng.integers(node)), node) for node in range(_MOTIF_NODE_COUNT, node_count)]
        edge_blocks.append(offset + np.array(motifs[label] + tail_edges))
        node_types += [0] * _MOTIF_NODE_COUNT + [1] * len(tail_edges)
    return _create_collection(
        "motifs",
        np.repeat(np.arange(num_graphs), node_counts),
        np.array(node_types),
        ["core", "tail"],
        column="part",
        labels=labels,
        classes=list(_MOTIF_EDGES),
        label_name="motif",
        edge_index=to_undirected(np.vstack(edge_blocks).T),
        generator_parameters={"size": num_graphs},
        generator=generate_motifs,
        description="Generated graphs with a house, a bow tie or a kite motif. Only the topology differs.",
    )


def load_mutag() -> Dataset:
    directory = fetch_dataset("mutag")
    pairs, bond_types, graph_numbers, labels, atom_types = (
        np.loadtxt(directory / f"MUTAG_{suffix}.txt", delimiter=",", dtype=np.int64)
        for suffix in ("A", "edge_labels", "graph_indicator", "graph_labels", "node_labels")
    )
    # The TU format counts from 1, and lists each edge in both directions.
    edge_index = np.sort(pairs.T - 1, axis=0)
    _, unique_indices = np.unique(encode_edges(edge_index), return_index=True)
    bond_names = ["aromatic", "single", "double", "triple"]
    return _create_collection(
        "mutag",
        graph_numbers - 1,
        atom_types,
        ["C", "N", "O", "F", "I", "Cl", "Br"],
        column="atom",
        labels=(labels > 0).astype(np.int64),
        classes=["not mutagenic", "mutagenic"],
        label_name="effect",
        node_noun="atom",
        edge_index=edge_index[:, unique_indices],
        edge_features=np.eye(len(bond_names), dtype=np.float32)[bond_types[unique_indices]],
        edge_feature_names=bond_names,
        split_sizes=(round(0.8 * len(labels)), round(0.1 * len(labels))),
        description="188 molecules, and whether each one mutates a bacterium (Debnath et al., 1991).",
    )


def generate_rivals() -> Dataset:
    """Return a lattice in which a node's class is its majority edge type. Ties are unlabeled."""
    import networkx as nx

    rng = np.random.default_rng(0)
    lattice = nx.convert_node_labels_to_integers(nx.hexagonal_lattice_graph(14, 16))
    edge_index = to_undirected(np.array(lattice.edges).T)
    edge_types = rng.permutation(edge_index.shape[1]) % 2  # 0: friends, 1: rivals
    endpoint_signs = np.tile(2 * edge_types - 1, 2)
    signed_degree = np.bincount(edge_index.ravel(), endpoint_signs)
    return create_dataset(
        "rivals",
        rng.standard_normal((len(lattice), 2)),
        np.where(signed_degree == 0, -1, signed_degree > 0),
        ["age", "height"],
        classes=["mostly friends", "mostly rivals"],
        label_name="company",
        edge_index=edge_index,
        edge_features=np.eye(2, dtype=np.float32)[edge_types],
        edge_feature_names=["friends", "rivals"],
        description="A generated graph whose edges join friends or rivals. The node features are noise.",
    )


def _create_collection(
    name: str,
    node_graph_index: np.ndarray,
    node_types: np.ndarray,
    type_names: Sequence[str],
    column: str,
    **fields: Any,
) -> Dataset:
    """Return a disjoint union of graphs with one-hot `node_types`. Node 3 of graph 12 has the id "12:3"."""
    graph_offsets = np.searchsorted(node_graph_index, node_graph_index)
    local_indices = np.arange(len(node_graph_index)) - graph_offsets
    node_keys = list(zip(node_graph_index, local_indices, strict=True))
    return Dataset(
        name=name,
        ids=[f"{graph}:{node}" for graph, node in node_keys],
        node_names=[f"graph {graph}, node {node}" for graph, node in node_keys],
        # Sparse features are not standardized, which would inflate a rare type.
        features=sparse.csr_array(np.eye(len(type_names), dtype=np.float32)[node_types]),
        columns=[column],
        feature_column_index=np.zeros(len(type_names), dtype=np.int64),
        feature_names=type_names,
        has_graph=True,
        node_graph_index=node_graph_index,
        **fields,
    )
