"""Host header validation, which protects a loopback server against DNS rebinding."""

import ipaddress
import os
import socket

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit.web.server.starlette.starlette_websocket import is_host_allowed

ALLOWED_HOSTS_VARIABLE = "GNN_EXPLORER_ALLOWED_HOSTS"


def get_allowed_hosts(host: str) -> list[str]:
    """Return `server.allowedHosts` for a server bound to `host`. An empty list allows every Host header."""
    configured_hosts = os.environ.get(ALLOWED_HOSTS_VARIABLE, "").replace(",", " ").split()
    if not (configured_hosts or _is_loopback(host)):
        return []
    return list(dict.fromkeys(["localhost", "127.0.0.1", "::1", host, *configured_hosts]))


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host if ":" in host else socket.gethostbyname(host)).is_loopback


class AllowedHostsMiddleware:
    """Applies `server.allowedHosts` to every HTTP route. Streamlit applies it only to its WebSocket."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http" and not is_host_allowed(Headers(scope=scope).get("host")):
            message = f"This Host header is not allowed. Add the host name to {ALLOWED_HOSTS_VARIABLE}."
            app = PlainTextResponse(message, status_code=403)
        await app(scope, receive, send)
