"""Makes a schedule from what `jobs.recurring` and `jobs.admin.schedule` are given."""

from datetime import tzinfo
from typing import Any

from aioqueue import _checks
from aioqueue._declarations import Schedule
from aioqueue._timing import Timing
from aioqueue.errors import ConfigError
from aioqueue.task import Call


def parse_schedule(
    key: str, schedule: str | _checks.Duration, call: Call[Any], timezone: str | tzinfo, missed: str
) -> Schedule:
    key = _checks.name("A schedule's key", key)
    if not isinstance(call, Call) or call.task._conn is not None or "at" in call.task._time:
        raise ConfigError(f"Schedule {key!r} needs task.prepare(...), without conn or at")
    try:
        return Schedule(key, Timing.parse(schedule, timezone, missed), call._job)
    except ConfigError as error:
        raise ConfigError(f"Schedule {key!r}: {error}") from None
