"""HTTP routes outside Streamlit: the canvas's frames, static JavaScript, and the pages' HTML."""

import asyncio
import time
from functools import cache
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.convertors import StringConvertor, register_url_convertor
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from streamlit.file_util import get_static_dir

from explorer.app.paths import ASSETS_DIRECTORY
from explorer.app.session import SESSIONS
from explorer.visualization.pyvis_diagram import LIBRARY_DIRECTORY

_LONG_POLL_TIMEOUT_SECONDS = 10
_EARLY_SCRIPTS = ("history.js", "slider-priority.js")
_NEXT_RUN_TIMEOUT_SECONDS = 0.4
_POLL_INTERVAL_SECONDS = 0.03
_FIRST_FRAME_POLL_INTERVAL_SECONDS = 0.004


class _PagePathConvertor(StringConvertor):
    regex = r"[\w-]*"  # excludes Streamlit's files, such as favicon.png


register_url_convertor("page_path", _PagePathConvertor())


async def serve_page(request: Request) -> Response:
    return HTMLResponse(_build_page_html(), headers={"Cache-Control": "no-cache"})


@cache
def _build_page_html() -> str:
    """Return Streamlit's HTML with the scripts that must run before it uses the URL and its socket."""
    html = Path(get_static_dir(), "index.html").read_text(encoding="utf-8")
    script = "".join((ASSETS_DIRECTORY / name).read_text(encoding="utf-8") for name in _EARLY_SCRIPTS)
    return html.replace("</head>", f"<script>{script}</script></head>")


async def serve_frames(request: Request) -> Response:
    """Long-poll for frames that the canvas has not loaded. No Streamlit script reruns."""
    session, query = SESSIONS.get(request.path_params["token"]), request.query_params
    try:
        cached_epochs = {int(epoch) for epoch in query["cached"].split(",") if epoch}
        target_epoch, pause_epoch = float(query["target"]), float(query["until"])
    except KeyError, ValueError:
        return Response(status_code=400)
    if not (session and (canvas := session.canvas) and canvas.stream_id == query.get("stream")):
        return Response(status_code=204)
    session.set_pause_epoch(pause_epoch)
    deadline = time.monotonic() + _LONG_POLL_TIMEOUT_SECONDS
    while not canvas.stream.has_updates(cached_epochs) and time.monotonic() < deadline:
        if await request.is_disconnected():
            return Response(status_code=204)
        await asyncio.sleep(_POLL_INTERVAL_SECONDS if cached_epochs else _FIRST_FRAME_POLL_INTERVAL_SECONDS)
    body = await run_in_threadpool(canvas.stream.build_response, cached_epochs, target_epoch)
    # Compressing the arrays would take longer than sending them.
    return Response(body, media_type="application/json", headers={"Content-Encoding": "identity"})


async def serve_next_run(request: Request) -> Response:
    """Wait briefly for the canvas's data of another run than `after`. See `slider-priority.js`."""
    session, deadline = (
        SESSIONS.get(request.path_params["token"]),
        time.monotonic() + _NEXT_RUN_TIMEOUT_SECONDS,
    )
    while session and time.monotonic() < deadline:
        if session.canvas_data.get("run") != request.query_params.get("after"):
            return JSONResponse(session.canvas_data)
        await asyncio.sleep(_FIRST_FRAME_POLL_INTERVAL_SECONDS)
    return Response(status_code=204)


def create_routes(base_path: str) -> list[BaseRoute]:
    """Return the routes under `base_path`, which starts and ends with a slash."""
    return [
        Route(base_path + "explorer/frames/{token}", serve_frames),
        Route(base_path + "explorer/next-run/{token}", serve_next_run),
        Mount(base_path + "explorer/canvas", StaticFiles(directory=ASSETS_DIRECTORY / "canvas")),
        Mount(base_path + "explorer/vis", StaticFiles(directory=LIBRARY_DIRECTORY)),
        Route(base_path + "{page:page_path}", serve_page),
    ]
