"""Keeps other sites from acting through, framing or injecting into the dashboard."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Send

from aioqueue.dashboard.access import is_same

_COOKIE = "aioqueue_csrf"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def with_headers(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.update(_HEADERS)
            headers.setdefault("Cache-Control", "private, no-cache")
        await send(message)

    return sending


def form_token(request: Request) -> str:
    """Lives in a cookie, so that any of the host's processes can check a form."""
    token = request.cookies.get(_COOKIE, "")
    return token if re.fullmatch(r"[0-9a-f]{64}", token) else secrets.token_hex(32)


def remember_token(request: Request, response: Response, token: str) -> None:
    if request.cookies.get(_COOKIE) != token:
        response.set_cookie(_COOKIE, token, httponly=True, secure=request.url.scheme == "https")


def check_form(request: Request, given_token: str) -> None:
    # The token alone would not do: a sibling subdomain or port can set the cookie.
    if not _is_same_origin(request):
        raise HTTPException(
            403, "This request came from another site, or a proxy changed its Host."
        )
    if not is_same(given_token, form_token(request)):
        raise HTTPException(403, "This form has expired. Reload its page and try again.")


def _is_same_origin(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site over HTTPS and to loopback, and Origin with every POST."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = request.headers.get("origin")
    # Another site's page cannot add the second header, which a proxy sets.
    hosts = [request.headers.get(name) for name in ("host", "x-forwarded-host")]
    return origin is None or origin.partition("://")[2] in hosts
