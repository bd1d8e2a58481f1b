"""Runs pinned for the Compare page. A pin is the URL query string that specifies its run."""

from dataclasses import dataclass
from string import ascii_uppercase
from urllib.parse import parse_qsl, urlencode

import streamlit as st

from explorer.app.history import MAX_PINS, PIN_SEPARATOR
from explorer.app.page_state import PageState
from explorer.app.query_state import (
    OPTION_PREFIX,
    QueryParameters,
    QueryState,
    build_run_parameters,
    get_query_state,
)
from explorer.app.session_store import get_session_value

PINS_TAB_PARAMETERS = {f"{OPTION_PREFIX}tab": "pins"}
_PINS_PARAMETER = f"{OPTION_PREFIX}pins"


@dataclass
class _PinState:
    has_new_pin: bool = False  # since the Compare page last ran
    serialized_pins: str = ""  # as last written to the URL


def get_pins() -> list[str]:
    return get_query_state().pins


def get_pin_label(index: int) -> str:
    return f"Pin {ascii_uppercase[index]}"


def parse_pin(pin: str) -> QueryParameters:
    return dict(parse_qsl(pin))


def render_pin_button(state: PageState) -> None:
    pin = urlencode(build_run_parameters(state.source, state.run.dataset.metadata, state.run.spec))
    pins = get_pins()
    if pin in pins:
        help_text = f"{get_pin_label(pins.index(pin))} is on the Compare page. Click to remove it."
        st.button("Pinned ✓", help=help_text, on_click=remove_pin, args=[pin])
    elif len(pins) < MAX_PINS:
        st.button("Pin", help="Add this run to the Compare page", on_click=_add_pin, args=[pin])
    else:
        st.button("Pin", help=f"{MAX_PINS} runs are pinned. Remove one on the Compare page.", disabled=True)


def remove_pin(pin: str) -> None:
    get_query_state().pins = [other_pin for other_pin in get_pins() if other_pin != pin]


def open_latest_pin() -> None:
    """After a run was pinned, open the Compare page on that run, unless the URL has parameters."""
    pin_state = get_session_value(_PinState)
    if pin_state.has_new_pin and get_pins() and not st.query_params:
        st.query_params.from_dict(parse_pin(get_pins()[-1]) | PINS_TAB_PARAMETERS)
    pin_state.has_new_pin = False


def sync_pins(query: QueryState) -> None:
    """Merge the pins of an incoming link into the session's pins, and write the result to `query`."""
    pin_state = get_session_value(_PinState)
    incoming_pins = query.parameters.pop(_PINS_PARAMETER, None)
    if incoming_pins and incoming_pins != pin_state.serialized_pins:
        query.pins = list(dict.fromkeys([*incoming_pins.split(PIN_SEPARATOR), *query.pins]))[:MAX_PINS]
    pin_state.serialized_pins = PIN_SEPARATOR.join(query.pins)
    if pin_state.serialized_pins:
        query.parameters[_PINS_PARAMETER] = pin_state.serialized_pins


def _add_pin(pin: str) -> None:
    remove_pin(pin)  # A double click must not add it twice.
    get_pins().append(pin)
    get_session_value(_PinState).has_new_pin = True
