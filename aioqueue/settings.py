"""How an app connects and runs. `AioQueue` documents each setting."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from aioqueue import _checks
from aioqueue._checks import Duration
from aioqueue.errors import ConfigError

ROLES = ("worker", "dispatcher", "scheduler")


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
            queues=tuple(dict.fromkeys(map(_checks.queue_pattern, listed))),
            concurrency=_checks.integer("concurrency", concurrency, 1, 100_000),
            polling_interval=_checks.seconds("polling_interval", polling_interval, positive=True),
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

    def __post_init__(self) -> None:
        if not all(isinstance(dsn, str | None) for dsn in (self.dsn, self.listen_dsn)):
            raise ConfigError("A DSN must be a string")
        if not all(isinstance(worker, Worker) for worker in self.workers):
            raise ConfigError("workers must be a list of Worker")
        # The name ends up inside function bodies and string literals, so quoting is not enough.
        if not re.fullmatch(r"(?!pg_)[\w -]+", self.schema) or len(self.schema.encode()) > 63:
            raise ConfigError(
                f"The schema's name, {self.schema!r}, must be up to 63 bytes of letters, digits, "
                'spaces, "_" and "-", and not start with "pg_"'
            )
        if self.prune_after < 3 * self.heartbeat_interval:
            raise ConfigError("prune_after must be at least three times heartbeat_interval")
        if self.stall_timeout < self.prune_after:
            raise ConfigError("stall_timeout must be at least prune_after")
