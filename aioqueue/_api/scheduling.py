"""Makes a schedule from what `jobs.recurring` and `jobs.admin.schedule` are given."""

from datetime import tzinfo
from typing import Any

from aioqueue._api.task import Call
from aioqueue._core import checks
from aioqueue._core.errors import ConfigError
from aioqueue._tasks.declarations import Schedule
from aioqueue._tasks.timing import Timing


def parse_schedule(
    key: str, schedule: str | checks.Duration, call: Call[Any], timezone: str | tzinfo, missed: str
) -> Schedule:
    key = checks.name("A schedule's key", key)
    if (
        not isinstance(call, Call)
        or not call.task.template.can_be_stored
        or "due_at" in call.task.template.time
    ):
        raise ConfigError(f"Schedule {key!r} needs task.prepare(...), without conn, after or at")
    try:
        return Schedule(key, Timing.parse(schedule, timezone, missed), call.job)
    except ConfigError as error:
        raise ConfigError(f"Schedule {key!r}: {error}") from None
