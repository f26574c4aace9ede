"""What a process has been asked to do, and what it reports to its parent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from aioqueue._core.errors import ConfigError
from aioqueue._core.records import Health
from aioqueue._core.settings import Worker
from aioqueue._processes.target import Target

if TYPE_CHECKING:
    from aioqueue._api.app import AioQueue

Order = Literal["report", "stop", "hurry"]


@dataclass(frozen=True, kw_only=True)
class Plan:
    target: Target
    child_module: str
    """What a child process runs, with `python -m`."""
    queues: str | None
    concurrency: int | None
    roles: list[str]
    drain: bool
    processes: int | None
    max_jobs: int | None
    max_memory: int | None
    reload: bool
    http: tuple[str, int] | None
    log_level: str | None
    log_format: str | None
    directory: Path = field(default_factory=Path.cwd)
    """Where the command was given. An app's import may move elsewhere."""
    instance: str | None = None
    """For one of several children: how its parent finds its row in `processes`."""
    metrics_name: str | None = None
    """For one of several children: its part of the shared metrics."""

    def load(self) -> AioQueue:
        jobs = self.target.load()
        jobs.backend.configure(workers=self.workers(jobs.settings.workers))
        jobs.backend.declarations.check()
        if "worker" in self.roles and jobs.settings.workers and not jobs.backend.declarations.tasks:
            raise ConfigError(
                f"{self.target.app} declares no task, so its worker could run no job. Import the "
                "modules that declare its tasks, or run it with --roles dispatcher,scheduler."
            )
        return jobs

    def workers(self, configured: Sequence[Worker]) -> tuple[Worker, ...]:
        """--queues replaces the app's workers with one. --concurrency applies to each."""
        if self.queues is not None:
            first = configured[0] if configured else Worker()
            configured = [Worker(self.queues, first.concurrency, first.polling_interval)]
        if self.concurrency is not None:
            configured = [
                Worker(each.queues, self.concurrency, each.polling_interval) for each in configured
            ]
        return tuple(configured)


@dataclass(frozen=True)
class Report:
    health: Health
    has_started: bool = False
    is_retiring: bool = False
    """It claims no more jobs, and exits after those that it has."""
    is_drained: bool = False
    has_stragglers: bool = False
    """Jobs have outlasted its stop, and are the parent's to put back once it has exited."""


@dataclass(frozen=True)
class Farewell:
    """A child that exits without one has crashed."""

    error: str | None = None
    """What another child would only run into again."""
