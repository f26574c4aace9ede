"""Lays out bar charts. The template draws them as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from aioqueue._core import formats
from aioqueue._core.survey_records import Count, Period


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
    rival_percent: float | None = None
    """Of a second series, which is drawn as a line across the bar."""


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    headline: str
    caption: str
    top: str
    bars: list[Bar]


def of_activity(periods: Sequence[Period], span: Span) -> list[Chart]:
    finished = [period.finished for period in periods]
    errored = [period.errored for period in periods]
    waits = [_mean_wait([period]) for period in periods]
    times = _times(periods, span)
    return [
        Chart(
            "finished",
            "Throughput",
            formats.amount(sum(finished)),
            "jobs finished",
            *_scaled(times, finished, formats.amount),
        ),
        Chart(
            "failed",
            "Failures",
            formats.amount(sum(errored)),
            "runs raised an error or crashed",
            *_scaled(times, errored, formats.amount),
        ),
        Chart(
            "ready",
            "Waiting time",
            formats.duration(_mean_wait(periods)),
            "from ready to start, on average",
            *_scaled(times, waits, formats.duration),
        ),
    ]


def of_backlog(periods: Sequence[Period], span: Span, backlog: Count) -> list[Chart]:
    """Nothing counts arrivals, which enqueues would pay for. They follow from the other two."""
    times = _times(periods, span)
    at_ends = [
        *(period.backlog for period in periods[1:]),
        backlog.value if backlog.exact else None,
    ]
    arrivals = [
        None
        if period.backlog is None or end is None
        else max(0, end - period.backlog + period.settled)
        for period, end in zip(periods, at_ends, strict=True)
    ]
    completions = [period.settled for period in periods]
    both = [pair for pair in zip(arrivals, completions, strict=True) if pair[0] is not None]
    arrived, completed = sum(each or 0 for each, _ in both), sum(each for _, each in both)
    top = _round_up(max(each or 0 for each in (*arrivals, *completions)))
    bars = [
        Bar(
            _percent(came, top),
            time,
            f"{_shown(came, formats.amount)} in, {went:,} out",
            _percent(went, top),
        )
        for time, came, went in zip(times, arrivals, completions, strict=True)
    ]
    return [
        Chart(
            "blocked",
            "Backlog",
            formats.amount(backlog),
            "jobs ready, blocked or running",
            *_scaled(times, at_ends, formats.amount),
        ),
        Chart(
            "claimed",
            "Arrivals against completions",
            f"{arrived:,} in, {completed:,} out" if both else "No sample yet",
            "bars are jobs that fell due, and lines are runs that ended",
            formats.amount(top),
            bars,
        ),
    ]


def _times(periods: Sequence[Period], span: Span) -> list[str]:
    return [period.start.strftime(span.time_format) for period in periods]


def _scaled(
    times: list[str], values: Sequence[float | None], show: Callable[[float], str]
) -> tuple[str, list[Bar]]:
    top = _round_up(max(value or 0 for value in values))
    return show(top), [
        Bar(_percent(value, top), time, _shown(value, show))
        for time, value in zip(times, values, strict=True)
    ]


def _percent(value: float | None, top: float) -> float:
    """However small, a value must look different from none."""
    return max(100 * value / top, 1.5) if value else 0


def _shown(value: float | None, show: Callable[[float], str]) -> str:
    return "unknown" if value is None else show(value)


def _mean_wait(periods: Sequence[Period]) -> float:
    started = sum(period.started for period in periods)
    return sum(period.seconds_waited for period in periods) / started if started else 0


def _round_up(highest: float) -> float:
    if highest <= 0:
        return 1
    magnitude = 10.0 ** math.floor(math.log10(highest))
    return math.ceil(highest / magnitude) * magnitude
