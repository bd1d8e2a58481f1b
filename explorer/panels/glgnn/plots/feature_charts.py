"""Charts of GL-GNN's selection weights and of one column's values."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from explorer.analysis.selection import FeatureSelection
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import charts, palette

_MAX_COLUMNS = 150  # lines or bars in one chart
_MAX_LABELED_BARS = 60
_MAX_POINTS = 1200
_MAX_CATEGORIES = 12


def plot_weight_history(run: Run, epoch: int, column: int | None, height: int) -> Figure:
    """Plot the weight of `column` in each sub-module by epoch; if `column` is None, every column's weight."""
    snapshots, noise_mask = list(run.snapshots), run.data.noise_column_mask
    epochs: np.ndarray = np.array([snapshot.epoch for snapshot in snapshots])
    weights = [FeatureSelection.from_snapshot(snapshot).module_weights for snapshot in snapshots]
    history: np.ndarray = np.stack(weights)  # [num_snapshots, num_modules, num_columns]
    layout: dict[str, Any] = {
        "xaxis": {"range": [0, run.spec.epochs]},
        "yaxis": {"range": [-0.04, max(1, history.max()) + 0.04]},
    }
    if column is None:
        traces = _build_column_traces(epochs, history.max(axis=1), noise_mask)
    else:
        color = palette.PLANTED if noise_mask[column] else palette.MODEL
        traces = [
            charts.build_line_trace(epochs, history[:, module, column], str(module + 1), color, dash)
            for module, dash in zip(range(history.shape[1]), cycle(palette.LINE_DASHES))
        ]
        layout["legend"] = charts.LEGEND | {"title": {"text": "sub-module", "font": {"size": 12}}}
    return charts.build_figure(
        traces, "epoch", "weight", height, shapes=[charts.build_vertical_line(epoch)], **layout
    )


def _build_column_traces(
    epochs: np.ndarray, history: np.ndarray, noise_mask: np.ndarray
) -> list[charts.Trace]:
    """Return one trace for the noise columns and one for the others.

    Plotly is slow with many traces, so the columns of `history` share a trace and are separated by NaN.
    """
    padded_epochs: np.ndarray = np.append(epochs, epochs[-1])
    traces = []
    for name, color, dash, mask in (
        ("planted noise", palette.PLANTED, "dot", noise_mask),
        ("real", palette.MODEL, "solid", ~noise_mask),
    ):
        columns = np.flatnonzero(mask)[:: mask.sum() // _MAX_COLUMNS + 1]
        if len(columns):
            x = np.tile(padded_epochs, len(columns))
            y = np.pad(history[:, columns].T, [(0, 0), (0, 1)], constant_values=np.nan).ravel()
            traces.append(charts.build_line_trace(x, y, name, color, dash, 1, opacity=0.7, hoverinfo="skip"))
    return traces


def plot_values_by_label(data: PreprocessedDataset, column: int, height: int) -> Figure:
    """Plot the unscaled values of `column` in the labelled rows; for a categorical column, frequencies."""
    feature_indices = np.flatnonzero(data.feature_column_index == column)[:_MAX_CATEGORIES]
    rows = np.flatnonzero(data.labeled_mask)
    values, labels = data.unscaled_features[:, feature_indices][rows], data.labels[rows]
    if data.is_sparse:
        values = values.toarray()
    binary_mask = ((values == 0) | (values == 1)).all(axis=0)
    if binary_mask[0]:
        return _plot_frequencies(data, values[:, binary_mask], labels, feature_indices[binary_mask], height)

    stride, name = len(rows) // _MAX_POINTS + 1, data.feature_names[int(feature_indices[0])]
    x, y = values[::stride, 0], labels[::stride]
    if stride > 1:
        name += f" ({len(x):,} of {len(rows):,} rows)"
    trace = {"type": "scatter", "mode": "markers", "x": x, "y": y, "hoverinfo": "x"}
    marker = {"size": 5, "opacity": 0.7, "color": palette.NEUTRAL}
    if not data.classes:
        return charts.build_figure([trace | {"marker": marker}], name, data.label_name, height)
    colors = palette.get_class_colors(len(data.classes))
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(y))
    trace |= {"y": y + jitter, "marker": marker | {"color": [colors[label] for label in y]}}
    y_axis = charts.build_category_axis(data.classes, autorange="reversed", zeroline=False, showgrid=False)
    return charts.build_figure([trace], name, "", height, yaxis=y_axis)


def _plot_frequencies(
    data: PreprocessedDataset,
    values: np.ndarray,
    labels: np.ndarray,
    feature_indices: np.ndarray,
    height: int,
) -> Figure:
    """Plot the mean of each binary feature by class; for regression, below and above the median label."""
    group_names = data.classes or ("lower half", "upper half")
    groups = labels if data.classes else labels > np.median(labels)
    membership: np.ndarray = np.eye(len(group_names))[groups.astype(int)]
    group_sizes: np.ndarray = np.maximum(membership.sum(axis=0), 1)
    heatmap = {
        "type": "heatmap",
        "z": membership.T @ values / group_sizes[:, None],
        "zmin": 0,
        "colorscale": palette.HEATMAP,
        "showscale": False,
        "texttemplate": "%{z:.0%}",
        "hoverinfo": "skip",
        "xgap": 1,
        "ygap": 1,
    }
    x_axis = charts.build_category_axis(
        [data.feature_names[index] for index in feature_indices], showgrid=False
    )
    y_axis = charts.build_category_axis(group_names, autorange="reversed", showgrid=False)
    title = "relative frequency"
    category_count = int((data.feature_column_index == data.feature_column_index[feature_indices[0]]).sum())
    if category_count > _MAX_CATEGORIES:
        title += f" (the first {len(feature_indices)} of {category_count:,} categories)"
    return charts.build_figure([heatmap], title, "", height, xaxis=x_axis, yaxis=y_axis)


def plot_pixel_weights(snapshot: Snapshot, image_shape: tuple[int, int], height: int) -> Figure:
    """Plot each sub-module's selection weights as an image, side by side."""
    image_height, image_width = image_shape
    weights = FeatureSelection.from_snapshot(snapshot).module_weights
    images = weights[:, : image_height * image_width].reshape(-1, image_height, image_width)
    padded_images: np.ndarray = np.pad(images, [(0, 0), (0, 0), (0, 1)], constant_values=np.nan)
    heatmap = {
        "type": "heatmap",
        "z": np.hstack(list(padded_images))[:, :-1],
        "zmin": 0,
        "zmax": max(1, float(weights.max())),
        "colorscale": palette.HEATMAP,
        "colorbar": {"thickness": 8},
        "hovertemplate": "weight %{z:.2f}<extra></extra>",
        "hoverongaps": False,
    }
    modules: np.ndarray = np.arange(len(images))
    axis: dict[str, Any] = {"showgrid": False, "zeroline": False}
    x_axis = axis | {"tickvals": modules * (image_width + 1) + (image_width - 1) / 2, "ticktext": modules + 1}
    y_axis = axis | {"visible": False, "autorange": "reversed", "scaleanchor": "x"}
    return charts.build_figure(
        [heatmap], "pixel weights by sub-module", "", height, xaxis=x_axis, yaxis=y_axis
    )


def plot_column_bars(
    data: PreprocessedDataset, series: Mapping[str, np.ndarray], columns: np.ndarray
) -> Figure:
    """Plot one row of bars for each of `series`, whose values are not negative, in the order of `columns`.

    Beyond `_MAX_COLUMNS`, the bars are evenly spaced quantiles of the first series, and the axis says so.
    """
    x_title = ""
    if len(columns) > _MAX_COLUMNS:
        first_name, first_values = next(iter(series.items()))
        x_title = f"{_MAX_COLUMNS} of {len(columns):,} columns, evenly spaced in order of “{first_name}”"
        sample_positions = np.linspace(0, len(columns) - 1, _MAX_COLUMNS).round().astype(int)
        order = np.argsort(first_values[columns], kind="stable")
        columns = columns[order[sample_positions]]
    noise_mask, names = data.noise_column_mask[columns], [data.columns[column] for column in columns]
    marker = {
        "color": [palette.PLANTED if is_noise else palette.MODEL for is_noise in noise_mask],
        "pattern": {"shape": ["/" if is_noise else "" for is_noise in noise_mask]},
    }
    bar = {
        "type": "bar",
        "marker": marker,
        "hovertext": list(map(charts.escape_label, names)),
        "hoverinfo": "text+y",
    }
    traces, y_axes = [], {}
    for index, (name, values) in enumerate(series.items()):
        axis_suffix, gap = (str(index + 1), 0.08) if index else ("", 0)
        traces.append(bar | {"y": values[columns], "yaxis": f"y{axis_suffix}"})
        y_axes[f"yaxis{axis_suffix}"] = {
            "title": {"text": name},
            "range": [0, 1.02 * max(1, float(values.max()))],
            "domain": [1 - (index + 1) / len(series), 1 - index / len(series) - gap],
            "fixedrange": True,
        }
    x_axis = (
        charts.build_category_axis(names) if len(columns) <= _MAX_LABELED_BARS else {"showticklabels": False}
    )
    x_axis |= {"anchor": traces[-1]["yaxis"]}
    return charts.build_figure(traces, x_title, "", 210 + 90 * len(series), xaxis=x_axis, **y_axes)
