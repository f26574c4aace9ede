"""How an app connects and runs. docs/configuration.md describes each setting."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from aioqueue._core import checks
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ConfigError

ROLES = ("worker", "dispatcher", "scheduler")


def parse_roles(roles: Sequence[str]) -> list[str]:
    """From a list of names, or one string with commas."""
    listed = roles.split(",") if isinstance(roles, str) else roles
    return list(dict.fromkeys(checks.choice("A role", role, ROLES) for role in listed))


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

    def serves(self, queue: str) -> bool:
        return self.pattern_for(queue) is not None

    def pattern_for(self, queue: str) -> str | None:
        """The first of its `queues` that takes in this one."""
        for pattern in self.queues:
            if queue.startswith(pattern[:-1]) if pattern.endswith("*") else queue == pattern:
                return pattern
        return None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Durations are in seconds."""

    dsn: str | None = field(repr=False)
    listen_dsn: str | None = field(repr=False)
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
    pool_size: int
    database_timeout: float

    @classmethod
    def parse(cls, **given: Any) -> Self:
        """From the values as users give them."""
        values = {name: _PARSERS[name](name, value) for name, value in given.items()}
        if values["prune_after"] is None:
            values["prune_after"] = 4 * values["heartbeat_interval"]
        return cls(**values)

    def changed(self, **changes: Any) -> Self:
        return self.parse(**vars(self) | changes)

    def __post_init__(self) -> None:
        if self.prune_after < 3 * self.heartbeat_interval:
            raise ConfigError("prune_after must be at least three times heartbeat_interval")
        if self.stall_timeout < self.prune_after:
            raise ConfigError("stall_timeout must be at least prune_after")


_Parser = Callable[[str, Any], Any]


def _optional(parse: _Parser) -> _Parser:
    return lambda what, value: None if value is None else parse(what, value)


def _dsn(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise ConfigError(f"{what} must be a string")
    return value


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
    "pool_size": partial(checks.integer, lowest=1, highest=1000),
    "database_timeout": _span,
}
