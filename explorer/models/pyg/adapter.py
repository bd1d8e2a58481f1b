"""The `Model` around a module with PyG's `forward(x, edge_index, …)`."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from explorer.config import InputError, RunSpec
from explorer.models.activations import ModuleActivations, ModuleAttention, Trace, filter_activations
from explorer.models.base import Batch, Model, OptionalGenerator, apply_dropout
from explorer.models.graph import Graph
from explorer.models.masking import MaskedForward
from explorer.models.pyg.hooks import (
    disable_caches,
    list_message_passing_layers,
    mask_messages,
    record_layers,
)
from explorer.models.pyg.inputs import ModuleInputs, bind_arguments, to_dense
from explorer.models.pyg.user_code import report_user_errors
from explorer.models.records import ModuleRecord
from explorer.models.seeding import seed_torch


class ModuleAdapter(Model):
    """Calls `module` on the whole graph. Its dropout draws from torch's generator, seeded for each call."""

    module: nn.Module

    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec, module: nn.Module) -> None:
        super().__init__(graph, out_channels, spec)
        self.out_channels = out_channels
        disable_caches(module)
        self.attach_module(module)
        if any(map(nn.parameter.is_lazy, module.parameters())):  # as with in_channels=-1
            with torch.no_grad():
                self(graph)

    def attach_module(self, module: nn.Module) -> None:
        self.module = module

    def get_inputs(self, graph: Graph) -> ModuleInputs:
        x = graph.get_cached(_get_dense_features)
        return ModuleInputs(x, graph.edge_index, graph.edge_weight, graph.edge_features)

    def get_attributes(self, inputs: ModuleInputs) -> dict[str, Any]:
        """Return what `forward` may receive, under PyG's names. They are copies, which it may modify."""
        tensors = {"x": inputs.x, "edge_index": inputs.edge_index, **inputs.get_edge_values()}
        return {key: tensor.clone() for key, tensor in tensors.items()}

    def convert_outputs(self, outputs: Tensor) -> Tensor:
        """Convert the module's outputs to the task's: logits, or standardised numbers."""
        return outputs

    def forward(
        self, graph: Graph, generator: OptionalGenerator = None, trace: Trace | None = None
    ) -> Tensor:
        return self.call_module(self.get_inputs(graph), generator, trace)

    def call_module(
        self, inputs: ModuleInputs, generator: OptionalGenerator = None, trace: Trace | None = None
    ) -> Tensor:
        num_nodes = len(inputs.x)
        seed = self.spec.seed if generator is None else int(generator.integers(2**63))
        self.module.train(generator is not None)
        recorder: AbstractContextManager[list[ModuleActivations]] = (
            nullcontext([]) if trace is None else record_layers(self.module, num_nodes)
        )
        attributes = self.get_attributes(inputs)
        with seed_torch(seed), recorder as layers:
            outputs = self.convert_outputs(compute_node_outputs(self.module, attributes, num_nodes))
        if outputs.shape[1] != self.out_channels:
            raise InputError(
                f"{self.spec.model_info.label} must return out_channels={self.out_channels} values per node, "
                f"but returns {outputs.shape[1]}."
            )
        if trace is not None:
            trace += layers or [
                ModuleActivations(name="", output=outputs, pre_activation=outputs, num_hops=0)
            ]
            trace[-1].output = outputs
        return outputs.float()

    def compute_loss(self, graph: Graph, batch: Batch, generator: np.random.Generator) -> Tensor:
        loss = super().compute_loss(graph, batch, generator)
        with report_user_errors(f"The backward pass of {type(self.module).__name__} failed"):
            loss.backward()
        return loss.detach().requires_grad_()  # The gradients are complete, so the loop adds nothing.

    def get_record(self, graph: Graph, trace: Trace) -> ModuleRecord:
        return ModuleRecord(
            num_hops=sum(layer.num_hops for layer in filter_activations(trace, ModuleActivations)),
            attention_heads=tuple(
                layer.edge_attention.shape[1] for layer in filter_activations(trace, ModuleAttention)
            ),
        )

    def build_masked_forward(self, graph: Graph, rows: Tensor) -> MaskedForward:
        """The whole graph is computed, because a module's receptive field is not known in advance."""
        if graph.edge_index.numel() and not list_message_passing_layers(self.module):
            raise InputError(
                f"{self.spec.model_info.label} cannot be explained: edge masks apply to PyG's "
                "MessagePassing layers, and it has none."
            )
        inputs, num_nodes = self.get_inputs(graph), graph.num_nodes
        codes = (graph.edge_index[0] * num_nodes + graph.edge_index[1]).unique()
        padded_codes = torch.cat([codes, codes.new_full((1,), -1)])

        def compute_outputs(feature_mask: Tensor, edge_mask: Tensor) -> Tensor:
            def get_factors(pairs: Tensor) -> Tensor:
                """A message along no input edge, such as a self-loop, gets 1."""
                message_codes = pairs[0] * num_nodes + pairs[1]
                indices = torch.searchsorted(codes, message_codes)
                indices = indices.where(padded_codes[indices] == message_codes, len(codes))
                return torch.cat([edge_mask, edge_mask.new_ones(1)]).index_select(0, indices)

            with mask_messages(self.module, get_factors):
                outputs = self.call_module(replace(inputs, x=inputs.x * feature_mask))
            # A mask that the module does not read still needs a gradient, of zero.
            return outputs.index_select(0, rows) + 0 * (feature_mask.sum() + edge_mask.sum())

        return MaskedForward(torch.stack([codes // num_nodes, codes % num_nodes]).numpy(), compute_outputs)

    def predict_permuted(self, graph: Graph, permutation: Tensor) -> Tensor:
        """Return the outputs with node i relabelled as `permutation[i]`."""
        inputs = self.get_inputs(graph)
        x, edge_index = inputs.x[permutation.argsort()], permutation[inputs.edge_index]
        return self.call_module(replace(inputs, x=x, edge_index=edge_index))


class BuiltinAdapter(ModuleAdapter):
    """Builds `network_class(in_channels, out_channels, spec)`, and applies dropout to its input."""

    network_class: type[nn.Module]

    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        module = self.network_class(graph.features.shape[1], out_channels, spec)
        super().__init__(graph, out_channels, spec, module)

    def forward(
        self, graph: Graph, generator: OptionalGenerator = None, trace: Trace | None = None
    ) -> Tensor:
        if generator is not None:  # Sparse features need random numbers only for their stored entries.
            graph = graph.with_features(apply_dropout(graph.features, self.spec.dropout, generator))
        return super().forward(graph, generator, trace)


def compute_node_outputs(module: nn.Module, attributes: dict[str, Any], num_nodes: int) -> Tensor:
    """Call `module`, and return [num_nodes, channels]. Of a returned tuple, this is the first item."""
    name = type(module).__name__
    args, kwargs = bind_arguments(module, attributes)
    with report_user_errors(f"{name}.forward failed"):
        result = module(*args, **kwargs)
    outputs = result[0] if isinstance(result, tuple | list) and result else result
    if not (isinstance(outputs, Tensor) and outputs.dim() in (1, 2) and len(outputs) == num_nodes):
        actual = f"shape {list(outputs.shape)}" if isinstance(outputs, Tensor) else type(outputs).__name__
        raise InputError(f"{name}.forward must return one row for each of {num_nodes} nodes, not {actual}.")
    return outputs.reshape(num_nodes, -1)


def _get_dense_features(graph: Graph) -> Tensor:
    return to_dense(graph.features)
