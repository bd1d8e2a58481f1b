"""The state of a training page: its run, and the selected epoch, node and pick."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from explorer.app.query_state import QueryState, parse_index
from explorer.app.run_parameters import parse_run_parameters
from explorer.app.session import Session
from explorer.config import RunError, RunSpec
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.records import EpochScores, Snapshot
from explorer.training.run import Run
from explorer.visualization.scene import CanvasFrame


@dataclass
class PageState:
    """Fragment reruns reuse one instance, so its properties read the current query state on every access."""

    run: Run
    query: QueryState
    session: Session
    get_default_node: Callable[[PreprocessedDataset], int] | None
    previous_run_scores: list[EpochScores]  # empty unless the previous run is comparable
    epoch: int | None = None  # as last reported by the canvas, or else `url_epoch`
    navigation_count: int = 0  # of `query`, when this state was created
    _snapshot: Snapshot | None = field(default=None, init=False)

    @property
    def source(self) -> str:
        """The `data` query parameter: a built-in dataset's name or an upload token."""
        return self.query.parameters["data"]

    @property
    def started_run(self) -> Run:
        """The run, once it has a snapshot."""
        self.wait_until_started()
        return self.run

    @property
    def data(self) -> PreprocessedDataset:
        self.wait_until_started()
        return self.run.data

    @property
    def snapshot(self) -> Snapshot:
        """The same snapshot for every panel until `refresh_snapshot`, although training adds new ones."""
        self.wait_until_started()
        if self._snapshot is None:
            self._snapshot = self.run.get_snapshot(self.epoch)
        return self._snapshot

    def refresh_snapshot(self) -> None:
        self._snapshot = None

    @property
    def url_epoch(self) -> int | None:
        """The `epoch` query parameter, or None if it is absent or invalid."""
        epoch = parse_index(self.query.parameters.get("epoch", ""))
        return epoch if epoch is not None and epoch <= self.run.spec.epochs else None

    @property
    def node(self) -> int | None:
        """The index of the selected node, or else of the page's default node."""
        index = self.data.index_by_id.get(self.query.parameters.get("node", ""))
        return self._default_node if index is None else index

    @cached_property
    def _default_node(self) -> int | None:
        return int(self.get_default_node(self.data)) if self.get_default_node else None

    @property
    def pick(self) -> str | None:
        """The id of the selected feature or graph."""
        return self.query.parameters.get("pick")

    def select_node(self, node: int) -> None:
        """Select the node with index `node`. Call it from a widget callback."""
        self.query.set_parameter("node", self.data.ids[node])

    def create_variant_spec(
        self, seed: int | None = None, model: str | None = None, **overrides: Any
    ) -> RunSpec:
        """Return this run's spec with `overrides`. Settings absent from the URL get new defaults."""
        spec, parameters = self.run.spec, parse_run_parameters(self.query.parameters)
        return replace(
            parameters,
            model=model or spec.model,
            task=spec.task,
            seed=spec.seed if seed is None else seed,
            settings={**parameters.settings, **overrides},
        ).create_spec(self.run.dataset)

    def get_canvas_frame(self) -> CanvasFrame:
        """Return the canvas's content at the selected epoch, with node positions."""
        if self.session.canvas is None:
            raise RunError("This page has no canvas to export yet.")
        return self.session.canvas.stream.draw_frame(self.snapshot)

    def wait_until_started(self) -> None:
        """Block until the first snapshot exists. Raise the run's error if it failed before that."""
        self.run.started_event.wait()
        if not self.run.snapshots:
            raise self.run.error or RunError("The run ended before its first snapshot.")


@dataclass
class ActivePageState:
    """Holds the state of the last full rerun, for callbacks and for the next rerun of the same page."""

    state: PageState | None = None
