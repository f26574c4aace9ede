"""Puts the dashboard together."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from aioqueue._api.app import AioQueue
from aioqueue._core.errors import AioQueueError, ConfigError
from aioqueue.dashboard import access, actions, job_pages, mounting, pages, protection
from aioqueue.dashboard.rendering import error_page
from aioqueue.dashboard.visit import Site


def dashboard(
    jobs: AioQueue, *, auth: access.Auth, read_only: bool = False
) -> Callable[[Any, Any, Any], Coroutine[Any, Any, None]]:
    """An ASGI app to mount at any path. The host keeps `jobs` connected.

    `auth` is a user and password for Basic authentication, or a function of the request, plain or
    async, that returns True to let it in, False to refuse it, or a Response to send instead.
    """
    if not isinstance(jobs, AioQueue):
        raise ConfigError(f"dashboard() needs an AioQueue, not a {type(jobs).__name__}")
    if not isinstance(read_only, bool):
        raise ConfigError(f"read_only must be True or False, not {read_only!r}")
    refusal_of = access.guard(auth)
    site = Site(jobs, read_only)
    routed = Starlette(
        routes=[
            *pages.routes(site),
            *job_pages.routes(site),
            *actions.routes(site),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        exception_handlers={HTTPException: error_page, AioQueueError: error_page},
    )
    routed.router.redirect_slashes = False

    # A plain function with these names and annotations, because Litestar mounts nothing else.
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await routed(dict(scope), receive, send)  # answers lifespan, and closes WebSockets
            return
        send = protection.with_headers(send)
        if refusal := await refusal_of(Request(scope)):
            await refusal(scope, receive, send)
        else:
            await routed(mounting.as_if_at_root(scope), receive, send)

    return app
