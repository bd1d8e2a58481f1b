"""Reads and writes the browser's URL: the server side of `assets/history.js`.

Every update carries hidden parameters. The script removes them from the address bar, whereas Streamlit sends
them back with each rerun. A URL without them therefore comes from a link, Back, Forward or a page load.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from explorer.app.session_store import DEFAULT_PAGE_PATH, get_session_value

MAX_PINS = 5
PIN_SEPARATOR = "|"
_ENTRY_PARAMETER = "_entry"
_PINS_PARAMETER = "_pins"  # hidden, so that a copied URL does not disclose a pinned upload's token


class BrowserUrl(NamedTuple):
    parameters: dict[str, str]
    pins: list[str]
    is_echo: bool  # The server wrote it, so it may lag the widgets.
    is_traversal: bool  # Back or Forward


@dataclass
class _LastUpdate:
    parameters: dict[str, str] | None = None


def read_browser_url() -> BrowserUrl:
    parameters = st.query_params.to_dict()
    is_echo = parameters.pop(_ENTRY_PARAMETER, None) is not None
    pins = [pin for pin in parameters.pop(_PINS_PARAMETER, "").split(PIN_SEPARATOR) if pin][:MAX_PINS]
    context = get_script_run_ctx()
    return BrowserUrl(parameters, pins, is_echo, bool(context and context.is_history_navigation))


def write_browser_url(
    page_path: str,
    parameters: Mapping[str, str],
    pins: Sequence[str],
    navigation_id: str,
    selection_count: int,
) -> None:
    """Replace the history entry, or add one for a new `page_path` or `selection_count` of `navigation_id`."""
    url_path = "" if page_path == DEFAULT_PAGE_PATH else page_path
    all_parameters = {**parameters, _ENTRY_PARAMETER: f"{navigation_id}.{selection_count}.{url_path}"}
    if pins:
        all_parameters[_PINS_PARAMETER] = PIN_SEPARATOR.join(pins)
    # `st.query_params` is the browser's URL at the time of its request, which may precede the last update.
    last_update = get_session_value(_LastUpdate)
    if not all_parameters == last_update.parameters == st.query_params.to_dict():
        last_update.parameters = all_parameters
        st.query_params.from_dict(all_parameters)
