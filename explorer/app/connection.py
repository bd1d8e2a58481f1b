"""Reruns the page after a reconnection: the server side of `assets/canvas/connection.js`."""

import streamlit as st

_COMPONENT_KEY = "connection"

_mount_monitor = st.components.v2.component(
    "connection",
    js="""const module = await import(new URL("explorer/canvas/connection.js", location.href));
    export default module.default;""",
)


def render_connection_monitor() -> None:
    """Call it outside any fragment, so that its event reruns the whole page.

    A disconnection closes the `Session`, and a restarted server knows no widget, but Streamlit does not
    always rerun when it reconnects.
    """
    event = st.session_state.get(_COMPONENT_KEY) or {}
    data = {"reconnect_time": event.get("reconnect_time")}
    _mount_monitor(key=_COMPONENT_KEY, data=data, on_reconnect_time_change=lambda: None)
