"""Who may see the dashboard."""

import base64
import inspect
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from aioqueue._core import checks
from aioqueue._core.errors import ConfigError


@dataclass(frozen=True)
class Operator:
    """What an `auth` function returns to let a request in, and have its actions bear a name."""

    name: str

    def __post_init__(self) -> None:
        checks.name("An operator's name", self.name)


Verdict = bool | Operator | Response | None
Check = Callable[[Request], Verdict | Awaitable[Verdict]]
Auth = tuple[str, str] | Check


def guard(auth: Auth) -> Callable[[Request], Awaitable[Response | Operator | None]]:
    """Returns a function that gives the response to refuse a request with, or else who made it."""
    check = auth if callable(auth) else _basic(auth)

    async def judge(request: Request) -> Response | Operator | None:
        verdict = check(request)
        if inspect.isawaitable(verdict):
            verdict = await verdict
        if verdict is True:
            return None
        if isinstance(verdict, Response | Operator):
            return verdict
        if verdict:  # it may well be another framework's way to say no
            raise ConfigError(
                "The dashboard's auth function must return True, False, an Operator or a "
                f"Starlette Response, not a {type(verdict).__name__}"
            )
        return PlainTextResponse("You are not allowed to see this dashboard.", 403)

    return judge


def is_same(given: str, expected: str) -> bool:
    """Takes as long wherever the two differ."""
    return secrets.compare_digest(given.encode(errors="replace"), expected.encode())


def _basic(credentials: object) -> Check:
    match credentials:
        case (str(user), str(password)) if user and password and ":" not in user:
            expected = base64.b64encode(f"{user}:{password}".encode()).decode()
            operator = Operator(user)
        case _:
            raise ConfigError(
                'auth must be ("user", "password"), neither of them empty and the user without a '
                "colon, or a function of the request"
            )

    def check(request: Request) -> Verdict:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic" and is_same(given.strip(), expected):
            return operator
        challenge = {"WWW-Authenticate": 'Basic realm="aioqueue", charset="UTF-8"'}
        return PlainTextResponse("Sign in to see this dashboard.", 401, challenge)

    return check
