"""The effect of depth on node states: their magnitude, oversmoothing, and weight collapse."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from explorer.models.activations import ConvActivations, filter_activations

if TYPE_CHECKING:
    from explorer.training.context import ModelContext

type DepthDiagnosis = Literal["distinct states", "weight collapse", "oversmoothing", "other cause"]

_CONVERGED_FRACTION = 0.1  # of the first layer's cosine distance
_COLLAPSED_WEIGHT_SCALE = 0.5


class LayerStatistics(NamedTuple):
    rms: np.ndarray  # [num_layers]: the root mean square of the pre-activations
    cosine_distances: np.ndarray  # [num_layers − 1]: the mean pairwise cosine distance of the hidden states


def compute_layer_statistics(context: ModelContext) -> LayerStatistics:
    layers = filter_activations(context.evaluate()[1], ConvActivations)
    rms = [layer.pre_activation.double().square().mean().sqrt().item() for layer in layers]
    distances = [compute_mean_cosine_distance(layer.output.numpy()) for layer in layers[:-1]]
    return LayerStatistics(np.array(rms), np.array(distances))


def compute_propagated_distances(context: ModelContext) -> np.ndarray:
    """Return [num_layers − 1]: the mean cosine distance of H, Â H, Â² H, …, for the first hidden states H.

    No weight, bias or activation is applied, so this is the smoothing that the graph alone causes.
    """
    layers = filter_activations(context.evaluate()[1], ConvActivations)
    states, distances = layers[0].output, []
    for _ in layers[1:]:
        distances.append(compute_mean_cosine_distance(states.numpy()))
        states = context.basic_gnn.get_adj(context.graph) @ (states / states.abs().max().clamp(min=1e-30))
    return np.array(distances)


def compute_weight_scale(
    weights: Mapping[str, np.ndarray], initial_weights: Mapping[str, np.ndarray]
) -> float:
    """Return the geometric mean of each weight matrix's norm divided by its initial norm."""
    names = [name for name, values in initial_weights.items() if values.ndim == 2 and values.any()]
    norms = np.array([np.linalg.norm(weights[name]) for name in names])
    initial_norms = np.array([np.linalg.norm(initial_weights[name]) for name in names])
    ratios = (norms / initial_norms).clip(min=1e-30)
    return float(np.exp(np.log(ratios).mean()))


def diagnose_depth(distances: np.ndarray, propagated: np.ndarray, weight_scale: float) -> DepthDiagnosis:
    """Return why the cosine `distances` fall with depth, if they do."""
    threshold = _CONVERGED_FRACTION * distances[0]
    if distances[-1] > threshold:
        return "distinct states"
    if weight_scale < _COLLAPSED_WEIGHT_SCALE:
        return "weight collapse"
    return "oversmoothing" if propagated[-1] <= threshold else "other cause"


def project_normalized_states(context: ModelContext, layer: int) -> np.ndarray:
    """Return [num_nodes, 2]: the first two principal components of the L2-normalised outputs of `layer`."""
    from explorer.training.snapshots import project_pca_2d

    _, trace = context.evaluate()
    return project_pca_2d(_normalize_rows(trace[layer].output.numpy()))


def compute_mean_cosine_distance(states: np.ndarray) -> float:
    """Return the mean of 1 − cos over all pairs of non-zero rows, which equals 1 − ‖mean unit vector‖²."""
    unit_vectors = _normalize_rows(states[states.any(axis=1)])
    if not len(unit_vectors):
        return 0.0
    mean_vector = unit_vectors.mean(axis=0)
    return max(0.0, 1 - float(np.square(mean_vector).sum()))


def _normalize_rows(states: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(states.astype(np.float64), axis=1, keepdims=True)
    return states / np.where(norms > 0, norms, 1)
