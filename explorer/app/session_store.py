"""Typed access to `st.session_state`. Only widgets use string keys."""

from dataclasses import dataclass, field

import streamlit as st

DEFAULT_PAGE_PATH = "playground"


def get_session_value[T](cls: type[T]) -> T:
    """Return this session's single instance of `cls`, which is constructed without arguments on first use."""
    key = f"{cls.__module__}.{cls.__qualname__}"
    if key not in st.session_state:
        st.session_state[key] = cls()
    return st.session_state[key]


@dataclass
class NavigationState:
    page_path: str = ""  # URL path of the page that is being rendered


@dataclass
class RecentUploads:
    """The uploads that this session has opened, which the Data menu lists."""

    labels: dict[str, str] = field(default_factory=dict)  # by upload token
