"""The input graph with each edge's split in a run. For display and export, never for scoring."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.data.edges import build_adjacency, decode_edges, encode_edges
from explorer.data.transforms.direction import drop_unsupported_direction
from explorer.training.run import Run

REMOVED = 3
EDGE_SPLIT_NAMES = ("train", "val", "test", "removed")


@dataclass(frozen=True, eq=False)
class FullGraph:
    """The union of the input graph and the run's edges. A table's input graph is its k-NN graph."""

    num_nodes: int
    edge_index: np.ndarray  # [2, num_edges], in the canonical form of `explorer.data.edges`
    split: np.ndarray  # indices into EDGE_SPLIT_NAMES
    noise_mask: np.ndarray  # not in the input graph: noise, rewired, or k-NN in place of a withheld graph
    weights: np.ndarray | None  # as the model reads them; NaN where an edge has none
    node_sides: np.ndarray | None = None  # as in `Dataset`

    @cached_property
    def input_adjacency(self) -> sparse.csr_array:
        return build_adjacency(self.edge_index[:, ~self.noise_mask], self.num_nodes)

    @cached_property
    def union_adjacency(self) -> sparse.csr_array:
        return build_adjacency(self.edge_index, self.num_nodes)

    def get_neighbor_splits(self, node: int) -> dict[int, int]:
        """Return neighbour → split of its edge, for the neighbours of `node` in the input graph."""
        is_incident = (self.edge_index == node).any(axis=0) & ~self.noise_mask
        neighbors = self.edge_index[:, is_incident].sum(axis=0) - node
        return dict(zip(neighbors.tolist(), self.split[is_incident].tolist(), strict=True))


_cache: WeakKeyDictionary[Run, FullGraph] = WeakKeyDictionary()


def get_full_graph(run: Run) -> FullGraph:
    if run not in _cache:
        _cache[run] = _build_full_graph(run)
    return _cache[run]


def _build_full_graph(run: Run) -> FullGraph:
    data, dataset = run.data, run.dataset
    if dataset.generator:
        dataset = dataset.generator(*(run.spec.values[key] for key in dataset.generator_parameters))
    dataset = drop_unsupported_direction(dataset, run.spec)
    split_codes = {TRAIN: encode_edges(data.edge_index)}
    for split, pairs in zip((VALIDATION, TEST), data.held_out_pairs[VALIDATION:], strict=False):
        split_codes[split] = encode_edges(pairs.edge_index[:, pairs.is_edge])
    run_codes = np.concatenate(list(split_codes.values()))
    input_codes = encode_edges(dataset.edge_index) if dataset.has_graph else run_codes
    codes = np.union1d(input_codes, run_codes)

    splits: np.ndarray = np.full(len(codes), REMOVED, dtype=np.int8)
    for split, subset in split_codes.items():
        splits[np.searchsorted(codes, subset)] = split
    weights: np.ndarray | None = None
    if data.edge_weights is not None:
        weights = np.full(len(codes), np.nan, dtype=np.float32)
        weights[np.searchsorted(codes, input_codes)] = dataset.edge_weights
        weights[np.searchsorted(codes, split_codes[TRAIN])] = data.edge_weights
    noise_mask = ~np.isin(codes, input_codes)
    return FullGraph(data.num_nodes, decode_edges(codes), splits, noise_mask, weights, data.node_sides)
