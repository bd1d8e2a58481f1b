"""GraphSAGE's layer formula for each aggregator, on the full neighbourhood."""

from typing import override

import numpy as np

from explorer.analysis.formula import (
    MESSAGE_HTML,
    ROOT_HTML,
    Column,
    Decomposition,
    ExtraTerm,
    LayerFormula,
    TracedUnit,
    build_product_columns,
    compute_argmax_indicator,
)
from explorer.config import RunSpec
from explorer.models.activations import SAGEActivations

_EQUATION_HTML = {
    "mean": f"{ROOT_HTML} + <i>mean</i><sub>j</sub> {MESSAGE_HTML}",
    "gcn": f"b + <i>mean</i><sub>j and i</sub> {MESSAGE_HTML}",
    "pool": f"{ROOT_HTML} + W <i>max</i><sub>j</sub> ReLU(W<sub>pool</sub> h<sub>j</sub> + b<sub>pool</sub>)",
    "lstm": f"{ROOT_HTML} + W′ <i>LSTM</i><sub>j</sub>({MESSAGE_HTML})",
}


class SAGEFormula(LayerFormula[SAGEActivations]):
    @override
    def format_equation(self, spec: RunSpec) -> str:
        return _EQUATION_HTML[spec.aggregator]

    @override
    def decompose_unit(self, traced: TracedUnit[SAGEActivations]) -> Decomposition:
        activations, aggregator = traced.activations, traced.module.aggregator
        root_term = ExtraTerm("+ its own state", traced.get_target_value(activations.root))
        extra_terms = [root_term, traced.get_bias_term(activations.bias)]
        if aggregator == "lstm":  # Its result does not decompose into one term per neighbour.
            lstm_term = ExtraTerm("+ the LSTM's last state", traced.get_target_value(activations.aggregated))
            return Decomposition([], np.zeros(0), [lstm_term, *extra_terms])
        all_messages = traced.get_source_rows(activations.messages)
        if aggregator == "pool":
            is_pooled = compute_argmax_indicator(all_messages) * (all_messages > 0)
            merge_weights = traced.module.lin_merge.weight.detach().numpy()[:, traced.channel]
            column = Column("argmax units", is_pooled.sum(axis=1).astype(int))
            return Decomposition([column], (is_pooled * all_messages) @ merge_weights, extra_terms)
        messages = all_messages[:, traced.channel]
        num_averaged = len(messages) + 1 if aggregator == "gcn" else len(messages)
        weights = np.ones(len(messages)) / num_averaged
        return Decomposition(build_product_columns(weights, messages), weights * messages, extra_terms)

    @override
    def list_activations(self, spec: RunSpec, layer: int) -> list[str]:
        return ["ReLU", "L2 normalisation"] if layer < spec.layers - 1 else ["L2 normalisation"]


FORMULA = SAGEFormula()
