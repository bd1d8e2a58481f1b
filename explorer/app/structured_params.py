"""Display options that are counters or node lists, stored in `show_*` query parameters."""

from collections.abc import Sequence

import streamlit as st

from explorer.analysis.hops import sort_nodes_by_distance
from explorer.app.page_state import PageState
from explorer.app.query_state import OPTION_PREFIX, parse_index
from explorer.config import RunSpec
from explorer.visualization.formatting import truncate_text

_MAX_MENU_NODES = 3000
_FINGERPRINT_PREFIX_LENGTH = 6


def get_counter(state: PageState, name: str) -> int:
    """Return how often the counter button `name` was pressed."""
    return parse_index(state.query.parameters.get(OPTION_PREFIX + name, "")) or 0


def render_counter_button(state: PageState, name: str, label: str, help: str) -> None:
    next_count = str(get_counter(state, name) + 1)
    st.button(label, help=help, on_click=state.query.set_parameter, args=[OPTION_PREFIX + name, next_count])


def get_node_list(state: PageState, name: str) -> tuple[int, ...] | None:
    """Return the indices stored by `set_node_list`, or None if they are invalid or of another dataset."""
    prefix, *texts = state.query.parameters.get(OPTION_PREFIX + name, "").split(".")
    num_nodes = state.run.spec.get(RunSpec.size, state.run.dataset.num_nodes)
    nodes = [node for node in map(parse_index, texts) if node is not None and node < num_nodes]
    return tuple(nodes) if prefix == _get_fingerprint_prefix(state) and len(nodes) == len(texts) else None


def set_node_list(state: PageState, name: str, nodes: Sequence[int]) -> None:
    """Store node indices as `<dataset fingerprint prefix>.<index>.<index>…`."""
    text = ".".join([_get_fingerprint_prefix(state), *map(str, nodes)])
    state.query.set_parameter(OPTION_PREFIX + name, text)


def get_node_choices(state: PageState, center_node: int) -> dict[int, str]:
    """Return menu labels by node index, in order of hop distance from `center_node`."""
    data = state.data

    def format_label(node: int) -> str:
        name = truncate_text(data.display_names[node], 40)
        return (
            f"{name} ({data.classes[data.labels[node]]})" if data.classes and data.labels[node] >= 0 else name
        )

    nodes = sort_nodes_by_distance(data, center_node)[:_MAX_MENU_NODES].tolist()
    labels = {node: format_label(node) for node in nodes}
    if len(set(labels.values())) < len(labels):  # Streamlit identifies a menu's options by their labels.
        return {node: f"{label} #{node}" for node, label in labels.items()}
    return labels


def _get_fingerprint_prefix(state: PageState) -> str:
    return state.run.spec.data_fingerprint[:_FINGERPRINT_PREFIX_LENGTH]
