"""Link prediction: the model encodes each node, and a decoder maps two embeddings to the logit of an edge."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from explorer.config import RunSpec
from explorer.data.edges import encode_edges, sample_pairs
from explorer.data.preprocessed import LabeledPairs, PreprocessedDataset
from explorer.models.base import Batch
from explorer.training.metrics import compute_auroc, compute_link_logits
from explorer.training.tasks.base import Task

_MAX_EDGES_PER_EPOCH = 50_000  # a larger graph trains on a new sample of its edges in each epoch


class LinkPrediction(Task):
    """Binary cross-entropy on the message-passing edges and as many negative samples; scored by AUROC."""

    def __init__(self, data: PreprocessedDataset, spec: RunSpec) -> None:
        super().__init__(data, spec)
        self.out_channels = spec.dimensions + 1  # the last channel is the node's bias
        self.edge_codes = encode_edges(data.edge_index)  # sorted

    def generate_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        num_edges = self.data.num_edges
        sampled_edges = rng.choice(num_edges, min(num_edges, _MAX_EDGES_PER_EPOCH), replace=False)
        positives = self.data.edge_index[:, sampled_edges]
        for indices in self.sample_batch_indices(positives.shape[1], rng):
            edge_index = np.hstack([positives[:, indices], self._sample_negatives(len(indices), rng)])
            nodes, local_edge_index = relabel_nodes(edge_index)
            pairs = LabeledPairs(local_edge_index, np.arange(edge_index.shape[1]) < len(indices))
            yield Batch(nodes, partial(self._compute_loss, pairs=pairs))

    def evaluate_split(self, outputs: Tensor, split: int) -> tuple[float, float]:
        pairs = self.data.held_out_pairs[split]
        return evaluate_pairs(
            compute_link_logits(normalize_link_outputs(outputs, self.spec), pairs.edge_index), pairs
        )

    def postprocess(self, outputs: Tensor) -> np.ndarray:
        return normalize_link_outputs(outputs, self.spec).numpy()

    def _sample_negatives(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return up to `count` random pairs that are not training edges.

        Held-out edges may be among them: excluding those would leak them into training.
        """
        candidates = np.sort(sample_pairs(self.data.num_nodes, count, rng, self.data.node_sides), axis=0)
        codes = encode_edges(candidates)
        positions = np.searchsorted(self.edge_codes, codes).clip(max=len(self.edge_codes) - 1)
        return candidates[:, (self.edge_codes[positions] != codes) & (candidates[0] != candidates[1])]

    def _compute_loss(self, outputs: Tensor, pairs: LabeledPairs) -> Tensor:
        logits = compute_link_logits(normalize_link_outputs(outputs, self.spec), pairs.edge_index)
        return _compute_cross_entropy(logits, pairs)


def evaluate_pairs(logits: Tensor, pairs: LabeledPairs) -> tuple[float, float]:
    """Return the AUROC and the binary cross-entropy."""
    return compute_auroc(logits.numpy(), pairs.is_edge), _compute_cross_entropy(logits, pairs).item()


def relabel_nodes(nodes: np.ndarray) -> tuple[Tensor, np.ndarray]:
    """Return the sorted unique nodes, and the index of each element of `nodes` among them."""
    is_present = np.bincount(nodes.ravel()) > 0
    return torch.from_numpy(np.flatnonzero(is_present)), (np.cumsum(is_present) - 1)[nodes]


def normalize_centered(outputs: Tensor, mean: Tensor) -> Tensor:
    """Subtract `mean` and scale to unit length. Uncentred, the layer biases collapse all directions."""
    return normalize(outputs - mean)


def _compute_cross_entropy(logits: Tensor, pairs: LabeledPairs) -> Tensor:
    return binary_cross_entropy_with_logits(logits, torch.from_numpy(pairs.is_edge).float())


def normalize_link_outputs(outputs: Tensor, spec: RunSpec, mean: Tensor | None = None) -> Tensor:
    """Normalise the embedding channels about `mean`, by default their own, and keep the bias channel."""
    if spec.model_info.has_link_head:
        return outputs
    embeddings, biases = outputs.tensor_split([-1], dim=1)
    return torch.cat(
        [normalize_centered(embeddings, embeddings.mean(0) if mean is None else mean), biases], dim=1
    )
