"""GL-GNN's weights and forward pass, with the M sub-modules in one batch. `model.py` trains them."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from explorer.config import InputError, RunSpec
from explorer.config.glgnn import PROPAGATIONS
from explorer.models.activations import LayerActivations, Trace, filter_activations
from explorer.models.base import Model, OptionalGenerator, apply_dropout
from explorer.models.glgnn.extensions.appnp import propagate_appnp
from explorer.models.glgnn.extensions.label_vote import LabelVote
from explorer.models.glgnn.extensions.scaling import RobustScaler, scale_graph_features
from explorer.models.glgnn.features import compute_inverse_norms, concatenate_rows
from explorer.models.glgnn.fusion import FusionAttention, fuse_outputs
from explorer.models.glgnn.graphs import LearnedGraphs, TopKNeighbors
from explorer.models.glgnn.scoring import Similarity
from explorer.models.glgnn.steps import GCNWeights, update_features
from explorer.models.graph import Features, Graph
from explorer.models.masking import EdgeFilter, EdgeMaskIndex, MaskedForward
from explorer.models.records import ScoreTerms
from explorer.models.sparse import SparseMatrix

# Input dropout rises linearly from zero at 2 selected columns to its full rate at this many more.
# With few columns, dropping one loses too much information.
DROPOUT_RAMP_COLUMNS = 10


@dataclass(kw_only=True, eq=False)
class FusionActivations(LayerActivations):
    inputs: Features  # X after robust scaling
    adj: SparseMatrix  # block-diagonal, [M × N, M × N]
    module_hidden: Tensor  # [M, N, hidden_channels]
    gcn_outputs: Tensor  # `module_outputs` before the label vote
    module_outputs: Tensor  # [M, N, out_channels]
    attention: Tensor  # [M, M]
    top_k: TopKNeighbors


class GLGNNPredictor(Model):
    propagation_steps: Tensor
    teleport_probability: Tensor

    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        super().__init__(graph, out_channels, spec)
        self.training_graph, self.out_channels = graph, out_channels
        self.scaler = graph.get_cached(RobustScaler) if spec.robust_scaling else None
        self.force_in_mask, self.force_out_mask = _build_forced_masks(graph, spec)
        self.initial_selection = torch.rand(spec.num_modules, len(graph.columns)).clamp(min=1e-3)
        # With a selector, this holds the point of its path that is in use, and the selector takes the steps.
        self.selection = nn.Parameter(
            self.initial_selection * ~self.force_out_mask, requires_grad=not spec.use_sparse_selection
        )
        self.graphs = LearnedGraphs(graph, spec)
        self.layers = GCNWeights(spec.num_modules, graph.features.shape[1], spec.hidden, out_channels)
        self.attention = FusionAttention(spec.num_modules, spec.attention)
        self.label_vote = (
            LabelVote(spec.num_modules, graph.num_nodes, out_channels) if spec.use_label_vote else None
        )
        # Buffers, so that a saved model keeps the values that it was trained with.
        num_steps, teleport_probability = PROPAGATIONS[spec.propagation]
        self.register_buffer("propagation_steps", torch.tensor(num_steps))
        self.register_buffer("teleport_probability", torch.tensor(teleport_probability, dtype=torch.float64))
        self._adj_cache: dict[TopKNeighbors, SparseMatrix] = {}
        self._aggregated_inputs_cache: dict[SparseMatrix, Tensor] = {}
        self._votes_cache: Tensor | None = None  # of the evaluation graphs
        self.register_load_state_dict_post_hook(lambda model, _: model._clear_caches())

    def forward(
        self, graph: Graph, generator: OptionalGenerator = None, trace: Trace | None = None
    ) -> Tensor:
        """Predict without labels. For any `graph` but the training graph, the neighbours are reselected."""
        # The inputs are cached. Computed first within `no_grad` below, they would lose their gradient.
        x, selections = self._get_inputs(graph), self._get_feature_weights()
        if graph is self.training_graph:
            top_k = self.graphs.evaluation_top_k
            adj = self._get_cached_adj(top_k)
        else:
            top_k = TopKNeighbors(*self.graphs.shape)
            with torch.no_grad():
                self.graphs.select_neighbors(self._build_similarities(graph), top_k)
            adj = self.graphs.build_adj(graph, top_k)
        gcn_outputs, hidden = self._apply_modules(x, selections, adj, generator)
        module_outputs = self._add_votes(gcn_outputs, top_k)
        attention = self.attention(module_outputs)
        fused = fuse_outputs(module_outputs, attention)
        if trace is not None:
            trace.append(LayerActivations(output=hidden[-1]))
            trace.append(
                FusionActivations(
                    output=fused,
                    inputs=x,
                    adj=adj,
                    module_hidden=hidden,
                    gcn_outputs=gcn_outputs,
                    module_outputs=module_outputs,
                    attention=attention,
                    top_k=top_k,
                )
            )
        return fused

    @torch.no_grad()
    def compute_score_terms(self, graph: Graph, module: int, row: int, num_rejected: int = 5) -> ScoreTerms:
        """Decompose the scores of the neighbours of `row`, and of the `num_rejected` next candidates."""
        similarity = self._build_similarities(graph)[module]
        return self.graphs.compute_score_terms(similarity, module, row, num_rejected)

    @torch.no_grad()
    def predict_new(self, graph: Graph, new_features: Features) -> Tensor:
        """Return the outputs for new rows, which receive messages only from `graph` and send none."""
        new_x = self.scaler.transform(new_features) if self.scaler else new_features
        top_k = self.graphs.append_new_rows(self._build_similarities(graph), new_x)
        adj = self.graphs.build_adj(graph, top_k)
        x = concatenate_rows(self._get_inputs(graph), new_x)
        module_outputs, _ = self._apply_modules(x, self._get_feature_weights(), adj, None)
        module_outputs = self._add_votes(module_outputs, top_k)
        attention = self.attention(module_outputs[:, : graph.num_nodes])
        return fuse_outputs(module_outputs[:, graph.num_nodes :], attention)

    def build_masked_forward(self, graph: Graph, rows: Tensor) -> MaskedForward:
        """The learned graphs and the fusion weights stay fixed. An edge has one mask in all sub-modules."""
        top_k, trace = self.graphs.evaluation_top_k, list[LayerActivations]()
        with torch.no_grad():
            self(graph, None, trace)
            x, selections = self._get_inputs(graph), self._get_feature_weights()
            neighbor_weights = self.graphs.compute_neighbor_weights(top_k)
        adj, attention = (
            self._get_cached_adj(top_k),
            filter_activations(trace, FusionActivations)[-1].attention,
        )
        entries = torch.stack([adj.structure.indices, adj.structure.row_indices]) % graph.num_nodes
        mask_index = EdgeMaskIndex(torch.cat([entries, _list_neighbor_edges(top_k)], dim=1))

        def compute_outputs(feature_mask: Tensor, edge_mask: Tensor) -> Tensor:
            adj_mask, vote_mask = mask_index.expand_mask(edge_mask).tensor_split([len(adj.values)])
            outputs, _ = self._apply_modules(
                x, selections, adj.with_masks(adj_mask[:, None]), None, feature_mask
            )
            if (vote := self.label_vote) is not None:
                vote_mask = vote_mask.view_as(neighbor_weights)
                outputs = outputs + vote.scale * vote.compute_votes(
                    top_k.neighbors, neighbor_weights, vote_mask
                )
            return fuse_outputs(outputs.index_select(1, rows), attention)

        return MaskedForward(mask_index.edge_index, compute_outputs, is_directed=True)

    def predict_on_edges(self, graph: Graph, edge_filter: EdgeFilter) -> Tensor:
        """Delete learned and input edges alike. No other neighbour is selected to replace one."""
        top_k = self.graphs.evaluation_top_k
        adj = self.graphs.build_adj(graph, top_k, edge_filter=edge_filter)
        outputs, _ = self._apply_modules(self._get_inputs(graph), self._get_feature_weights(), adj, None)
        if (vote := self.label_vote) is not None:
            is_kept = edge_filter(_list_neighbor_edges(top_k)).view_as(top_k.neighbors)
            weights = self.graphs.compute_neighbor_weights(top_k) * is_kept
            outputs = outputs + vote.scale * vote.compute_votes(top_k.neighbors, weights)
        return fuse_outputs(outputs, self.attention(outputs))

    def _apply_modules(
        self,
        x: Features,
        selections: Tensor,
        adj: SparseMatrix,
        generator: OptionalGenerator,
        feature_mask: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Run steps 1 and 5 for all sub-modules. Return their outputs and their hidden states."""
        spec, num_selected = self.spec, int(self.selection.any(0).sum())
        input_dropout = spec.dropout * min(1, max(0, num_selected - 2) / DROPOUT_RAMP_COLUMNS)
        inputs = apply_dropout(x, input_dropout, generator)
        weights = selections[:, :, None] * self.layers.w0  # (X ⊙ s) W = X (s ⊙ W)
        if feature_mask is not None:  # not applied to `selections`, so that the row norms below stay fixed
            weights = weights * feature_mask[:, None]
        propagate = partial(propagate_appnp, adj=adj, teleport_probability=float(self.teleport_probability))
        is_selected = selections.detach().any(0)
        if isinstance(inputs, Tensor) and is_selected.sum() < spec.hidden:  # (Â X) W is cheaper than Â (X W)
            # Without dropout, Â X is constant until the graph is reselected.
            is_cacheable = inputs is x and not x.requires_grad and adj in self._adj_cache.values()
            cache = self._aggregated_inputs_cache if is_cacheable else {}
            if adj not in cache:
                cache[adj] = propagate(inputs[:, is_selected].repeat(spec.num_modules, 1, 1), num_steps=1)
            aggregated = cache[adj] @ weights[:, is_selected]
        else:
            projected = (inputs @ weights.transpose(0, 1).flatten(1)).unflatten(1, (spec.num_modules, -1))
            if self.scaler and isinstance(x, SparseMatrix):
                projected = projected * compute_inverse_norms(x, selections)[:, :, None]
            aggregated = propagate(projected.transpose(0, 1).contiguous(), num_steps=1)
        propagate_output = partial(propagate, num_steps=int(self.propagation_steps))
        return update_features(aggregated, self.layers, propagate_output, spec.dropout, generator)

    def _get_inputs(self, graph: Graph) -> Features:
        return graph.get_cached(scale_graph_features, self.scaler) if self.scaler else graph.features

    def _get_feature_weights(self) -> Tensor:
        """Return s, [M, num_features]. The one-hot features of a categorical column have its weight."""
        column_weights = self.selection * ~self.force_out_mask
        return column_weights.index_select(1, self.training_graph.feature_column_index)

    def _build_similarities(self, graph: Graph) -> list[Similarity]:
        return self.graphs.build_similarities(self._get_inputs(graph), self._get_feature_weights())

    @torch.no_grad()
    def _get_cached_adj(self, top_k: TopKNeighbors) -> SparseMatrix:
        if top_k not in self._adj_cache:
            self._adj_cache[top_k] = self.graphs.build_adj(self.training_graph, top_k)
        return self._adj_cache[top_k]

    def _clear_caches(self) -> None:
        self._adj_cache.clear()
        self._aggregated_inputs_cache.clear()
        self._votes_cache = None

    def _add_votes(self, module_outputs: Tensor, top_k: TopKNeighbors) -> Tensor:
        """Add the label vote over `top_k`, which must have been selected without labels."""
        if self.label_vote is None:
            return module_outputs
        is_cacheable = top_k is self.graphs.evaluation_top_k
        votes = self._votes_cache if is_cacheable else None
        if votes is None:
            votes = self.label_vote.compute_votes(
                top_k.neighbors, self.graphs.compute_neighbor_weights(top_k)
            )
            self._votes_cache = votes if is_cacheable else self._votes_cache
        return module_outputs + self.label_vote.scale * votes


def _list_neighbor_edges(top_k: TopKNeighbors) -> Tensor:
    """Return [2, M × N × k] as (neighbour, row), in the order of `top_k.neighbors`."""
    rows = torch.arange(top_k.neighbors.shape[1])[:, None].expand_as(top_k.neighbors)
    return torch.stack([top_k.neighbors.long(), rows]).flatten(1)


def _build_forced_masks(graph: Graph, spec: RunSpec) -> list[Tensor]:
    """Return the masks of `force_in` and `force_out` over `graph.columns`."""
    included, excluded = set(spec.force_in), set(spec.force_out)
    if unknown := (included | excluded) - set(graph.columns):
        setting = "force_in" if min(unknown) in included else "force_out"
        raise InputError(f"There is no column called {min(unknown)[:60]!r}, which {setting} names.")
    if overlap := included & excluded:
        raise InputError(f"Column {min(overlap)[:60]!r} is in both force_in and force_out.")
    if 0 < (max_features := spec.get(RunSpec.max_features, 0)) < len(included):
        raise InputError(f"force_in names {len(included)} columns, more than max_features={max_features}.")
    return [torch.tensor([column in names for column in graph.columns]) for names in (included, excluded)]
