"""Per-class results on the test split: precision and recall, and the ROC and precision-recall curves."""

import math

import numpy as np
from plotly.graph_objects import Figure

from explorer.data.dataset import TEST
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.classification_metrics import DecisionThreshold, Scorer, count_classes, predict_classes
from explorer.training.records import Snapshot
from explorer.visualization import charts, palette
from explorer.visualization.formatting import truncate_text

CLASS_TABLE_HEADER = ("Class", "Precision", "Recall", "Test count")
_RATE_AXIS = {"range": [-0.03, 1.03], "dtick": 0.5}


def build_class_rows(
    data: PreprocessedDataset, snapshot: Snapshot, threshold: DecisionThreshold | None
) -> list[tuple[str, str, str, int]]:
    """Return the cells under `CLASS_TABLE_HEADER`, one row per class."""
    rows = data.get_split_indices(TEST)
    predictions = predict_classes(snapshot.outputs[rows], threshold)
    counts = count_classes(predictions, data.labels[rows], len(data.classes))
    return [
        (name, _format_ratio(correct, predicted), _format_ratio(correct, actual), int(actual))
        for name, correct, actual, predicted in zip(data.classes, *counts, strict=True)
    ]


def has_binary_curves(data: PreprocessedDataset) -> bool:
    """Return whether there are two classes, and both occur in the test split."""
    return len(data.classes) == 2 == len(np.unique(data.labels[data.get_split_indices(TEST)]))


def get_binary_threshold(data: PreprocessedDataset, snapshot: Snapshot) -> DecisionThreshold:
    """Return the threshold of `snapshot`, or the one that selects the more probable of two classes."""
    return snapshot.threshold or DecisionThreshold(Scorer.from_data(data, "accuracy").positive_class, 0.5)


def describe_threshold(data: PreprocessedDataset, snapshot: Snapshot) -> str:
    positive_class, probability = get_binary_threshold(data, snapshot)
    origin = ", chosen on validation data" if snapshot.threshold else ""
    name = truncate_text(data.classes[positive_class])
    return f"The model predicts “{name}” at a probability of {probability:.3g} or more{origin}."


def plot_binary_curves(
    data: PreprocessedDataset, snapshot: Snapshot, threshold: DecisionThreshold, height: int = 180
) -> tuple[Figure, Figure]:
    """Return the ROC curve and the precision-recall curve, each with a marker at `threshold`."""
    rows = data.get_split_indices(TEST)
    scores = snapshot.outputs[rows, threshold.positive_class]
    is_positive = data.labels[rows] == threshold.positive_class
    distinct_scores: list[float] = np.unique(scores).tolist()
    cutoffs = np.array([math.inf, *reversed(distinct_scores), threshold.probability], dtype=scores.dtype)
    true_positives = _count_at_least(scores[is_positive], cutoffs)
    false_positives = _count_at_least(scores[~is_positive], cutoffs)
    recall, false_positive_rate = (
        true_positives / true_positives.max(),
        false_positives / false_positives.max(),
    )
    predicted_positives: np.ndarray = true_positives + false_positives
    precision: np.ndarray = true_positives / predicted_positives.clip(min=1)
    precision[predicted_positives == 0] = 1
    prevalence = float(is_positive.mean())
    return (
        _plot_curve(false_positive_rate, recall, (0, 1), ("false positive rate", "recall"), "linear", height),
        # Steps, because linear interpolation overstates precision.
        _plot_curve(recall, precision, (prevalence, prevalence), ("recall", "precision"), "vh", height),
    )


def _count_at_least(values: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    return len(values) - np.sort(values).searchsorted(cutoffs)


def _plot_curve(
    x: np.ndarray,
    y: np.ndarray,
    reference_line: tuple[float, float],
    titles: tuple[str, str],
    shape: str,
    height: int,
) -> Figure:
    """The last point of `x` and `y` is the operating point, which is not part of the line."""
    curve = charts.build_line_trace(x[:-1], y[:-1], "model", palette.MODEL)
    curve["line"]["shape"] = shape
    style = {"color": palette.MODEL, "size": 10, "line": {"color": palette.NEUTRAL, "width": 2}}
    marker = {
        "type": "scatter",
        "mode": "markers",
        "name": "threshold",
        "x": x[-1:],
        "y": y[-1:],
        "marker": style,
    }
    traces = [
        charts.build_line_trace((0, 1), reference_line, "chance", palette.NEUTRAL, "dash", 1),
        curve,
        marker,
    ]
    return charts.build_figure(traces, *titles, height, xaxis=_RATE_AXIS, yaxis=_RATE_AXIS, showlegend=False)


def _format_ratio(numerator: int, denominator: int) -> str:
    return f"{numerator / denominator:.1%}" if denominator else "–"
