import pytest

from aioqueue._core.survey_records import Count
from aioqueue.dashboard import formats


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
        (Count(1234, False), "≈1,200"),
    ],
)
def test_amounts(count, text):
    assert formats.amount(count) == text
