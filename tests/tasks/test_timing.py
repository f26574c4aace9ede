from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from aioqueue import ConfigError
from aioqueue._tasks.timing import MOST_MISSED_TICKS, Timing


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("schedule", "zone", "start", "expected"),
    [
        (" @Daily ", "UTC", "2030-01-01 10:00", ["2030-01-02 00:00", "2030-01-03 00:00"]),
        (
            "*/20  * * * * *",
            "utc",
            "2030-01-01 10:00",
            ["2030-01-01 10:00:20", "2030-01-01 10:00:40"],
        ),
        ("0 9 * * MON", ZoneInfo("Asia/Tokyo"), "2030-01-01 00:00", ["2030-01-07 00:00"]),
        ("0 9 * * sat-Sun", "UTC", "2030-01-05 10:00", ["2030-01-06 09:00", "2030-01-12 09:00"]),
        ("0 9 * * 6-0,2", "UTC", "2030-01-05 10:00", ["2030-01-06 09:00", "2030-01-08 09:00"]),
        ("0 9 * * SUN-SUN", "UTC", "2030-01-05 10:00", ["2030-01-06 09:00", "2030-01-13 09:00"]),
        (timedelta(hours=6), "UTC", "2030-01-01 10:07", ["2030-01-01 16:07", "2030-01-01 22:07"]),
        # The hour that is skipped, then the hour that is repeated, also from inside it.
        (
            "30 2 * * *",
            "europe/paris",
            "2030-03-30 12:00",
            ["2030-03-31 01:00", "2030-04-01 00:30"],
        ),
        (
            "30 2 * * *",
            "Europe/Paris",
            "2030-10-26 12:00",
            ["2030-10-27 00:30", "2030-10-28 01:30"],
        ),
        ("5 30 2 * * *", "Europe/Paris", "2030-03-30 12:00", ["2030-03-31 01:00:05"]),
        (
            "5,10 30 2 * * *",
            "Europe/Paris",
            "2030-10-26 12:00",
            ["2030-10-27 00:30:05", "2030-10-27 00:30:10", "2030-10-28 01:30:05"],
        ),
        ("30 2 * * *", "Europe/Paris", "2030-10-27 01:10", ["2030-10-28 01:30"]),
        (
            "30 * * * *",
            "Europe/Paris",
            "2030-10-27 00:00",
            ["2030-10-27 00:30", "2030-10-27 01:30"],
        ),
    ],
)
def test_ticks(schedule, zone, start, expected):
    timing, tick = Timing.parse(schedule, zone, "latest"), utc(start)
    assert [(tick := timing.tick_after(tick)) for _ in expected] == list(map(utc, expected))


@pytest.mark.parametrize("schedule", ["0 * * * *", 3600])
@pytest.mark.parametrize(
    ("missed", "hours"), [("latest", [12]), ("skip", []), ("all", [10, 11, 12])]
)
def test_missed_ticks(schedule, missed, hours):
    now = utc("2030-01-01 12:30")
    ticks, upcoming = Timing.parse(schedule, "UTC", missed).plan(utc("2030-01-01 10:00"), now, now)
    assert ([tick.hour for tick in ticks], upcoming) == (hours, utc("2030-01-01 13:00"))


def test_catching_up_on_years_of_seconds_is_bounded():
    now = utc("2030-01-01 00:00")
    ticks, _ = Timing.parse("* * * * * *", "UTC", "all").plan(utc("2020-01-01 00:00"), now, now)
    assert ticks == [now - timedelta(seconds=n) for n in reversed(range(MOST_MISSED_TICKS))]


def test_ticks_that_are_only_late_are_not_missed():
    due = utc("2030-01-01 00:00")
    timing = Timing.parse(1, "UTC", "skip")
    ticks, _ = timing.plan(due, due + timedelta(seconds=2.5), due - timedelta(hours=1))
    assert [tick.second for tick in ticks] == [0, 1, 2]


@pytest.mark.parametrize(
    ("schedule", "zone", "missed", "cause"),
    [
        ("61 * * * *", "UTC", "latest", "minute"),
        ("every day", "UTC", "latest", "cron expression"),
        ("0 0 30 2 *", "UTC", "latest", "cron expression"),
        ("*/90 * * * *", "UTC", "latest", "passes 60"),
        ("0 0 */36 * * *", "UTC", "latest", "passes 24"),
        (0, "UTC", "latest", "at least"),
        ("@daily", "PST", "latest", r"as Asia/Tokyo is\.$"),
        ("@daily", "GMT+2", "latest", r"as Asia/Tokyo is\.$"),
        ("@daily", "Europe/Pariss", "latest", "Did you mean 'Europe/Paris'"),
        ("@daily", "UTC", "some", "latest, skip, all"),
    ],
)
def test_bad_timings(schedule, zone, missed, cause):
    with pytest.raises(ConfigError, match=cause):
        Timing.parse(schedule, zone, missed)
