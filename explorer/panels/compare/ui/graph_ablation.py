"""The graph ablation tab, "Does the graph help?"."""

import streamlit as st

from explorer.app.async_results import schedule_rerun
from explorer.app.background_runs import render_sweep_progress, subscribe_background_runs
from explorer.app.canvas import render_canvas
from explorer.app.page_state import PageState
from explorer.app.text import render_table, render_text
from explorer.exports.sweep_tables import encode_runs_csv
from explorer.panels.compare.analysis import GraphAblation
from explorer.panels.compare.plots.charts import plot_ablation_scores
from explorer.panels.compare.plots.scenes import ComparedRun, draw_ablation_graphs
from explorer.panels.compare.plots.summaries import Conclusion, build_ablation_table, summarize_ablation
from explorer.panels.compare.ui.common import (
    SWEEP_KEY,
    render_csv_download,
    render_run_chart,
    render_run_menu,
    select_seeds,
)

_HELP_TEXT = (
    "Rewiring keeps each node's degree and randomises its neighbours; kNN joins nodes with similar features. "
    "The graph must beat both the rewiring and the MLP. Click a dot to open its run."
)


def render_ablation_tab(state: PageState) -> None:
    run = state.run
    if not run.spec.task_info.predicts_node_labels:
        state.session.unsubscribe_sweep(SWEEP_KEY)
        render_text(
            "This test needs a label on each node or row. A sweep or pins work for any task.", "notice"
        )
        return
    conclusion_column, seed_column = st.columns([4.6, 1], vertical_alignment="center")
    with seed_column:
        ablation = GraphAblation(run.dataset, run.spec, select_seeds(state, default_count=5))
    sweep = subscribe_background_runs(state.session, SWEEP_KEY, run.dataset, ablation.specs)
    compared_runs = _subscribe_first_seed_runs(state, ablation)
    render_canvas(state, draw_ablation_graphs, compared_runs, height=420, has_epoch_panels=False)

    left, right = st.columns(2)
    # The progress bar is displayed below the table, but must be rendered before the results are read.
    table_container = right.container()
    with right.container():
        render_sweep_progress(state.session, SWEEP_KEY)
    results = sweep.results
    with conclusion_column, st.container(key="answer"):
        conclusion = summarize_ablation(ablation, run, results) or Conclusion(
            "Cancelled." if sweep.is_cancelled else "Training.",
            "The answer appears once every seed has finished.",
        )
        render_text(conclusion.details, bold=conclusion.headline)
    figure = plot_ablation_scores(ablation, run, results)
    with left:
        render_run_chart(state, figure, "ablation", ablation.specs)
        render_run_menu(state, figure, "ablation", ablation.specs)
    with table_container:
        render_table(*build_ablation_table(ablation, run, results))
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            render_text(_HELP_TEXT, "small")
            configurations = [(condition.name, condition.configuration) for condition in ablation.conditions]
            render_csv_download(
                "does-the-graph-help.csv", lambda: encode_runs_csv(configurations, run.metric, sweep.results)
            )
    if not all(compared.is_finished for compared in compared_runs):
        schedule_rerun("ablation runs", 1.0)


def _subscribe_first_seed_runs(state: PageState, ablation: GraphAblation) -> list[ComparedRun]:
    """Return the live first-seed run of every condition that uses the treatment's model."""
    compared_runs = []
    for description, configuration, _ in ablation.conditions:
        if configuration.model == ablation.treatment.configuration.model:
            run = state.session.subscribe_run(state.run.dataset, configuration.specs[0], description)
            compared_runs.append(ComparedRun(description.partition(" ")[2], run))  # without the preposition
    return compared_runs
