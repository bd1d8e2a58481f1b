"""The layout of the "Your data" page."""

from dataclasses import dataclass

import streamlit as st

from explorer.analysis.data_summary import describe_dataset
from explorer.app.controls import select_option
from explorer.app.messages import render_messages
from explorer.app.navigation import get_page
from explorer.app.ownership import get_owner_id
from explorer.app.query_state import get_query_state
from explorer.app.text import display_errors, escape_markdown, render_error, render_table, render_text
from explorer.config import InputError, RunError
from explorer.config.registry import get_supported_tasks
from explorer.data.dataset import Dataset
from explorer.data.datasets.example_files import generate_colleague_files, generate_customer_file
from explorer.data.readers.source_tables import SourceTables
from explorer.panels.data.plots import COLUMN_SUMMARY_HEADER, preview_rows, summarize_columns
from explorer.panels.data.ui.controls import format_input_error, render_file_controls, set_file_options
from explorer.panels.data.ui.predict import render_prediction_form
from explorer.panels.data.ui.roles import (
    render_label_confirmation,
    render_restore_buttons,
    render_role_controls,
)
from explorer.panels.data.ui.upload import (
    DATA_UPLOADER,
    EDGE_UPLOADER,
    Draft,
    Rejection,
    apply_file_option,
    delete_uploads,
    dismiss_rejection,
    get_current_draft,
    get_rejection,
    get_selected_token,
    get_uploader_key,
    import_data_file,
    import_draft,
    import_edge_file,
    remove_edges,
)
from explorer.storage.uploads import RETENTION_NOTICE, is_owner, list_owned_uploads, open_upload_as


@dataclass(frozen=True)
class _PageLink:
    url_path: str
    label: str
    tasks: tuple[str, ...]  # the data must support one of them
    requires_features: bool = False


_DESCRIPTION = "Upload your own table or graph, check how it was read, and use it on any page."
_FORMATS = (
    "CSV, TSV, xlsx, Parquet, an edge list, an adjacency matrix, GraphML, GEXF, GML, node-link JSON or npz. "
    "A collection of graphs is a TU zip, or a table with a SMILES column."
)
_JOB_LABELS = {"train": "Bring data", "predict": "Label new rows"}
_PAGE_LINKS = (
    _PageLink("gl-gnn", "Which columns are noise?", ("node", "regression"), requires_features=True),
    _PageLink("playground", "Train any model", ("node", "regression", "link", "embedding")),
    _PageLink("compare", "Does a graph help?", ("node", "regression")),
    _PageLink("graph-network", "Predict whole graphs", ("graph", "graph_regression")),
    _PageLink("links", "Links and embeddings", ("link", "embedding")),
)


def render_page() -> None:
    query = get_query_state()
    query.load({})
    with st.container(horizontal=True, vertical_alignment="center"):
        st.container(key="description").markdown(_DESCRIPTION)
        is_upload = select_option("job", "Job", _JOB_LABELS, label_visibility="collapsed") == "train"
    with st.sidebar:
        render_text("Only needed if it was read wrongly, or a message asks.", "small", bold="File options.")
        if is_upload and not get_rejection() and (draft := get_current_draft()).source_tables:
            set_file_options(draft.options)
        render_file_controls(apply_file_option if is_upload else None)
    try:
        if is_upload:
            _render_upload_form()
        else:
            render_prediction_form()
    except InputError as error:
        render_text(format_input_error(error), "error")
    except RunError as error:
        render_error(error)
    finally:
        query.write_url()


def _render_upload_form() -> None:
    data_cell, edge_cell = st.columns(2)
    data_cell.file_uploader(
        "A table or a graph", key=get_uploader_key(DATA_UPLOADER), help=_FORMATS, on_change=import_data_file
    )
    edge_cell.file_uploader(
        "Edges between its rows (optional)",
        key=get_uploader_key(EDGE_UPLOADER),
        help="An edge list (source, target and an optional weight) or an adjacency matrix of the rows' ids.",
        on_change=import_edge_file,
    )
    token, rejection = get_selected_token(), get_rejection()
    if rejection:
        _render_rejection(rejection)
    if token:
        with display_errors():
            _render_dataset(token, open_upload_as(token, get_owner_id()), is_editable=not rejection)
    elif not (rejection and rejection.is_correctable):
        render_text(_FORMATS, bold="Formats:")
        render_text("Empty cells, categories, dates, semicolons and title rows are handled and reported.")
        _render_examples()
    with st.container(horizontal=True):
        if token:
            with st.popover("Example files"):
                _render_examples()
        if (draft := get_current_draft()).data is not None and draft.edges is not None:
            st.button(f"Remove the edges of {escape_markdown(draft.edges.name)}", on_click=remove_edges)
        _render_delete_buttons(token)
    render_text(RETENTION_NOTICE, "small")


def _render_rejection(rejection: Rejection) -> None:
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            suffix = " The previous data is still in use." if rejection.selected_token else ""
            render_text(rejection.message + suffix, "error")
            st.button("Dismiss", on_click=dismiss_rejection)
        if rejection.is_correctable and (source_tables := rejection.draft.source_tables):
            render_role_controls(source_tables, None)
            _render_preview(source_tables)


def _render_dataset(token: str, dataset: Dataset, *, is_editable: bool) -> None:
    """While a draft is rejected, the role controls belong to that draft, and `is_editable` is False."""
    if dataset.label_candidates and is_editable:
        render_label_confirmation(dataset, token)
    else:
        _render_summary(token, dataset)
    if not dataset.source_tables:
        return
    if is_editable:
        label_type = "classes" if dataset.classes else "number" if dataset.labeled_mask.any() else None
        if not is_owner(token, get_owner_id()):
            render_text("This is a shared link: changing a role stores a copy of your own.", "small")
        render_role_controls(dataset.source_tables, label_type)
    preview_cell, message_cell = st.columns([1.5, 1], gap="medium")
    with preview_cell:
        _render_preview(dataset.source_tables)
    with message_cell, st.container(height=380, border=False, gap="xsmall"):
        render_text("", bold="Preprocessing")
        render_messages(dataset.warnings)
        if is_editable:
            render_restore_buttons(dataset)
        render_messages([message for message in dataset.messages if not message.is_warning])


def _render_summary(token: str, dataset: Dataset) -> None:
    supported_tasks = set(get_supported_tasks(dataset.metadata))
    links = [
        link
        for link in _PAGE_LINKS
        if supported_tasks.intersection(link.tasks) and (dataset.columns or not link.requires_features)
    ]
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        render_text(describe_dataset(dataset), bold=f"{dataset.name}:")
        for index, link in enumerate(links):
            if st.button(link.label, type="secondary" if index else "primary"):
                get_query_state().set_parameter("data", token)
                st.switch_page(get_page(link.url_path))


def _render_preview(source_tables: SourceTables) -> None:
    if source_tables.nodes:
        rows = summarize_columns(source_tables, source_tables.nodes)
        render_table(COLUMN_SUMMARY_HEADER, rows, height=220 if source_tables.edges else 380)
        if omitted_count := len(source_tables.nodes.columns) - len(rows):
            render_text(f"And {omitted_count:,} more columns.", "small")
    if source_tables.edges:
        render_text("", bold="The first edges")
        render_table(*preview_rows(source_tables.edges))


def _render_examples() -> None:
    render_text("", bold="Synthetic example files:")
    examples = {"an untidy table": [generate_customer_file()], "a graph": list(generate_colleague_files())}
    for title, files in examples.items():
        with st.container(horizontal=True):
            st.button(
                f"Try {title}",
                on_click=import_draft,
                args=[Draft(data=files[0], edges=files[1] if files[1:] else None)],
                width=170,
            )
            for file in files:
                st.download_button(
                    f"Download {file.name}", file.content, file.name, on_click="ignore", type="tertiary"
                )


def _render_delete_buttons(token: str | None) -> None:
    owned_tokens = list_owned_uploads(get_owner_id())
    if token in owned_tokens:
        st.button(
            "Delete this upload", help="Links to it stop working.", on_click=delete_uploads, args=[[token]]
        )
    if set(owned_tokens) - {token}:
        st.button(
            f"Delete my uploads ({len(owned_tokens)})",
            help="Links to all of them stop working.",
            on_click=delete_uploads,
            args=[owned_tokens],
        )
