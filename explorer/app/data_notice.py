"""Lists the changed data settings whose controls are in a collapsed section of the sidebar."""

from collections.abc import Collection

import streamlit as st

from explorer.app.query_state import QueryState
from explorer.app.text import render_text
from explorer.config import RunSpec
from explorer.config.data_settings import DATA_SETTINGS
from explorer.config.run_spec import get_changed_settings
from explorer.data.dataset import Dataset


def render_data_notice(
    query: QueryState, dataset: Dataset, spec: RunSpec, visible_keys: Collection[str]
) -> None:
    if spec.is_pretrained:
        return
    descriptions = {}
    for key, value in get_changed_settings(dataset.metadata, spec).items():
        if key in DATA_SETTINGS and key not in visible_keys:
            setting = DATA_SETTINGS[key]
            text = ("on" if value else "off") if isinstance(value, bool) else setting.format(value)
            descriptions[key] = f"{setting.label}: {text}."

    def restore_defaults() -> None:
        for key in descriptions:
            query.set_parameter(key, None)

    if descriptions:
        render_text(" ".join(descriptions.values()), "notice", bold="Changed data settings.")
        st.button("Restore their defaults", type="tertiary", on_click=restore_defaults)
