"""The measures of a finished run that a lesson can quote or make a claim about."""

import math
from collections.abc import Callable
from statistics import fmean
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from explorer.analysis.agreement import compute_edge_homophily
from explorer.analysis.explanations.attention import compare_edge_rankings
from explorer.analysis.hops import compute_hop_distances
from explorer.analysis.influence import compute_influence
from explorer.analysis.selection import FeatureSelection
from explorer.config import ModelInfo, RunSpec
from explorer.panels.gat.analysis import AttentionHistory, EdgeType, compute_attention_history
from explorer.panels.gcn.analysis import (
    compute_layer_statistics,
    compute_propagated_distances,
    compute_weight_scale,
)
from explorer.panels.glgnn.analysis import compute_knn_homophily, get_learned_edges
from explorer.panels.sage.analysis import sample_neighborhood
from explorer.training.run import Run

if TYPE_CHECKING:
    from explorer.training.context import ModelContext

type MeasureKind = Literal["score", "fraction", "count", "number"]

_SAMPLE_COUNT = 10  # neighbour samples that `touched` averages over


class Measure(NamedTuple):
    compute: Callable[[Run, int], float]  # (run, selected node) → the value, or NaN if it is undefined
    kind: MeasureKind  # determines the number format
    supports_model: Callable[[ModelInfo], bool] = lambda model: True

    def is_applicable(self, spec: RunSpec) -> bool:
        """Scores apply to every run. Other measures need node labels and a supported model."""
        if self.kind == "score":
            return True
        return spec.task_info.predicts_node_labels and self.supports_model(spec.model_info)


def _is_full_graph_gnn(model: ModelInfo) -> bool:
    return model.has_fixed_graph_layers and not model.samples_neighbors


def _has_attention(model: ModelInfo) -> bool:
    return model.has_attention


def _selects_features(model: ModelInfo) -> bool:
    return model.selects_features


def _compute_input_homophily(run: Run, node: int) -> float:
    return compute_edge_homophily(run.data, run.data.edge_index)


def _compute_learned_homophily(run: Run, node: int) -> float:
    return compute_edge_homophily(run.data, get_learned_edges(run.get_snapshot(), None))


def _get_field_distances(run: Run, node: int) -> np.ndarray:
    """Return the hop distance of each node in the receptive field of `node`."""
    distances = compute_hop_distances(run.data, node)
    return distances[distances <= run.spec.layers]


def _compute_influential_distances(run: Run, node: int) -> np.ndarray:
    """Return the hop distance of each node with non-zero influence on the output of `node`."""
    return compute_hop_distances(run.data, node)[run.analyze(run.get_snapshot(), compute_influence, node) > 0]


def _compute_output_rms(run: Run, epoch: int | None) -> float:
    """Return the root mean square of the outputs at `epoch`, or at the best epoch if it is None."""
    return run.analyze(run.get_snapshot(epoch), compute_layer_statistics).rms[-1]


def _compute_hidden_cosine_distance(run: Run, node: int) -> float:
    """Return the mean cosine distance in the last hidden layer, or NaN for a one-layer model."""
    distances = run.analyze(run.get_snapshot(), compute_layer_statistics).cosine_distances
    return distances[-1] if len(distances) else math.nan


def _compute_propagated_distance(run: Run, node: int) -> float:
    distances = run.analyze(run.get_snapshot(), compute_propagated_distances)
    return distances[-1] if len(distances) else math.nan


def _analyze_first_layer_attention(run: Run) -> AttentionHistory:
    snapshot = run.get_snapshot()
    return run.analyze(snapshot, compute_attention_history, 0, (snapshot,))


def _compute_attention_entropy(run: Run, node: int) -> float:
    return _analyze_first_layer_attention(run).normalized_entropy.mean()


def _create_attention_measure(edge_type: EdgeType) -> Measure:
    def compute_attention_ratio(run: Run, node: int) -> float:
        ratios = _analyze_first_layer_attention(run).attention_ratios.get(edge_type)
        return math.nan if ratios is None else ratios.mean()

    return Measure(compute_attention_ratio, "number", _has_attention)


def _create_ranking_measure(ranking: str, score_name: str, kind: MeasureKind) -> Measure:
    def compute_ranking_score(run: Run, node: int) -> float:
        scores = run.analyze(run.get_snapshot(), compare_edge_rankings).get(ranking)
        return math.nan if scores is None else getattr(scores, score_name)

    return Measure(compute_ranking_score, kind, _has_attention)


def _compute_mean_sample_size(context: ModelContext, node: int) -> float:
    return fmean(
        len(sample_neighborhood(context, node, 1, draw).nodes) for draw in range(1, _SAMPLE_COUNT + 1)
    )


def _count_dropped_noise_columns(run: Run, node: int) -> float:
    dropped_mask = FeatureSelection.from_snapshot(run.get_snapshot()).dropped_mask
    return (dropped_mask & run.data.noise_column_mask).sum()


def _count_kept_real_columns(run: Run, node: int) -> float:
    dropped_mask = FeatureSelection.from_snapshot(run.get_snapshot()).dropped_mask
    return (~dropped_mask & ~run.data.noise_column_mask).sum()


# The keys appear in users' lesson files. docs/teaching.md documents them.
MEASURES = {
    "test": Measure(lambda run, _: run.test, "score"),
    "validation": Measure(lambda run, _: run.validation, "score"),
    "nodes": Measure(lambda run, _: run.data.num_nodes, "count"),
    "real_columns": Measure(lambda run, _: (~run.data.noise_column_mask).sum(), "count"),
    "agreement": Measure(_compute_input_homophily, "fraction"),
    "heard": Measure(lambda run, node: len(_get_field_distances(run, node)), "count", _is_full_graph_gnn),
    "farthest": Measure(lambda run, node: _get_field_distances(run, node).max(), "count", _is_full_graph_gnn),
    "influential_nodes": Measure(
        lambda run, node: len(_compute_influential_distances(run, node)), "count", _is_full_graph_gnn
    ),
    "influence_radius": Measure(
        lambda run, node: _compute_influential_distances(run, node).max(initial=0),
        "count",
        _is_full_graph_gnn,
    ),
    "first_output_size": Measure(lambda run, _: _compute_output_rms(run, 0), "number", _is_full_graph_gnn),
    "output_size": Measure(lambda run, _: _compute_output_rms(run, None), "number", _is_full_graph_gnn),
    "spread": Measure(_compute_hidden_cosine_distance, "number", _is_full_graph_gnn),
    "propagated_distance": Measure(_compute_propagated_distance, "number", _is_full_graph_gnn),
    "weight_scale": Measure(
        lambda run, _: compute_weight_scale(run.get_snapshot().weights, run.snapshots[0].weights),
        "fraction",
        _is_full_graph_gnn,
    ),
    "evenness": Measure(_compute_attention_entropy, "fraction", _has_attention),
    "attention_same": _create_attention_measure("same class"),
    "attention_other": _create_attention_measure("other class"),
    "attention_planted": _create_attention_measure("planted"),
    "attention_auroc": _create_ranking_measure("attention", "auroc", "number"),
    "uniform_auroc": _create_ranking_measure("uniform", "auroc", "number"),
    "attribution_auroc": _create_ranking_measure("attribution", "auroc", "number"),
    "attention_drop": _create_ranking_measure("attention", "probability_drop", "fraction"),
    "attribution_drop": _create_ranking_measure("attribution", "probability_drop", "fraction"),
    "touched": Measure(
        lambda run, node: run.analyze(run.get_snapshot(), _compute_mean_sample_size, node),
        "count",
        lambda model: model.samples_neighbors,
    ),
    "noise_dropped": Measure(_count_dropped_noise_columns, "count", _selects_features),
    "real_kept": Measure(_count_kept_real_columns, "count", _selects_features),
    "knn_agreement": Measure(
        lambda run, _: run.execute(compute_knn_homophily, run.data, run.spec.k),
        "fraction",
        lambda model: model.learns_graph,
    ),
    "learned_agreement": Measure(_compute_learned_homophily, "fraction", lambda model: model.learns_graph),
}
