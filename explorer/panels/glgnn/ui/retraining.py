"""Checks of a feature selection that retrain the model: stability, ablation and preset comparison."""

import math
from itertools import compress

import numpy as np
import streamlit as st

from explorer.analysis.cross_validation import can_drop_columns
from explorer.analysis.selection import FeatureSelection, compute_selection_auroc
from explorer.app.async_results import schedule_rerun
from explorer.app.background_runs import render_sweep_progress, subscribe_background_runs
from explorer.app.figures import render_chart
from explorer.app.page_state import PageState
from explorer.app.text import render_error, render_table, render_text
from explorer.config import RunSpec
from explorer.config.formatting import format_count
from explorer.config.run_spec import SEED
from explorer.data.dataset import Dataset
from explorer.data.preprocessed import PreprocessedDataset
from explorer.panels.glgnn.analysis import compute_neighbor_homophily, get_neighbors
from explorer.panels.glgnn.plots.feature_charts import plot_column_bars
from explorer.visualization.formatting import format_score, get_metric_label

_SEED_COUNT = 8
_STABILITY_KEY, _ABLATION_KEY = "selection stability", "feature ablation"


@st.fragment
def render_selection_stability(state: PageState) -> None:
    """Show how often each column is dropped over `_SEED_COUNT` seeds."""
    if not _check_selection(state, _STABILITY_KEY):
        return
    data, first_seed = state.data, min(state.run.spec.seed, int(SEED.maximum) - _SEED_COUNT)
    specs = [state.create_variant_spec(seed=first_seed + offset) for offset in range(_SEED_COUNT)]
    sweep = subscribe_background_runs(state.session, _STABILITY_KEY, state.run.dataset, specs)
    render_sweep_progress(state.session, _STABILITY_KEY)
    summaries = [summary for summary in sweep.summaries if summary["selection_supported"]]
    if omitted_count := len(sweep.summaries) - len(summaries):
        render_text(
            f"Omitted: {format_count(omitted_count, 'seed')} without evidence for a selection.", "notice"
        )
    if not summaries:
        return
    run_count = len(summaries)
    weights: np.ndarray = np.array([list(summary["selection"].values()) for summary in summaries])
    drop_counts: np.ndarray = (weights == 0).sum(axis=0)
    always_dropped, always_kept = int((drop_counts == run_count).sum()), int((drop_counts == 0).sum())
    unstable_count = len(drop_counts) - always_dropped - always_kept
    render_text(
        f"{always_kept:,} always kept, {always_dropped:,} always dropped, and {unstable_count:,} unstable. "
        f"{describe_seed_variation(state.run.dataset, state.run.spec)}{_format_noise_note(data)}",
        bold=f"Over {format_count(run_count, 'seed')}:",
    )
    order: np.ndarray = np.argsort(drop_counts, kind="stable")
    left, right = st.columns([5, 2])
    with left:
        render_chart(plot_column_bars(data, {"drop frequency": drop_counts / run_count}, order), "stability")
    names = [data.columns[column] for column in order]
    right.dataframe({"feature": names, f"dropped, of {run_count}": drop_counts[order]}, height=300)


@st.fragment
def render_feature_ablation(state: PageState) -> None:
    """Show the scores after retraining on only the kept columns and on only the dropped columns."""
    run, data = state.run, state.data
    if not _check_selection(state, _ABLATION_KEY):
        return
    dropped_mask = FeatureSelection.from_snapshot(run.get_snapshot()).dropped_mask
    kept, dropped = tuple(compress(data.columns, ~dropped_mask)), tuple(compress(data.columns, dropped_mask))
    if not (kept and dropped):
        render_text("The ablation needs both kept and dropped features, and this run has only one kind.")
        return
    specs = {
        f"Only the {len(kept):,} kept": state.create_variant_spec(force_in=kept, force_out=dropped),
        f"Only the {len(dropped):,} dropped": state.create_variant_spec(force_in=dropped, force_out=kept),
    }
    sweep = subscribe_background_runs(state.session, _ABLATION_KEY, run.dataset, specs.values())
    render_text(
        "If the selection is right, the kept features do as well as this run. The dropped ones do no better "
        "than chance, or than the graph alone, unless some are redundant: those can predict well too.",
        bold="Retrained on the same split.",
    )
    render_sweep_progress(state.session, _ABLATION_KEY)
    summaries = {"This run": run.summary()} | {name: sweep.get_summary(spec) for name, spec in specs.items()}
    splits = ("validation", "test")
    rows = [
        [
            name,
            *(format_score(run, math.nan if summary[split] is None else summary[split]) for split in splits),
        ]
        for name, summary in summaries.items()
        if summary
    ]
    render_table(["features", *(f"{split} {get_metric_label(run)}" for split in splits)], rows)


@st.fragment
def render_preset_comparison(state: PageState) -> None:
    """Show the selection weights and scores of every preset on the same split."""
    data = state.data
    runs = {
        label: state.session.subscribe_run(
            state.run.dataset, state.create_variant_spec(preset=preset), preset
        )
        for preset, label in (RunSpec.preset.choices or {}).items()
    }
    if not all(run.is_finished for run in runs.values()):
        render_text("Training both presets on the same split…")
        schedule_rerun("presets")
        return
    if error := next((run.error for run in runs.values() if run.error), None):
        render_error(error)
        return
    snapshots = [run.get_snapshot() for run in runs.values()]
    selections = [FeatureSelection.from_snapshot(snapshot) for snapshot in snapshots]
    rows = [
        [f"test {get_metric_label(state.run)}", *(format_score(run, run.test) for run in runs.values())],
        ["features dropped", *(f"{selection.dropped_mask.sum():,}" for selection in selections)],
    ]
    if data.classes:
        homophily = (
            compute_neighbor_homophily(data, get_neighbors(snapshot, None)) for snapshot in snapshots
        )
        rows.append(["edge homophily", *(f"{value:.0%}" for value in homophily)])
    if data.noise_column_mask.any():
        aurocs = (
            compute_selection_auroc(selection.weights, data.noise_column_mask) for selection in selections
        )
        rows.append(["AUROC, real vs noise", *(f"{auroc:.0%}" for auroc in aurocs)])
    weights = {label: selection.weights for label, selection in zip(runs, selections, strict=True)}
    left, right = st.columns([5, 2])
    with left:
        if warning := state.run.get_selection_warning(state.run.get_snapshot()):
            render_text(f"{warning} No features are listed.", "notice")
        else:
            render_chart(plot_column_bars(data, weights, np.arange(len(data.columns))), "presets")
    with right:
        render_table(["", *runs], rows)
        render_text(f"Each feature's weight at the best epoch.{_format_noise_note(data)}", "small")


def _check_selection(state: PageState, sweep_key: str) -> bool:
    """Return whether the run has a selection to examine. If not, render why and stop the view's sweep."""
    run = state.run
    if not can_drop_columns(run.spec):
        message = "Without sparse selection no feature is dropped, so there is nothing to retrain. Use Tuned."
    elif not run.is_finished or run.error:
        message = f"The {sweep_key} view starts when the run has finished."
        state.session.complete_canvas_run()
    elif warning := run.get_selection_warning(run.get_snapshot()):
        message = f"{warning} No features are listed."
    else:
        return True
    state.session.unsubscribe_sweep(sweep_key)
    render_text(message, "notice")
    return False


def describe_seed_variation(dataset: Dataset, spec: RunSpec) -> str:
    """Return a sentence on what the seed changes in a run of `spec`."""
    has_noise = spec.get(RunSpec.noise_features, 0) or spec.get(RunSpec.noise_edges, 0)
    drawn = "initial weights and noise" if has_noise else "initial weights"
    if dataset.split is None:
        return f"Each seed draws its own split, and its own {drawn}."
    if spec.get(RunSpec.labels_per_class, 0):
        return f"Each seed draws its own training labels, and its own {drawn}. The test rows are fixed."
    return f"Each seed draws its own {drawn}. The split is fixed."


def _format_noise_note(data: PreprocessedDataset) -> str:
    return " Hatched bars are planted noise." if data.noise_column_mask.any() else ""
