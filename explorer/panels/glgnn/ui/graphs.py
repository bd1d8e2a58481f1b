"""Panels of the steps after the feature selection."""

import math

from explorer.analysis.selection import FeatureSelection
from explorer.app.async_results import poll_data_analysis
from explorer.app.figures import render_chart, render_diagram
from explorer.app.page_state import PageState
from explorer.app.result_panels import render_predictions
from explorer.app.text import render_table, render_text
from explorer.data.dataset import TEST, VALIDATION
from explorer.panels.glgnn.analysis import (
    REMOVED_EDGE_THRESHOLD,
    EdgeCount,
    compute_knn_homophily,
    compute_module_scores,
    count_edge_changes,
    get_record,
)
from explorer.panels.glgnn.plots import equations
from explorer.panels.glgnn.plots.graph_charts import (
    build_network_of_graphs,
    plot_edge_turnover,
    plot_homophily,
    plot_hop_weights,
)
from explorer.panels.glgnn.ui.equations import render_equation
from explorer.visualization.formatting import truncate_text

_TOP_FEATURE_COUNT = 3


def render_label_panel(state: PageState, module: int | None) -> None:
    render_equation(state, equations.fill_label_equation, module)


def render_score_panel(state: PageState, module: int | None) -> None:
    render_equation(state, equations.fill_score_equation, module, 340)
    render_chart(plot_hop_weights(state.run, state.snapshot.epoch, module or 0), "hop weights")


def render_convolution_panel(state: PageState, module: int | None) -> None:
    if module is None:
        render_predictions(state)
    else:
        render_equation(state, equations.fill_output_equation, module, 480)


def render_top_k_panel(state: PageState, module: int | None) -> None:
    run, snapshot = state.run, state.snapshot
    render_equation(state, equations.fill_top_k_equation, module, 270)
    if get_record(snapshot).input_edge_weights is not None:
        _render_edge_changes(state, module)
    knn_homophily = poll_data_analysis(run.dataset, run.spec, compute_knn_homophily, run.spec.k)
    render_chart(plot_homophily(run, snapshot, knn_homophily), "homophily")
    render_chart(plot_edge_turnover(run, snapshot), "turnover")


def render_fusion_panel(state: PageState, module: int | None) -> None:
    data, snapshot = state.data, state.snapshot
    render_equation(state, equations.fill_fusion_equation, module)
    metric_name = "accuracy" if data.classes else "correlation with the label"
    render_text(
        f"Each node is a sub-module, with its validation {metric_name}. An arrow is the attention that its "
        "head pays to its tail. A sub-module's fusion weight is the mean attention that it receives.",
        "small",
        bold="The network of graphs.",
    )
    render_diagram(build_network_of_graphs(state.run, snapshot), 280)
    selection = FeatureSelection.from_snapshot(snapshot)
    score_format = "{:.0%}" if data.classes else "{:.2f}"
    split_scores = [compute_module_scores(data, snapshot, split) for split in (VALIDATION, TEST)]
    rows = []
    for module, fusion_weight in enumerate(get_record(snapshot).fusion_weights):
        module_scores = [scores[module] for scores in split_scores]
        score_texts = ["–" if math.isnan(score) else score_format.format(score) for score in module_scores]
        top_names = [
            truncate_text(data.columns[column], 14)
            for column in selection.rank_columns(module)[:_TOP_FEATURE_COUNT]
            if selection.module_weights[module, column]
        ]
        rows.append([str(module + 1), f"{fusion_weight:.0%}", *score_texts, ", ".join(top_names)])
    render_table(["", "weight", "validation", "test", "top features"], rows)


def _render_edge_changes(state: PageState, module: int | None) -> None:
    data = state.data
    changes = count_edge_changes(data, state.snapshot, module)
    noise_count, missing_count = int(data.noise_edge_mask.sum()), data.removed_edge_index.shape[1]

    def format_row(name: str, count: EdgeCount, planted_total: int, description: str) -> list[str]:
        ground_truth = f"{count.planted:,} of the {planted_total:,} {description}" if planted_total else ""
        return [name, f"{count.total:,}", ground_truth]

    rows = [
        format_row("kept", changes.kept, noise_count, "planted"),
        format_row("removed", changes.removed, noise_count, "planted"),
        format_row("added", changes.added, missing_count, "missing"),
    ]
    render_table(["input graph", "edges", "among them" if noise_count or missing_count else ""], rows)
    render_text(
        f"Removed means that an edge keeps under {REMOVED_EDGE_THRESHOLD:.0%} of its weight.", "small"
    )
