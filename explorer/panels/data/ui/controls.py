"""The labels of the reader options, and the sidebar controls for those that describe a file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from explorer.config import InputError
from explorer.data.readers.errors import ReaderError
from explorer.data.readers.files import InputFile
from explorer.data.readers.options import ROLE_OPTIONS, ReaderOptions


@dataclass(frozen=True)
class Control:
    label: str
    help: str
    choices: Mapping[str, Any] = field(default_factory=dict)  # displayed text → option value


_AUTOMATIC = "Automatic"
_ENCODINGS = {
    "Western": "cp1252",
    "Central European": "cp1250",
    "Cyrillic": "cp1251",
    "Chinese": "gb18030",
    "Traditional Chinese": "cp950",
    "Japanese": "cp932",
    "Korean": "cp949",
    "Mac": "mac_roman",
}
_FILE_CONTROLS = {  # by option name
    "kind": Control(
        "Each row is",
        "A table has a row for each example. An adjacency matrix has a row and a column for each node.",
        {"An example": "table", "An edge": "edges", "A row of an adjacency matrix": "adjacency"},
    ),
    "directed": Control(
        "Edges are",
        "On a directed edge, messages pass only from the source to the target. Automatic is undirected.",
        {"Undirected": False, "Directed": True},
    ),
    "bipartite": Control(
        "Sources and targets are",
        "In a bipartite graph, buyer 7 is not shop 7, and links are suggested only across the two sides.",
        {"One kind of node": False, "Two kinds (bipartite)": True},
    ),
    "header": Control("The first row is", "Whether it names the columns.", {"A header": True, "Data": False}),
    "encoding": Control(
        "Encoding",
        "Needed only for text that is not Unicode, such as Excel's plain CSV.",
        {f"{name} ({codec})": codec for name, codec in _ENCODINGS.items()},
    ),
    "decimal": Control("Decimal mark", "Needed only where 1,234 is ambiguous.", {"1.5": ".", "1,5": ","}),
}
ROLE_CONTROLS = {  # by role
    "label": Control("Label", "The column to predict. A row whose label is empty gets a prediction."),
    "id": Control("Id", "Identifies a row in the edges and in every export."),
    "name": Control("Name", "Shown instead of the id."),
    "split": Control("Split", "A column of train, val and test. Without one, rows are split 60/20/20."),
    "group": Control("Group", "Rows with the same value, such as one patient's visits, stay in one split."),
}
WEIGHT_CONTROL = Control("Edge weight", "The column of the edge list that holds each edge's weight.")
IGNORE_CONTROL = Control("Ignored", "Every other column is a feature.")
COLLECTION_CONTROLS = {  # by option name
    "smiles": Control("SMILES", "Reads each row as a molecule, from this column."),
    "graph_id": Control("Graph", "The graph id, in both tables. It makes the data a collection of graphs."),
}
_CONTROL_BY_OPTION = {
    **COLLECTION_CONTROLS,
    **_FILE_CONTROLS,
    **{ROLE_OPTIONS[role]: control for role, control in ROLE_CONTROLS.items()},
    "weight": WEIGHT_CONTROL,
    "ignore": IGNORE_CONTROL,
}


def render_file_controls(on_change: Callable[[str], None] | None) -> None:
    """Render the controls that resolve an ambiguous file. `on_change` receives the option's name."""

    def bind_option(option: str) -> dict[str, Any]:
        return {"key": _get_key(option), "on_change": on_change, "args": [option]}

    for option, control in _FILE_CONTROLS.items():
        st.selectbox(control.label, [_AUTOMATIC, *control.choices], help=control.help, **bind_option(option))
    st.text_input("Sheet", placeholder="The first with a table", **bind_option("sheet"))
    st.toggle(
        "Examples are columns",
        help="Transposes a table that has a column for each example, such as a gene expression matrix.",
        **bind_option("transpose"),
    )


def get_file_options(defaults: ReaderOptions | None = None) -> ReaderOptions:
    """Return `defaults` with the options that the controls of `render_file_controls` currently hold."""
    selected: dict[str, Any] = {
        option: control.choices.get(st.session_state.get(_get_key(option), ""))
        for option, control in _FILE_CONTROLS.items()
    }
    return replace(
        defaults or ReaderOptions(),
        **selected,
        sheet=st.session_state.get(_get_key("sheet")) or None,
        transpose=st.session_state.get(_get_key("transpose"), False),
    )


def set_file_options(options: ReaderOptions) -> None:
    """Show `options` in the controls, which Streamlit resets on navigation and reload."""
    values: dict[str, Any] = {"sheet": options.sheet or "", "transpose": options.transpose}
    for option, control in _FILE_CONTROLS.items():
        text_by_value = {value: text for text, value in control.choices.items()}
        values[option] = text_by_value.get(getattr(options, option), _AUTOMATIC)
    for option, value in values.items():
        if st.session_state.get(_get_key(option)) != value:
            st.session_state[_get_key(option)] = value


def get_uploaded_file(widget_key: str) -> InputFile | None:
    file = st.session_state.get(widget_key)
    return None if file is None else InputFile(file.name, file.getvalue())


def format_input_error(error: InputError) -> str:
    """Return the message of `error`, naming this page's controls instead of command-line flags."""
    if not isinstance(error, ReaderError):
        return str(error)
    return error.format_message({option: f"“{item.label}”" for option, item in _CONTROL_BY_OPTION.items()})


def _get_key(option: str) -> str:
    return f"file_option_{option}"
