"""A whole-graph model from any node-level model, by global pooling.

    ŷ_G = MLP(pool_{i ∈ G} ReLU(h_i))

h_i is the node-level model's output for node i, and pool is the sum, mean or maximum of each channel.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from explorer.config import RunSpec
from explorer.models.activations import LayerActivations, Trace
from explorer.models.base import Batch, Linear, Model, OptionalGenerator, apply_dropout
from explorer.models.batching import batch_graphs, get_batch_nodes
from explorer.models.graph import Graph
from explorer.models.masking import MaskedForward
from explorer.models.records import ModelRecord
from explorer.models.standardize import Standardize, request_calibration


def pool_nodes(x: Tensor, graph: Graph, reduction: str) -> Tensor:
    """Reduce `x` [num_nodes, channels] to [num_graphs, channels] by "sum", "mean" or "max"."""
    assert graph.node_graph_index is not None
    index, out = graph.node_graph_index, x.new_zeros(graph.num_graphs, x.shape[1])
    if reduction == "max":
        return out.scatter_reduce(0, index[:, None].expand_as(x), x, "amax", include_self=False)
    out = out.index_add(0, index, x)
    return out if reduction == "sum" else out / index.bincount()[:, None]


class PooledModel(Model):
    """`create_encoder` is the node-level model's factory. Its last layer has the hidden layers' width."""

    def __init__(
        self, graph: Graph, out_channels: int, spec: RunSpec, create_encoder: Callable[..., Model]
    ) -> None:
        super().__init__(graph, out_channels, spec)
        channels = spec.hidden * (spec.heads if spec.get(RunSpec.concat, False) else 1)
        self.encoder = create_encoder(graph, channels, spec)
        self.standardize = Standardize(channels)
        self.head = nn.Sequential(Linear(channels, channels), nn.ReLU(), Linear(channels, out_channels))

    def forward(
        self, graph: Graph, generator: OptionalGenerator = None, trace: Trace | None = None
    ) -> Tensor:
        """Return [num_graphs, out_channels]."""
        return self._apply_readout(self.encoder(graph, generator, trace), graph, generator, trace)

    def compute_loss(self, graph: Graph, batch: Batch, generator: np.random.Generator) -> Tensor:
        return batch.compute_loss(self(batch_graphs(graph, batch.rows), generator))

    def begin_epoch(self, graph: Graph, epoch: int, batch: Batch, generator: np.random.Generator) -> None:
        if epoch == 0:
            request_calibration(self)
            self(batch_graphs(graph, batch.rows))

    def get_record(self, graph: Graph, trace: Trace) -> ModelRecord | None:
        return self.encoder.get_record(graph, trace)

    def build_masked_forward(self, graph: Graph, rows: Tensor) -> MaskedForward:
        """Only the graphs at `rows` are computed."""
        nodes, batch = get_batch_nodes(graph, rows)[0], batch_graphs(graph, rows)
        forward = self.encoder.build_masked_forward(batch, torch.arange(len(nodes)))

        def compute_outputs(feature_mask: Tensor, edge_mask: Tensor) -> Tensor:
            return self._apply_readout(forward.compute_outputs(feature_mask, edge_mask), batch)

        return MaskedForward(nodes.numpy()[forward.edge_index], compute_outputs, forward.is_directed)

    def _apply_readout(
        self, x: Tensor, graph: Graph, generator: OptionalGenerator = None, trace: Trace | None = None
    ) -> Tensor:
        pooled = pool_nodes(x.relu(), graph, self.spec.readout)
        out = self.head(apply_dropout(self.standardize(pooled), self.spec.dropout, generator))
        if trace is not None:
            trace += [LayerActivations(output=pooled), LayerActivations(output=out)]
        return out
