"""Analyses for `Run.analyze`. They import torch when called, so the server can reference them."""

from typing import TYPE_CHECKING

from explorer.analysis.explanations.records import (
    DEFAULT_METHOD,
    METHOD_LABELS,
    Attributions,
    ExplanationRequest,
)
from explorer.config.optional import require_pyg

if TYPE_CHECKING:
    from explorer.training.context import ModelContext


def compute_attributions(context: ModelContext, request: ExplanationRequest) -> Attributions:
    """See `explorer.analysis.explanations.explainer.explain_request`."""
    from explorer.analysis.explanations.explainer import explain_request

    if request.method != DEFAULT_METHOD:
        require_pyg(METHOD_LABELS[request.method])
    return explain_request(context, request)
