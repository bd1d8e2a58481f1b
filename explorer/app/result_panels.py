"""Model-independent panels for a run's scores, curves and errors."""

import math

import numpy as np
import streamlit as st

from explorer.analysis.baselines import compute_test_mae, evaluate_baselines
from explorer.analysis.errors import find_worst_errors
from explorer.app.async_results import poll_data_analysis
from explorer.app.class_panels import render_class_results
from explorer.app.controls import select_option
from explorer.app.cross_validation import render_cross_validation_link, render_cross_validation_offer
from explorer.app.figures import render_chart
from explorer.app.page_state import PageState
from explorer.app.query_state import OPTION_PREFIX
from explorer.app.text import escape_markdown, render_error, render_text
from explorer.config.formatting import format_count
from explorer.data.dataset import TEST
from explorer.data.examples import (
    get_example_display_name,
    get_example_index,
    get_example_noun,
    get_first_node,
)
from explorer.models.records import LearnedGraphRecord
from explorer.training.classification_metrics import Evaluation, predict_classes
from explorer.visualization import result_charts
from explorer.visualization.formatting import (
    SPLIT_LABELS,
    format_interval,
    format_score,
    get_metric_label,
    truncate_text,
)


def render_result(state: PageState) -> None:
    """Render the test score at the epoch with the best validation score, or the run's status."""
    run, data = state.run, state.data
    if run.error:
        render_error(run.error)
    elif not run.is_finished:
        progress = f"Epoch {run.epoch} of {run.spec.epochs} so far. The result comes at the end."
        render_text(progress, bold="Paused." if state.session.is_training_paused else "Training.")
    elif math.isnan(run.test):
        render_text("The test split has too few labels to score the model.", bold="No test score.")
    else:
        result = f"Test {get_metric_label(run)} {format_score(run, run.test)}"
        interval = format_interval(run, run.test_interval)
        if run.spec.task_info.is_regression:
            predictions = run.get_snapshot().outputs[data.get_split_indices(TEST), 0]
            interval += f" and mean absolute error {compute_test_mae(data, predictions):.3g}"
        details = f"{interval} at epoch {run.best_epoch}, the best on validation data."
        if run.spec.is_pretrained:
            details = f"{interval} with the module's own weights."
        render_text(details.lstrip(), bold=result)


def render_baselines(state: PageState) -> None:
    run, evaluation = state.run, Evaluation.from_spec(state.run.spec)
    baselines = (
        poll_data_analysis(run.dataset, run.spec, evaluate_baselines, evaluation) if run.is_finished else None
    )
    if baselines is None:
        render_text("Baselines on the same split: working…", "small")
    elif baselines:
        scores = []
        for name, (score, interval, error) in baselines.items():
            error_text = "" if error is None else f" with error {error:.3g}"
            scores.append(
                f"{name.lower()} {format_score(run, score)}{format_interval(run, interval, '')}{error_text}"
            )
        weighting = ", with class weights" if evaluation.is_weighted else ""
        render_text(f"Baselines on the same split{weighting}: {', '.join(scores)}.", "small")


def render_result_and_baselines(state: PageState) -> None:
    with st.container(key="result"):  # has a minimum height, which prevents a layout shift
        render_cross_validation_offer(state)
        render_result(state)
        render_baselines(state)
        render_cross_validation_link(state)


def render_predictions(state: PageState) -> None:
    """Render every result panel of a run that predicts labels."""
    render_result_and_baselines(state)
    render_selected_node(state)
    title = f"Test {get_example_noun(state.data)}s"
    if not state.run.spec.is_pretrained:
        render_curves(state)
        title += f" at epoch {state.snapshot.epoch}"
    render_text("", "small", bold=title)
    if state.data.classes:
        render_class_results(state)
    else:
        render_chart(result_charts.plot_predicted_vs_true(state.data, state.snapshot), "test rows")
    render_worst_errors(state)


def render_curves(state: PageState) -> None:
    curve = select_option("curve", "Curve", {"score": "Score", "loss": "Loss"}, label_visibility="collapsed")
    figure = result_charts.plot_learning_curves(
        state.run, state.previous_run_scores, state.snapshot.epoch, curve == "loss"
    )
    render_chart(figure, "curves")


def render_selected_node(state: PageState) -> None:
    data, node = state.data, state.node
    if node is None:
        render_text(
            f"Click a {get_example_noun(data)} to see it here. Scroll to zoom, and drag to pan.", "small"
        )
        return
    if data.node_graph_index is not None:
        _render_selected_graph(state, get_example_index(data, node))
        return
    details = [format_count(int(np.count_nonzero(data.edge_index == node)), "neighbour")]
    if data.directed:
        out_degree, in_degree = (data.edge_index == node).sum(axis=1)
        details = [f"in-degree {in_degree:,}", f"out-degree {out_degree:,}"]
    if isinstance(record := state.snapshot.record, LearnedGraphRecord):
        neighbors = record.neighbors[:, node][record.neighbor_weights[:, node] > 0]
        learned_count = format_count(len(np.setdiff1d(neighbors, node)), "learned neighbour")
        details = [f"{details[0]} in the input graph"] if data.num_edges else []
        details.append(f"{learned_count} over all sub-modules")
    if state.run.spec.task_info.predicts_node_labels:
        details = [_describe_prediction(state, node), SPLIT_LABELS[data.split[node]], *details]
    render_text(f"{'; '.join(details)}.", bold=f"{data.node_noun.capitalize()} {data.display_names[node]}:")


def _render_selected_graph(state: PageState, graph: int) -> None:
    data = state.data
    size = format_count(int(np.count_nonzero(data.node_graph_index == graph)), data.node_noun)
    name = truncate_text(get_example_display_name(data, graph))
    render_text(
        f"{_describe_prediction(state, graph)}; {SPLIT_LABELS[data.split[graph]]}; {size}.", bold=f"{name}:"
    )


def render_worst_errors(state: PageState, max_count: int = 5) -> None:
    rows = find_worst_errors(state.data, state.snapshot, max_count)
    title = "Most confident mistakes." if state.data.classes else "Largest errors."
    render_text("Click one to select it." if len(rows) else "None at this epoch.", "small", bold=title)
    with st.container(key="worst-errors", gap=None):
        for rank, row in enumerate(rows):
            name = truncate_text(get_example_display_name(state.data, row))
            label = escape_markdown(f"{name}: {_describe_prediction(state, row)}")
            node = get_first_node(state.data, row)
            st.button(label, f"error {rank}", type="tertiary", on_click=_select_error, args=[state, node])


def _select_error(state: PageState, node: int) -> None:
    """Select `node`, and restore the page's default panel, which on the Playground is the explanation."""
    state.select_node(node)
    state.query.set_parameter(f"{OPTION_PREFIX}panel", None)


def _describe_prediction(state: PageState, row: int) -> str:
    data, output = state.data, state.snapshot.outputs[row]
    if data.classes:
        label = data.classes[data.labels[row]]
        predicted = int(predict_classes(output, state.snapshot.threshold))
        prediction = f"{data.classes[predicted]} ({output[predicted]:.0%})"
    else:
        label, prediction = f"{data.labels[row]:.4g}", f"{output[0]:.4g}"
    label_text = f"is {label}" if data.labeled_mask[row] else "has no label"
    return f"{label_text}, predicted {prediction}"
