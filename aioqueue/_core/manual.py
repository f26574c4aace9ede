"""What goes with an action that a person takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from aioqueue._core.records import JobState


@dataclass(frozen=True, slots=True)
class Actor:
    name: str | None = None
    via: str | None = None
    """Such as "dashboard"."""


@dataclass(frozen=True, slots=True)
class Seen:
    """What the person saw, and so what the action has to stay within."""

    states: Sequence[JobState] = tuple(JobState)
    at: datetime | None = None
    """A job that has been enqueued, has failed, fallen due or been acted on since is left alone."""
    count: int | None = None


@dataclass(frozen=True, slots=True)
class Effect:
    changed: int = 0
    still_running: int = 0
    """Those of the changed jobs that have only been asked to stop."""

    def __add__(self, other: Effect) -> Effect:
        return Effect(self.changed + other.changed, self.still_running + other.still_running)


@dataclass(frozen=True, slots=True)
class Deed:
    action: str
    seen: Seen = Seen()
    actor: Actor = Actor()
    from_step: str | None = None


@dataclass(frozen=True, slots=True)
class Recipient:
    """The wait that a signal is for: that of a job, or else the oldest on a key."""

    key: str | None = None
    job_id: int | None = None
    step: str | None = None
    seen_at: datetime | None = None
    """A wait that has begun since is left alone."""


ANYONE = Actor()
ANYTHING = Seen()
