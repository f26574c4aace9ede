"""When a recurring task ticks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from aioqueue._core import checks
from aioqueue._core.errors import ConfigError

MOST_MISSED_TICKS = 1000

_SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_SPANS_FROM_LAST = (7, 12, 31, 24, 60, 60)
_CLOSING_SUNDAY = re.compile(r"(?i)\b([1-6]|mon|tue|wed|thu|fri|sat)-(?:sun|0)\b(?=\S*$)")
"""As in SAT-SUN. cronsim reads Sunday as 0, which makes such a range run backwards."""


@dataclass(frozen=True)
class Timing:
    """A cron expression in a time zone, or an interval in seconds."""

    schedule: str | float
    timezone: str
    missed: str

    @classmethod
    def parse(cls, schedule: str | checks.Duration, timezone: str | tzinfo, missed: str) -> Timing:
        missed = checks.choice("missed", missed, ("latest", "skip", "all"))
        zone = _zone_name(str(timezone).strip())
        if not isinstance(schedule, str):
            interval = checks.seconds("A schedule's interval", schedule)
            if interval < 0.1:
                raise ConfigError("A schedule's interval must be at least 0.1 seconds")
            return cls(interval, zone, missed)
        expression = _CLOSING_SUNDAY.sub(r"\1-7", " ".join(schedule.split()))
        timing = cls(_SHORTHANDS.get(expression.lower(), expression), zone, missed)
        try:
            timing.tick_after(datetime.now(UTC))
            _check_steps(expression)
        except (CronSimError, StopIteration) as error:
            reason = str(error) or "it never ticks"
            raise ConfigError(f"{schedule!r} is not a usable cron expression: {reason}") from None
        return timing

    def tick_after(self, moment: datetime) -> datetime:
        return next(self._ticks_after(moment, origin=moment))

    def plan(
        self, due_at: datetime, now: datetime, missed_before: datetime
    ) -> tuple[list[datetime], datetime]:
        """The ticks to enqueue now that the one at `due_at` has come, and the next to wait for."""
        upcoming = self._ticks_after(max(due_at, missed_before), origin=due_at)
        ticks = [due_at] if due_at > missed_before else self._missed(due_at, missed_before)
        while (tick := next(upcoming)) <= now:
            ticks.append(tick)
        return ticks, tick

    def _missed(self, first: datetime, until: datetime) -> list[datetime]:
        wanted = {"skip": 0, "latest": 1, "all": MOST_MISSED_TICKS}[self.missed]
        # Searches back in growing steps, since an outage can span millions of ticks.
        reach = timedelta(seconds=1)
        while wanted:
            start = max(first, until - reach)
            later = self._ticks_after(start, origin=first)
            ticks = list(takewhile(lambda tick: tick <= until, later))
            if start == first or len(ticks) >= wanted:
                return [first, *ticks][-wanted:]
            reach *= 4
        return []

    def _ticks_after(self, moment: datetime, origin: datetime) -> Iterator[datetime]:
        if isinstance(self.schedule, str):
            # cronsim follows the clock's changes only for five fields, so seconds are added here.
            seconds = sorted(CronSim(self.schedule, moment).seconds)
            start = (moment - timedelta(minutes=1)).astimezone(ZoneInfo(self.timezone))
            for minute in CronSim(" ".join(self.schedule.split()[-5:]), start):
                for second in seconds:
                    if (tick := minute.astimezone(UTC) + timedelta(seconds=second)) > moment:
                        yield tick
        else:
            interval = timedelta(seconds=self.schedule)
            tick = moment - (moment - origin) % interval
            while True:
                yield (tick := tick + interval)


def _check_steps(expression: str) -> None:
    """Cron would take `*/90` minutes for every hour."""
    for field, span in zip(reversed(expression.split()), _SPANS_FROM_LAST, strict=False):
        if any(int(step) > span for step in re.findall(r"/(\d+)", field)):
            raise CronSimError(f"the step in {field} passes {span}. Give a timedelta instead.")


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _zone_name(name: str) -> str:
    if name == "UTC":
        return name
    if name.lower() not in _zone_names():
        # Only places: the name nearest to PST is MST.
        places = [zone for zone in _zone_names().values() if re.match("(?!Etc/).+/", zone)]
        hint = checks.suggestion(name, places)
        raise ConfigError(f"{name!r} is not a time zone's name, as Asia/Tokyo is.{hint}")
    return _zone_names()[name.lower()]
