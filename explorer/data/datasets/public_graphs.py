"""Downloaded benchmark graphs for node tasks."""

import pickle
import warnings

import numpy as np
from scipy import sparse

from explorer.data.dataset import TEST, TRAIN, UNUSED, VALIDATION, Dataset, create_dataset
from explorer.data.datasets.downloads import fetch_dataset
from explorer.data.edges import to_undirected

_PLANETOID_VALIDATION_SIZE = 500


def load_cora() -> Dataset:
    classes = ["Theory", "Reinforcement Learning", "Genetic Algorithms", "Neural Networks"]
    classes += ["Probabilistic Methods", "Case Based", "Rule Learning"]
    return _load_planetoid(
        "cora",
        classes,
        "2,708 papers, their words and their citations (McCallum et al., 2000; split by Yang et al., 2016).",
    )


def load_citeseer() -> Dataset:
    return _load_planetoid(
        "citeseer",
        ["AI", "ML", "IR", "DB", "Agents", "HCI"],
        "3,327 papers, their words and their citations (Giles et al., 1998; split by Yang et al., 2016).",
    )


def load_wisconsin() -> Dataset:
    directory = fetch_dataset("wisconsin")
    lines = (directory / "out1_node_feature_label.txt").read_text(encoding="ascii").splitlines()[1:]
    # Columns: node index, word counts, label.
    table = np.loadtxt([line.replace("\t", ",") for line in lines], delimiter=",", dtype=np.int64)
    table = table[np.argsort(table[:, 0])]
    pairs = np.loadtxt(directory / "out1_graph_edges.txt", skiprows=1, dtype=np.int64)
    return create_dataset(
        "wisconsin",
        sparse.csr_array(table[:, 1:-1]),
        table[:, -1],
        _create_word_names(table.shape[1] - 2),
        classes=[f"class {label}" for label in range(table[:, -1].max() + 1)],
        edge_index=to_undirected(pairs.T),
        split_sizes=(round(0.48 * len(table)), round(0.32 * len(table))),
        description="251 web pages whose links mostly join different classes (CMU WebKB, via Geom-GCN).",
    )


def _load_planetoid(name: str, classes: list[str], description: str) -> Dataset:
    directory = fetch_dataset(name)  # Unpickling is safe only because this verifies the checksums.
    with warnings.catch_warnings(action="ignore"):  # The pickles name deprecated NumPy and SciPy modules.
        all_x, all_y, test_x, test_y, train_y, adjacency_lists = (
            pickle.loads((directory / f"ind.{name}.{suffix}").read_bytes(), encoding="latin1")
            for suffix in ("allx", "ally", "tx", "ty", "y", "graph")
        )
    test_indices = np.loadtxt(directory / f"ind.{name}.test.index", dtype=np.int64)
    node_indices = np.append(np.arange(len(all_y)), test_indices)  # the node of each stored row
    num_nodes = test_indices.max() + 1
    counts = sparse.vstack([all_x, test_x]).tocoo()
    features = sparse.csr_array(
        (counts.data, (node_indices[counts.row], counts.col)), shape=(num_nodes, counts.shape[1])
    )
    labels = np.full(num_nodes, -1)
    labels[node_indices] = np.vstack([all_y, test_y]).argmax(axis=1)
    split = np.full(num_nodes, UNUSED, dtype=np.int8)
    split[: len(train_y)] = TRAIN
    split[len(train_y) : len(train_y) + _PLANETOID_VALIDATION_SIZE] = VALIDATION
    split[test_indices] = TEST
    pairs = [(source, target) for source, targets in adjacency_lists.items() for target in targets]
    return create_dataset(
        name,
        features,
        labels,
        _create_word_names(counts.shape[1]),
        classes=classes,
        label_name="topic",
        edge_index=to_undirected(np.array(pairs).T),
        split=split,
        description=description,
    )


def _create_word_names(count: int) -> list[str]:
    return [f"word {index}" for index in range(count)]
