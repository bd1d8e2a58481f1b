"""GAT's layer formula: b + Σ_j α_ij W h_j, for one head."""

from typing import Any, override

import numpy as np

from explorer.analysis.formula import (
    MESSAGE_HTML,
    Column,
    Decomposition,
    ExtraTerm,
    LayerFormula,
    TracedUnit,
    build_product_columns,
    format_root_and_bias,
)
from explorer.config import RunSpec
from explorer.models.activations import GATActivations


class GATFormula(LayerFormula[GATActivations]):
    @override
    def format_equation(self, spec: RunSpec) -> str:
        alpha = "<i>α<sub>ij</sub></i>"
        definition = f"{alpha} = softmax<sub>j</sub> LeakyReLU(aᵀ[W h<sub>i</sub> ‖ {MESSAGE_HTML}])"
        return f"{format_root_and_bias(spec)} + Σ<sub>j</sub> {alpha} {MESSAGE_HTML}, &ensp;{definition}"

    @override
    def decompose_unit(self, traced: TracedUnit[GATActivations]) -> Decomposition:
        activations, entries, head = traced.activations, traced.entries, traced.head
        _, num_heads, num_units = activations.head_outputs.shape
        attention = activations.attention[entries, head].numpy()
        messages = traced.get_source_rows(activations.messages)[:, head * num_units + traced.unit]
        columns = [
            Column("score", activations.raw_scores[entries, head].numpy()),
            Column("Leaky&shy;ReLU", activations.scores[entries, head].numpy()),
            *build_product_columns(attention, messages, "softmax α"),
        ]
        terms = attention * messages
        extra_terms = [*traced.get_root_terms(activations.root), traced.get_bias_term(activations.bias)]
        if traced.module.concat or num_heads == 1:
            return Decomposition(columns, terms, extra_terms)
        head_outputs = activations.head_outputs[traced.node, :, traced.unit].numpy()
        other_heads_term = ExtraTerm(
            "+ the other heads", float(np.delete(head_outputs, head).sum()) / num_heads
        )
        return Decomposition(columns, terms / num_heads, [other_heads_term, *extra_terms], "= term ÷ heads")

    @override
    def list_activations(self, spec: RunSpec, layer: int) -> list[str]:
        return ["ELU"]

    @override
    def get_num_heads(self, spec: RunSpec, layer: int) -> int:
        """The output layer has one head, unless it is the only layer."""
        return 1 if 0 < layer == spec.layers - 1 else spec.heads

    @override
    def get_head_channels(self, module: Any, activations: GATActivations, head: int) -> slice:
        num_units = activations.head_outputs.shape[2]
        start = head * num_units if module.concat else 0
        return slice(start, start + num_units)


FORMULA = GATFormula()
