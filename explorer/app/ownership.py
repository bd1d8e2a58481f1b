"""Identifies a browser by a random owner id in a cookie, so that it can manage its uploads."""

from contextlib import suppress
from dataclasses import dataclass, field

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from explorer.app.session_store import get_session_value
from explorer.storage.uploads import add_owner, generate_owner_id, is_owner, is_token

OWNER_COOKIE = "gnn_explorer_owner"
OWNER_KEY_PARAMETER = "owner_key"
COOKIE_MAX_AGE_SECONDS = 400 * 86_400  # the maximum that browsers accept


@dataclass
class _SessionOwner:
    owner_id: str = field(default_factory=generate_owner_id)


def get_owner_id() -> str:
    """Return this browser's owner id. If it blocks cookies, the id lasts for the session only."""
    owner_id = st.context.cookies.get(OWNER_COOKIE)
    if isinstance(owner_id, str) and is_token(owner_id):
        return owner_id
    return get_session_value(_SessionOwner).owner_id


class OwnerCookieMiddleware:
    """Sets or renews the owner cookie on every page load, and redeems the owner key of a launch link."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Only page loads set the cookie: concurrent asset requests would each generate a different id.
        if scope["type"] != "http" or "text/html" not in (request := Request(scope)).headers.get(
            "accept", ""
        ):
            return await self.app(scope, receive, send)
        cookie = request.cookies.get(OWNER_COOKIE, "")
        owner_id = cookie if is_token(cookie) else generate_owner_id()

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                attributes = f"Max-Age={COOKIE_MAX_AGE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
                MutableHeaders(scope=message).append("Set-Cookie", f"{OWNER_COOKIE}={owner_id}; {attributes}")
            await send(message)

        app = (
            _redeem_owner_key(request, owner_id) if OWNER_KEY_PARAMETER in request.query_params else self.app
        )
        return await app(scope, receive, send_with_cookie)


def _redeem_owner_key(request: Request, owner_id: str) -> RedirectResponse:
    """Add `owner_id` to the upload's owners if the key is valid, and redirect to the URL without the key."""
    token = request.query_params.get("data", "")
    if is_owner(token, request.query_params[OWNER_KEY_PARAMETER]):
        with suppress(OSError):  # A read-only upload opens as a shared link does.
            add_owner(token, owner_id)
    return RedirectResponse(f"?{request.url.remove_query_params(OWNER_KEY_PARAMETER).query}", 303)
