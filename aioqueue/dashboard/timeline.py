"""Places a job's steps on one axis of time."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from aioqueue._api.admin.reasons import step_status
from aioqueue._api.admin.report import Report, Step

_THINNEST = 0.8


@dataclass(frozen=True)
class Bar:
    step: Step
    status: str
    length: timedelta
    tone: str
    left: float
    width: float
    """These two are percentages of the axis."""


@dataclass(frozen=True)
class Timeline:
    start: datetime
    end: datetime
    bars: list[Bar]

    @classmethod
    def of(cls, report: Report) -> Timeline | None:
        if not report.steps:
            return None
        # A step that was still waiting when its job ended goes no further than that.
        latest = report.job.finished_at or report.now
        ends = [step.info.saved_at or latest for step in report.steps]
        start, end = report.steps[0].info.started_at, max(ends)
        whole = max(end - start, timedelta(microseconds=1))
        bars = []
        for step, ended in zip(report.steps, ends, strict=True):
            length = ended - step.info.started_at
            width = max(_THINNEST, 100 * (length / whole))
            left = min(100 * ((step.info.started_at - start) / whole), 100 - width)
            status = step_status(step, report.job)
            bars.append(Bar(step, status, length, _tone(step), round(left, 2), round(width, 2)))
        return cls(start, end, bars)


def _tone(step: Step) -> str:
    """The state whose colour it has."""
    if step.info.saved_at is None:
        return "blocked"
    return "suspended" if step.info.kind in ("sleep", "wait", "children") else "finished"
