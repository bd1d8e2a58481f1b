"""Mounts the canvas component, and applies its events to the query state."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from explorer.app.page_state import ActivePageState, PageState
from explorer.app.session import CanvasStream
from explorer.app.session_store import get_session_value
from explorer.app.text import escape_markdown
from explorer.config import RunSpec
from explorer.config.run_spec import SEED
from explorer.visualization.frame_stream import DrawFunction, FrameStream
from explorer.visualization.positioning import MAX_EDGES, MAX_NODES

_COMPONENT_KEY = "canvas"
_LESSON_CARD_HEIGHT_PX = 90
_PANEL_DELAY_SECONDS = 0.25

_mount_canvas = st.components.v2.component(
    "canvas",
    js="""const module = await import(new URL("explorer/canvas/canvas.js", location.href));
    export default module.default;""",
    isolate_styles=False,
)


@dataclass
class _EventTimes:
    """Browser timestamps of the last handled events, which are sent back as acknowledgements."""

    playback: int | None = None
    selection: int = 0


def render_canvas(
    state: PageState,
    draw: DrawFunction,
    *options: Any,
    depends_on_node: bool = False,
    height: int = 680,
    has_epoch_panels: bool = True,
) -> None:
    """Show `draw(run, snapshot, node, *options)` for every snapshot of the run.

    With `depends_on_node`, the frames are redrawn when another node is selected. With `has_epoch_panels`,
    the page's panels are dimmed while they lag the canvas. Returns once `state.snapshot` and `state.node`
    are available.
    """
    run, query = state.run, state.query
    stream_id = _update_stream(state, draw, options, depends_on_node)
    best_epoch = run.best_epoch if run.is_finished and run.snapshots and not run.error else None
    event_times = get_session_value(_EventTimes)
    data = state.session.canvas_data = {
        "revision": state.session.canvas_data.get("revision", 0) + 1,
        "next_run_url": f"explorer/next-run/{state.session.token}?after={run.spec.key}",
        "query": urlencode(st.query_params.to_dict()),
        "stream_url": f"explorer/frames/{state.session.token}?stream={stream_id}",
        "run": run.spec.key,
        "source": state.source,
        "navigation_count": query.navigation_count,
        "session": state.session.token,
        "epoch": state.url_epoch,
        "best_epoch": best_epoch,
        "has_epoch_panels": has_epoch_panels,
        "panel_epoch": best_epoch if state.epoch is None else state.epoch,
        "node": query.parameters.get("node"),
        "pick": state.pick,
        "selection_time": event_times.selection,
        "playback_time": event_times.playback,
        "height": height - _LESSON_CARD_HEIGHT_PX if "lesson" in query.parameters else height,
    }
    callbacks: dict[str, Any] = {f"on_{name}_change": partial(_dispatch_event, name) for name in _HANDLERS}
    _mount_canvas(key=_COMPONENT_KEY, data=data, **callbacks)

    run.started_event.wait()
    if state.epoch is None and not run.is_finished:
        # Charts are slow to build and to draw, so the first frames of a new run are sent before them.
        time.sleep(_PANEL_DELAY_SECONDS)
    if not run.snapshots:
        st.stop()  # The canvas displays the run's error.
    if "epoch" in query.parameters and state.url_epoch is None:
        query.reject_parameter("epoch", f"epoch must be a whole number from 0 to {run.spec.epochs}.")
    if (node_id := query.parameters.get("node")) is not None and node_id not in state.data.index_by_id:
        query.reject_parameter("node", f"there is no {state.data.node_noun} called {node_id[:40]!r} here.")


def _update_stream(
    state: PageState, draw: DrawFunction, options: tuple[Any, ...], depends_on_node: bool
) -> str:
    """Replace the session's frame stream if any input of `draw` changed, and return the stream's id."""
    run, session = state.run, state.session
    num_nodes = max(run.dataset.num_nodes, run.spec.get(RunSpec.size, 0))
    # A large graph is drawn as the subgraph around the selected node.
    is_subgraph = num_nodes > MAX_NODES or run.dataset.num_edges > MAX_EDGES
    node_id = state.query.parameters.get("node") if depends_on_node or is_subgraph else None
    inputs = (id(run), draw.__qualname__, options, node_id)
    stream_id = hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]
    if session.canvas is None or session.canvas.stream_id != stream_id:
        stream = FrameStream(run, draw, options, lambda: state.node, state.previous_run_scores)
        session.canvas = CanvasStream(stream_id, stream)
    return stream_id


def _dispatch_event(name: str) -> None:
    event, state = st.session_state[_COMPONENT_KEY].get(name), get_session_value(ActivePageState).state
    if not (event and state):
        return
    event_times = get_session_value(_EventTimes)
    if name == "playback":
        event_times.playback = event["time"]
    else:
        event_times.selection = event["time"]
    _HANDLERS[name](state, event["value"])


def _handle_playback(state: PageState, playback: dict[str, Any]) -> None:
    query = state.query
    is_current = (playback["run"], playback["navigation_count"]) == (
        state.run.spec.key,
        query.navigation_count,
    )
    if is_current and not query.run_changed:
        state.epoch = int(playback["epoch"])
        if playback["mode"] != "seeking":  # The URL keeps an epoch that training has not reached yet.
            query.set_parameter("epoch", str(state.epoch) if playback["mode"] == "paused" else None)


def _handle_search(state: PageState, text: str) -> None:
    """Select the node or feature with the shortest name that contains `text`."""
    data = state.data
    # Each candidate is (name, query parameter, value).
    candidates = [(name, "node", node_id) for name, node_id in zip(data.display_names, data.ids, strict=True)]
    if text in data.index_by_id:
        candidates.append((text, "node", text))
    if state.run.spec.model_info.selects_features:
        candidates += [(column, "pick", column) for column in data.columns]
    if matches := [candidate for candidate in candidates if text.casefold() in candidate[0].casefold()]:
        _, parameter, value = min(matches, key=lambda candidate: len(candidate[0]))
        state.query.set_parameter(parameter, value)
    else:
        st.toast(escape_markdown(f"Nothing here has “{text[:40]}” in its name."))


def _handle_reseed(state: PageState, _: None) -> None:
    state.query.set_parameter("seed", str((state.run.spec.seed + 1) % int(SEED.maximum)))


_HANDLERS: dict[str, Callable[[PageState, Any], None]] = {
    "playback": _handle_playback,
    "node": lambda state, node_id: state.query.set_parameter("node", str(node_id)),
    "pick": lambda state, pick: state.query.set_parameter("pick", str(pick)),
    "search": _handle_search,
    "reseed": _handle_reseed,
}
