"""What `@jobs.on(EventType)` can listen to. A base class stands for all its kinds.

Events are local to the process where they happen. A job's outcome is announced once it has
been committed.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Event:
    """The base of all events."""


@dataclass(frozen=True, slots=True)
class RoleStarted(Event):
    """A role of this process, such as its worker, has started."""

    role: str


@dataclass(frozen=True, slots=True)
class RoleStopped(Event):
    """A role of this process has stopped."""

    role: str


@dataclass(frozen=True, slots=True)
class InternalError(Event):
    """A role or a listener raised. The role is restarted."""

    source: str
    error: BaseException


@dataclass(frozen=True, slots=True)
class LoopStalled(Event):
    """The event loop was blocked. `job_id` and `task` name the culprit, if it was a job."""

    seconds: float
    job_id: int | None
    task: str | None
    stack: str


@dataclass(frozen=True, slots=True)
class ManualAction(Event):
    """Something was changed through `jobs.admin`, the dashboard or the command line."""

    action: str
    """The name of the method of `jobs.admin`, such as "retry"."""
    actor: str | None
    via: str | None
    job_ids: tuple[int, ...]
    """An action on many jobs has an event for each thousand."""
    queue: str | None
    schedule: str | None
    signal: str | None = None


@dataclass(frozen=True, slots=True)
class ChunkStarted(Event):
    """A chunked task is called. Each of its jobs has the usual events as well."""

    task: str
    queue: str
    job_ids: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class JobEvent(Event):
    """Something has happened to a job."""

    job_id: int
    task: str
    queue: str


@dataclass(frozen=True, slots=True)
class JobEnqueued(JobEvent):
    """With `conn=`, the caller's transaction has not committed yet."""


@dataclass(frozen=True, slots=True)
class JobStarted(JobEvent):
    """A run has begun."""

    attempt: int
    waited: float
    """Seconds between becoming ready and being claimed."""


@dataclass(frozen=True, slots=True)
class StepSaved(JobEvent):
    """A job has got past a step for the first time. For `step.once`, the commit is yet to come."""

    name: str
    kind: str
    duration: float
    """The seconds that this run has spent on it."""


@dataclass(frozen=True, slots=True)
class JobSettled(JobEvent):
    """A claim is over, in one of the ways below."""

    attempt: int
    duration: float | None
    """Seconds that the task ran for. None if it did not run in this process."""
    error: BaseException | None
    delay: float | None
    """Seconds until the job is due again, if it will be."""


@dataclass(frozen=True, slots=True)
class JobFinished(JobSettled):
    """Its task returned."""


@dataclass(frozen=True, slots=True)
class JobFailed(JobSettled):
    """It has an error, and no retry left."""


@dataclass(frozen=True, slots=True)
class JobRetried(JobSettled):
    """It has an error, and will run again after `delay`."""


@dataclass(frozen=True, slots=True)
class JobSnoozed(JobSettled):
    """It raised `Snooze`, and will run again after `delay`."""


@dataclass(frozen=True, slots=True)
class JobSuspended(JobSettled):
    """It sleeps, or waits for a signal or for children."""


@dataclass(frozen=True, slots=True)
class JobDiscarded(JobSettled):
    """Its error matched `discard_on`, or it had expired when it was claimed."""


@dataclass(frozen=True, slots=True)
class JobCancelled(JobSettled):
    """It was cancelled while it was claimed."""


@dataclass(frozen=True, slots=True)
class JobReleased(JobSettled):
    """Put back without using an attempt: by a shutdown, or because it may not start yet."""


@dataclass(frozen=True, slots=True)
class JobTaskUnknown(JobSettled):
    """A dead process's job was put back for a worker that has its task's retry rules."""
