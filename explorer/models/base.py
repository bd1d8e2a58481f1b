"""The interface between a model and the training loop, and the components that models share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, overload

import numpy as np
import torch
from torch import Tensor, nn

from explorer.config import RunSpec
from explorer.config.errors import UnsupportedModelError
from explorer.models.activations import ConvActivations, Trace
from explorer.models.graph import Features, Graph
from explorer.models.masking import (
    MAX_BATCHED_VALUES,
    EdgeFilter,
    EdgeMaskIndex,
    MaskedForward,
    mask_features,
)
from explorer.models.records import ModelRecord
from explorer.models.sampling import get_layer_inputs, get_receptive_field, sample_blocks
from explorer.models.sparse import SparseMatrix

MIN_WIDE_CHANNELS = 16

# The only source of randomness in training. None means evaluation mode.
type OptionalGenerator = np.random.Generator | None


@dataclass(frozen=True)
class Batch:
    """The examples of one training step. Training labels reach a model only through this class."""

    rows: Tensor  # the nodes, or whole graphs, whose outputs the loss needs
    compute_loss: Callable[[Tensor], Tensor]  # takes the outputs at `rows`
    labels: Tensor | None = None  # class indices, or standardised regression targets
    weights: Tensor | None = None  # each row's weight in the loss, with mean 1; None for equal weights


@dataclass(frozen=True)
class ValidationSet:
    """The validation rows. A model may use them only to choose among states that it has already trained."""

    rows: Tensor
    labels: Tensor
    compute_score: Callable[[np.ndarray, np.ndarray], float]  # the run's metric, of (outputs, labels)
    weights: Tensor | None = None  # as in `Batch`

    def take_rows(self, indices: np.ndarray) -> ValidationSet:
        weights = None if self.weights is None else self.weights[indices]
        return ValidationSet(self.rows[indices], self.labels[indices], self.compute_score, weights)

    def score_predictions(self, predictions: Tensor) -> float:
        """Return the metric of class probabilities, or of a column of standardised numbers."""
        outputs = predictions.clamp(min=1e-30).log() if predictions.shape[1] > 1 else predictions
        return self.compute_score(outputs.numpy(), self.labels.numpy())


class Model(nn.Module):
    """The base class of all models.

    Keep all learned state in parameters and buffers: each training chunk rebuilds the model from its
    `state_dict`.
    """

    min_best_epoch = 1  # the first epoch that may be reported as the best
    validation_set: ValidationSet | None = None  # set before training, if the task has labels

    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        super().__init__()
        self.spec = spec

    def forward(
        self, graph: Graph, generator: OptionalGenerator = None, trace: Trace | None = None
    ) -> Tensor:
        """Return the outputs, [num_nodes, out_channels], and append each layer's activations to `trace`."""
        raise NotImplementedError

    def compute_loss(self, graph: Graph, batch: Batch, generator: np.random.Generator) -> Tensor:
        return batch.compute_loss(self(graph, generator).index_select(0, batch.rows))

    def get_parameter_groups(self) -> list[dict[str, Any]]:
        """Return groups in torch.optim's format. A group may override `lr` and `weight_decay`."""
        return [{"params": list(self.parameters())}]

    def begin_epoch(self, graph: Graph, epoch: int, batch: Batch, generator: np.random.Generator) -> None:
        """Called without gradients before each epoch's first step, and with `epoch` 0 before training."""

    def after_step(self) -> None:
        """Called without gradients after each optimiser step."""

    def get_record(self, graph: Graph, trace: Trace) -> ModelRecord | None:
        """Return what to store with a snapshot, given an evaluation's `trace`. Arrays must be copies."""
        return None

    def build_masked_forward(self, graph: Graph, rows: Tensor) -> MaskedForward:
        """Return the outputs at the distinct `rows` as a function of an explanation's masks."""
        label = self.spec.model_info.label
        raise UnsupportedModelError(f"{label} cannot be explained: it accepts no edge mask.")

    def predict_on_edges(self, graph: Graph, edge_filter: EdgeFilter) -> Tensor:
        """Return all outputs after deleting the edges that `edge_filter` rejects."""
        return self(graph.select_edges(edge_filter(graph.edge_index)))


class BasicGNN(Model):
    """A sequence of dropout → layer → normalisation → activation → residual connection on a fixed graph.

    The last three apply only to hidden layers. The residual connection adds the first layer's output.
    A layer is called as `layer(x, adj, generator)` and returns its `ConvActivations`.
    """

    layers: nn.ModuleList

    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        super().__init__(graph, out_channels, spec)
        self.norms = nn.ModuleList()  # empty, or one per hidden layer

    def add_layer_norms(self, hidden_channels: int) -> None:
        """Give each hidden layer a `LayerNorm` if the `layer_norm` setting is on."""
        if self.spec.layer_norm:
            self.norms.extend(nn.LayerNorm(hidden_channels) for _ in range(self.spec.layers - 1))

    def get_adj(self, graph: Graph) -> SparseMatrix:
        """Return the matrix that every layer aggregates with: row i holds node i's sources and weights."""
        return graph.adj

    def forward(
        self, graph: Graph, generator: OptionalGenerator = None, trace: Trace | None = None
    ) -> Tensor:
        return self.apply_layers(graph.features, [self.get_adj(graph)] * len(self.layers), generator, trace)

    def compute_loss(self, graph: Graph, batch: Batch, generator: np.random.Generator) -> Tensor:
        if 2 * len(batch.rows) > graph.num_nodes:
            return super().compute_loss(graph, batch, generator)
        # Nodes outside the batch's receptive field do not affect the gradient, so they are skipped.
        x, adjs = get_receptive_field(graph, self.get_adj(graph), batch.rows, len(self.layers))
        return batch.compute_loss(self.apply_layers(x, adjs, generator))

    def build_masked_forward(self, graph: Graph, rows: Tensor) -> MaskedForward:
        """Only the receptive field of `rows` is computed, with the full graph's normalisation."""
        blocks = sample_blocks(self.get_adj(graph), rows, [None] * len(self.layers))
        x, adjs = get_layer_inputs(graph, blocks)
        entries = [torch.stack([adj.structure.indices, adj.structure.row_indices]) for adj in adjs]
        # Each block's nodes are a prefix of the outermost block's sources.
        mask_index = EdgeMaskIndex(blocks[-1].sources[torch.cat(entries, dim=1)])
        entry_counts = [len(adj.values) for adj in adjs]

        def compute_batch_outputs(feature_masks: Tensor, edge_masks: Tensor) -> Tensor:
            masks, batch_size = mask_index.expand_mask(edge_masks.T).split(entry_counts), len(edge_masks)
            masked_adjs = [adj.with_masks(mask) for adj, mask in zip(adjs, masks, strict=True)]
            outputs = self.apply_layers(mask_features(x, feature_masks), masked_adjs)
            return outputs[: len(rows) * batch_size].unflatten(0, (len(rows), batch_size)).transpose(0, 1)

        input_size = x.numel() if isinstance(x, Tensor) else len(x.values)
        is_small = input_size + sum(entry_counts) * self.spec.hidden <= MAX_BATCHED_VALUES
        return MaskedForward(
            mask_index.edge_index,
            lambda feature_mask, edge_mask: compute_batch_outputs(feature_mask[None], edge_mask[None])[0],
            compute_batch_outputs=compute_batch_outputs if is_small else None,
        )

    def apply_layers(
        self,
        x: Features,
        adjs: Sequence[SparseMatrix],
        generator: OptionalGenerator = None,
        trace: Trace | None = None,
    ) -> Tensor:
        """Apply layer l with `adjs[l]`. A layer's targets must be a prefix of its sources."""
        trace = [] if trace is None else trace
        for index, (layer, adj) in enumerate(zip(self.layers, adjs, strict=True)):
            x = apply_dropout(x, self.spec.dropout, generator)
            activations: ConvActivations = layer(x, adj, generator)
            x, is_last = activations.pre_activation, index == len(self.layers) - 1
            x = self.apply_activation(self.norms[index](x) if index < len(self.norms) else x, is_last)
            if index and not is_last and self.spec.get(RunSpec.residual, False):
                x = x + trace[0].output[: len(x)]
            activations.output = x
            trace.append(activations)
        return trace[-1].output

    def apply_activation(self, x: Tensor, is_last: bool) -> Tensor:
        return x if is_last else x.relu()


class Linear(nn.Module):
    """x W + b, where x may be sparse. W is [in_channels, out_channels], as in the equations."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_channels, out_channels)))
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None

    def forward(self, x: Features) -> Tensor:
        product = multiply_weights(x, self.weight)
        return product if self.bias is None else product + self.bias


def multiply_weights(x: Features, weight: Tensor) -> Tensor:
    """Return `x @ weight`. BLAS is several times faster on the transposed product if `weight` is narrow."""
    if isinstance(x, Tensor) and weight.shape[-1] < MIN_WIDE_CHANNELS <= weight.shape[-2]:
        return (weight.mT @ x.mT).mT.contiguous()
    return x @ weight


def get_layer_sizes(graph: Graph, out_channels: int, spec: RunSpec) -> list[tuple[int, int]]:
    """Return (in_channels, out_channels) for each layer."""
    return list(pairwise([graph.features.shape[1], *[spec.hidden] * (spec.layers - 1), out_channels]))


@overload
def apply_dropout(x: Tensor, rate: float, generator: OptionalGenerator) -> Tensor: ...
@overload
def apply_dropout(x: SparseMatrix, rate: float, generator: OptionalGenerator) -> SparseMatrix: ...
def apply_dropout(x: Features, rate: float, generator: OptionalGenerator) -> Features:
    """Zero each stored entry of `x` with probability `rate`, and scale the others by 1 / (1 − `rate`)."""
    if generator is None or not rate:
        return x
    if isinstance(x, SparseMatrix):
        return x.with_values(apply_dropout(x.values, rate, generator))
    # Four 16-bit draws per raw 64-bit word are several times faster than drawing floats.
    draws = generator.bit_generator.random_raw(x.numel() // 4 + 1).view(np.uint16)[: x.numel()]
    mask = (draws >= round(rate * 2**16)) * np.float32(1 / (1 - rate))
    return x * torch.from_numpy(mask.reshape(x.shape))
