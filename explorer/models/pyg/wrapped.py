"""A user's trained module, evaluated on the tensors of the user's `Data`."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from explorer.config import RunSpec
from explorer.models.graph import Graph
from explorer.models.pyg.adapter import ModuleAdapter
from explorer.models.pyg.inputs import ModuleInputs, to_dense


@dataclass(frozen=True, kw_only=True)
class TrainedModule:
    """A module, and whatever a `Dataset` does not preserve of its data."""

    module: nn.Module
    # The `Data`'s attributes. `x` has no rows here, because the data set holds its values as float32.
    attributes: dict[str, Any]
    x_layout: torch.layout
    x_remainder: Tensor | None  # x minus its float32 values, if they are not exact
    edge_index: Tensor  # in the user's order, with self-loops and repeated edges
    adjacency_values: Tensor | None  # if the edges are a matrix
    is_probability: bool = False  # the outputs are probabilities
    label_statistics: tuple[float, float] | None = None  # mean and scale of a regression's training labels


class WrappedModel(ModuleAdapter):
    """On the run's graph the module gets the user's tensors. On an edited graph, it gets the same edits."""

    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec, trained: TrainedModule) -> None:
        self.trained = trained
        super().__init__(graph, out_channels, spec, trained.module)

    def attach_module(self, module: nn.Module) -> None:
        """Keep `module` out of the `state_dict`: its weights never change, and may have any dtype."""
        vars(self)["module"] = module.requires_grad_(False)

    def get_inputs(self, graph: Graph) -> ModuleInputs:
        trained, x = self.trained, to_dense(graph.features)
        if trained.x_remainder is not None:
            x = x.double() + trained.x_remainder * (x != 0)
        weights = trained.attributes.get("edge_weight", trained.adjacency_values)
        inputs = ModuleInputs(x, trained.edge_index, weights, trained.attributes.get("edge_attr"))
        user_codes, codes = (pairs[0] * len(x) + pairs[1] for pairs in (inputs.edge_index, graph.edge_index))
        if (is_new := ~torch.isin(codes, user_codes)).any():
            inputs = inputs.append_edges(graph.edge_index[:, is_new])
        sources, targets = inputs.edge_index
        is_kept = torch.isin(sources * len(x) + targets, codes) | (sources == targets)
        return inputs if is_kept.all() else inputs.select_edges(is_kept)

    def get_attributes(self, inputs: ModuleInputs) -> dict[str, Any]:
        trained = self.trained
        attributes = {
            key: value.clone() if isinstance(value, Tensor) else value
            for key, value in trained.attributes.items()
        }
        if (template := attributes.get("x")) is not None:
            x = inputs.x.reshape(len(inputs.x), *template.shape[1:]).to(template.dtype, copy=True)
            attributes["x"] = x if trained.x_layout == torch.strided else x.to_sparse(layout=trained.x_layout)
        if inputs.edge_index is trained.edge_index:
            return attributes
        attributes |= {key: value for key, value in inputs.get_edge_values().items() if key in attributes}
        for key in attributes.keys() & {"adj_t", "adj"}:
            attributes[key] = _build_adjacency(inputs, attributes[key], is_transposed=key == "adj_t")
        if "edge_index" in attributes:
            attributes["edge_index"] = inputs.edge_index
        return attributes

    def convert_outputs(self, outputs: Tensor) -> Tensor:
        if self.trained.label_statistics:
            mean, scale = self.trained.label_statistics
            return ((outputs.double() - mean) / scale).float()
        outputs = outputs.float()
        if outputs.shape[1] == 1:  # the positive class of two
            negative = 1 - outputs if self.trained.is_probability else torch.zeros_like(outputs)
            outputs = torch.cat([negative, outputs], dim=1)
        return outputs.clamp(min=1e-30).log() if self.trained.is_probability else outputs


def _build_adjacency(inputs: ModuleInputs, template: Tensor, is_transposed: bool) -> Tensor:
    """Return the edges of `inputs` as a matrix with the shape and the layout of `template`."""
    indices = inputs.edge_index.flip(0) if is_transposed else inputs.edge_index
    values = torch.ones(indices.shape[1]) if inputs.edge_weight is None else inputs.edge_weight
    matrix = torch.sparse_coo_tensor(indices, values, template.shape, check_invariants=True).coalesce()
    return matrix.to_dense() if template.layout == torch.strided else matrix.to_sparse(layout=template.layout)
