"""Scene transformations, figures and text formats that the layer pages share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from plotly.graph_objects import Figure

from explorer.analysis.hops import get_neighbors
from explorer.config.formatting import format_count
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.classification_metrics import DecisionThreshold, predict_classes
from explorer.visualization import charts, palette
from explorer.visualization.formatting import truncate_text
from explorer.visualization.scene import LegendEntry, Scene

FADED_OPACITY = 0.2
MAX_MATRIX_NODES = 36  # the number of tick labels that fit along a heatmap
_MAX_LABELED_BARS = 14
_MAX_PLOTTED_CLASSES = 7


class BarSeries(NamedTuple):
    name: str
    values: Sequence[float] | np.ndarray
    color: str | list[str]  # one colour, or one per bar


def replace_edges(
    scene: Scene, edge_index: np.ndarray, legend_entries: Sequence[LegendEntry] = (), **fields: Any
) -> Scene:
    """Return `scene` with other edges and the same node positions. `fields` override fields of the scene."""
    defaults: dict[str, Any] = {"edge_color": None, "edge_dashed": None, "edge_palette": [palette.MODEL]}
    legend = [entry for entry in scene.legend if entry.marker != "dashed"]
    return replace(scene, edge_index=edge_index, legend=[*legend, *legend_entries], **defaults | fields)


def highlight_nodes(scene: Scene, mask: np.ndarray) -> Scene:
    """Return `scene` with the nodes outside `mask` faded."""
    return replace(scene, opacity=np.where(mask, 1, FADED_OPACITY))


def build_node_mask(num_nodes: int, nodes: Sequence[int] | np.ndarray) -> np.ndarray:
    all_nodes = np.arange(num_nodes)
    return np.isin(all_nodes, nodes)


def plot_bars(
    categories: Sequence[str],
    series: Sequence[BarSeries],
    x_title: str,
    y_title: str,
    height: int,
    number_format: str = ".0%",
    **y_axis: Any,
) -> Figure:
    """Return a grouped bar chart. The bars show their values in the d3 `number_format`, if there is room."""
    value_template = f"%{{y:{number_format}}}"
    traces = [
        {
            "type": "bar",
            "name": charts.escape_label(name),
            "y": np.asarray(values),
            "marker": {"color": color},
            "texttemplate": value_template if len(series) * len(categories) <= _MAX_LABELED_BARS else "",
            "textposition": "outside",
            "cliponaxis": False,
            "hovertemplate": value_template,
        }
        for name, values, color in series
    ]
    return charts.build_figure(
        traces,
        x_title,
        y_title,
        height,
        margin={"l": 4, "r": 8, "t": 18, "b": 4},
        xaxis=charts.build_category_axis(categories),
        yaxis={"tickformat": number_format, **y_axis},
    )


def plot_node_outputs(data: PreprocessedDataset, outputs: Mapping[str, np.ndarray], height: int) -> Figure:
    """Plot one node's `outputs` under one or two named conditions. The last one is highlighted."""
    max_outputs = np.stack(list(outputs.values())).max(axis=0)
    columns, other_columns = np.split(np.argsort(-max_outputs), [_MAX_PLOTTED_CLASSES])
    columns.sort()
    colors = [palette.NEUTRAL, palette.MODEL][-len(outputs) :]
    series = []
    for (name, values), color in zip(outputs.items(), colors, strict=True):
        remainder = [values[other_columns].sum()] if len(other_columns) else []
        series.append(BarSeries(name, [*values[columns], *remainder], color))
    if not data.classes:
        return plot_bars([data.label_name], series, "", "predicted", height, ".4~g")
    class_names = [data.classes[column] for column in columns]
    if len(other_columns):
        class_names.append(f"{len(other_columns):,} more")
    return plot_bars(class_names, series, "", "probability", height, range=[0, 1.12])


def plot_matrix(matrix: np.ndarray, names: Sequence[str], outlined_row: int, height: int) -> Figure:
    """Plot a [target, source] matrix as a heatmap, with zeros left empty."""
    is_binary = np.isin(matrix, (0, 1)).all()
    heatmap = {
        "type": "heatmap",
        "z": np.where(matrix == 0, np.nan, matrix),
        "zmin": 0,
        "zmax": float(matrix.max()) or 1.0,
        "showscale": not is_binary,
        # The darkest colour of HEATMAP has too little contrast in the dark theme to be the only one.
        "colorscale": [[0, palette.MODEL], [1, palette.MODEL]] if is_binary else palette.HEATMAP,
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "hoverongaps": False,
        "hovertemplate": "%{x} → %{y}: %{z:.3g}<extra></extra>",
    }
    x_axis = charts.build_category_axis(
        names, showgrid=False, zeroline=False, tickfont={"size": 9}, constrain="domain"
    )
    y_axis = x_axis | {"autorange": "reversed", "scaleanchor": "x"}
    x_axis["tickangle"] = -90
    bounds = {"x0": -0.5, "x1": len(names) - 0.5, "y0": outlined_row - 0.5, "y1": outlined_row + 0.5}
    outline = {"type": "rect", "line": {"color": palette.NEUTRAL, "width": 1.5}, **bounds}
    return charts.build_figure(
        [heatmap], "source", "target", height, xaxis=x_axis, yaxis=y_axis, shapes=[outline]
    )


def describe_matrix_subset(data: PreprocessedDataset, node: int) -> str:
    """Return a sentence on the nodes that a matrix around `node` omits, or "" if it omits none."""
    if data.num_nodes <= MAX_MATRIX_NODES:
        return ""
    text = f"Shown: the nearest {MAX_MATRIX_NODES} of {format_count(data.num_nodes, data.node_noun)}"
    if (degree := len(get_neighbors(data, node))) >= MAX_MATRIX_NODES:
        text += f", so the outlined row has {MAX_MATRIX_NODES - 1} of its {degree:,} neighbours"
    return f"{text}."


def format_prediction(
    data: PreprocessedDataset, output: np.ndarray, threshold: DecisionThreshold | None = None
) -> str:
    if data.classes:
        predicted = int(predict_classes(output, threshold))
        return f"{data.classes[predicted]} ({output[predicted]:.1%})"
    return f"{output[0]:.4g}"


def format_node(data: PreprocessedDataset, node: int) -> str:
    """Return a reference to `node` for a sentence, such as "paper 35"."""
    return f"{data.node_noun} {truncate_text(data.display_names[node])}"
