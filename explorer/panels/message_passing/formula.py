"""The message-passing layer's formula: W_root h_i + b + aggregate_j W h_j."""

from typing import override

import numpy as np

from explorer.analysis.formula import (
    MESSAGE_HTML,
    ROOT_HTML,
    Decomposition,
    ExtraTerm,
    LayerFormula,
    TracedUnit,
    build_product_columns,
    compute_argmax_indicator,
)
from explorer.config import RunSpec
from explorer.models.activations import MPNNActivations


class MPNNFormula(LayerFormula[MPNNActivations]):
    source_title = "gather from"

    @override
    def format_equation(self, spec: RunSpec) -> str:
        return f"{ROOT_HTML} + <i>{spec.aggregate}</i><sub>j</sub> {MESSAGE_HTML}"

    @override
    def decompose_unit(self, traced: TracedUnit[MPNNActivations]) -> Decomposition:
        all_messages = traced.get_source_rows(traced.activations.messages)
        messages = all_messages[:, traced.channel]
        if traced.module.aggregate == "max":
            weights = compute_argmax_indicator(all_messages)[:, traced.channel]
        else:
            divisor = len(messages) if traced.module.aggregate == "mean" else 1
            weights = np.ones(len(messages)) / divisor
        root_term = ExtraTerm("update: add its own state", traced.get_target_value(traced.activations.root))
        return Decomposition(build_product_columns(weights, messages), weights * messages, [root_term])

    @override
    def get_subtotal_label(self, spec: RunSpec) -> str:
        return f"aggregate: their {spec.aggregate}"


FORMULA = MPNNFormula()
