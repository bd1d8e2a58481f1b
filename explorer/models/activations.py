"""The intermediate tensors of a forward pass, one object per layer. This module imports no torch."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

    from explorer.models.sparse import SparseMatrix


@dataclass(kw_only=True, eq=False)
class LayerActivations:
    output: Tensor  # the next layer's input, after the activation function


type Trace = list[LayerActivations]


@dataclass(kw_only=True, eq=False)
class ConvActivations(LayerActivations):
    """A layer of a `BasicGNN`. `output` equals `pre_activation` until the model applies its activation."""

    output: Tensor = field(init=False)
    adj: SparseMatrix  # [num_targets, num_sources]
    pre_activation: Tensor  # [num_targets, out_channels]

    def __post_init__(self) -> None:
        self.output = self.pre_activation


@dataclass(kw_only=True, eq=False)
class GCNActivations(ConvActivations):
    messages: Tensor  # X W: [num_sources, out_channels]
    bias: Tensor
    root: Tensor | None = None  # W_root x: [num_targets, the output's channels]; None without root weights


@dataclass(kw_only=True, eq=False)
class MPNNActivations(ConvActivations):
    messages: Tensor  # [num_sources, out_channels]
    aggregated: Tensor  # [num_targets, out_channels]
    root: Tensor  # the target's own term, with the bias: [num_targets, out_channels]


@dataclass(kw_only=True, eq=False)
class SAGEActivations(ConvActivations):
    messages: Tensor  # [num_sources, out_channels]
    aggregated: Tensor  # [num_targets, out_channels]
    root: Tensor  # the target's own term: [num_targets, out_channels]
    bias: Tensor


@dataclass(kw_only=True, eq=False)
class GATActivations(ConvActivations):
    """Edges are in the order of the entries of `adj`."""

    messages: Tensor  # W x: [num_sources, heads × out_channels]
    raw_scores: Tensor  # aᵀ[W x_i ‖ W x_j]: [num_edges, heads]
    scores: Tensor  # e, after LeakyReLU: [num_edges, heads]
    attention: Tensor  # α: [num_edges, heads]
    head_outputs: Tensor  # Σ_j α_ij W x_j: [num_targets, heads, out_channels]
    bias: Tensor
    root: Tensor | None = None  # W_root x: [num_targets, the output's channels]; None without root weights


@dataclass(kw_only=True, eq=False)
class GraphNetActivations(LayerActivations):
    """The states have the keys "edge", "node" and "global". `output` is the node state."""

    input_states: dict[str, Tensor]
    output_states: dict[str, Tensor]


@dataclass(kw_only=True, eq=False)
class ModuleActivations(LayerActivations):
    """A layer of a PyG module, as forward hooks record it."""

    name: str  # the layer's class
    pre_activation: Tensor  # the layer's own output: [num_nodes, channels]
    num_hops: int  # its number of `propagate` calls


@dataclass(kw_only=True, eq=False)
class ModuleAttention(ModuleActivations):
    """An attention layer of a PyG module. `adj` and `attention` have the layout of `GATActivations`."""

    edge_index: Tensor  # as the layer returns it, usually with self-loops
    edge_attention: Tensor  # [num_edges, heads], in the order of `edge_index`

    @cached_property
    def _merged(self) -> tuple[SparseMatrix, Tensor]:
        """Sort the edges by target, and sum the attention of repeated edges."""
        import torch

        from explorer.models.sparse import SparseMatrix

        num_nodes, (sources, targets) = len(self.pre_activation), self.edge_index
        codes, inverse = (targets * num_nodes + sources).unique(return_inverse=True)
        adj = SparseMatrix.from_edges(torch.stack([codes % num_nodes, codes // num_nodes]), None, num_nodes)
        attention = torch.zeros(len(codes), self.edge_attention.shape[1])
        return adj, attention.index_add_(0, inverse, self.edge_attention)

    @property
    def adj(self) -> SparseMatrix:
        return self._merged[0]

    @property
    def attention(self) -> Tensor:
        return self._merged[1]


type AttentionActivations = GATActivations | ModuleAttention


def filter_attention(trace: Trace) -> list[AttentionActivations]:
    return [layer for layer in trace if isinstance(layer, GATActivations | ModuleAttention)]


def filter_activations[T: LayerActivations](trace: Trace, activations_class: type[T]) -> list[T]:
    """Return the entries of `trace` that are instances of `activations_class`, in layer order."""
    return [activations for activations in trace if isinstance(activations, activations_class)]
