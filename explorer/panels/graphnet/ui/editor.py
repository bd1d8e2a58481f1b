"""Controls that edit one graph of a collection. The URL stores the edits to all graphs."""

from dataclasses import dataclass

import streamlit as st

from explorer.app.page_state import PageState
from explorer.app.query_state import OPTION_PREFIX
from explorer.app.session_store import get_session_value
from explorer.app.text import escape_markdown, render_table, render_text
from explorer.config import InputError
from explorer.data.graph_types import get_graph_nodes
from explorer.panels.graphnet.analysis.edits import (
    NO_EDGE,
    Edit,
    Edits,
    apply_edits,
    format_edits,
    get_edge_type_names,
    get_editable_node_types,
    get_graph_index,
    get_graph_types,
    parse_edits,
    predict_edited_graph,
    split_edits,
)
from explorer.panels.graphnet.plots.gallery import build_edited_scene

_EDITS_PARAMETER = OPTION_PREFIX + "edits"  # its value is "<data source>~<edits>"


@dataclass
class _RejectedEdit:
    node: int | None = None
    error_message: str = ""


def get_edits(state: PageState, node: int) -> Edits:
    """Return the URL's valid edits to the graph of `node`."""
    return () if state.data.node_graph_index is None else parse_edits(_get_text(state), state.data, node)


def render_graph_editor(state: PageState, node: int) -> None:
    data, edits = state.data, get_edits(state, node)
    graph, nodes = apply_edits(data, node, edits), get_graph_nodes(data, get_graph_index(data, node)).tolist()
    local_node, (node_types, edge_types) = nodes.index(node), get_graph_types(data, graph)
    rejected = get_session_value(_RejectedEdit)

    def store_edits(graph_edits: Edits) -> None:
        other_edits = [edit for edit in split_edits(_get_text(state)) if edit.source not in nodes]
        text = format_edits((*other_edits, *graph_edits))
        state.query.set_parameter(_EDITS_PARAMETER, text and f"{state.source}~{text}")
        rejected.node = None

    def render_type_control(
        key: str, label: str, target: int, names: dict[int, str], current_type: int
    ) -> None:
        def append_edit() -> None:
            new_edits = (*edits, Edit(node, target, st.session_state[key]))
            try:
                apply_edits(data, node, new_edits)
            except InputError as error:
                rejected.node, rejected.error_message = node, str(error)
            else:
                store_edits(new_edits)

        st.session_state[key] = current_type if current_type in names else None
        st.pills(
            escape_markdown(label),
            names,
            format_func=lambda type_index: escape_markdown(names[type_index]),
            required=True,
            wrap=True,
            key=key,
            on_change=append_edit,
        )

    if type_names := get_editable_node_types(data):
        label = f"Type of {build_edited_scene(data, node, edits).display_names[local_node]}"
        render_type_control(
            "node type", label, node, dict(enumerate(type_names)), int(node_types.indices[local_node])
        )
    if len(nodes) > 1:
        pairs = map(tuple, graph.message_edge_index.T.tolist())
        type_by_pair = dict(zip(pairs, 2 * edge_types.indices.clip(0).tolist(), strict=False))
        # The menu uses the unedited labels, because changing its options would reset it.
        original_labels = build_edited_scene(data, node, ()).display_names
        with st.container(horizontal=True, vertical_alignment="bottom"):
            local_target = st.selectbox(
                "Its edge to",
                [index for index in range(len(nodes)) if index != local_node],
                format_func=original_labels.__getitem__,
                key=f"edge target {state.source} {node}",
                width=110,
            )
            render_type_control(
                "edge type",
                "Edge",
                nodes[local_target],
                {NO_EDGE: "none", **dict(enumerate(get_edge_type_names(data)))},
                type_by_pair.get((local_node, local_target), NO_EDGE),
            )
    if rejected.node == node:
        render_text(rejected.error_message, "error")
    _render_predictions(state, node, edits)
    st.button("Undo the edits", disabled=not edits, on_click=store_edits, args=[()])


def _get_text(state: PageState) -> str:
    """Return the URL's edits, unless they were made for another data source."""
    source, _, text = state.query.parameters.get(_EDITS_PARAMETER, "").rpartition("~")
    return text if source == state.source else ""


def _render_predictions(state: PageState, node: int, edits: Edits) -> None:
    data = state.data
    original = state.snapshot.outputs[get_graph_index(data, node)]
    edited = state.run.analyze(state.snapshot, predict_edited_graph, node, edits)
    number_format = ".1%" if data.classes else ".4g"
    rows = [
        (name, format(before, number_format), format(after, number_format))
        for name, before, after in zip(data.classes or [data.label_name], original, edited, strict=True)
    ]
    render_table(["", "original", "edited"], rows)
