"""Lays out the overview's bar charts. The template draws them as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from aioqueue._core.survey_records import Period
from aioqueue.dashboard import formats


@dataclass(frozen=True)
class Span:
    title: str
    step: timedelta
    steps: int
    time_format: str


SPANS = {
    "1h": Span("1 hour", timedelta(minutes=1), 60, "%H:%M"),
    "24h": Span("24 hours", timedelta(minutes=30), 48, "%H:%M"),
    "7d": Span("7 days", timedelta(hours=3), 56, "%a %H:%M"),
}


@dataclass(frozen=True)
class Bar:
    percent: float
    time: str
    value: str


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    headline: str
    caption: str
    top: str
    bars: list[Bar]


def of_activity(periods: Sequence[Period], span: Span) -> list[Chart]:
    times = [period.start.strftime(span.time_format) for period in periods]

    def scaled(values: list[float], show: Callable[[float], str]) -> tuple[str, list[Bar]]:
        top = _round_up(max(values))
        return show(top), [
            # However small, a value must look different from none.
            Bar(max(100 * value / top, 1.5) if value else 0, time, show(value))
            for time, value in zip(times, values, strict=True)
        ]

    finished: list[float] = [period.finished for period in periods]
    errored: list[float] = [period.errored for period in periods]
    waits = [_mean_wait([period]) for period in periods]
    total_finished, total_errored = formats.amount(sum(finished)), formats.amount(sum(errored))
    mean_wait = formats.duration(_mean_wait(periods))
    return [
        Chart(
            "finished",
            "Throughput",
            total_finished,
            "jobs finished",
            *scaled(finished, formats.amount),
        ),
        Chart(
            "failed",
            "Failures",
            total_errored,
            "runs raised an error",
            *scaled(errored, formats.amount),
        ),
        Chart(
            "ready",
            "Waiting time",
            mean_wait,
            "from ready to start, on average",
            *scaled(waits, formats.duration),
        ),
    ]


def _mean_wait(periods: Sequence[Period]) -> float:
    started = sum(period.started for period in periods)
    return sum(period.seconds_waited for period in periods) / started if started else 0


def _round_up(highest: float) -> float:
    if highest <= 0:
        return 1
    magnitude = 10.0 ** math.floor(math.log10(highest))
    return math.ceil(highest / magnitude) * magnitude
