"""What `jobs.admin.survey` reports: plain, immutable values."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from aioqueue._core.histograms import Histogram
from aioqueue._core.records import JobState

BACKLOG_STATES = (JobState.READY, JobState.BLOCKED, JobState.CLAIMED)

_DEEDS = {
    "retry": "Retried",
    "discard": "Discarded",
    "cancel": "Cancellation requested",
    "run_now": "Made due",
    "signal": "Sent the signal",
    "run_schedule": "Enqueued as an extra run",
}


@dataclass(frozen=True, slots=True)
class Count:
    value: int = 0
    exact: bool = True
    """Or else a lower bound."""
    as_of: datetime | None = None
    """When the counting began, if it took too long to be done for this answer."""

    def __add__(self, other: Count) -> Count:
        is_exact = self.exact and other.exact
        return Count(self.value + other.value, is_exact, self.as_of or other.as_of)


@dataclass(frozen=True, slots=True)
class QueueSurvey:
    name: str
    counts: dict[JobState, Count]
    """For the unfinished states."""
    oldest_ready_age: timedelta | None
    """Of the jobs that were looked at, so a lower bound if the ready count is not exact."""
    paused: bool

    @property
    def backlog(self) -> Count:
        return sum((self.counts[state] for state in BACKLOG_STATES), Count())


@dataclass(frozen=True, slots=True)
class Backlogs:
    """How many jobs each queue had that were due and had not ended."""

    at: datetime
    jobs: dict[str, int]


@dataclass(frozen=True, slots=True)
class FairKey:
    queue: str
    key: str
    waiting: Count
    """Ready and blocked jobs."""
    job_id: int
    """One of them."""


@dataclass(frozen=True, slots=True)
class GateKey:
    """One key of a limit or a rate."""

    key: str
    gate: str
    size: int
    period: float | None
    """Seconds, for a rate."""
    used: int
    waiting: Count
    job_id: int | None
    """The next waiter, or else a holder."""


@dataclass(frozen=True, slots=True)
class FailureGroup:
    task: str
    error_type: str
    count: Count
    messages_differ: bool
    newest_job_id: int
    last_failed_at: datetime


@dataclass(frozen=True, slots=True)
class JobSummary:
    """A job without its bulky parts."""

    id: int
    state: JobState
    task: str
    queue: str
    arguments: dict[str, Any] | None
    """None if they are large."""
    attempts: int
    earlier_attempts: int
    """Those from before it was last retried by hand."""
    last_error: str | None
    enqueued_at: datetime
    scheduled_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    process_id: int | None
    other_values: list[Any] = field(default_factory=list, repr=False)
    """Its context and the small values of twenty steps, whose secrets its error may repeat."""


@dataclass(frozen=True, slots=True)
class ActionInfo:
    """Something that was done to a job by hand."""

    action: str
    actor: str | None
    via: str | None
    at: datetime
    detail: str | None = None
    """The step that a retry began from, or the name of a signal."""

    def __str__(self) -> str:
        about = f"{' from the step' if self.action == 'retry' else ''} {self.detail!r}"
        deed = _DEEDS[self.action] + (about if self.detail else "")
        by = f" by {self.actor}" if self.actor else ""
        return deed + by + (f" ({self.via})" if self.via else "")


@dataclass(frozen=True, slots=True)
class Matches:
    ids: list[int]
    """Newest first."""
    before: int | None
    """Where to go on. None if nothing older is left to look at."""


@dataclass(frozen=True, slots=True)
class Obstacle:
    """The limit or rate that a job is blocked by."""

    key: str
    size: int
    period: float | None
    """Seconds, for a rate."""
    held: int
    holder_ids: list[int]
    """The first ten."""
    next_slot_at: datetime | None
    ahead: Count
    """Jobs that get a slot first. A lower bound if it is not exact."""


@dataclass(frozen=True, slots=True)
class Chunk:
    """The next one of the jobs that a blocked job may run with."""

    size: int
    members: int
    due_at: datetime
    """When it starts however small it is."""
    leader_id: int | None
    """The job that is on its way to a worker for all of them."""


@dataclass(frozen=True, slots=True)
class Wait:
    paused: bool
    awaits_known_task: bool
    """Whether it is ready and workers are running, but none of them has its task's code."""
    obstacle: Obstacle | None
    chunk: Chunk | None
    steps: list[str]
    """Those that it is suspended for."""
    is_cancelled: bool
    """Whether a dispatcher has yet to apply a cancellation."""


@dataclass(frozen=True, slots=True)
class Terms:
    """Those of a job's options that `JobInfo` leaves out."""

    expires_after: timedelta | None
    expires_at: datetime | None
    """These two are None once it has started."""
    on_failure: str | None
    """The task of its failure handler."""


@dataclass(frozen=True, slots=True)
class Period:
    start: datetime
    started: int
    finished: int
    errored: int
    """Runs that raised an error, or whose process died."""
    seconds_waited: float
    """The total over the jobs that started."""
    settled: int
    """Runs that ended in any way."""
    backlog: int | None
    """At its start, if a dispatcher took a sample. None for a task."""


@dataclass(frozen=True, slots=True)
class TaskSurvey:
    name: str
    finished: int
    errored: int
    run_times: Histogram
    waits: Histogram

    @property
    def failure_rate(self) -> float | None:
        runs = self.finished + self.errored
        return self.errored / runs if runs else None
