"""Whether a queue is catching up."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from aioqueue._core import formats
from aioqueue._core.records import JobState
from aioqueue._core.survey_records import Backlogs, QueueSurvey
from aioqueue.dashboard.visit import Visit


@dataclass(frozen=True)
class Trends:
    earlier: Backlogs | None
    now: datetime

    @classmethod
    async def of(cls, visit: Visit, queues: Sequence[QueueSurvey]) -> Trends:
        counted_at = (queues[0].backlog.as_of if queues else None) or visit.now
        return cls(await visit.jobs.admin.survey.backlogs(counted_at), counted_at)

    def in_words(self, queue: QueueSurvey) -> str | None:
        """None if nothing waits, or there is no telling."""
        backlog = queue.backlog
        is_waiting = backlog.value > queue.counts[JobState.CLAIMED].value
        if not (self.earlier and backlog.exact and is_waiting):
            return None
        seconds = (self.now - self.earlier.at).total_seconds()
        growth = (backlog.value - self.earlier.jobs.get(queue.name, 0)) / seconds
        if growth < 0:
            left = max(backlog.value / -growth, 1)
            return f"Drains in about {formats.duration(left, units=1 if left < 3600 else 2)}"
        return f"Growing by {max(60 * growth, 1):,.0f} a minute" if growth else "Not shrinking"
