from datetime import UTC, datetime, timedelta

import pytest

from aioqueue._core import formats
from aioqueue._core.survey_records import Count


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-1, "0 ms"), (0.025, "25 ms"), (2.54, "2.5 s"), (75, "1 min 15 s"), (3605, "1 h")],
)
def test_durations(seconds, text):
    assert formats.duration(seconds) == text


@pytest.mark.parametrize(
    ("count", "text"),
    [
        (0, "0"),
        (1200, "1,200"),
        (0.5, "0.5"),
        (Count(1234), "1,234"),
        (Count(1234, False), "≥1,234"),
    ],
)
def test_amounts(count, text):
    assert formats.amount(count) == text


@pytest.mark.parametrize(
    ("hours", "text"), [(46, "in 1 d 22 h"), (-1.9, "1 h 54 min ago"), (0.51, "in 30 min")]
)
def test_a_distant_time_keeps_its_second_unit(hours, text):
    now = datetime.now(UTC)
    assert formats.relative_to(now + timedelta(hours=hours), now) == text
