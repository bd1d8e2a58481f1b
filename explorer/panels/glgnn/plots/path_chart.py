"""The chart of the regularisation path: the validation score against the number of kept columns."""

import numpy as np
from plotly.graph_objects import Figure

from explorer.models.records import PathRecord
from explorer.training.run import Run
from explorer.visualization import charts, palette
from explorer.visualization.formatting import get_metric_label, is_percentage

_MAX_LINEAR_COLUMNS = 60


def plot_path(run: Run, path: PathRecord, num_kept: int) -> Figure:
    """Plot `path`, and mark `num_kept`, the number of columns in use."""
    score_format = ".1%" if is_percentage(run.metric) else ".3f"
    is_in_use = path.num_kept == num_kept
    trace = charts.build_line_trace(
        path.num_kept,
        path.validation_scores,
        "path",
        palette.MODEL,
        width=1.5,
        mode="lines+markers",
        marker={"size": np.where(is_in_use, 14, 7).tolist(), "color": palette.MODEL, "opacity": 1},
        unselected={"marker": {"opacity": 1}},
        customdata=path.sparsity.tolist(),
        hovertemplate=f"%{{x}} kept: %{{y:{score_format}}} (sparsity %{{customdata:.2g}})<extra></extra>",
    )
    max_kept = int(path.num_kept.max(initial=num_kept))
    x_axis = {"type": "log"} if max_kept > _MAX_LINEAR_COLUMNS else {"dtick": 1 if max_kept <= 12 else 5}
    is_constant = len(np.unique(path.validation_scores)) == 1  # Plotly would pad the axis by ±100%.
    percentage_axis = {"tickformat": ".0%", "range": [0, 1.05] if is_constant else None}
    return charts.build_figure(
        [trace],
        "kept columns",
        get_metric_label(run),
        175,
        xaxis=x_axis,
        yaxis=percentage_axis if is_percentage(run.metric) else {},
        shapes=[charts.build_vertical_line(num_kept)],
    )
