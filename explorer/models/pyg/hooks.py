"""Forward hooks that record a module's layers, or mask its messages. PyG is never imported here."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from explorer.models.activations import ModuleActivations, ModuleAttention

_ATTENTION_KEYWORD = "return_attention_weights"


def list_message_passing_layers(module: nn.Module) -> list[Any]:
    """Return the `MessagePassing` submodules. If PyG has not been imported, there cannot be any."""
    pyg_nn = sys.modules.get("torch_geometric.nn")
    return [layer for layer in module.modules() if pyg_nn and isinstance(layer, pyg_nn.MessagePassing)]


def disable_caches(module: nn.Module) -> None:
    """Undo `cached=True`, with which a layer would ignore every graph after the first."""
    for layer in list_message_passing_layers(module):
        if getattr(layer, "cached", False):
            layer.cached = False
            for name in [name for name in vars(layer) if name.startswith("_cached_")]:
                setattr(layer, name, None)


@contextmanager
def record_layers(module: nn.Module, num_nodes: int) -> Iterator[list[ModuleActivations]]:
    """Yield a list that receives the activations of each message-passing or linear layer, in call order.

    Linear layers within a message-passing layer are omitted, and so are outputs without one row per node.
    """
    convs = list_message_passing_layers(module)
    nested = {child for conv in convs for child in conv.modules() if child is not conv}
    layers: list[ModuleActivations] = []
    hop_count, has_injected_keyword = 0, False

    def is_node_state(value: Any) -> bool:
        return isinstance(value, Tensor) and value.is_floating_point() and value.shape[:1] == (num_nodes,)

    def copy_state(value: Any) -> Tensor:
        return value.detach().to_dense().reshape(num_nodes, -1).to(torch.float32, copy=True)

    def count_hop(*_: Any) -> None:
        nonlocal hop_count
        hop_count += 1

    def record_input(layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        nonlocal hop_count, has_injected_keyword
        x = args[0] if args else kwargs.get("x")
        if layers and is_node_state(x):
            layers[-1].output = copy_state(x)
        hop_count, has_injected_keyword = 0, False
        if _accepts_attention_keyword(layer):
            arguments = inspect.signature(layer.forward).bind(*args, **kwargs)
            if arguments.arguments.get(_ATTENTION_KEYWORD) is None:
                has_injected_keyword, arguments.arguments[_ATTENTION_KEYWORD] = True, True
                return arguments.args, arguments.kwargs
        return None

    def record_output(layer: nn.Module, args: tuple[Any, ...], result: Any) -> Any:
        output, extra = result[:2] if isinstance(result, tuple) else (result, None)
        if is_node_state(output):
            state = copy_state(output)
            values: dict[str, Any] = {"output": state, "pre_activation": state, "num_hops": hop_count}
            values["name"] = type(layer).__name__
            if isinstance(extra, tuple) and _accepts_attention_keyword(layer):
                edges, attention = extra
                attention = attention.detach().float()
                attention = attention[:, None] if attention.dim() == 1 else attention
                edge_index = _get_message_pairs(layer, edges)
                layers.append(ModuleAttention(**values, edge_index=edge_index, edge_attention=attention))
            else:
                layers.append(ModuleActivations(**values))
        return output if has_injected_keyword else None

    with ExitStack() as stack:
        for layer in module.modules():
            if layer not in nested and (layer in convs or type(layer).__name__ == "Linear"):
                stack.enter_context(layer.register_forward_pre_hook(record_input, with_kwargs=True))
                stack.enter_context(layer.register_forward_hook(record_output, prepend=True))
        for conv in convs:
            stack.enter_context(conv.register_propagate_forward_pre_hook(count_hop))
        yield layers


@contextmanager
def mask_messages(module: nn.Module, get_factors: Callable[[Tensor], Tensor]) -> Iterator[None]:
    """Multiply the messages along each `edge_index` by `get_factors(edge_index)`, before aggregation.

    PyG's `set_masks` matches a mask to messages by position, which fails for a layer that reorders edges.
    """

    def set_edge_mask(layer: Any, inputs: tuple[Any, ...]) -> None:
        layer._edge_mask, layer._apply_sigmoid = get_factors(_get_message_pairs(layer, inputs[0])), False

    with ExitStack() as stack:
        for layer in list_message_passing_layers(module):
            layer.explain = True
            stack.callback(setattr, layer, "explain", False)
            stack.callback(setattr, layer, "_edge_mask", None)
            stack.enter_context(layer.register_propagate_forward_pre_hook(set_edge_mask))
        yield


def _get_message_pairs(layer: Any, edges: Tensor) -> Tensor:
    """Return (sender, receiver) for each message, from an edge index or a transposed sparse adjacency."""
    if edges.layout != torch.strided:
        return edges.to_sparse_coo()._indices().flip(0)
    edge_index = edges.as_tensor() if hasattr(edges, "as_tensor") else edges  # PyG's EdgeIndex
    return edge_index.long() if layer.flow == "source_to_target" else edge_index.long().flip(0)


def _accepts_attention_keyword(layer: nn.Module) -> bool:
    return _ATTENTION_KEYWORD in inspect.signature(layer.forward).parameters
