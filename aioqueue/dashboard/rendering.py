"""Turns templates into responses."""

from datetime import datetime
from functools import partial
from http import HTTPStatus

import jinja2
from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from aioqueue._core import formats
from aioqueue._core.errors import ConfigError, EnqueueError, JobNotFoundError, JobStateError
from aioqueue._core.masking.patterns import masked
from aioqueue._core.records import UNFINISHED_STATES, WAITING_STATES
from aioqueue._core.text import printable
from aioqueue.dashboard import charts, mounting, protection, wording

_STATUSES: dict[type[Exception], int] = {
    ConfigError: 400,
    JobNotFoundError: 404,
    JobStateError: 409,
    EnqueueError: 409,
}
_NOTICE_FIELDS = ("done", "changed", "still_running")


def _as_plain_text(value: object) -> object:
    """Shows control characters, which could reorder a line or fail to encode, as escapes."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("aioqueue.dashboard"),
    autoescape=True,
    finalize=_as_plain_text,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(
    spans=charts.SPANS, unfinished_states=UNFINISHED_STATES, waiting_states=WAITING_STATES
)
_templates.tests["time"] = lambda value: isinstance(value, datetime)
_templates.filters.update(
    amount=formats.amount,
    counted=formats.counted,
    duration=formats.duration,
    percentage=formats.percentage,
    relative_to=formats.relative_to,
    timestamp=formats.timestamp,
    question=wording.question,
    as_json=formats.as_json,
    as_line=formats.as_line,
)


def page(request: Request, template: str, status: int, **values: object) -> Response:
    token = protection.form_token(request)
    route = request.scope["path"].removeprefix("/")
    query = {
        name: value for name, value in request.query_params.items() if name not in _NOTICE_FIELDS
    }
    here = values.pop("here", None) or mounting.address(route, **query)
    html = _templates.get_template(template).render(
        link=partial(mounting.link, request),
        route=route,
        query=query,
        here=here,
        notice=wording.notice(*(request.query_params.get(name, "") for name in _NOTICE_FIELDS)),
        token=token,
        **values,
    )
    response = HTMLResponse(html, status, {"Cache-Control": "no-store"})
    protection.remember_token(request, response, token)
    return response


async def error_page(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers or {}
    else:
        status, message, headers = _STATUSES.get(type(error), 503), str(error), {}
    heading = HTTPStatus(status).phrase
    # An outage passes, and the page then replaces itself with the one that was asked for.
    live = status == 503 and request.method == "GET"
    response = page(
        request, "error.html", status, heading=heading, message=masked(message), live=live
    )
    response.headers.update(headers)
    return response
