"""What every page and action goes through, and what it is handed."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from aioqueue._api.admin.admin import Admin
from aioqueue._api.app import AioQueue
from aioqueue.dashboard import mounting, protection, rendering
from aioqueue.dashboard.inputs import Inputs

PAGE_SIZE = 50
ACTOR = "aioqueue.dashboard.actor"
"""Where the scope holds the operator's name, if `auth` knows it."""


@dataclass(frozen=True)
class Visit:
    jobs: AioQueue
    request: Request
    inputs: Inputs
    now: datetime
    read_only: bool

    @property
    def admin(self) -> Admin:
        return self.jobs.admin.by(self.request.scope[ACTOR], via="dashboard")

    def render(self, template: str, status: int = 200, **values: object) -> Response:
        return rendering.page(
            self.request, template, status, now=self.now, read_only=self.read_only, **values
        )

    def redirect(self, route: str, /, **query: object) -> Response:
        return RedirectResponse(mounting.link(self.request, route, **query), 303)

    def go_back(self, **notice: object) -> Response:
        """The address is taken as relative to the dashboard, so it cannot lead to another site."""
        route, _, query = self.inputs.text("back").partition("?")
        return self.redirect(route, **{**dict(parse_qsl(query)), **notice})


View = Callable[[Visit], Awaitable[Response]]


class Site:
    def __init__(self, jobs: AioQueue, read_only: bool) -> None:
        self._jobs = jobs
        self._read_only = read_only
        # The pool is shared with the host's workers, and no crowd of viewers may drain it.
        self._turns = asyncio.Semaphore(2)

    def page(self, path: str, view: View) -> Route:
        async def endpoint(request: Request) -> Response:
            fields = {**request.query_params, **request.path_params}
            return await self._show(view, request, Inputs(fields))

        return Route(path, endpoint)

    def action(self, path: str, view: View) -> Route:
        async def endpoint(request: Request) -> Response:
            if self._read_only:
                raise HTTPException(403, "This dashboard is read-only.")
            form = await request.form(max_files=0, max_fields=30)
            inputs = Inputs({**form, **request.path_params})
            protection.check_form(request, inputs.text("token"))
            return await self._show(view, request, inputs)

        return Route(path, endpoint, methods=["POST"])

    async def _show(self, view: View, request: Request, inputs: Inputs) -> Response:
        async with self._turns:
            now = await self._jobs.admin.survey.now()
            return await view(Visit(self._jobs, request, inputs, now, self._read_only))
