"""Widgets bound to URL query parameters.

Each widget also gets its value as its default. Streamlit sends a session state value only once, so a widget
that the browser mounts after the next rerun would show the default, and report it as the user's change.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from explorer.app.query_state import OPTION_PREFIX, get_query_state
from explorer.app.text import escape_markdown
from explorer.config import Setting

_MAX_SEGMENTS = 4  # A longer list of choices becomes a select box.


def render_setting_control(
    setting: Setting[Any], value: Any, columns: Sequence[str] = (), key_prefix: str = "query"
) -> None:
    """Render the widget for the type of `setting`. A `value` between a slider's stops becomes a new stop."""
    widget_value = list(value) if isinstance(value, tuple) else value
    kwargs = {
        "label": setting.label,
        "help": setting.help,
        **get_query_state().bind_widget(setting.key, widget_value, setting.format, key_prefix),
    }
    if isinstance(value, bool):
        st.toggle(value=value, **kwargs)
    elif isinstance(value, tuple):
        st.multiselect(
            options=list(dict.fromkeys([*columns, *value])),
            default=widget_value,
            placeholder="No column",
            **kwargs,
        )
    elif setting.pattern:
        st.select_slider(
            options=list(dict.fromkeys([*(setting.choices or ()), value])), value=value, **kwargs
        )
    elif setting.choices:
        _render_choices(setting.choices, value, **kwargs)
    else:
        st.select_slider(
            options=sorted({value, *setting.slider_stops}),
            value=value,
            format_func=lambda stop: f"{stop:.10g}" if stop else setting.zero_label,
            **kwargs,
        )


def render_parameter_menu(name: str, label: str, choices: Mapping[str, str], value: str) -> None:
    """Render a select box for the query parameter `name`. `choices` maps each value to its label."""
    st.selectbox(
        label,
        choices,
        list(choices).index(value),
        format_func=choices.__getitem__,
        **get_query_state().bind_widget(name, value),
    )


def select_option[T](
    name: str, label: str, choices: Mapping[T, str], default: T | None = None, **kwargs: Any
) -> T:
    """Render a display option, stored in the query parameter `show_<name>`, and return its value.

    `choices` maps each value to its label. `kwargs` go to the widget (`help`, `label_visibility`, `width`),
    except `buttons`, which forces a segmented control (True) or a select box (False).
    """
    query, parameter = get_query_state(), OPTION_PREFIX + name
    value_by_text = {str(value): value for value in choices}
    text = query.parameters.get(parameter)
    if text not in value_by_text:
        if text is not None:
            query.reject_parameter(parameter, f"{parameter} cannot be {text[:40]!r} here.")
        text = str(default if default in choices else next(iter(choices)))
    labels = {str(value): choice_label for value, choice_label in choices.items()}
    _render_choices(labels, text, label=label, **kwargs, **query.bind_widget(parameter, text))
    return value_by_text[text]


def _render_choices(
    labels: Mapping[str, str], selected: str, buttons: bool | None = None, **kwargs: Any
) -> None:
    if buttons or (buttons is None and len(labels) <= _MAX_SEGMENTS):
        st.segmented_control(
            options=labels,
            default=selected,
            format_func=lambda value: escape_markdown(labels[value]),
            required=True,
            **kwargs,
        )
    else:
        st.selectbox(
            options=labels, index=list(labels).index(selected), format_func=labels.__getitem__, **kwargs
        )
