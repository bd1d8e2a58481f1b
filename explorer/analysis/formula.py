"""Decomposes one unit of a layer's output for one node into additive terms, from the layer's activations.

Each model supplies its own decomposition: the `LayerFormula` that its registry entry's `formula_hook` names.
"""

import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from explorer.config import InputError, RunSpec
from explorer.models.activations import ConvActivations, filter_activations

if TYPE_CHECKING:
    from torch import Tensor

    from explorer.training.context import ModelContext

MAX_SOURCE_ROWS = 7

# HTML fragments of the equations. <i> marks an edge weight, which is drawn in the colour of the edges.
MESSAGE_HTML = "W h<sub>j</sub>"
_ROOT_TERM_HTML = "W<sub>root</sub> h<sub>i</sub>"
ROOT_HTML = f"{_ROOT_TERM_HTML} + b"


class Column(NamedTuple):
    """An intermediate value in the computation of each source's term."""

    title: str  # HTML
    values: np.ndarray  # [num_sources]
    is_edge_weight: bool = False


class ExtraTerm(NamedTuple):
    """A term that belongs to no source, such as the bias."""

    label: str  # HTML
    value: float


class Decomposition(NamedTuple):
    columns: list[Column]
    terms: np.ndarray  # [num_sources], or empty if the aggregation is not a sum over the sources
    extra_terms: list[ExtraTerm]
    term_title: str = "= term"


@dataclass(frozen=True)
class TracedUnit[A: ConvActivations]:
    """One unit of one layer's output for one target node."""

    module: Any  # the layer
    activations: A
    node: int
    head: int
    unit: int  # within `head`
    channel: int  # the index of that unit in the layer's output

    @property
    def entries(self) -> slice:
        """The node's incoming edges, as entries of `activations.adj`."""
        return slice(*self.activations.adj.structure.indptr[self.node : self.node + 2].tolist())

    @property
    def sources(self) -> np.ndarray:
        return self.activations.adj.structure.indices[self.entries].numpy()

    def get_source_rows(self, tensor: Tensor) -> np.ndarray:
        return tensor.numpy()[self.sources]

    def get_target_value(self, tensor: Tensor) -> float:
        return tensor[self.node, self.channel].item()

    def get_bias_term(self, bias: Tensor) -> ExtraTerm:
        return ExtraTerm("+ bias", bias[self.channel].item())

    def get_root_terms(self, root: Tensor | None) -> list[ExtraTerm]:
        """Return the root weight's term, or no term if `root` is None."""
        return [] if root is None else [ExtraTerm(f"+ {_ROOT_TERM_HTML}", self.get_target_value(root))]


class LayerFormula[A: ConvActivations](ABC):
    """The equation of a model's layers. The server imports it, so its module must not import torch."""

    source_title = "from"  # heading of the first column

    @abstractmethod
    def format_equation(self, spec: RunSpec) -> str:
        """Return the right-hand side of the layer's equation before the activation, as HTML."""

    @abstractmethod
    def decompose_unit(self, traced: TracedUnit[A]) -> Decomposition:
        """Return terms that sum to the unit's pre-activation."""

    def list_activations(self, spec: RunSpec, layer: int) -> list[str]:
        """Return the names of the functions in the model's `apply_activation`, in order."""
        return ["ReLU"]

    def describe_activation(self, spec: RunSpec, layer: int) -> str:
        """Name every step from the pre-activation of `layer` to its output."""
        steps, is_hidden = self.list_activations(spec, layer), layer < spec.layers - 1
        if is_hidden and spec.get(RunSpec.layer_norm, False):
            steps = ["LayerNorm", *steps]
        if is_hidden and layer and spec.get(RunSpec.residual, False):
            steps = [*steps, "the residual"]
        *earlier_steps, last_step = steps
        return f"{', '.join(earlier_steps)} and {last_step}" if earlier_steps else last_step

    def get_subtotal_label(self, spec: RunSpec) -> str | None:
        """Return the label of a row that sums the sources' terms, or None to omit that row."""
        return None

    def get_num_heads(self, spec: RunSpec, layer: int) -> int:
        return 1

    def get_head_channels(self, module: Any, activations: A, head: int) -> slice:
        """Return the output channels that `head` contributes to."""
        return slice(0, activations.pre_activation.shape[1])


@dataclass(frozen=True)
class Formula:
    """`terms`, `omitted_sum` and `extra_terms` sum to `pre_activation`."""

    unit: int
    sources: np.ndarray  # the node itself and those with the largest absolute terms, in descending order
    columns: list[Column]
    terms: np.ndarray
    term_title: str
    omitted_count: int  # the number of other sources
    omitted_sum: float  # the sum of their terms
    omitted_weights: list[float | None]  # for each column: their sum if it holds edge weights, else None
    extra_terms: list[ExtraTerm]
    pre_activation: float
    output: float  # after the activation


def get_layer_formula(spec: RunSpec) -> LayerFormula[Any] | None:
    """Return the formula that the model's registry entry names, or None if it has none."""
    hook = spec.model_info.formula_hook
    return None if hook is None else pkgutil.resolve_name(hook)


def describe_missing_formula(spec: RunSpec) -> str:
    return f"The model {spec.model_info.label} has no layer formula to show."


def compute_formula(
    context: ModelContext, node: int, layer: int, unit: int | None = None, head: int = 0
) -> Formula:
    """Decompose `unit` of `layer` for `node`. Indices start at 0, and `unit` counts within `head`.

    If `unit` is None, the unit with the largest pre-activation is used. Raises InputError if the model has
    no formula.
    """
    layer_formula = get_layer_formula(context.spec)
    if layer_formula is None:
        raise InputError(describe_missing_formula(context.spec))
    module = context.basic_gnn.layers[layer]
    activations = filter_activations(context.evaluate()[1], ConvActivations)[layer]
    channels = layer_formula.get_head_channels(module, activations, head)
    if unit is None:
        unit = int(activations.pre_activation[node, channels].argmax())

    traced = TracedUnit(module, activations, node, head, unit, channels.start + unit)
    columns, terms, extra_terms, term_title = layer_formula.decompose_unit(traced)
    magnitudes = np.abs(terms)
    shown, omitted = split_top_sources(magnitudes, traced.sources[: len(terms)] == node, MAX_SOURCE_ROWS)
    return Formula(
        unit=unit,
        sources=traced.sources[shown],
        columns=[column._replace(values=column.values[shown]) for column in columns],
        terms=terms[shown],
        term_title=term_title,
        omitted_count=len(omitted),
        omitted_sum=float(terms[omitted].sum(dtype=np.float64)),
        omitted_weights=[
            float(column.values[omitted].sum(dtype=np.float64)) if column.is_edge_weight else None
            for column in columns
        ],
        extra_terms=extra_terms,
        pre_activation=traced.get_target_value(activations.pre_activation),
        output=traced.get_target_value(activations.output),
    )


def split_top_sources(
    scores: np.ndarray, is_self_loop: np.ndarray, max_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices to list, by descending score, and those to sum in one more row.

    A self-loop is always listed. The row of the sum counts towards `max_rows`.
    """
    shown_count = max_rows - 1 if len(scores) > max_rows else max_rows
    shown, omitted = np.split(np.lexsort((-scores, ~is_self_loop)), [shown_count])
    return shown[np.argsort(-scores[shown], kind="stable")], omitted


def format_root_and_bias(spec: RunSpec) -> str:
    """Return the terms of an equation that belong to no source, as HTML."""
    return ROOT_HTML if spec.root_weight else "b"


def build_product_columns(weights: np.ndarray, messages: np.ndarray, title: str = "weight") -> list[Column]:
    """Return the two columns of terms that equal `weights` × `messages`. `title` names the weights."""
    return [Column(title, weights, is_edge_weight=True), Column(f"× {MESSAGE_HTML}", messages)]


def compute_argmax_indicator(messages: np.ndarray) -> np.ndarray:
    """Return [num_sources, num_units]: for each unit, 1 at the source with the largest message, else 0."""
    indicator = np.zeros_like(messages)
    if len(messages):
        indicator[messages.argmax(axis=0), np.arange(messages.shape[1])] = 1
    return indicator
