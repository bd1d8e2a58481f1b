"""Charts of several runs: overlaid curves, ablation scores, and sweeps over one or two settings."""

import math
from collections.abc import Mapping
from itertools import cycle, product
from statistics import fmean, pstdev
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from explorer.config import MODELS, SETTINGS
from explorer.execution.grid import RunResults, SweepGrid
from explorer.exports.sweep_tables import format_mean_and_std, format_setting_value
from explorer.panels.compare.analysis import GraphAblation
from explorer.training.run import Run
from explorer.visualization import charts, palette
from explorer.visualization.formatting import HasMetric, format_score, get_metric_label, is_percentage

_MARKER_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "star", "hexagon")


def plot_validation_curves(runs: Mapping[str, Run], epoch: int, show_loss: bool, height: int = 260) -> Figure:
    """Overlay the validation curves of those `runs` that have the first run's metric."""
    first_run, traces = next(iter(runs.values())), []
    for (name, run), color, dash in zip(runs.items(), cycle(palette.SERIES), cycle(palette.LINE_DASHES)):
        if run.metric == first_run.metric:
            curve = run.curve("validation_loss" if show_loss else "validation")
            traces.append(charts.build_line_trace(np.arange(len(curve)), curve, name, color, dash))
    return charts.build_figure(
        traces,
        "epoch",
        f"validation {'loss' if show_loss else get_metric_label(first_run)}",
        height,
        yaxis={"rangemode": "tozero"} if show_loss else _build_score_axis(first_run),
        shapes=[charts.build_vertical_line(epoch)],
        hovermode="x unified",
    )


def plot_ablation_scores(
    ablation: GraphAblation, scored: HasMetric, results: RunResults, height: int = 230
) -> Figure:
    """Plot each condition's test scores and their mean. A point's `customdata` indexes `ablation.specs`."""
    traces = []
    for row, condition in enumerate(ablation.conditions):
        configuration, specs = condition.configuration, condition.configuration.specs
        scores = configuration.get_scores(results, "test")
        mean = configuration.compute_mean_score(results, "test")
        color = palette.MODEL if condition is ablation.treatment else palette.NEUTRAL
        traces.append(
            charts.build_line_trace(
                [mean, mean], [row - 0.38, row + 0.38], condition.name, color, hoverinfo="skip"
            )
        )
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "hoverinfo": "text",
                "x": list(scores.values()),
                "y": [row + 0.5 * (specs.index(spec) / len(specs) - 0.4) for spec in scores],
                "customdata": [[ablation.specs.index(spec)] for spec in scores],
                "text": [
                    charts.escape_label(f"{condition.name}, seed {spec.seed}: {format_score(scored, score)}")
                    for spec, score in scores.items()
                ],
                "marker": {"color": color, "size": 9, "opacity": 0.75},
            }
        )
    names = [condition.name for condition in ablation.conditions]
    y_axis = {
        "ticktext": names,
        "tickvals": list(range(len(names))),
        "range": [len(names) - 0.5, -0.5],
        "zeroline": False,
    }
    return charts.build_figure(
        traces,
        f"test {get_metric_label(scored)}: one dot per seed, a bar for the mean",
        height=height,
        xaxis=_build_score_axis(scored, is_empty=not any(trace.get("customdata") for trace in traces)),
        yaxis=y_axis,
        showlegend=False,
        hovermode="closest",
    )


def plot_sweep_lines(grid: SweepGrid, results: RunResults, split: str, height: int = 520) -> Figure:
    """Plot each model's mean score, with a band of ±1 standard deviation over the seeds."""
    [(setting_key, values)] = grid.axes.items()
    bands, lines = [], []
    for model, color, symbol in zip(grid.models, cycle(palette.SERIES), cycle(_MARKER_SYMBOLS)):
        scores = [grid.configurations[model, value].get_scores(results, split).values() for value in values]
        x = [index for index, seed_scores in enumerate(scores) if seed_scores]
        means = [fmean(scores[index]) for index in x]
        stds = [pstdev(scores[index]) for index in x]
        upper = [mean + std for mean, std in zip(means, stds, strict=True)]
        lower = [mean - std for mean, std in zip(means, stds, strict=True)]
        band = charts.build_line_trace(x + x[::-1], upper + lower[::-1], "", color, width=0, hoverinfo="skip")
        bands.append(band | {"fill": "toself", "fillcolor": color, "opacity": 0.16, "showlegend": False})
        line = charts.build_line_trace(x, means, MODELS[model].label, color)
        line |= {"mode": "lines+markers", "marker": {"size": 10, "symbol": symbol}}
        lines.append(line | _build_point_data(grid, [(model, values[index]) for index in x], results, split))
    return charts.build_figure(
        [*bands, *lines],
        SETTINGS[setting_key].label,
        f"{split} {get_metric_label(grid)}",
        height,
        xaxis=_build_setting_axis(grid, setting_key),
        yaxis=_build_score_axis(grid, is_empty=not any(len(line["x"]) for line in lines)),
        hovermode="closest",
    )


def plot_sweep_heatmap(
    grid: SweepGrid, model: str, results: RunResults, split: str, height: int = 520
) -> Figure:
    """Plot the mean scores of `model`. The colour scale spans all models, so heatmaps are comparable."""
    (x_key, x_values), (y_key, y_values) = grid.axes.items()
    means = {
        key: configuration.compute_mean_score(results, split)
        for key, configuration in grid.configurations.items()
    }
    available_means = {key: mean for key, mean in means.items() if not math.isnan(mean)}
    heatmap = {
        "type": "heatmap",
        "z": [[available_means.get((model, x, y)) for x in x_values] for y in y_values],
        "text": [[format_score(grid, means[model, x, y]) for x in x_values] for y in y_values],
        "texttemplate": "%{text}",
        "textfont": {"size": 13},
        "colorscale": palette.HEATMAP,
        "zmin": min(available_means.values(), default=0),
        "zmax": max(available_means.values(), default=1),
        "colorbar": {
            "title": {"text": f"{split} {get_metric_label(grid)}", "side": "right"},
            **_build_score_axis(grid),
        },
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "skip",
    }
    # Plotly cannot select heatmap cells, so each has an invisible point, and a click selects the nearest one.
    keys = [key for key in product([model], x_values, y_values) if key in available_means]
    click_targets = {
        "type": "scatter",
        "mode": "markers",
        "x": [x_values.index(x) for _, x, _ in keys],
        "y": [y_values.index(y) for _, _, y in keys],
        "marker": {"color": palette.MODEL, "opacity": 0},
        **_build_point_data(grid, keys, results, split),
    }
    return charts.build_figure(
        [heatmap, click_targets],
        SETTINGS[x_key].label,
        SETTINGS[y_key].label,
        height,
        xaxis=_build_setting_axis(grid, x_key),
        yaxis=_build_setting_axis(grid, y_key),
        hovermode="closest",
        hoverdistance=-1,
    )


def _build_point_data(
    grid: SweepGrid, keys: list[tuple[Any, ...]], results: RunResults, split: str
) -> charts.Trace:
    """Return hover texts and, as `customdata`, the index in `grid.specs` of each point's first scored run."""
    spec_indices, hover_texts = [], []
    for model, *values in keys:
        configuration = grid.configurations[model, *values]
        first_spec = next(iter(configuration.get_scores(results, split)))
        spec_indices.append([grid.specs.index(first_spec)])
        settings = ", ".join(
            f"{key} {format_setting_value(key, value)}" for key, value in zip(grid.axes, values, strict=True)
        )
        score = format_mean_and_std(grid, configuration, results, split)
        hover_texts.append(charts.escape_label(f"{MODELS[model].label}, {settings}: {score}"))
    return {"customdata": spec_indices, "text": hover_texts, "hoverinfo": "text"}


def _build_setting_axis(grid: SweepGrid, setting_key: str) -> dict[str, Any]:
    labels = [format_setting_value(setting_key, value) for value in grid.axes[setting_key]]
    return charts.build_category_axis(labels, range=[-0.5, len(labels) - 0.5], zeroline=False, showgrid=False)


def _build_score_axis(scored: HasMetric, is_empty: bool = False) -> dict[str, Any]:
    """If `is_empty` is set, the axis has no ticks, because Plotly would label an arbitrary range."""
    if is_empty:
        return {"showticklabels": False, "showgrid": False, "zeroline": False}
    return {"tickformat": ".1~%"} if is_percentage(scored.metric) else {}
