"""Graph attention network (Veličković et al., 2018)."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu

from explorer.config import RunSpec
from explorer.models.activations import GATActivations
from explorer.models.base import BasicGNN, Linear, OptionalGenerator, apply_dropout
from explorer.models.graph import Features, Graph, take_target_rows
from explorer.models.sparse import CSRStructure, SparseMatrix

NEGATIVE_SLOPE = 0.2
MAX_UNSHIFTED_SCORE = 20.0  # below this, the softmax and its gradient need no shift by the maximum in float32


class GATLayer(nn.Module):
    """Multi-head attention over j ∈ N(i) ∪ {i}. For each head,

        e_ij = LeakyReLU(aᵀ [W x_i ‖ W x_j])
        α_ij = softmax_j e_ij
        x'_i = Σ_j α_ij W x_j

    where a = [att_dst ‖ att_src]. The heads are concatenated if `concat`, else averaged, and a bias is added.
    With `root_weight`, W_root x_i is added too, as by `residual=True` in PyG's `GATConv`.

    Shapes:
        x: [num_sources, in_channels]
        adj: [num_targets, num_sources], with self-loops; its values are ignored
        output: [num_targets, heads × out_channels] if `concat`, else [num_targets, out_channels]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int,
        concat: bool,
        dropout: float = 0,
        root_weight: bool = False,
    ) -> None:
        super().__init__()
        self.heads, self.concat, self.dropout = heads, concat, dropout
        self.lin = Linear(in_channels, heads * out_channels, bias=False)
        self.att_dst = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, out_channels)))
        self.att_src = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, out_channels)))
        self.bias = nn.Parameter(torch.zeros(heads * out_channels if concat else out_channels))
        self.lin_root = Linear(in_channels, len(self.bias), bias=False) if root_weight else None

    def forward(self, x: Features, adj: SparseMatrix, generator: OptionalGenerator = None) -> GATActivations:
        messages = self.lin(x)  # W x
        raw_scores = self._score_edges(messages, adj.structure)  # aᵀ [W x_i ‖ W x_j]
        scores = leaky_relu(raw_scores, NEGATIVE_SLOPE)  # e
        attention = compute_edge_softmax(scores, adj.structure)  # α
        weights = attention if adj.mask is None else attention * adj.mask[:, None]
        head_outputs = self._aggregate_messages(messages, weights, adj.structure, generator)  # Σ α W x
        out = head_outputs.flatten(1) if self.concat or self.heads == 1 else head_outputs.mean(1)
        root = None
        if self.lin_root is not None:
            root = self.lin_root(take_target_rows(x, adj))  # W_root x
            out = out + root
        return GATActivations(
            adj=adj,
            pre_activation=out + self.bias,
            messages=messages,
            raw_scores=raw_scores,
            scores=scores,
            attention=attention,
            head_outputs=head_outputs,
            root=root,
            bias=self.bias,
        )

    def _score_edges(self, messages: Tensor, edges: CSRStructure) -> Tensor:
        """Return att_dst · W x_i + att_src · W x_j for each edge, [num_edges, heads]."""
        # `att` is block-diagonal, so each head's vectors multiply only that head's channels.
        att = torch.stack([self.att_dst, self.att_src])[:, None] * torch.eye(self.heads)[..., None]
        node_scores = (messages @ att.view(2 * self.heads, -1).T).view(-1, self.heads)  # [2 × sources, heads]
        return edges.get_cached(_build_endpoint_matrix) @ node_scores

    def _aggregate_messages(
        self, messages: Tensor, attention: Tensor, edges: CSRStructure, generator: OptionalGenerator
    ) -> Tensor:
        """Return [num_targets, heads, out_channels], with dropout on both `attention` and `messages`."""
        structure, entries = edges.get_cached(CSRStructure.interleave_copies, self.heads)
        weights = apply_dropout(attention, self.dropout, generator).flatten().index_select(0, entries)
        messages = apply_dropout(messages, self.dropout, generator).view(structure.num_columns, -1)
        return (SparseMatrix(structure, weights) @ messages).view(edges.num_rows, self.heads, -1)


class GAT(BasicGNN):
    """GAT layers with ELU between them."""

    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        super().__init__(graph, out_channels, spec)
        in_channels = graph.features.shape[1]
        create_layer = partial(GATLayer, dropout=spec.dropout, root_weight=spec.root_weight)
        self.layers = nn.ModuleList()
        for _ in range(spec.layers - 1):
            self.layers.append(create_layer(in_channels, spec.hidden, spec.heads, spec.concat))
            in_channels = spec.heads * spec.hidden if spec.concat else spec.hidden
        # The output layer has one head, unless it is the only layer: then it averages all the heads.
        output_heads = 1 if self.layers else spec.heads
        self.layers.append(create_layer(in_channels, out_channels, output_heads, concat=False))
        self.add_layer_norms(in_channels)

    def get_adj(self, graph: Graph) -> SparseMatrix:
        return graph.adj_with_self_loops

    def apply_activation(self, x: Tensor, is_last: bool) -> Tensor:
        return x if is_last else elu(x)


def compute_edge_softmax(scores: Tensor, edges: CSRStructure) -> Tensor:
    """Return the softmax of `scores`, [num_edges, heads], over each target's incoming edges."""
    incidence = edges.get_cached(_build_incidence_matrix)
    if scores.numel() and not scores.detach().abs().max() < MAX_UNSHIFTED_SCORE:
        max_scores = incidence.structure.spmm(None, scores.detach(), "max")
        scores = scores - max_scores.index_select(0, edges.row_indices)
    weights = scores.exp()
    return weights / (incidence @ weights).index_select(0, edges.row_indices)


def _build_incidence_matrix(edges: CSRStructure) -> SparseMatrix:
    """Return the [num_targets, num_edges] matrix that sums over each target's incoming edges."""
    num_edges = len(edges.indices)
    return SparseMatrix(CSRStructure(edges.indptr, torch.arange(num_edges), num_edges), torch.ones(num_edges))


def _build_endpoint_matrix(edges: CSRStructure) -> SparseMatrix:
    """Return the [num_edges, 2 × num_sources] matrix that adds rows 2 × target and 2 × source + 1."""
    indices = torch.stack([2 * edges.row_indices, 2 * edges.indices + 1], dim=1).flatten()
    structure = CSRStructure(torch.arange(0, len(indices) + 1, 2), indices, 2 * edges.num_columns)
    return SparseMatrix(structure, torch.ones(len(indices)))
