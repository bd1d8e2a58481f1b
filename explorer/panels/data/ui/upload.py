"""The page's session state, and the callbacks that read, store and delete uploads.

The stored upload that the URL names is the only record of the user's work: Streamlit empties the uploaders on
navigation and reload. So each callback applies its one change to that upload, or to the rejected draft.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from explorer.app.ownership import get_owner_id
from explorer.app.query_state import get_query_state
from explorer.app.session_store import RecentUploads, get_session_value
from explorer.config import InputError
from explorer.data.readers import build_dataset, read_source_tables
from explorer.data.readers.files import InputFile
from explorer.data.readers.options import ROLE_OPTIONS, ReaderOptions
from explorer.data.readers.roles import ColumnRoles
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.table import Table
from explorer.panels.data.ui.controls import format_input_error, get_file_options, get_uploaded_file
from explorer.storage.uploads import delete_owned_upload, is_token, open_upload_as, store_upload

DATA_UPLOADER, EDGE_UPLOADER = "data_file", "edge_file"
_OPTIONS_WITHOUT_REREAD = ("directed", "bipartite", "decimal")  # `build_dataset` applies these to the tables


@dataclass(frozen=True)
class Draft:
    """The inputs of a data set. Outside the session that uploaded a file, its stored table stands for it."""

    options: ReaderOptions = field(default_factory=ReaderOptions)
    data: InputFile | Table | None = None
    edges: InputFile | Table | None = None
    source_tables: SourceTables | None = None  # the last that could be read
    token: str | None = None  # the upload that this draft replaces


@dataclass(frozen=True)
class Rejection:
    message: str
    draft: Draft
    selected_token: str | None  # the rejection is shown only beside the upload that was selected at the time
    is_correctable: bool  # the tables were read, and other column roles may resolve the error


@dataclass
class UploadState:
    stored_draft: Draft = field(default_factory=Draft)  # the last one stored, without `source_tables`
    rejection: Rejection | None = None
    revision: int = 0  # counts changes; a widget whose key contains it is reset by each
    uploader_revisions: dict[str, int] = field(default_factory=dict)  # incrementing one empties its uploader


def get_upload_state() -> UploadState:
    return get_session_value(UploadState)


def get_selected_token() -> str | None:
    token = get_query_state().parameters.get("data", "")
    return token if is_token(token) else None


def get_rejection() -> Rejection | None:
    rejection = get_upload_state().rejection
    return rejection if rejection and rejection.selected_token == get_selected_token() else None


def get_uploader_key(uploader: str) -> str:
    return f"{uploader}_{get_upload_state().uploader_revisions.get(uploader, 0)}"


def get_current_draft() -> Draft:
    """Return the rejected draft if there is one, and otherwise that of the selected upload."""
    if rejection := get_rejection():
        return rejection.draft
    token, stored_draft = get_selected_token(), get_upload_state().stored_draft
    try:
        source_tables = open_upload_as(token, get_owner_id()).source_tables if token else None
    except InputError:  # The page reports a missing upload.
        source_tables = None
    if source_tables is None:
        return Draft()
    draft = Draft(source_tables.options, source_tables=source_tables, token=token)
    if stored_draft.token == token:
        return replace(draft, data=stored_draft.data, edges=stored_draft.edges)
    if source_tables.edges is None or len(source_tables.files) > 1 or source_tables.nodes is None:
        return replace(draft, data=source_tables.nodes, edges=source_tables.edges)
    return draft  # a graph file, whose nodes and edges are inseparable


def import_data_file() -> None:
    """Start a new data set, with the file in the edge uploader or with edges that were waiting for a table.

    A file with the current file's name is a new version of it, and keeps its roles and its edges.
    """
    if (data_file := get_uploaded_file(get_uploader_key(DATA_UPLOADER))) is None:
        get_upload_state().rejection = None
        return
    current, edge_file = get_current_draft(), get_uploaded_file(get_uploader_key(EDGE_UPLOADER))
    if current.data is not None and current.data.name == data_file.name:
        import_draft(Draft(get_file_options(current.options), data_file, current.edges))
    elif current.data is None and current.options.kind == "edges":
        import_draft(Draft(replace(get_file_options(), kind=None), data_file, current.edges))
    else:
        import_draft(Draft(get_file_options(), data_file, edge_file))


def import_edge_file() -> None:
    """Give the current data set the edges in the edge uploader.

    An empty uploader removes no edges, because Streamlit also empties it while a file is being replaced.
    """
    draft, edge_file = get_current_draft(), get_uploaded_file(get_uploader_key(EDGE_UPLOADER))
    if edge_file is None:
        if draft.token or draft.data is None:  # A rejected node table still waits for its edges.
            get_upload_state().rejection = None
    elif draft.data is not None:
        import_draft(replace(draft, options=replace(draft.options, weight=None), edges=edge_file))
    elif draft.source_tables and draft.source_tables.nodes is not None:
        error = InputError(
            f"{draft.source_tables.nodes.name} already contains edges, so it accepts no others."
        )
        _reject_draft(draft, error, is_correctable=False)
    else:
        import_draft(Draft(get_file_options(), get_uploaded_file(get_uploader_key(DATA_UPLOADER)), edge_file))


def remove_edges() -> None:
    draft = get_current_draft()
    _clear_uploader(EDGE_UPLOADER)
    options = replace(draft.options, weight=None, directed=None, bipartite=None, kind=None)
    import_draft(replace(draft, options=options, edges=None))


def apply_file_option(option: str) -> None:
    """Read the current data set again with the value of the control for `option`, keeping its roles."""
    draft = get_current_draft()
    options = replace(draft.options, **{option: getattr(get_file_options(), option)})
    unread_input = draft.edges if draft.data is None or get_rejection() else None
    if isinstance(draft.data, InputFile) or isinstance(unread_input, InputFile):
        import_draft(replace(draft, options=options))
    elif draft.source_tables and option in _OPTIONS_WITHOUT_REREAD:
        apply_options(options)
    elif draft.source_tables:
        error = InputError("Upload the file again to read it with this option. Its roles will be kept.")
        _reject_draft(draft, error, is_correctable=False)


def apply_options(options: ReaderOptions) -> None:
    """Rebuild the current data set from its tables, with other column roles."""
    draft = get_current_draft()
    if draft.source_tables:
        _store_draft(replace(draft, options=options), replace(draft.source_tables, options=options))


def import_draft(draft: Draft) -> None:
    try:
        if draft.data is None:
            options = replace(draft.options, kind=draft.options.kind or "edges")
            source_tables = read_source_tables(draft.edges, None, options)
        else:
            source_tables = read_source_tables(draft.data, draft.edges, draft.options)
    except InputError as error:
        _reject_draft(draft, error, is_correctable=False)
        return
    if isinstance(draft.data, Table) and draft.source_tables and not draft.source_tables.is_reproducible:
        source_tables = replace(source_tables, has_in_memory_input=True)
    options = _remove_unknown_columns(source_tables.options, source_tables.nodes)
    _store_draft(replace(draft, options=options), replace(source_tables, options=options))


def dismiss_rejection() -> None:
    """Discard the rejected draft, and remove its rejected files from the uploaders."""
    state = get_upload_state()
    if state.rejection:
        for uploader in (DATA_UPLOADER, EDGE_UPLOADER):
            file = get_uploaded_file(get_uploader_key(uploader))
            if file and file not in (state.stored_draft.data, state.stored_draft.edges):
                _clear_uploader(uploader)
    state.rejection = None
    state.revision += 1


def delete_uploads(tokens: list[str]) -> None:
    state = get_upload_state()
    try:
        for token in tokens:
            delete_owned_upload(token, get_owner_id())
            get_session_value(RecentUploads).labels.pop(token, None)
    except InputError as error:
        _reject_draft(get_current_draft(), error, is_correctable=False)
        return
    state.stored_draft, state.rejection = Draft(), None
    for uploader in (DATA_UPLOADER, EDGE_UPLOADER):
        _clear_uploader(uploader)
    get_query_state().reset({})


def _store_draft(draft: Draft, source_tables: SourceTables) -> None:
    """Build, store and select a data set. On an error, keep the selected one.

    The upload `draft.token` is replaced if this browser owns it. Otherwise a copy is stored.
    """
    try:
        dataset = build_dataset(source_tables)
        token = store_upload(dataset, get_owner_id(), draft.token)
    except InputError as error:
        draft = replace(draft, source_tables=replace(source_tables, roles=ColumnRoles()))
        _reject_draft(draft, error, is_correctable=True)
        return
    state = get_upload_state()
    state.stored_draft, state.rejection = replace(draft, source_tables=None, token=token), None
    state.revision += 1
    get_session_value(RecentUploads).labels[token] = f"Yours: {dataset.name}"
    get_query_state().set_parameter("data", token)


def _reject_draft(draft: Draft, error: InputError, *, is_correctable: bool) -> None:
    state = get_upload_state()
    state.rejection = Rejection(format_input_error(error), draft, get_selected_token(), is_correctable)
    state.revision += 1


def _remove_unknown_columns(options: ReaderOptions, table: Table | None) -> ReaderOptions:
    """Return `options` without the roles of columns that `table` lacks, as after a change of sheet."""

    def is_known(name: str | None) -> bool:
        return not name or (table is not None and table.match_column(name) is not None)

    changes: dict[str, Any] = {
        option: None for option in ROLE_OPTIONS.values() if not is_known(getattr(options, option))
    }
    for option in ("ignore", "feature", "categorical"):
        changes[option] = tuple(filter(is_known, getattr(options, option)))
    return replace(options, **changes)


def _clear_uploader(uploader: str) -> None:
    revisions = get_upload_state().uploader_revisions
    revisions[uploader] = revisions.get(uploader, 0) + 1
