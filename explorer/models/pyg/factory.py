"""A user's module that a factory builds for each run, to be trained."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from torch import nn

from explorer.config import InputError, RunSpec
from explorer.models.graph import Graph
from explorer.models.pyg.adapter import ModuleAdapter
from explorer.models.pyg.user_code import report_user_errors


class ModuleFactory(NamedTuple):
    create_module: Callable[..., Any]
    setting_keys: Mapping[str, str]  # keyword argument → setting key


class FactoryModel(ModuleAdapter):
    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec, factory: ModuleFactory) -> None:
        label = spec.model_info.label
        keywords = {name: spec.values[key] for name, key in factory.setting_keys.items()}
        channels = (graph.features.shape[1], out_channels)
        sizes = dict(zip(get_channel_parameters(factory.create_module), channels, strict=True))
        with report_user_errors(f"{label} could not be constructed"):
            module = factory.create_module(**sizes, **keywords)
        if not isinstance(module, nn.Module):
            raise InputError(f"{label} must return a torch.nn.Module, not a {type(module).__name__}.")
        super().__init__(graph, out_channels, spec, module)


def get_channel_parameters(create_module: Callable[..., Any]) -> list[str]:
    """Return the names of the parameters for the input and output widths: PyG's, or else the first two."""
    parameters = inspect.signature(create_module).parameters
    if "in_channels" in parameters and "out_channels" in parameters:
        return ["in_channels", "out_channels"]
    return [name for name, item in parameters.items() if item.kind == item.POSITIONAL_OR_KEYWORD][:2]
