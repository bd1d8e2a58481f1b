"""The page for link prediction and unsupervised embeddings."""

import math

import numpy as np
import streamlit as st

from explorer.analysis.full_graph import REMOVED, get_full_graph
from explorer.analysis.links import (
    compute_link_baselines,
    compute_link_scores,
    count_connecting_paths,
    suggest_links,
)
from explorer.app.async_results import poll_data_analysis
from explorer.app.canvas import render_canvas
from explorer.app.controls import select_option
from explorer.app.explanation_panel import ExplanationView, render_explanation, select_explanation_panel
from explorer.app.figures import render_chart
from explorer.app.page import open_page, page_fragment
from explorer.app.page_config import PageConfig
from explorer.app.page_state import PageState
from explorer.app.result_panels import render_result
from explorer.app.text import render_table, render_text
from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.panels.links import plots
from explorer.panels.links.analysis import evaluate_embedding, evaluate_input_features, find_nearest_nodes
from explorer.training.metrics import compute_auroc
from explorer.training.records import Snapshot
from explorer.visualization.formatting import format_score, get_metric_label, truncate_text
from explorer.visualization.result_charts import plot_learning_curves

PAGE_CONFIG = PageConfig(
    data="communities",
    settings={"homophily": 0.95, "signal": 0.75},
    models=["gcn", "gat", "sage", "graphnet"],
    tasks=("link", "embedding"),
    controls=("task", "homophily", "dimensions", "walk_length", "negatives", "layers", "epochs"),
    default_node=lambda data: int(np.bincount(data.edge_index.ravel(), minlength=1).argmax()),
)
_DESCRIPTION = "Edges alone can teach a model: to predict held-out edges, or to embed related nodes nearby."
_MAX_MENU_EDGES = 50
_CURVE_LABELS = {"roc": "ROC", "precision": "Precision and recall", "epochs": "By epoch"}
_NEIGHBOR_LABELS = {TRAIN: "yes", VALIDATION: "yes, held out", TEST: "yes, held out", REMOVED: "yes, removed"}


def render_page() -> None:
    _render_body(open_page(_DESCRIPTION, PAGE_CONFIG))


@page_fragment
def _render_body(state: PageState) -> None:
    predicts_links = state.run.spec.task_info.predicts_links
    canvas_column, panel_column = st.columns([2.1, 1])
    with panel_column:
        if predicts_links and select_explanation_panel():
            render_explanation(
                state, ExplanationView(plots.draw_link_predictions, _select_link), canvas_column
            )
            return
    with canvas_column:
        draw = plots.draw_link_predictions if predicts_links else plots.draw_random_walk
        render_canvas(state, draw, depends_on_node=True)
    with panel_column:
        render_result(state)
        if predicts_links:
            _render_link_curves(state)
            _render_suggested_links(state, state.node or 0)
        else:
            _render_embedding_scores(state)
            _render_nearest_nodes(state, state.node or 0)


def _select_link(state: PageState, snapshot: Snapshot) -> tuple[int, ...]:
    """Return one of the selected node's suggested links or edges, by its rank in the menu, or () if none."""
    node, graph = state.node or 0, get_full_graph(state.run)
    suggested = suggest_links(graph, snapshot.outputs, node, plots.TOP_K)[1].tolist()
    targets = [*suggested, *list(graph.get_neighbor_splits(node))[:_MAX_MENU_EDGES]]
    if not targets:
        return ()
    labels = {
        rank: f"{'Suggested link' if rank <= len(suggested) else 'Edge'} to "
        + truncate_text(state.data.display_names[target])
        for rank, target in enumerate(targets, start=1)
    }
    return node, targets[
        select_option("link", "Link", labels, buttons=False, label_visibility="collapsed") - 1
    ]


def _render_link_baselines(state: PageState) -> dict[str, np.ndarray]:
    """Show the baselines' test AUC, and return their pair scores (empty while they are being computed)."""
    run, is_edge = state.run, state.data.held_out_pairs[TEST].is_edge
    scores_by_name = poll_data_analysis(run.dataset, run.spec, compute_link_baselines) or {}
    aurocs = {name: compute_auroc(scores, is_edge) for name, scores in scores_by_name.items()}
    summary = ", ".join(f"{name} {auroc:.3f}" for name, auroc in aurocs.items()) or "working…"
    text = f"On the same pairs: {summary}."
    if run.is_finished and any(auroc > run.test for auroc in aurocs.values()):
        text += " A baseline does better here."
    render_text(text, "small")
    return scores_by_name


def _render_link_curves(state: PageState) -> None:
    baseline_scores, snapshot = _render_link_baselines(state), state.snapshot
    curve = select_option("curve", "Curve", _CURVE_LABELS, label_visibility="collapsed")
    if curve == "epochs":
        figure = plot_learning_curves(state.run, state.previous_run_scores, snapshot.epoch, height=250)
    else:
        edge_index, is_edge = state.data.held_out_pairs[TEST]
        model_scores = compute_link_scores(snapshot.outputs, edge_index)
        plot = plots.plot_precision_recall_curves if curve == "precision" else plots.plot_roc_curves
        figure = plot({f"epoch {snapshot.epoch}": model_scores, **baseline_scores}, is_edge)
    render_chart(figure, "curves")


def _render_suggested_links(state: PageState, node: int) -> None:
    data, outputs, graph = state.data, state.snapshot.outputs, get_full_graph(state.run)
    pairs = suggest_links(graph, outputs, node, plots.TOP_K)
    name = truncate_text(data.display_names[node])
    render_text("", bold=f"Likeliest missing links of {data.node_noun} {name}")
    if not pairs.size:
        render_text("It is already linked to every candidate.", "small")
        return
    path_name, path_counts = count_connecting_paths(graph, pairs)
    columns = (
        [truncate_text(data.display_names[target]) for target in pairs[1]],
        [f"{score:.3f}" for score in compute_link_scores(outputs, pairs)],
        path_counts,
    )
    render_table(["to", "score", path_name], zip(*columns, strict=True))
    render_text("No pair here is an edge of your graph. Scores are a ranking, not probabilities.", "small")


def _render_embedding_scores(state: PageState) -> None:
    if state.data.held_out_pairs:
        render_text("Without labels, the embedding is scored by link prediction on held-out edges.", "small")
        _render_link_baselines(state)
    else:
        _render_quality_table(state)
    render_chart(plot_learning_curves(state.run, state.previous_run_scores, state.snapshot.epoch), "curves")


def _render_quality_table(state: PageState) -> None:
    run, snapshot = state.run, state.snapshot
    render_text("No label trains the embedding. Labels fit a linear probe, and select the epoch.", "small")
    baseline_name = "raw features" if state.data.scaler else "diffusion features"
    qualities = {
        f"embedding at epoch {snapshot.epoch}": run.analyze(snapshot, evaluate_embedding),
        baseline_name: poll_data_analysis(run.dataset, run.spec, evaluate_input_features),
    }
    rows = [
        (
            name,
            format_score(run, quality.probe_score),
            "–" if math.isnan(quality.nmi) else f"{quality.nmi:.2f}",
        )
        for name, quality in qualities.items()
        if quality
    ]
    render_table(["", f"probe {get_metric_label(run)}", "k-means NMI"], rows)


def _render_nearest_nodes(state: PageState, node: int) -> None:
    data = state.data
    render_text("", bold=f"Nearest to {data.node_noun} {truncate_text(data.display_names[node])}")
    splits = get_full_graph(state.run).get_neighbor_splits(node)
    nearest, cosines = find_nearest_nodes(state.snapshot.outputs, node, plots.TOP_K)
    columns = {
        "name": [truncate_text(data.display_names[other]) for other in nearest],
        "cosine": [f"{cosine:.3f}" for cosine in cosines],
        "a neighbour?": [_NEIGHBOR_LABELS[splits[other]] if other in splits else "no" for other in nearest],
    }
    if data.classes:
        columns["class"] = [[*data.classes, "none"][label] for label in data.labels[nearest]]
    render_table(list(columns), zip(*columns.values(), strict=True))
