"""Unsupervised embedding with GraphSAGE's loss: −log σ(z_u·z_v) − Q·E[log σ(−z_u·z_n)].

v is a node on a short random walk from u, and n is a negative sample. The loss uses no labels.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from explorer.config import InputError, RunSpec
from explorer.data.edges import build_adjacency
from explorer.data.preprocessed import PreprocessedDataset
from explorer.models.base import Batch
from explorer.training.metrics import LOGIT_SCALE, LinearProbe, compute_pair_cosines
from explorer.training.tasks.base import Task
from explorer.training.tasks.links import evaluate_pairs, normalize_centered, relabel_nodes

NEGATIVES_PER_STEP = 20  # shared by all walks of a step, so that the expectation is one matrix product


class WalkSample(NamedTuple):
    """The random walks and negative samples of one step."""

    walks: np.ndarray  # [walk_length + 1, num_walks]; row 0 holds the start nodes
    negatives: np.ndarray  # [NEGATIVES_PER_STEP]


class Embedding(Task):
    """Scored by a linear probe if the data has labels, and otherwise by AUROC on held-out edges."""

    def __init__(self, data: PreprocessedDataset, spec: RunSpec) -> None:
        super().__init__(data, spec)
        self.out_channels = spec.dimensions
        is_inductive_edge = data.inductive_mask[data.edge_index].any(axis=0)
        self.adj = build_adjacency(data.edge_index[:, ~is_inductive_edge], data.num_nodes)
        self.degree = np.diff(self.adj.indptr)
        if not self.degree.any():
            raise InputError("The training graph has no edges, so no random walks can be sampled.")
        self._probe_cache: tuple[Tensor, LinearProbe] | None = None

    def sample_walks(self, rng: np.random.Generator) -> Iterator[WalkSample]:
        """Yield an epoch's samples: one walk from each non-isolated node, and negatives ∝ degree^¾."""
        start_nodes, weights = np.flatnonzero(self.degree), self.degree**0.75
        for indices in self.sample_batch_indices(len(start_nodes), rng):
            walks = [start_nodes[indices]]
            for _ in range(self.spec.walk_length):
                entries = self.adj.indptr[walks[-1]] + rng.integers(self.degree[walks[-1]])
                walks.append(self.adj.indices[entries])
            negatives = rng.choice(len(weights), NEGATIVES_PER_STEP, p=weights / weights.sum())
            yield WalkSample(np.stack(walks), negatives)

    def generate_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        # Sample before dropout draws from `rng`, so that `sample_walks` alone can replay the epoch.
        for walks, negatives in list(self.sample_walks(rng)):
            nodes, local_indices = relabel_nodes(np.append(walks, negatives))
            sample = WalkSample(local_indices[: walks.size].reshape(walks.shape), local_indices[walks.size :])
            yield Batch(nodes, partial(self._compute_loss, sample=sample))

    def evaluate_split(self, outputs: Tensor, split: int) -> tuple[float, float]:
        if self.data.held_out_pairs:
            pairs = self.data.held_out_pairs[split]
            embeddings = torch.from_numpy(self.postprocess(outputs))
            return evaluate_pairs(LOGIT_SCALE * compute_pair_cosines(embeddings, pairs.edge_index), pairs)
        if self._probe_cache is None or self._probe_cache[0] is not outputs:  # one fit for all three splits
            self._probe_cache = outputs, LinearProbe(self.postprocess(outputs), self.data)
        return self._probe_cache[1].evaluate_split(split)

    def postprocess(self, outputs: Tensor) -> np.ndarray:
        return normalize_centered(outputs, outputs[torch.from_numpy(self.degree > 0)].mean(0)).numpy()

    def _compute_loss(self, outputs: Tensor, sample: WalkSample) -> Tensor:
        z = normalize_centered(outputs, outputs.mean(0)) * LOGIT_SCALE**0.5
        z_walks = z.index_select(0, torch.from_numpy(sample.walks.ravel())).view(*sample.walks.shape, -1)
        z_start, z_visited = z_walks.split([1, len(z_walks) - 1])
        positive_loss = -logsigmoid((z_start * z_visited).sum(2)).mean()
        negative_loss = -logsigmoid(-z_start[0] @ z[torch.from_numpy(sample.negatives)].T).mean()
        return positive_loss + self.spec.negatives * negative_loss
