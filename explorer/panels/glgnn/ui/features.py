"""Panels of the feature selection step: one column's details, and the tables of kept and dropped columns."""

import numpy as np
import streamlit as st

from explorer.analysis.selection import FeatureSelection, compute_permutation_importance
from explorer.analysis.substitutes import Substitutes, find_substitutes
from explorer.app.async_results import poll_snapshot_analysis
from explorer.app.controls import select_option
from explorer.app.figures import render_chart
from explorer.app.page_state import PageState
from explorer.app.result_panels import render_result_and_baselines
from explorer.app.text import render_text
from explorer.config import RunSpec
from explorer.data.preprocessed import PreprocessedDataset
from explorer.panels.glgnn.plots.equations import fill_selection_equation
from explorer.panels.glgnn.plots.feature_charts import (
    plot_pixel_weights,
    plot_values_by_label,
    plot_weight_history,
)
from explorer.panels.glgnn.plots.summaries import (
    SELECTION_CAVEAT,
    explain_column,
    format_substitutes,
)
from explorer.panels.glgnn.ui.equations import render_equation
from explorer.panels.glgnn.ui.path import render_path
from explorer.visualization.formatting import get_metric_label, is_percentage

_FORCE_SETTINGS = (RunSpec.force_in, RunSpec.force_out)
_FORCE_LABELS = {"": "Automatic"} | {setting.key: setting.label for setting in _FORCE_SETTINGS}
_DETAIL_LABELS = {"equation": "Equation", "history": "Weights over time"}
_FORCE_WIDGET_KEY = "force"


def render_feature_panel(state: PageState, module: int | None) -> None:
    run, data, snapshot = state.run, state.data, state.snapshot
    render_result_and_baselines(state)
    if state.pick not in data.columns:
        render_path(state)
        if select_option("detail", "Detail", _DETAIL_LABELS, label_visibility="collapsed") == "equation":
            render_equation(state, fill_selection_equation, module)
            return
        render_chart(plot_weight_history(run, snapshot.epoch, None, 250), "weights")
        if data.image_shape:
            render_chart(plot_pixel_weights(snapshot, data.image_shape, 160), "images")
        return
    column = list(data.columns).index(str(state.pick))
    explanation = explain_column(run, snapshot, column)
    render_text(explanation.reason, bold=explanation.status)
    render_chart(plot_values_by_label(data, column, 165), "values")
    render_chart(plot_weight_history(run, snapshot.epoch, column, 170), "weights")
    _render_force_control(state, data.columns[column])
    st.button("Deselect the column", on_click=state.query.set_parameter, args=["pick", None])


def render_feature_tables(state: PageState) -> None:
    run, data, snapshot = state.run, state.data, state.snapshot
    if warning := run.get_selection_warning(snapshot):
        render_text(f"{warning} No features are listed.", "notice")
        return
    selection = FeatureSelection.from_snapshot(snapshot)
    ranking, dropped_mask = selection.rank_columns(None).tolist(), selection.dropped_mask
    kept_columns = [column for column in ranking if not dropped_mask[column]]
    dropped_columns = [column for column in ranking if dropped_mask[column]]
    label = "Search the features"
    search_text = st.text_input(label, placeholder=label, label_visibility="collapsed").casefold()
    importances: dict[int, float] = {}
    if run.is_finished and snapshot.epoch == run.best_epoch:
        importances = (
            poll_snapshot_analysis(run, snapshot, compute_permutation_importance, tuple(kept_columns)) or {}
        )

    def render_group(title: str, columns: list[int], importances: dict[int, float] | None) -> None:
        noise_mask = data.noise_column_mask
        noise_text = f"{noise_mask[columns].sum():,} of them planted noise." if noise_mask.any() else ""
        render_text(noise_text, bold=f"{len(columns):,} {title} at epoch {snapshot.epoch}.")
        matches = [column for column in columns if search_text in data.columns[column].casefold()]
        _render_feature_table(state, title, matches, importances)

    left, right = st.columns(2)
    with left:
        render_group("kept", kept_columns, importances)
    with right:
        render_group("dropped", dropped_columns, None)
    render_text(
        f"Click a feature to see why it was kept or dropped. {SELECTION_CAVEAT} "
        "Permutation importance: how much the validation score falls when that feature alone is shuffled, at "
        "the best epoch. Redundant features substitute for each other, so a kept one can have zero "
        "importance. On large data only the first few are measured.",
        "small",
    )


def _render_force_control(state: PageState, column_name: str) -> None:
    forced_columns = {setting.key: set(state.run.spec.get(setting, ())) for setting in _FORCE_SETTINGS}

    def update_settings() -> None:
        for setting in _FORCE_SETTINGS:
            names = forced_columns[setting.key] - {column_name}
            if st.session_state[_FORCE_WIDGET_KEY] == setting.key:
                names.add(column_name)
            state.query.set_parameter(setting.key, setting.format(tuple(sorted(names))))

    st.session_state[_FORCE_WIDGET_KEY] = next(
        (key for key, names in forced_columns.items() if column_name in names), ""
    )
    st.segmented_control(
        "Force this feature",
        _FORCE_LABELS,
        format_func=_FORCE_LABELS.__getitem__,
        key=_FORCE_WIDGET_KEY,
        on_change=update_settings,
        required=True,
        label_visibility="collapsed",
    )


def _describe_substitutes(data: PreprocessedDataset, substitutes: Substitutes | None) -> str:
    if substitutes is None:
        return ""
    return format_substitutes(data, substitutes) if substitutes.columns else "none predicts it"


def _render_feature_table(
    state: PageState, widget_key: str, columns: list[int], importances: dict[int, float] | None
) -> None:
    """Render a table of `columns`, with importances and weights, or drop reasons if `importances` is None."""
    data, run = state.data, state.run
    names = [data.columns[column] for column in columns]
    text_fields = {"feature": names}
    if data.noise_column_mask.any():
        text_fields["truth"] = [
            "planted noise" if data.noise_column_mask[column] else "real" for column in columns
        ]
    numeric_fields: dict[str, np.ndarray] = {}
    selection = FeatureSelection.from_snapshot(state.snapshot)
    if importances is None:
        text_fields["reason"] = selection.drop_reasons[columns].tolist()
        if substitutes := find_substitutes(data, selection, columns):
            text_fields["substitute"] = [
                _describe_substitutes(data, substitutes.get(column)) for column in columns
            ]
    else:
        unit, scale = ("points", 100) if is_percentage(run.metric) else (get_metric_label(run), 1)
        values = [scale * importances.get(column, np.nan) for column in columns]
        numeric_fields[f"permutation importance ({unit})"] = np.array(values)
        for number, weights in enumerate(selection.module_weights, start=1):
            numeric_fields[f"sub-module {number}"] = weights[columns]

    def select_feature() -> None:
        for row, _ in st.session_state[widget_key].selection.cells:
            state.query.set_parameter("pick", names[row])

    st.dataframe(
        {**text_fields, **numeric_fields},
        height=280,
        column_config=dict.fromkeys(numeric_fields, st.column_config.NumberColumn(format="%.2f")),
        placeholder="",
        key=widget_key,
        on_select=select_feature,
        selection_mode="single-cell",
    )
