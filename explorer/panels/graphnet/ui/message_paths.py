"""Controls that enable and disable the graph network's message and pooling paths."""

import streamlit as st

from explorer.app.figures import render_chart, render_point_menu
from explorer.app.page_state import PageState
from explorer.app.query_state import get_query_state
from explorer.app.text import render_text
from explorer.config import SETTINGS, RunSpec
from explorer.config.graphnet import MESSAGE_PATHS, POOLING_PATHS
from explorer.panels.graphnet.plots.block_diagram import plot_block_diagram

# Label → keys of the enabled message paths. Every preset also enables all pooling paths.
_PRESETS = {
    "Pooling only": (),
    "Via nodes": ("node_to_node",),
    "Via edges": ("node_to_edge", "edge_to_node"),
    "Everything": tuple(MESSAGE_PATHS),
}
_PRESET_WIDGET_KEY = "message path preset"


def render_path_controls(state: PageState) -> None:
    """Render the presets and the clickable block diagram."""
    spec = state.run.spec
    diagram_key = f"block {spec.key}"

    def toggle_path(key: str) -> None:
        _set_path_enabled(key, not spec.values[key])

    def toggle_clicked_paths() -> None:
        for point in st.session_state[diagram_key]["selection"]["points"]:
            if (key := point.get("customdata")) in spec.values:
                toggle_path(key)

    st.session_state[_PRESET_WIDGET_KEY] = _find_preset(spec)
    st.segmented_control(
        "Message paths",
        _PRESETS,
        required=True,
        key=_PRESET_WIDGET_KEY,
        on_change=_apply_preset,
        label_visibility="collapsed",
    )
    render_chart(
        plot_block_diagram(spec), diagram_key, on_select=toggle_clicked_paths, selection_mode="points"
    )
    switches = {
        f"{SETTINGS[key].label}: switch {'off' if spec.values[key] else 'on'}": key
        for key in (*MESSAGE_PATHS, *POOLING_PATHS)
        if key in spec.values
    }
    render_point_menu("Toggle a path", switches, "message path menu", toggle_path)


def render_edge_feature_example(state: PageState) -> None:
    """Offer a data set whose labels depend on edge features alone; on such data, say if they are used."""
    spec = state.run.spec
    if state.data.edge_features is None or spec.task_info.is_graph_level:
        st.button("Try an edge-feature task", on_click=_open_edge_feature_example)
    elif spec.pool_edges or spec.edge_to_node:
        render_text("The edge features now reach their nodes.")
    else:
        render_text(
            "No edge feature reaches a node. Switch on the arrow from E to the prediction, or from E to V."
        )


def _find_preset(spec: RunSpec) -> str | None:
    if not all(spec.values.get(key, True) for key in POOLING_PATHS):
        return None
    enabled_keys = tuple(key for key in MESSAGE_PATHS if spec.values[key])
    return next((label for label, keys in _PRESETS.items() if keys == enabled_keys), None)


def _apply_preset() -> None:
    _enable_only((*_PRESETS[st.session_state[_PRESET_WIDGET_KEY]], *POOLING_PATHS))


def _open_edge_feature_example() -> None:
    get_query_state().set_parameter("data", "rivals")
    _enable_only(("node_to_node", "pool_nodes"))


def _enable_only(enabled_keys: tuple[str, ...]) -> None:
    for key in (*MESSAGE_PATHS, *POOLING_PATHS):
        _set_path_enabled(key, key in enabled_keys)


def _set_path_enabled(key: str, is_enabled: bool) -> None:
    get_query_state().set_parameter(key, SETTINGS[key].format(is_enabled))
