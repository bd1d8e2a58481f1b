"""GCN's layer formula: b + Σ_j Â_ij W h_j."""

from typing import override

from explorer.analysis.formula import (
    MESSAGE_HTML,
    Column,
    Decomposition,
    LayerFormula,
    TracedUnit,
    build_product_columns,
    format_root_and_bias,
)
from explorer.config import RunSpec
from explorer.models.activations import GCNActivations

_COEFFICIENT_HTML = "Â<sub>ij</sub>"
_DIVISOR_HTML = {
    "adjacency": "",
    "self_loops": "",
    "row": " / d<sub>i</sub>",
    "symmetric": " / √(d<sub>i</sub> d<sub>j</sub>)",
}


class GCNFormula(LayerFormula[GCNActivations]):
    @override
    def format_equation(self, spec: RunSpec) -> str:
        edge_weight = "w<sub>ij</sub>" if spec.get(RunSpec.use_weights, False) else "1"
        coefficient = f"<i>{_COEFFICIENT_HTML}</i>"
        definition = f"{coefficient} = {edge_weight}{_DIVISOR_HTML[spec.normalization]}"
        return (
            f"{format_root_and_bias(spec)} + Σ<sub>j</sub> {coefficient} {MESSAGE_HTML}, &ensp;{definition}"
        )

    @override
    def decompose_unit(self, traced: TracedUnit[GCNActivations]) -> Decomposition:
        activations = traced.activations
        degrees = traced.get_source_rows(activations.adj.structure.row_counts)
        coefficients = activations.adj.values[traced.entries].numpy()
        messages = traced.get_source_rows(activations.messages)[:, traced.channel]
        columns = [
            Column("degree", degrees),
            *build_product_columns(coefficients, messages, _COEFFICIENT_HTML),
        ]
        extra_terms = [*traced.get_root_terms(activations.root), traced.get_bias_term(activations.bias)]
        return Decomposition(columns, coefficients * messages, extra_terms)


FORMULA = GCNFormula()
