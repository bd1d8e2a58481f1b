"""Charts of a run's performance: learning curves, confusion matrix, and predicted against true values."""

from collections.abc import Sequence

import numpy as np
from plotly.graph_objects import Figure

from explorer.data.dataset import TEST
from explorer.data.examples import get_example_display_name
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.records import EpochScores, Snapshot
from explorer.training.run import Run
from explorer.visualization import charts, palette
from explorer.visualization.formatting import get_metric_label, is_percentage

_MAX_ANNOTATED_CLASSES = 10
_MAX_X_AXIS_CHARACTERS = 36
_MAX_SCATTER_POINTS = 3000


def plot_learning_curves(
    run: Run,
    previous_run_scores: Sequence[EpochScores],
    epoch: int,
    show_loss: bool = False,
    height: int = 170,
) -> Figure:
    """Plot the metric, or the loss, by epoch, with a marker at `epoch`."""
    previous = [scores.validation_loss if show_loss else scores.validation for scores in previous_run_scores]
    series = [
        ("previous run", np.array(previous), palette.NEUTRAL, "dash"),
        ("training", run.curve("train_loss" if show_loss else "train"), palette.MODEL, "dot"),
        ("validation", run.curve("validation_loss" if show_loss else "validation"), palette.MODEL, "solid"),
    ]
    traces = [
        charts.build_line_trace(np.arange(len(values)), values, name, color, dash)
        for name, values, color, dash in series
        if len(values)
    ]
    yaxis: dict[str, object] = {"rangemode": "tozero"} if show_loss else {"range": [0, 1.03]}
    if is_percentage(run.metric) and not show_loss:
        yaxis["tickformat"] = ".0%"
    return charts.build_figure(
        traces,
        "epoch",
        "loss" if show_loss else get_metric_label(run),
        height,
        xaxis={"range": [0, run.spec.epochs]},
        yaxis=yaxis,
        shapes=[charts.build_vertical_line(epoch)],
        hovermode="x unified",
    )


def plot_confusion_matrix(data: PreprocessedDataset, snapshot: Snapshot, height: int = 220) -> Figure:
    """Plot the confusion matrix of the test split."""
    rows, num_classes = data.get_split_indices(TEST), len(data.classes)
    cells = data.labels[rows] * num_classes + snapshot.predicted_classes[rows]
    counts = np.bincount(cells, minlength=num_classes**2).astype(np.int32)
    heatmap = {
        "type": "heatmap",
        "z": counts.reshape(num_classes, num_classes),
        "colorscale": palette.HEATMAP,
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
        "texttemplate": "%{z}" if num_classes <= _MAX_ANNOTATED_CLASSES else "",
        "textfont": {"size": 12},
        "hovertemplate": "%{z}: truth %{y}, predicted %{x}<extra></extra>",
    }
    x_labels = y_labels = list(data.classes)
    if sum(map(len, x_labels)) > _MAX_X_AXIS_CHARACTERS:  # rotated labels would shrink the matrix
        x_labels = [str(number) for number in range(1, num_classes + 1)]
        y_labels = [f"{number} {name}" for number, name in zip(x_labels, y_labels, strict=True)]
    xaxis = charts.build_category_axis(x_labels, showgrid=False, zeroline=False)
    yaxis = charts.build_category_axis(y_labels, showgrid=False, zeroline=False, autorange="reversed")
    return charts.build_figure([heatmap], "predicted", "truth", height, xaxis=xaxis, yaxis=yaxis)


def plot_predicted_vs_true(data: PreprocessedDataset, snapshot: Snapshot, height: int = 220) -> Figure:
    """Plot the regression outputs of the test split against its labels."""
    test_rows, x_title = data.get_split_indices(TEST), f"true {data.label_name}"
    rows = test_rows[:: len(test_rows) // (_MAX_SCATTER_POINTS + 1) + 1]  # A file may be sorted by its label.
    if len(rows) < len(test_rows):
        x_title += f" ({len(rows):,} of {len(test_rows):,} test rows)"
    scatter = {
        "type": "scatter",
        "mode": "markers",
        "x": data.labels[rows],
        "y": snapshot.outputs[rows, 0],
        "text": [charts.escape_label(get_example_display_name(data, row)) for row in rows],
        "marker": {"color": palette.MODEL, "size": 5, "opacity": 0.6},
        "hovertemplate": "%{text}: true %{x:.3g}, predicted %{y:.3g}<extra></extra>",
    }
    limits = np.nanquantile(data.labels, [0, 1])
    diagonal = charts.build_line_trace(limits, limits, "exact", palette.NEUTRAL, "dash", 1, hoverinfo="skip")
    return charts.build_figure([diagonal, scatter], x_title, "predicted", height)
