"""The regularisation path, on which a click chooses the number of kept columns."""

import streamlit as st

from explorer.analysis.selection import FeatureSelection
from explorer.app.figures import render_chart, render_point_menu
from explorer.app.page_state import PageState
from explorer.app.text import render_text
from explorer.config import RunSpec
from explorer.models.records import PathRecord
from explorer.panels.glgnn.plots.path_chart import plot_path
from explorer.visualization.formatting import format_score

_REDUNDANT_DATASET = "cancer_full"


def render_path(state: PageState) -> None:
    run, query, selection = state.run, state.query, FeatureSelection.from_snapshot(state.snapshot)
    if (path := selection.path) is None:
        return
    key = f"path {run.spec.key}"  # a new run discards the chart's selection

    def set_max_features(count: int | None) -> None:
        query.set_parameter(RunSpec.sparsity.key, None)
        query.set_parameter(RunSpec.max_features.key, None if count is None else str(count))

    def choose_point() -> None:
        for point in st.session_state[key].selection.points[:1]:
            set_max_features(int(point["x"]))

    # One container with or without a chart, so that the menu below is not remounted and keeps the focus.
    with st.container():
        render_text(_describe_path(path, run.spec), "small", bold="Regularisation path.")
        if len(path.num_kept):
            figure = plot_path(run, path, int((~selection.dropped_mask).sum()))
            render_chart(figure, key, on_select=choose_point, selection_mode="points")
    points = {
        f"{count} kept: {format_score(run, score)}": count
        for count, score in zip(path.num_kept.tolist(), path.validation_scores.tolist(), strict=True)
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        render_point_menu("Use a point", points, "path menu", set_max_features, width=135)
        if run.spec.max_features or run.spec.sparsity != "auto":
            st.button("Choose the point automatically", on_click=set_max_features, args=[None])
        elif not path.allows_redundancy and state.source != _REDUNDANT_DATASET:
            st.button(
                "Open a table with redundant columns",
                on_click=query.set_parameter,
                args=["data", _REDUNDANT_DATASET],
            )


def _describe_path(path: PathRecord, spec: RunSpec) -> str:
    if len(path.num_kept):
        return (
            "Validation scores of the selection's own predictors (a neighbour vote and an MLP), not of "
            "GL-GNN. Click a point to use it."
        )
    if not spec.selection_lr:
        return "There is none, because the selection learning rate is 0."
    return "No point has been scored on validation rows at this epoch."
