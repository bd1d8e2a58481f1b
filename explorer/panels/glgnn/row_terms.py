"""One row's numbers in each of GL-GNN's equations. These analyses run in a worker."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from explorer.models.records import ScoreTerms

if TYPE_CHECKING:
    from explorer.models.glgnn import GLGNN
    from explorer.models.glgnn.predictor import FusionActivations
    from explorer.training.context import ModelContext

_NUM_REJECTED = 3


class PairScores(NamedTuple):
    """The row's neighbours in the evaluation graph or the training graph, and the best rejected rows."""

    terms: ScoreTerms  # `selected_mask` refers to the evaluation graph
    training_mask: np.ndarray


@dataclass(frozen=True, kw_only=True)
class OutputTerms:
    """One output of one row in one sub-module.

    output = Σ coefficients × messages + teleport_term + bias + vote_term
    """

    channel: int  # the predicted class; 0 for regression
    sources: np.ndarray  # the rows that send a message, including the row itself
    coefficients: np.ndarray  # (1 − α) Â_ij
    messages: np.ndarray  # (H W₁)_j after all hops but the last
    teleport_probability: float
    num_hops: int
    root_message: float  # (H W₁)_i
    bias: float
    vote_term: float
    module_outputs: np.ndarray  # [M], from the forward pass
    fused_output: float  # from the forward pass, before the softmax

    @property
    def teleport_term(self) -> float:
        return self.teleport_probability * self.root_message


def get_row_inputs(context: ModelContext, row: int) -> np.ndarray:
    """Return the features of `row` as they enter step 1, after all scaling."""
    import torch

    from explorer.models.sparse import SparseMatrix

    x = _trace_fusion(context).inputs[torch.tensor([row])]
    return (x.to_dense() if isinstance(x, SparseMatrix) else x)[0].numpy()


def get_training_graph(context: ModelContext) -> tuple[np.ndarray, np.ndarray]:
    """Return the neighbours that were selected with the label term and their weights, both [M, N, k]."""
    graphs = _get_model(context).graphs
    weights = graphs.compute_neighbor_weights(graphs.training_top_k)
    return graphs.training_top_k.neighbors.numpy(), weights.detach().numpy()


def compute_pair_scores(context: ModelContext, module: int, row: int) -> PairScores:
    model = _get_model(context)
    terms = model.compute_score_terms(context.graph, module, row, context.data.num_nodes)
    training_mask = np.isin(terms.rows, model.graphs.training_top_k.neighbors[module, row].numpy())
    is_shown = terms.selected_mask | training_mask
    is_shown[np.flatnonzero(~is_shown)[:_NUM_REJECTED]] = True
    shown_terms = ScoreTerms(**{name: values[is_shown] for name, values in vars(terms).items()})
    return PairScores(shown_terms, training_mask[is_shown])


def compute_output_terms(context: ModelContext, module: int, row: int) -> OutputTerms:
    """Decompose the last hop of step 5, for the class that the fused model predicts for `row`."""
    import torch

    from explorer.models.glgnn.extensions.appnp import propagate_appnp

    model, fusion = _get_model(context), _trace_fusion(context)
    channel, offset = int(fusion.output[row].argmax()), module * context.data.num_nodes
    num_hops, teleport_probability = int(model.propagation_steps), float(model.teleport_probability)
    with torch.no_grad():
        initial = fusion.module_hidden @ model.layers.w1
        messages = propagate_appnp(initial, fusion.adj, num_hops - 1, teleport_probability)
        adj_row = fusion.adj[torch.tensor([offset + row])].to_dense()[0].numpy()
        order = np.argsort(-adj_row, kind="stable")[: np.count_nonzero(adj_row)]
        sources = order - offset
        return OutputTerms(
            channel=channel,
            sources=sources,
            coefficients=(1 - teleport_probability) * adj_row[order],
            messages=messages[module, :, channel].numpy()[sources],
            teleport_probability=teleport_probability,
            num_hops=num_hops,
            root_message=float(initial[module, row, channel]),
            bias=float(model.layers.b1[module, 0, channel]),
            vote_term=float((fusion.module_outputs - fusion.gcn_outputs)[module, row, channel]),
            module_outputs=fusion.module_outputs[:, row, channel].numpy(),
            fused_output=float(fusion.output[row, channel]),
        )


def project_module_hidden(context: ModelContext, module: int) -> np.ndarray:
    """Return [N, 2]: the first two principal components of one sub-module's hidden states."""
    from explorer.training.snapshots import project_pca_2d

    return project_pca_2d(_trace_fusion(context).module_hidden[module].numpy())


def _get_model(context: ModelContext) -> GLGNN:
    return cast("GLGNN", context.model)


def _trace_fusion(context: ModelContext) -> FusionActivations:
    return cast("FusionActivations", context.evaluate()[1][-1])
