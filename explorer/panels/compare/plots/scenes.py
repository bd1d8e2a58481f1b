"""Canvas frames of several runs: one model on different graphs, and the nodes on which two runs disagree."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from explorer.analysis.agreement import (
    REGRESSION_DISAGREEMENT_STD,
    compute_disagreement,
    compute_edge_homophily,
)
from explorer.config import RunSpec
from explorer.config.formatting import format_count
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization.run_scenes import build_graph_scene, build_hidden_scene, format_score_caption
from explorer.visualization.scene import CanvasFrame, LegendEntry, Scene


class ComparedRun:
    """A run that is drawn beside the page's run, with its status at construction time.

    The canvas identifies its options by `repr`, which includes the status, so it redraws when the run
    starts and when it finishes.
    """

    def __init__(self, name: str, run: Run) -> None:
        self.name, self.run = name, run
        self.is_finished, self.is_started = run.is_finished, bool(run.snapshots)

    def __repr__(self) -> str:
        return f"ComparedRun({self.name!r}, {self.run.spec.key}, {self.is_started}, {self.is_finished})"


def draw_ablation_graphs(
    run: Run, snapshot: Snapshot, node: int | None, compared_runs: Sequence[ComparedRun]
) -> CanvasFrame:
    """Show each run's graph at the epoch of `snapshot`, all with the layout of the first."""
    scenes: list[Scene] = []
    for compared in compared_runs:
        other = compared.run
        if not (other is run or compared.is_started) or not other.data.num_edges:
            continue
        scene = _fade_edges(build_graph_scene(other, other.get_snapshot(snapshot.epoch)))
        homophily = compute_edge_homophily(other.data, other.data.edge_index)
        title = compared.name if math.isnan(homophily) else f"{compared.name}: edge homophily {homophily:.0%}"
        first_scene = scenes[0] if scenes else scene
        scenes.append(replace(scene, title=title, layout_edge_index=first_scene.layout_edge_index))
    caption = f"The runs of seed {run.spec.seed}, as they train."
    return CanvasFrame(scenes or [_build_run_scene(run, snapshot)], caption)


def draw_disagreement(
    run: Run, snapshot: Snapshot, node: int | None, name: str, pin: ComparedRun | None
) -> CanvasFrame:
    """Highlight where `run` at the epoch of `snapshot` disagrees with `pin` at its best epoch."""
    scene = replace(_build_run_scene(run, snapshot), title=name)
    if pin is None or pin.run is run:
        return CanvasFrame([scene], format_score_caption(run, snapshot))
    if reason := _get_incomparable_reason(run, pin):
        return CanvasFrame([scene], reason)

    data, pin_snapshot = run.data, pin.run.get_snapshot()
    thresholds = snapshot.threshold, pin_snapshot.threshold
    comparison = compute_disagreement(data, snapshot.outputs, pin.run.data, pin_snapshot.outputs, thresholds)
    row_mask, test_count = comparison.mask, comparison.test_count
    node_mask = row_mask if data.node_graph_index is None else row_mask[data.node_graph_index]
    pin_scene = _build_run_scene(pin.run, pin_snapshot)
    if scene.positions is None and pin_scene.positions is None:
        pin_scene = replace(pin_scene, layout_edge_index=scene.layout_edge_index)
    titles = [name, f"{pin.name} at epoch {pin_snapshot.epoch}"]
    if test_count:
        adjective = "right" if data.classes else "nearer"
        titles = [
            f"{title}: {adjective} on {win_count:,} of the {test_count:,}"
            for title, win_count in zip(titles, comparison.win_counts, strict=True)
        ]
    margin = "" if data.classes else f" by over {REGRESSION_DISAGREEMENT_STD} standard deviations"
    row_count = format_count(len(row_mask), data.node_noun if data.node_graph_index is None else "graph")
    return CanvasFrame(
        [_highlight_nodes(scene, node_mask, titles[0]), _highlight_nodes(pin_scene, node_mask, titles[1])],
        f"They disagree{margin} on {row_mask.sum():,} of {row_count}, "
        f"{test_count:,} of them in both test sets.",
    )


def _get_incomparable_reason(run: Run, pin: ComparedRun) -> str | None:
    def get_problem_key(spec: RunSpec) -> tuple[str, int, str]:
        return spec.data_fingerprint, spec.get(RunSpec.size, 0), spec.task

    if pin.run.error:
        return f"{pin.name} failed. {pin.run.error}"
    if get_problem_key(run.spec) != get_problem_key(pin.run.spec):
        return f"{pin.name} has other data or another task, so no node can be compared."
    if not run.spec.task_info.predicts_labels:
        return "This task predicts nothing about a single node, so only the curves are compared."
    return None if pin.is_finished else f"{pin.name} is training…"


def _build_run_scene(run: Run, snapshot: Snapshot) -> Scene:
    """Return the graph, or the hidden states if the run has no edges."""
    return (
        build_graph_scene(run, snapshot)
        if run.data.num_edges
        else replace(build_hidden_scene(run, snapshot), relative_width=1)
    )


def _fade_edges(scene: Scene) -> Scene:
    opacity = np.clip(5 / math.sqrt(scene.num_edges or 1), 0.2, 0.5)
    return replace(scene, edge_opacity=np.full(scene.num_edges, opacity))


def _highlight_nodes(scene: Scene, node_mask: np.ndarray, title: str) -> Scene:
    return replace(
        _fade_edges(scene),
        title=title,
        size=np.where(node_mask, 1.7, 0.7),
        opacity=np.where(node_mask, 1, 0.25),
        legend=[*scene.legend, LegendEntry("large: the runs disagree")],
    )
