"""The web server. `launch.py` starts it."""

import asyncio
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from starlette.middleware import Middleware
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.web.bootstrap import load_config_options
from threadpoolctl import threadpool_limits

from explorer.app.hosts import AllowedHostsMiddleware, get_allowed_hosts
from explorer.app.navigation import render_app
from explorer.app.ownership import OWNER_KEY_PARAMETER, OwnerCookieMiddleware
from explorer.app.paths import LESSON_DIRECTORIES, ROOT_DIRECTORY
from explorer.app.routes import create_routes
from explorer.app.session_store import DEFAULT_PAGE_PATH
from explorer.execution.scheduler import get_shared_scheduler
from explorer.panels.lessons.loader import load_all_lessons
from explorer.storage.uploads import delete_expired_uploads

EXPIRY_INTERVAL_SECONDS = 3600.0
# Plotly takes these from `sys.modules`, even while another thread has only partly imported them.
_PAGE_MODULES = ("pandas", "PIL.Image")
_import_lock = threading.Lock()


def serve(
    host: str,
    port: int,
    open_browser: bool = True,
    data: str | None = None,
    lessons: Path | None = None,
    owner_key: str | None = None,
    run_parameters: dict[str, str] | None = None,
    page: str = DEFAULT_PAGE_PATH,
) -> None:
    """Serve the app until Ctrl-C.

    `owner_key` is an owner id of the upload `data`. A browser that opens the launch link becomes an owner.
    That link opens the URL path `page`, with `run_parameters` in its query.
    """
    if lessons:
        LESSON_DIRECTORIES.append(lessons)
    load_all_lessons()  # Reject an invalid lesson file at startup.
    config = _load_config(host, port)
    url_host = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    path = "" if page == DEFAULT_PAGE_PATH else page
    query = urlencode({"data": data, **(run_parameters or {})})
    # Streamlit prefixes only its own routes with `server.baseUrlPath`.
    base_path = f"/{st.get_option('server.baseUrlPath').strip('/')}/".replace("//", "/")
    share_url = f"http://{url_host}:{port}{base_path}{path}" + (f"?{query}" if data else "")
    launch_url = f"{share_url}&{OWNER_KEY_PARAMETER}={owner_key}" if owner_key else share_url
    pool = get_shared_scheduler().pool

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        print(f"GNN Explorer is at {launch_url} (Ctrl-C stops it)", flush=True)
        if owner_key:
            print(f"That link can change and delete the data. The link to share is {share_url}", flush=True)
        threading.Thread(target=_import_page_modules, daemon=True).start()  # while the browser loads
        if open_browser:
            threading.Timer(0.2, webbrowser.open, [launch_url]).start()
        expiry_task = asyncio.create_task(_delete_expired_periodically())
        yield
        expiry_task.cancel()
        pool.shutdown()

    middleware = [Middleware(AllowedHostsMiddleware), Middleware(OwnerCookieMiddleware)]
    # The app has no packaged components, and the search for them parses every distribution's metadata.
    BidiComponentManager.discover_and_register_components = lambda *args, **kwargs: None  # type: ignore[method-assign]
    app = st.App(_run_script, routes=create_routes(base_path), middleware=middleware, lifespan=lifespan)
    # The layout's products are small, and idle BLAS threads spin on the cores that the workers need.
    with suppress(KeyboardInterrupt), threadpool_limits(1, user_api="blas"):
        app.run(config=config)


def _run_script() -> None:
    _import_page_modules()
    render_app()


def _import_page_modules() -> None:
    """Return once `_PAGE_MODULES` are fully imported, by this thread or another."""
    with _import_lock:
        for name in _PAGE_MODULES:
            import_module(name)


def _load_config(host: str, port: int) -> dict[str, Any]:
    """Apply and return the app's Streamlit options. Afterwards, `st.get_option` also reads the user's."""
    # Streamlit looks for its config file in the working directory, but an installed package runs from any.
    config_text = (ROOT_DIRECTORY / ".streamlit" / "config.toml").read_text(encoding="utf-8")
    config = dict(_flatten_table(tomllib.loads(config_text)))
    config |= {"server.address": host, "server.port": port, "server.allowedHosts": get_allowed_hosts(host)}
    load_config_options(config)
    return config


async def _delete_expired_periodically() -> None:
    while True:
        await asyncio.to_thread(delete_expired_uploads)
        await asyncio.sleep(EXPIRY_INTERVAL_SECONDS)


def _flatten_table(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of each leaf of a TOML table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten_table(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
