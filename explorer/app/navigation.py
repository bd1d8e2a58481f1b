"""The entry point of every rerun: the navigation bar, the style sheet, and dispatch to the page script."""

import streamlit as st

from explorer.app.connection import render_connection_monitor
from explorer.app.page_state import ActivePageState
from explorer.app.paths import ASSETS_DIRECTORY, PAGES_DIRECTORY
from explorer.app.session import get_session
from explorer.app.session_store import DEFAULT_PAGE_PATH, NavigationState, get_session_value
from explorer.app.text import display_errors
from explorer.config import MODELS

_STYLE_SHEET = "".join(
    (ASSETS_DIRECTORY / name).read_text(encoding="utf-8") for name in ("app.css", "canvas/canvas.css")
)
_LOGO = (ASSETS_DIRECTORY / "logo.svg").read_text(encoding="utf-8")


def get_page_titles() -> dict[str, str]:
    """Return each page's title by URL path, in navigation order. Model pages come from the registry."""
    models = sorted(MODELS.values(), key=lambda model: model.page_order)
    return {
        DEFAULT_PAGE_PATH: "Playground",
        **{model.page: model.short_label for model in models if model.page},
        "links": "Links and embeddings",
        "compare": "Compare",
        "data": "Your data",
    }


def get_page(url_path: str) -> st.Page:
    """Return the page whose script is `pages/<url_path>.py`, with underscores for hyphens."""
    script = PAGES_DIRECTORY / f"{url_path.replace('-', '_')}.py"
    title = get_page_titles()[url_path]
    return st.Page(script, title=title, url_path=url_path, default=url_path == DEFAULT_PAGE_PATH)


def render_app() -> None:
    page = st.navigation([get_page(url_path) for url_path in get_page_titles()], position="top")
    st.set_page_config(f"{page.title} · GNN Explorer", _LOGO, layout="wide", initial_sidebar_state=270)
    st.logo(_LOGO)
    st.html(f"<style>{_STYLE_SHEET}</style>")
    render_connection_monitor()
    navigation, url_path = get_session_value(NavigationState), page.url_path or DEFAULT_PAGE_PATH
    if navigation.page_path != url_path:
        navigation.page_path = url_path
        get_session_value(ActivePageState).state = None
        get_session().unsubscribe_all()
    with display_errors():
        page.run()
