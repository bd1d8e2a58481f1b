"""GraphSAGE (Hamilton et al., 2017). Training samples neighbours, and evaluation uses all of them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.linalg import vecdot, vector_norm
from torch.nn.utils.rnn import PackedSequence

from explorer.config import RunSpec
from explorer.config.model_settings import parse_fanouts
from explorer.models.activations import LayerActivations, SAGEActivations, Trace
from explorer.models.base import BasicGNN, Batch, Linear, OptionalGenerator
from explorer.models.graph import Features, Graph, take_target_rows
from explorer.models.sampling import Block, get_layer_inputs, sample_blocks
from explorer.models.sparse import CSRStructure, SparseMatrix


class SAGELayer(nn.Module):
    """x'_i = W [x_i ‖ aggregate_{j ∈ N(i)} x_j] + b, with W split in two. By `aggregator`:

        mean   x'_i = W_root x_i + mean_j W_message x_j + b
        gcn    x'_i = mean_{j ∈ N(i) ∪ {i}} W_message x_j + b
        pool   x'_i = W_root x_i + W_merge max_j ReLU(W_message x_j + b_message) + b
        lstm   x'_i = W_root x_i + W_merge LSTM_j(W_message x_j) + b

    Shapes:
        x: [num_sources, in_channels]
        adj: [num_targets, num_sources]; its values are ignored
        output: [num_targets, out_channels]
    """

    def __init__(self, in_channels: int, out_channels: int, aggregator: str) -> None:
        super().__init__()
        self.aggregator = aggregator
        self.lin_message = Linear(in_channels, out_channels, bias=aggregator == "pool")
        self.bias = nn.Parameter(torch.zeros(out_channels))
        if aggregator != "gcn":
            self.lin_root = Linear(in_channels, out_channels, bias=False)
        if aggregator in ("pool", "lstm"):
            self.lin_merge = Linear(out_channels, out_channels, bias=False)
        if aggregator == "lstm":
            self.lstm = nn.LSTM(out_channels, out_channels)

    def forward(self, x: Features, adj: SparseMatrix, generator: OptionalGenerator = None) -> SAGEActivations:
        messages = self.lin_message(x)  # projecting before the mean is equivalent, and cheaper
        if self.aggregator == "pool":
            messages = messages.relu()
        edges, masked_messages = adj.mask_messages(messages)
        if self.aggregator == "gcn":
            root = messages[: adj.shape[0]] / (edges.row_counts[:, None] + 1)
            aggregated = edges.get_cached(_build_mean_matrix, 1) @ masked_messages
        else:
            root = self.lin_root(take_target_rows(x, adj))
            if self.aggregator == "mean":
                aggregated = edges.get_cached(_build_mean_matrix, 0) @ masked_messages
            elif self.aggregator == "pool":
                aggregated = self.lin_merge(edges.spmm(None, masked_messages, "max"))
            else:
                aggregated = self.lin_merge(_aggregate_lstm(self.lstm, masked_messages, edges, generator))
        out = (root + aggregated).add_(self.bias)
        return SAGEActivations(
            adj=adj, pre_activation=out, messages=messages, aggregated=aggregated, root=root, bias=self.bias
        )


class GraphSAGE(BasicGNN):
    """SAGE layers whose outputs are L2-normalised, followed by a linear head."""

    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        super().__init__(graph, out_channels, spec)
        channels = [graph.features.shape[1], *[spec.hidden] * spec.layers]
        self.layers = nn.ModuleList(SAGELayer(*size, spec.aggregator) for size in pairwise(channels))
        self.head = Linear(spec.hidden, out_channels)  # unit-length vectors are too small to be logits
        self.add_layer_norms(spec.hidden)
        self.fanouts = parse_fanouts(spec.fanout, spec.layers)

    def sample_blocks(self, graph: Graph, targets: Tensor, generator: np.random.Generator) -> list[Block]:
        # Each step spawns a generator, so its sample can be replayed without rerunning the earlier steps.
        return sample_blocks(graph.adj, targets, self.fanouts, generator.spawn(1)[0])

    def compute_loss(self, graph: Graph, batch: Batch, generator: np.random.Generator) -> Tensor:
        if not any(self.fanouts):
            return super().compute_loss(graph, batch, generator)
        x, adjs = get_layer_inputs(graph, self.sample_blocks(graph, batch.rows, generator))
        return batch.compute_loss(self.apply_layers(x, adjs, generator))

    def apply_layers(
        self,
        x: Features,
        adjs: Sequence[SparseMatrix],
        generator: OptionalGenerator = None,
        trace: Trace | None = None,
    ) -> Tensor:
        out = self.head(super().apply_layers(x, adjs, generator, trace))
        if trace is not None:
            trace.append(LayerActivations(output=out))
        return out

    def apply_activation(self, x: Tensor, is_last: bool) -> Tensor:
        return _L2Normalization.apply(super().apply_activation(x, is_last))


class _L2Normalization(torch.autograd.Function):
    """y = x / ‖x‖ for each row. Its gradient, (g − y (g · y)) / ‖x‖, takes half of autograd's passes."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        scale = vector_norm(x, dim=1, keepdim=True).square_().add_(1e-12).rsqrt_()
        ctx.save_for_backward(y := x * scale, scale)
        return y

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Tensor:
        y, scale = ctx.saved_tensors
        return grad_output.addcmul(y, vecdot(grad_output, y)[:, None], value=-1).mul_(scale)


def _build_mean_matrix(edges: CSRStructure, num_extra_terms: int) -> SparseMatrix:
    """Return the matrix whose entries in row i are 1 / (degree of i + `num_extra_terms`)."""
    coefficients = 1 / (edges.row_counts + num_extra_terms)
    return SparseMatrix(edges, coefficients.index_select(0, edges.row_indices))


def _aggregate_lstm(
    lstm: nn.LSTM, messages: Tensor, edges: CSRStructure, generator: OptionalGenerator
) -> Tensor:
    """Return the LSTM's final state over each target's messages. Packing avoids padding to the top degree."""
    result = messages.new_zeros(edges.num_rows, lstm.hidden_size)
    targets, degrees, sources = edges.row_indices.numpy(), edges.row_counts.numpy(), edges.indices.numpy()
    if not len(sources):
        return result
    # Training shuffles the neighbours. Evaluation sorts them by value, which is invariant to node order.
    if generator is None:
        sort_keys = messages.detach().sum(1).numpy()[sources]
    else:
        sort_keys = generator.random(len(sources))
    sources = sources[np.lexsort((sort_keys, targets))]
    time_steps = np.arange(len(sources)) - edges.indptr.numpy()[targets]
    by_descending_degree = np.argsort(-degrees, kind="stable")
    batch_positions = np.argsort(by_descending_degree)[targets]
    packed_order = np.lexsort((batch_positions, time_steps))
    batch_sizes = torch.from_numpy(np.bincount(time_steps))
    packed = PackedSequence(messages[torch.from_numpy(sources[packed_order])], batch_sizes)
    final_states = lstm(packed)[1][0][0]
    return result.index_copy(0, torch.from_numpy(by_descending_degree[: len(final_states)]), final_states)
