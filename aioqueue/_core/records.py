"""What the queue reports about itself: plain, immutable values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any


class JobState(StrEnum):
    """Where a job is. Each equals its name in lower case."""

    SUSPENDED = "suspended"
    SCHEDULED = "scheduled"
    BLOCKED = "blocked"
    READY = "ready"
    CLAIMED = "claimed"
    FAILED = "failed"
    FINISHED = "finished"
    DISCARDED = "discarded"
    CANCELLED = "cancelled"


WAITING_STATES = (JobState.SUSPENDED, JobState.SCHEDULED, JobState.BLOCKED, JobState.READY)
"""In the order of a job's travels."""

ENDED_STATES = (JobState.FAILED, JobState.FINISHED, JobState.DISCARDED, JobState.CANCELLED)

UNFINISHED_STATES = (
    JobState.READY,
    JobState.CLAIMED,
    JobState.SCHEDULED,
    JobState.BLOCKED,
    JobState.SUSPENDED,
    JobState.FAILED,
)
"""In the order in which they are shown."""

ELIGIBLE_STATES: Mapping[str, tuple[JobState, ...]] = {
    "retry": (JobState.FAILED,),
    "discard": (JobState.FAILED, *WAITING_STATES),
    "cancel": (*WAITING_STATES, JobState.CLAIMED),
    "run_now": (JobState.SCHEDULED,),
}
"""The states that each action of `jobs.admin` applies to."""


@dataclass(frozen=True, slots=True)
class ErrorInfo:
    """What one attempt raised. `type` is the name of the error's class."""

    type: str
    message: str
    traceback: str
    attempt: int
    at: datetime


@dataclass(frozen=True, slots=True)
class Progress:
    """A job's last report from `current_job().progress`."""

    done: float
    total: float | None
    note: str | None


@dataclass(frozen=True, slots=True)
class StepInfo:
    """A durable step that a job has saved, or waits in."""

    name: str
    kind: str
    """run, cursor, once, sleep, wait or children."""
    started_at: datetime
    saved_at: datetime | None
    """None while it waits."""
    due_at: datetime | None
    """The end of a sleep, or a wait's timeout."""
    signals: list[tuple[str, str]]
    """The name and key of each signal that a wait is for."""
    signal: str | None
    """The one that came. A saved wait that has none timed out."""


@dataclass(frozen=True, slots=True)
class JobInfo:
    """A job as it was when it was read."""

    id: int
    state: JobState
    task: str
    queue: str
    priority: int
    arguments: dict[str, Any]
    """As stored: JSON values by name."""
    attempts: int
    """Runs so far, the current one included."""
    errors: list[ErrorInfo]
    """The last ten, oldest first."""
    progress: Progress | None
    result: Any
    """As stored: a JSON value. `Job.result()` gives the annotated type."""
    enqueued_at: datetime
    scheduled_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    process_id: int | None
    batch_id: int | None
    parent_id: int | None = None
    """The job whose step enqueued this one."""
    steps: list[StepInfo] = field(default_factory=list)
    """In the order in which they began."""
    context: dict[str, Any] = field(default_factory=dict)
    """As stored: the JSON values of its context variables, by name."""


@dataclass(frozen=True, slots=True)
class BatchInfo:
    """A batch's counts as they were when it was read."""

    id: int
    total: int
    succeeded: int
    failed: int
    """Members that failed, were discarded or were cancelled."""
    created_at: datetime
    finished_at: datetime | None

    @property
    def pending(self) -> int:
        """Members that have not ended."""
        return self.total - self.succeeded - self.failed


@dataclass(frozen=True, slots=True)
class QueueStats:
    """How many of a queue's jobs are in each unfinished state."""

    name: str
    scheduled: int
    blocked: int
    ready: int
    claimed: int
    failed: int
    oldest_ready_age: timedelta | None
    paused: bool
    suspended: int = 0


@dataclass(frozen=True, slots=True)
class ProcessInfo:
    """A process that runs roles."""

    id: int
    hostname: str
    pid: int
    roles: list[str]
    queues: list[str]
    concurrency: int
    running: int
    started_at: datetime
    last_heartbeat_at: datetime
    overdue: bool
    """Whether that heartbeat is older than the process's own `prune_after`."""


@dataclass(frozen=True, slots=True)
class ScheduleInfo:
    """A recurring task."""

    key: str
    schedule: str | timedelta
    timezone: str
    missed: str
    task: str
    queue: str
    static: bool
    """Whether it is declared in code."""
    last_run_at: datetime | None
    next_run_at: datetime


@dataclass(frozen=True, slots=True)
class Health:
    """The answers to a liveness and a readiness probe, with the reasons if either is false."""

    live: bool
    """False only if a restart would help: a role has died or stalled."""
    ready: bool
    """Whether the roles can do their work right now or, with none, whether the app is connected."""
    problems: list[str]
