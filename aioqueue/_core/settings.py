"""How an app connects and runs. docs/running/configuration.md describes each setting."""

import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any, NamedTuple, Protocol, Self, TypedDict, runtime_checkable
from urllib.parse import quote, urlencode

from aioqueue._core import checks, functions
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ConfigError
from aioqueue._core.policies import RetryRules

ROLES = ("worker", "dispatcher", "scheduler")


@runtime_checkable
class _PydanticUrl(Protocol):
    def unicode_string(self) -> str: ...


@runtime_checkable
class _SqlAlchemyUrl(Protocol):
    def render_as_string(self, hide_password: bool) -> str: ...


@runtime_checkable
class _PydanticSecret(Protocol):
    def get_secret_value(self) -> Any: ...


AnyDsn = str | _PydanticUrl | _SqlAlchemyUrl | _PydanticSecret
PasswordFunction = Callable[[], str | _PydanticSecret | Awaitable[str | _PydanticSecret]]
SecretKeys = Sequence[str | bytes | _PydanticSecret]


def revealed(value: object) -> object:
    return value.get_secret_value() if isinstance(value, _PydanticSecret) else value


def parse_roles(roles: Sequence[str]) -> list[str]:
    """From a list of names, or one string with commas."""
    listed = roles.split(",") if isinstance(roles, str) else roles
    return list(dict.fromkeys(checks.choice("A role", role, ROLES) for role in listed))


class QueueRange(NamedTuple):
    """The names that a pattern matches. Python and the database sort them alike."""

    first: str
    last: str

    @classmethod
    def of(cls, pattern: str) -> Self:
        if pattern.endswith("*"):
            return cls(pattern[:-1], pattern[:-1] + chr(sys.maxunicode))
        return cls(pattern, pattern)


@dataclass(frozen=True, init=False)
class Worker:
    """Runs up to `concurrency` jobs at once from `queues`, the earlier ones first.

    A queue is given by its name, as "prefix*", or as "*" for all.
    """

    queues: tuple[str, ...]
    concurrency: int
    polling_interval: float

    def __init__(
        self,
        queues: Sequence[str] = ("*",),
        concurrency: int = 25,
        polling_interval: Duration = 0.1,
    ) -> None:
        listed = queues.split(",") if isinstance(queues, str) else queues
        if not listed:
            raise ConfigError('A Worker needs at least one queue; "*" stands for all')
        vars(self).update(
            queues=tuple(dict.fromkeys(map(checks.queue_pattern, listed))),
            concurrency=checks.integer("concurrency", concurrency, 1, 100_000),
            polling_interval=checks.seconds("polling_interval", polling_interval, positive=True),
        )

    @cached_property
    def ranges(self) -> tuple[QueueRange, ...]:
        return tuple(map(QueueRange.of, self.queues))

    def serves(self, queue: str) -> bool:
        """Whether it takes that queue's jobs."""
        return any(first <= queue <= last for first, last in self.ranges)


class Defaults:
    """The other settings are None unless they are given."""

    schema = "aioqueue"
    workers = (Worker(),)
    secret_keys = ()
    context = ()
    listen = True
    keep_finished = timedelta(days=1)
    shutdown_timeout = 20
    dispatch_interval = 0.25
    dispatch_batch_size = 1000
    heartbeat_interval = 2
    stall_timeout = timedelta(minutes=5)
    unknown_task_timeout = timedelta(hours=1)
    pool_size = 6
    database_timeout = 10


class Changes(TypedDict, total=False):
    """The arguments of `AioQueue`, for `configure`."""

    dsn: AnyDsn | None
    password: PasswordFunction | None
    schema: str
    workers: Sequence[Worker]
    retry: RetryRules
    secret_keys: SecretKeys
    context: Sequence[ContextVar[Any]]
    listen: bool
    listen_dsn: AnyDsn | None
    keep_finished: Duration | None
    shutdown_timeout: Duration
    dispatch_interval: Duration
    dispatch_batch_size: int
    heartbeat_interval: Duration
    prune_after: Duration | None
    stall_timeout: Duration
    unknown_task_timeout: Duration
    task_processes: int | None
    pool_size: int
    database_timeout: Duration


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Durations are in seconds."""

    dsn: str | None = field(repr=False)
    listen_dsn: str | None = field(repr=False)
    password: PasswordFunction | None = field(repr=False)
    secret_keys: tuple[bytes, ...] = field(repr=False)
    context: tuple[ContextVar[Any], ...]
    schema: str
    workers: tuple[Worker, ...]
    listen: bool
    keep_finished: float | None
    shutdown_timeout: float
    dispatch_interval: float
    dispatch_batch_size: int
    heartbeat_interval: float
    prune_after: float
    stall_timeout: float
    unknown_task_timeout: float
    task_processes: int | None
    pool_size: int
    database_timeout: float
    _given: dict[str, Any] = field(repr=False, compare=False)
    """Without the defaults that follow from other settings."""

    @classmethod
    def parse(cls, **given: Any) -> Self:
        """From the values as users give them."""
        given = {name: getattr(Defaults, name, None) for name in _PARSERS} | given
        values = {name: _PARSERS[name](name, value) for name, value in given.items()}
        prune_after = values["prune_after"] or 4 * values["heartbeat_interval"]
        return cls(**values | {"prune_after": prune_after}, _given=values)

    def changed(self, **changes: Any) -> Self:
        return self.parse(**self._given | changes)

    def __post_init__(self) -> None:
        if self.prune_after < 3 * self.heartbeat_interval:
            raise ConfigError("prune_after must be at least three times heartbeat_interval")
        if self.stall_timeout < self.prune_after:
            raise ConfigError("stall_timeout must be at least prune_after")


_Parser = Callable[[str, Any], Any]


def _optional(parse: _Parser) -> _Parser:
    return lambda what, value: None if value is None else parse(what, value)


def _dsn(what: str, value: object) -> str:
    dsn: Any = revealed(value)
    if isinstance(dsn, _PydanticUrl):
        return dsn.unicode_string()
    if isinstance(dsn, _SqlAlchemyUrl):
        return _rendered(dsn)
    if not isinstance(dsn, str):
        raise ConfigError(
            f"{what} must be a string, a pydantic PostgresDsn or a SQLAlchemy URL, "
            f"not a {type(dsn).__name__}"
        )
    return dsn


def _rendered(url: Any) -> str:
    """SQLAlchemy writes a space in a parameter as "+", which libpq takes for a plus."""
    query = urlencode(url.normalized_query, doseq=True, quote_via=quote)
    return f"{url.set(query={}).render_as_string(hide_password=False)}{query and '?'}{query}"


def _password(what: str, value: object) -> object:
    if not callable(value) or not functions.takes(value, 0):
        raise ConfigError(
            f"{what} must be a function without parameters. A fixed password goes in the DSN."
        )
    return value


def _secret_keys(what: str, value: object) -> tuple[bytes, ...]:
    if not isinstance(value, Sequence) or isinstance(value, str | bytes):
        raise ConfigError(f"{what} must be a list of keys, the newest first")
    # A key that is read from a file tends to end in a newline.
    keys = [key.strip().encode() if isinstance(key, str) else key for key in map(revealed, value)]
    usable = tuple(key for key in keys if isinstance(key, bytes) and len(key) >= 32)
    if len(usable) < len(keys):
        raise ConfigError(
            f"Each of {what} must be 32 or more random characters or bytes. "
            "secrets.token_urlsafe(32) makes one."
        )
    if keys and not find_spec("cryptography"):
        raise ConfigError(f"{what} needs an extra: install aioqueue-pg[secrets]")
    return usable


def _context(what: str, value: object) -> tuple[ContextVar[Any], ...]:
    variables = tuple(value) if isinstance(value, Sequence) else (value,)
    if not all(isinstance(each, ContextVar) for each in variables):
        raise ConfigError(f"{what} must be a list of ContextVar")
    taken = {"job_id", "task", "queue", "attempt", "event", "error", "exception"}
    for variable in variables:
        if checks.name("A ContextVar's name", variable.name) in taken:
            raise ConfigError(
                f"The name {variable.name!r} in {what} is taken, by another variable or by a field "
                "of the log"
            )
        taken.add(variable.name)
    return variables


def _schema(what: str, value: object) -> str:
    name = checks.name(what, value)
    # The name ends up inside function bodies and string literals, so quoting is not enough.
    if not re.fullmatch(r"(?!pg_)[\w -]+", name) or len(name.encode()) > 63:
        raise ConfigError(
            f"The schema's name, {name!r}, must be up to 63 bytes of letters, digits, "
            'spaces, "_" and "-", and not start with "pg_"'
        )
    return name


def _workers(what: str, value: object) -> tuple[Worker, ...]:
    workers = tuple(value) if isinstance(value, Sequence) else (value,)
    if not all(isinstance(worker, Worker) for worker in workers):
        raise ConfigError(f"{what} must be a list of Worker")
    return workers


_span = partial(checks.seconds, positive=True)

_PARSERS: dict[str, _Parser] = {
    "dsn": _optional(_dsn),
    "listen_dsn": _optional(_dsn),
    "password": _optional(_password),
    "secret_keys": _secret_keys,
    "context": _context,
    "schema": _schema,
    "workers": _workers,
    "listen": lambda what, value: bool(value),
    "keep_finished": _optional(checks.seconds),
    "shutdown_timeout": checks.seconds,
    "dispatch_interval": _span,
    "dispatch_batch_size": partial(checks.integer, lowest=1, highest=100_000),
    "heartbeat_interval": _span,
    "prune_after": _optional(_span),
    "stall_timeout": _span,
    "unknown_task_timeout": _span,
    "task_processes": _optional(partial(checks.integer, lowest=1, highest=1000)),
    "pool_size": partial(checks.integer, lowest=1, highest=1000),
    "database_timeout": _span,
}
