"""Puts the dashboard together."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from aioqueue._api.app import AioQueue
from aioqueue._core import checks
from aioqueue._core.errors import AioQueueError, ConfigError
from aioqueue.dashboard import (
    access,
    actions,
    job_actions,
    job_pages,
    key_pages,
    mounting,
    pages,
    protection,
    step_actions,
    task_pages,
)
from aioqueue.dashboard.rendering import error_page
from aioqueue.dashboard.visit import ACTOR, Site


def dashboard(
    jobs: AioQueue, *, auth: access.Auth, read_only: bool = False
) -> Callable[[Any, Any, Any], Coroutine[Any, Any, None]]:
    """An ASGI app to mount at any path. The host keeps `jobs` connected.

    `auth` is a user and password for Basic authentication, or a function of the request, plain or
    async, that returns True or an Operator to let it in, False to refuse it, or a Response to send.
    """
    if not isinstance(jobs, AioQueue):
        raise ConfigError(f"dashboard() needs an AioQueue, not a {type(jobs).__name__}")
    checks.flag("read_only", read_only)
    judge = access.guard(auth)
    site = Site(jobs, read_only)
    routed = Starlette(
        routes=[
            *pages.routes(site),
            *job_pages.routes(site),
            *task_pages.routes(site),
            *key_pages.routes(site),
            *job_actions.routes(site),
            *step_actions.routes(site),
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
        verdict = await judge(Request(scope))
        if isinstance(verdict, Response):
            await verdict(scope, receive, send)
        else:
            scope = {**mounting.as_if_at_root(scope), ACTOR: verdict and verdict.name}
            await routed(scope, receive, send)

    return app
