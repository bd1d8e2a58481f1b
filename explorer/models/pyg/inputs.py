"""The tensors that a module's `forward` receives, and how they map to its parameters."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from explorer.config import InputError
from explorer.config.optional import require_pyg
from explorer.models.graph import Features

_EDGE_KEYS = ("edge_weight", "edge_attr")


@dataclass(frozen=True)
class ModuleInputs:
    x: Tensor  # [num_nodes, num_features]
    edge_index: Tensor  # [2, num_edges] as (source, target)
    edge_weight: Tensor | None = None
    edge_attr: Tensor | None = None

    def select_edges(self, is_kept: Tensor) -> ModuleInputs:
        values = {key: value[is_kept] for key, value in self.get_edge_values().items()}
        return replace(self, edge_index=self.edge_index[:, is_kept], **values)

    def append_edges(self, edge_index: Tensor) -> ModuleInputs:
        """Return a copy with more edges, which get the median weight and the median attributes."""
        values = {
            key: torch.cat([value, value.median(0).values.expand(edge_index.shape[1], *value.shape[1:])])
            for key, value in self.get_edge_values().items()
        }
        return replace(self, edge_index=torch.cat([self.edge_index, edge_index], dim=1), **values)

    def get_edge_values(self) -> dict[str, Tensor]:
        return {key: value for key in _EDGE_KEYS if (value := getattr(self, key)) is not None}


def to_dense(features: Features) -> Tensor:
    """Return `features` as a dense tensor, differentiably."""
    if isinstance(features, Tensor):
        return features
    indices = (features.structure.row_indices, features.structure.indices)
    return torch.zeros(features.shape).index_put_(indices, features.values)


def bind_arguments(module: nn.Module, attributes: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """Return the positional and keyword arguments of `module.forward`, from the attributes of a graph.

    The first two parameters get the features and the edges, whatever their names. Later parameters are
    matched by name. A `forward` with one parameter gets a PyG `Data`, unless that parameter is `x`.
    """
    parameters = list(inspect.signature(module.forward).parameters.values())
    named = [item for item in parameters if item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD)]
    if len(named) == 1 and named[0].name == "x" and len(parameters) == 1:
        return [attributes.get("x")], {}
    if named and named[0].name != "x" and (len(named) == 1 or named[0].name in ("data", "batch", "graph")):
        require_pyg("A module whose forward takes a Data")
        from torch_geometric.data import Data

        return [Data(**attributes)], {}

    edges = next(attributes[key] for key in ("edge_index", "adj_t", "adj") if key in attributes)
    available = dict(attributes)
    # PyG's transforms and data sets often store scalar weights as `edge_attr`.
    is_attr_unused = "edge_attr" in available and all(item.name != "edge_attr" for item in named)
    if is_attr_unused and available["edge_attr"].dim() == 1:
        available.setdefault("edge_weight", available["edge_attr"])
    keywords = {}
    for parameter in named[2:]:
        if parameter.name in available:
            keywords[parameter.name] = available[parameter.name]
        elif parameter.default is not parameter.empty:
            continue
        elif parameter.name in (*_EDGE_KEYS, "batch"):
            keywords[parameter.name] = None
        else:
            raise InputError(
                f"{type(module).__name__}.forward requires {parameter.name!r}, "
                "but the data has no attribute of that name."
            )
    return [attributes.get("x"), edges], keywords
