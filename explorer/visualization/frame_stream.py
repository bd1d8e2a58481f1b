"""Draws a run's snapshots on demand, and sends them to one session's canvas as frames."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.config.errors import JobCancelledError, JobError, WorkerCrashError, to_user_error
from explorer.training.records import EpochScores, Snapshot
from explorer.training.run import Run
from explorer.visualization import palette
from explorer.visualization.formatting import get_metric_label
from explorer.visualization.positioning import position_scene
from explorer.visualization.scene import CanvasFrame, Scene
from explorer.visualization.serialization import encode_json, encode_pane

type DrawFunction = Callable[..., CanvasFrame]  # (run, snapshot, node, *options)

_RESPONSE_BUDGET_SECONDS = 0.06


@dataclass(eq=False)
class FrameStream:
    """The server side of `assets/canvas/frame-stream.js`."""

    run: Run
    draw: DrawFunction
    options: tuple[Any, ...]
    get_node: Callable[[], int | None]  # returns the index of the selected node
    previous_run_scores: list[EpochScores]
    _chunk_ids_by_epoch: dict[int, set[str]] = field(default_factory=dict)

    def draw_frame(self, snapshot: Snapshot) -> CanvasFrame:
        """Return the frame of `snapshot`, with positions for every scene."""
        node = self.get_node()
        panes, caption = self.draw(self.run, snapshot, node, *self.options)
        center_id = None if node is None else self.run.data.ids[node]
        panes = [position_scene(pane, center_id) if isinstance(pane, Scene) else pane for pane in panes]
        return CanvasFrame(panes, caption)

    def has_updates(self, cached_epochs: Collection[int]) -> bool:
        run = self.run
        return run.is_finished or any(snapshot.epoch not in cached_epochs for snapshot in run.snapshots)

    def build_response(self, cached_epochs: Collection[int], target_epoch: float) -> str:
        """Return JSON with the run's status and as many uncached frames as the time budget allows.

        Frames from `target_epoch` onward come first, then earlier ones in reverse order. Chunks that the
        client received with `cached_epochs` are not sent again.
        """
        status, start_time = self._get_status(), time.perf_counter()
        first_epoch = max((epoch for epoch in status["epochs"] if epoch <= target_epoch), default=0)
        missing_epochs = sorted(
            set(status["epochs"]) - set(cached_epochs),
            key=lambda epoch: (epoch < first_epoch, abs(epoch - first_epoch)),
        )
        frames, chunks = [], dict[str, str]()
        for epoch in missing_epochs:
            try:
                panes, caption = self.draw_frame(self.run.get_snapshot(epoch))
            except JobCancelledError:  # The session has switched to another run.
                break
            except Exception as error:
                status |= _describe_error(to_user_error(error))
                status |= {"finished": True, "epochs": sorted(cached_epochs)}
                break
            encoded_panes = [encode_pane(pane, chunks) for pane in panes]
            self._chunk_ids_by_epoch[epoch] = {value for pane in encoded_panes for value in pane.values()}
            frames.append({"epoch": epoch, "caption": caption, "panes": encoded_panes})
            # The first response has one frame, so that the canvas can draw as early as possible.
            if not cached_epochs or time.perf_counter() - start_time > _RESPONSE_BUDGET_SECONDS:
                break
        sent_ids = set().union(*(self._chunk_ids_by_epoch.get(epoch, ()) for epoch in cached_epochs))
        # Chunks are JSON already, so they are concatenated instead of being encoded again.
        new_chunks = ",".join(f'"{key}":{text}' for key, text in chunks.items() if key not in sent_ids)
        return f'{{"status":{encode_json(status)},"frames":{encode_json(frames)},"chunks":{{{new_chunks}}}}}'

    def _get_status(self) -> dict[str, Any]:
        run = self.run
        # Another thread appends to the run. Reading `is_finished` first ensures no snapshot is missed.
        is_finished, snapshots = run.is_finished, run.snapshots
        has_validation = not np.isnan(run.curve("validation")).all()
        previous_curve = [
            scores.validation if has_validation else scores.train_loss for scores in self.previous_run_scores
        ]
        curve = run.curve("validation" if has_validation else "train_loss")
        node = self.get_node() if snapshots else None
        return {
            "finished": is_finished,
            **_describe_error(run.error),
            "epochs": [snapshot.epoch for snapshot in snapshots],
            "total_epochs": run.spec.epochs,
            "best_epoch": run.best_epoch if is_finished and run.error is None else None,
            "node": None if node is None else run.data.ids[node],
            "curves": [curve, np.array(previous_curve, dtype=float)],
            "curve_label": f"validation {get_metric_label(run)}" if has_validation else "training loss",
            "curve_min_top": 1 if has_validation else 0,  # the y-axis reaches at least this value
            "curve_color": palette.MODEL,
        }


def _describe_error(error: Exception | None) -> dict[str, Any]:
    return {
        "error": None if error is None else str(error).partition("\n")[0],  # without a traceback
        "crashed": isinstance(error, JobError | WorkerCrashError),
    }
