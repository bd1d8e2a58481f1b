"""Graph network (Battaglia et al., 2018), with edge states E, node states V and a global state U.

    E' = E + MLP_E(E, Σ V of its endpoints, U)
    V' = V + MLP_V(V, Σ V of its neighbours, Σ E' of its edges, U)
    U' = U + MLP_U(U, Σ V', Σ E')

Each MLP argument after the first is a message path that a setting can disable. The connectivity is fixed.

The readout pools into the element that is predicted: edges into their nodes, nodes and edges into their
graph, or two nodes into an edge (`EdgeReadout`).

Link prediction trains on the edges that carry the messages, which the MLPs can memorise. For that task, the
input states are standardised, sums into a node are means, and a layer starts close to a GCN's propagation:

    V' = D̃^-½ Ã D̃^-½ V + 0.1 MLP_V(…)
"""

import numpy as np
import torch
from torch import Tensor, nn

from explorer.config import RunSpec
from explorer.config.graphnet import MESSAGE_PATHS, POOLING_PATHS
from explorer.models.activations import GraphNetActivations, LayerActivations, Trace
from explorer.models.base import Batch, Linear, Model, OptionalGenerator, apply_dropout
from explorer.models.batching import batch_graphs
from explorer.models.edge_readout import EdgeReadout
from explorer.models.graph import Graph, scale_columns
from explorer.models.masking import MaskedForward
from explorer.models.standardize import Standardize, request_calibration

STATE_KINDS = ("edge", "node", "global")  # in update order
_LINK_UPDATE_SCALE = 0.1


class Incidence:
    """The incidence between edges, nodes and graphs. An undirected edge has one state for both directions.

    A directed edge reads both of its endpoints, and sends its state only to its target.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, num_edges = graph, graph.num_edges
        # Every edge's source, then every edge's target.
        self.endpoints = graph.edge_index[:, :num_edges].flatten()
        node_graph_index = graph.node_graph_index
        if node_graph_index is None:
            node_graph_index = torch.zeros(graph.num_nodes, dtype=torch.long)
        self.graph_index = {"node": node_graph_index, "edge": node_graph_index[self.endpoints[:num_edges]]}
        self.degree = torch.bincount(graph.edge_index[1], minlength=graph.num_nodes).float()[:, None]

    def aggregate_states(
        self, x: Tensor, source: str, target: str, edge_mask: Tensor | None = None
    ) -> Tensor:
        """For each element of kind `target`, sum the states `x` of the incident elements of kind `source`.

        `edge_mask`, [num_edges], multiplies each edge's state and the messages between its endpoints.
        """
        if edge_mask is not None and source == "edge":
            x = x * edge_mask[:, None]
        if edge_mask is not None and source == target == "node":
            messages = (
                x.index_select(0, self.graph.edge_index[0])
                * self.graph.repeat_edge_values(edge_mask)[:, None]
            )
            return _scatter_sum(messages, self.graph.edge_index[1], self.graph.num_nodes)
        if source == "global":
            return x.index_select(0, self.graph_index[target])
        if target == "global":
            return _scatter_sum(x, self.graph_index[source], self.graph.num_graphs)
        if source == "edge":
            receivers = self.graph.edge_index[1] if self.graph.directed else self.endpoints
            return _scatter_sum(self.graph.repeat_edge_values(x), receivers, self.graph.num_nodes)
        if target == "edge":
            first, second = x.index_select(0, self.endpoints).tensor_split(2)
            return first + second
        return self.graph.adj @ x

    def propagate_nodes(self, x: Tensor, edge_mask: Tensor | None) -> Tensor:
        """Return D̃^-½ Ã D̃^-½ `x`. The degrees do not depend on `edge_mask`."""
        scale = (self.degree + 1).rsqrt()
        scaled = scale * x
        return scale * (scaled + self.aggregate_states(scaled, "node", "node", edge_mask))


class GraphNetwork(Model):
    """Linear encoders, residual graph network blocks, and a linear head on the pooled states."""

    mean_graph_size: Tensor

    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        super().__init__(graph, out_channels, spec)
        channels = {"edge": spec.edge_hidden, "node": spec.hidden, "global": spec.hidden}
        self.readout_kind = "global" if spec.task_info.is_graph_level else "node"
        self.predicts_links = spec.task_info.predicts_links
        self.pooled_kinds = [kind for key, kind in POOLING_PATHS.items() if spec.values.get(key)]
        self.source_kinds: dict[str, list[str]] = {kind: [] for kind in STATE_KINDS}
        for key, (source, target) in MESSAGE_PATHS.items():
            if spec.values[key]:
                self.source_kinds[target].append(source)

        def sum_channels(target: str, sources: list[str]) -> int:
            return sum(channels[kind] for kind in (target, *sources))

        def build_block() -> nn.ModuleDict:
            return nn.ModuleDict(
                {
                    kind: _build_mlp(sum_channels(kind, sources), channels[kind])
                    for kind, sources in self.source_kinds.items()
                }
            )

        self.node_encoder = Linear(graph.features.shape[1], channels["node"])
        self.edge_encoder = Linear(_get_edge_features(graph).shape[1], channels["edge"])
        self.layers = nn.ModuleList(build_block() for _ in range(spec.layers))
        readout_channels = sum_channels(self.readout_kind, self.pooled_kinds)
        self.standardize = Standardize(readout_channels)
        self.head = (EdgeReadout if self.predicts_links else Linear)(readout_channels, out_channels)
        # Row-normalised features give node states that are some 30 times smaller than the edge states.
        self.input_norm = Standardize(channels["node"], 1e-8) if self.predicts_links else nn.Identity()
        self.register_buffer("mean_graph_size", torch.tensor(graph.num_nodes / graph.num_graphs))

    def forward(
        self,
        graph: Graph,
        generator: OptionalGenerator = None,
        trace: Trace | None = None,
        edge_mask: Tensor | None = None,
    ) -> Tensor:
        """Return [num_graphs, out_channels] for a graph-level task, else [num_nodes, out_channels]."""
        incidence, trace = graph.get_cached(Incidence), [] if trace is None else trace
        features = apply_dropout(graph.features, self.spec.dropout, generator)
        states = {
            "edge": self.edge_encoder(_get_edge_features(graph)),
            "node": self.input_norm(self.node_encoder(features)),
            "global": torch.zeros(graph.num_graphs, self.spec.hidden),
        }
        update_scale = _LINK_UPDATE_SCALE if self.predicts_links else 1
        for layer in self.layers:
            input_states, states = states, dict(states)
            for kind, mlp in layer.named_children():
                inputs = self._gather_inputs(incidence, states, kind, self.source_kinds[kind], edge_mask)
                if self.predicts_links and kind == "node" and "node" in self.source_kinds[kind]:
                    states[kind] = incidence.propagate_nodes(states[kind], edge_mask)
                states[kind] = states[kind].add(mlp(inputs), alpha=update_scale)
            trace.append(
                GraphNetActivations(output=states["node"], input_states=input_states, output_states=states)
            )

        readout = self.standardize(
            self._gather_inputs(incidence, states, self.readout_kind, self.pooled_kinds, edge_mask)
        )
        out = self.head(apply_dropout(readout, 0 if self.predicts_links else self.spec.dropout, generator))
        trace += [LayerActivations(output=readout), LayerActivations(output=out)]
        return out

    def compute_loss(self, graph: Graph, batch: Batch, generator: np.random.Generator) -> Tensor:
        if self.readout_kind == "node":
            return super().compute_loss(graph, batch, generator)
        return batch.compute_loss(self(batch_graphs(graph, batch.rows), generator))

    def build_masked_forward(self, graph: Graph, rows: Tensor) -> MaskedForward:
        """The global state connects all nodes of a graph, so each of its edges is masked."""
        edge_index = graph.edge_index[:, : graph.num_edges]
        if self.readout_kind == "global":
            edge_index = edge_index[:, torch.isin(graph.get_cached(Incidence).graph_index["edge"], rows)]
            graph, rows = batch_graphs(graph, rows), torch.arange(len(rows))

        def compute_outputs(feature_mask: Tensor, edge_mask: Tensor) -> Tensor:
            masked_graph = graph.with_features(scale_columns(graph.features, feature_mask))
            return self(masked_graph, edge_mask=edge_mask).index_select(0, rows)

        return MaskedForward(edge_index.numpy(), compute_outputs)

    def begin_epoch(self, graph: Graph, epoch: int, batch: Batch, generator: np.random.Generator) -> None:
        if epoch == 0:
            request_calibration(self)
            self(graph if self.readout_kind == "node" else batch_graphs(graph, batch.rows))

    def _gather_inputs(
        self,
        incidence: Incidence,
        states: dict[str, Tensor],
        target: str,
        sources: list[str],
        edge_mask: Tensor | None,
    ) -> Tensor:
        """Concatenate the state of kind `target` with the aggregate from each kind in `sources`."""
        sums = [incidence.aggregate_states(states[source], source, target, edge_mask) for source in sources]
        if target == "global":
            # A constant divisor keeps the sums in range and, unlike a mean, preserves the graph's size.
            sums = [total / self.mean_graph_size for total in sums]
        elif target == "node" and self.predicts_links:
            divisor = incidence.degree.clamp(min=1)
            sums = [
                total if kind == "global" else total / divisor
                for kind, total in zip(sources, sums, strict=True)
            ]
        return torch.cat([states[target], *sums], dim=1)


def _build_mlp(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(
        Standardize(in_channels),
        Linear(in_channels, out_channels),
        nn.ReLU(),
        Linear(out_channels, out_channels),
    )


def _get_edge_features(graph: Graph) -> Tensor:
    """Return one row per edge: its features, or else log(1 + weight), or else 1."""
    if graph.edge_features is not None:
        directed = graph.edge_features
    elif graph.edge_weight is not None:
        directed = graph.edge_weight.log1p()[:, None]
    else:
        directed = torch.ones(graph.edge_index.shape[1], 1)
    return directed[: graph.num_edges]


def _scatter_sum(x: Tensor, index: Tensor, size: int) -> Tensor:
    return x.new_zeros(size, x.shape[1]).index_add(0, index, x)
