"""The receptive field of some target nodes: complete, or with GraphSAGE's neighbour sampling."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from explorer.models.graph import Features, Graph
from explorer.models.sparse import CSRStructure, SparseMatrix


@dataclass(frozen=True, eq=False)
class Block:
    """The bipartite graph of one hop."""

    adj: SparseMatrix  # [num_targets, num_sources]; its columns are indices into `sources`
    sources: Tensor  # node indices, starting with the targets in their order


def sample_blocks(
    adj: SparseMatrix,
    targets: Tensor,
    fanouts: Sequence[int | None],
    generator: np.random.Generator | None = None,
) -> list[Block]:
    """Return one block per hop, from the distinct `targets` outward. A fan-out of None keeps every edge."""
    blocks: list[Block] = []
    for fanout in fanouts:
        # Once a complete hop adds no node, every later complete hop has the same block.
        is_repeat = bool(blocks) and not any(fanouts) and blocks[-1].adj.shape[0] == len(targets)
        blocks.append(blocks[-1] if is_repeat else _sample_block(adj, targets.numpy(), fanout, generator))
        targets = blocks[-1].sources
    return blocks


def get_layer_inputs(graph: Graph, blocks: list[Block]) -> tuple[Features, list[SparseMatrix]]:
    """Return `x` and `adjs` for `BasicGNN.apply_layers`. The first layer takes the outermost block."""
    return graph.features[blocks[-1].sources], [block.adj for block in reversed(blocks)]


def get_receptive_field(
    graph: Graph, adj: SparseMatrix, targets: Tensor, num_layers: int
) -> tuple[Features, list[SparseMatrix]]:
    """Return the layer inputs without sampling. They are cached, for a run whose `targets` never change."""
    cache, key = _get_run_cache(graph, adj, num_layers), targets.numpy().tobytes()
    if (inputs := cache.get(key)) is None:
        cache.clear()  # The receptive fields of earlier mini-batches would fill the memory.
        inputs = cache[key] = get_layer_inputs(graph, sample_blocks(adj, targets, [None] * num_layers))
    return inputs


@lru_cache(maxsize=4)
def _get_run_cache(
    graph: Graph, adj: SparseMatrix, num_layers: int
) -> dict[bytes, tuple[Features, list[SparseMatrix]]]:
    return {}


def _sample_block(
    adj: SparseMatrix, targets: np.ndarray, fanout: int | None, generator: np.random.Generator | None
) -> Block:
    """Sample up to `fanout` entries per target, uniformly and without replacement."""
    entries, indptr = adj.structure.get_row_entries(targets)
    if fanout is not None and generator is not None:
        counts = np.diff(indptr)
        target_positions = np.arange(len(targets))
        row_indices = np.repeat(target_positions, counts)
        sort_keys = row_indices + generator.random(len(entries))  # shuffles within each row
        entries = entries[np.argsort(sort_keys)]
        entries = entries[np.arange(len(entries)) - indptr[row_indices] < fanout]
        sampled_ends = np.minimum(counts, fanout).cumsum()
        indptr = np.append(0, sampled_ends)
    neighbors = adj.structure.indices.numpy()[entries]

    is_new = np.zeros(adj.shape[1], dtype=bool)
    is_new[neighbors], is_new[targets] = True, False
    sources = np.append(targets, np.flatnonzero(is_new))
    local_index = np.empty(len(is_new), dtype=np.int64)
    local_index[sources] = np.arange(len(sources))
    structure = CSRStructure(torch.from_numpy(indptr), torch.from_numpy(local_index[neighbors]), len(sources))
    values = adj.values.index_select(0, torch.from_numpy(entries))
    return Block(SparseMatrix(structure, values), torch.from_numpy(sources))
