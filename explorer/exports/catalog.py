"""The files that a run can be exported as. The export menu, `--out` and the library share this list."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pkgutil import resolve_name
from typing import NamedTuple

import pandas as pd

from explorer.analysis.architecture import get_attention_heads
from explorer.analysis.cross_validation import CrossValidatedRun
from explorer.analysis.links import build_link_table, build_suggestion_table
from explorer.exports import tables
from explorer.exports.cross_validation import build_fold_table, build_out_of_fold_table
from explorer.exports.escaping import encode_csv, encode_parquet
from explorer.exports.graphml import encode_graphml
from explorer.exports.image import render_png, render_svg
from explorer.exports.node_attributes import add_node_attributes
from explorer.exports.report import render_report
from explorer.exports.script import can_reproduce, render_script
from explorer.exports.selection import build_evidence_table
from explorer.exports.styling import COMMUNITY, ImageStyle, apply_style, has_communities
from explorer.storage.saved_model import MODEL_FILE, SavedModel
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization.positioning import position_scene
from explorer.visualization.run_scenes import add_held_out_edges, build_graph_scene, build_hidden_scene
from explorer.visualization.scene import Scene


class Export(NamedTuple):
    file_name: str
    label: str
    build: Callable[[], bytes]  # lazy: nothing is computed before this call


class ResultTable(NamedTuple):
    label: str
    build: Callable[[Run, Snapshot], pd.DataFrame]
    has_graphml: bool = False  # an edge list, which is also exported as GraphML
    build_for_csv: Callable[[Run, Snapshot], pd.DataFrame] | None = None  # by default, `build`


def list_result_tables(run: Run) -> dict[str, ResultTable]:
    """Return the tables that apply to `run`, keyed by their file names without the extension."""
    data, model, task = run.data, run.spec.model_info, run.spec.task_info
    result = {}
    if task.predicts_labels:
        result["predictions"] = ResultTable("Predictions", tables.build_prediction_table)
    if isinstance(run, CrossValidatedRun):
        result["out_of_fold_predictions"] = ResultTable(
            "Out-of-fold predictions", lambda *_: build_out_of_fold_table(run)
        )
        result["folds"] = ResultTable("Fold scores", lambda *_: build_fold_table(run))
    if data.held_out_pairs:
        result["links"] = ResultTable("Scores of the held-out pairs", build_link_table)
    if task.predicts_links:
        result["suggested_links"] = ResultTable("Suggested links", build_suggestion_table)
    if model.selects_features:
        result["selection"] = ResultTable("Column weights", build_evidence_table)
    if model.selects_features and data.scaler is not None:
        result["kept_columns"] = ResultTable(
            "Your table, kept columns only",
            tables.build_kept_columns_table,
            build_for_csv=partial(tables.build_kept_columns_table, verbatim=True),
        )
    if model.learns_graph:
        result["learned_graph"] = ResultTable("Learned graph", tables.build_edge_table, has_graphml=True)
    elif data.num_edges or tables.has_edge_splits(run):
        result["graph"] = ResultTable("Graph", tables.build_edge_table, has_graphml=True)
    result["embeddings"] = ResultTable("Embeddings", tables.build_embedding_table)
    if get_attention_heads(run):
        result["attention"] = ResultTable("Attention weights", tables.build_attention_table)
    return result


def list_data_exports(run: Run, snapshot: Snapshot) -> list[Export]:
    """Return every export except the images."""

    def build_csv(table: ResultTable) -> bytes:
        return encode_csv((table.build_for_csv or table.build)(run, snapshot))

    def build_parquet(table: ResultTable) -> bytes:
        return encode_parquet(table.build(run, snapshot))

    def build_report() -> bytes:
        return render_report(run, snapshot, build_default_scene(run, snapshot)).encode()

    def build_model() -> bytes:
        return SavedModel.from_run(run, snapshot).to_bytes()

    exports = []
    for name, table in list_result_tables(run).items():
        exports.append(Export(f"{name}.csv", table.label, partial(build_csv, table)))
        exports.append(Export(f"{name}.parquet", table.label, partial(build_parquet, table)))
        if table.has_graphml:
            exports.append(Export(f"{name}.graphml", table.label, partial(_build_graphml, run, snapshot)))
    exports.append(Export("report.html", "Report", build_report))
    if can_reproduce(run):
        exports.append(
            Export("reproduce.py", "Script that repeats the run", lambda: render_script(run).encode())
        )
    if run.spec.task_info.predicts_labels and not run.spec.model_info.is_user_code:
        exports.append(Export(MODEL_FILE, "Model, to label new rows", build_model))
    return exports


def list_image_exports(get_svg: Callable[[], str]) -> list[Export]:
    return [
        Export("picture.svg", "Picture", lambda: get_svg().encode()),
        Export("picture.png", "Picture", lambda: render_png(get_svg())),
    ]


def list_all_exports(run: Run, snapshot: Snapshot, style: ImageStyle) -> list[Export]:
    @cache
    def get_svg() -> str:
        return render_svg(apply_style(build_default_scene(run, snapshot), run, snapshot, style))

    return [*list_data_exports(run, snapshot), *list_image_exports(get_svg)]


def build_default_scene(run: Run, snapshot: Snapshot) -> Scene:
    """Return the positioned scene for the report and the images.

    The `export_scene_hook` of the model takes precedence, then that of the task. Without one, this is the
    run's graph, or its hidden states if it has no edges.
    """
    for hook in (run.spec.model_info.export_scene_hook, run.spec.task_info.export_scene_hook):
        if hook and (custom_scene := resolve_name(hook)(run, snapshot)) is not None:
            return position_scene(custom_scene)
    if run.data.num_edges:
        scene = position_scene(add_held_out_edges(build_graph_scene(run, snapshot), run))
    else:
        scene = position_scene(build_hidden_scene(run, snapshot))
    if scene.fill is None and has_communities(scene, run.data):
        return replace(apply_style(scene, run, snapshot, ImageStyle(color_by=COMMUNITY)), label_mask=None)
    return scene


def _build_graphml(run: Run, snapshot: Snapshot) -> bytes:
    data = run.data
    if run.spec.task_info.predicts_node_labels:
        nodes = tables.build_prediction_table(run, snapshot)
    else:
        nodes = pd.DataFrame({"id": data.ids, "name": data.node_names, "graph": data.node_graph_index})
    nodes, edges = add_node_attributes(nodes, run.dataset), tables.build_edge_table(run, snapshot)
    return encode_graphml(nodes, edges, directed=data.directed or run.spec.model_info.learns_graph)
