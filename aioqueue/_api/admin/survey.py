"""Reads that stay cheap however many jobs are stored: `jobs.admin.survey`."""

from collections.abc import AsyncIterator, Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, Unpack

from aioqueue._api.admin.census_taker import CensusTaker
from aioqueue._api.filters import Filter, read_filter
from aioqueue._api.search import Search
from aioqueue._core import checks
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ConfigError
from aioqueue._core.family import Family
from aioqueue._core.records import BatchInfo, JobState, ScheduleInfo
from aioqueue._core.survey_records import (
    ActionInfo,
    Backlogs,
    FailureGroup,
    FairKey,
    GateKey,
    JobSummary,
    Matches,
    Period,
    QueueSurvey,
    TaskSurvey,
    Terms,
    Wait,
)
from aioqueue._store import activity, census, counts, families, schedules, summaries
from aioqueue._store.census import Census, Subject
from aioqueue._store.connection.database import Database

_WINDOWS = (2000, 8000)
_LARGEST_PAGE = 10_000


class Survey:
    """Where the exact answer would take long, these give a bound or an older answer, and say so."""

    def __init__(self, database: Callable[[], Database]) -> None:
        self._database = database
        self._takers: dict[str, CensusTaker] = {}

    async def now(self) -> datetime:
        """By the database's clock, like every time in the records."""
        return await schedules.now(self._database())

    async def queues(self) -> list[QueueSurvey]:
        """The queues that are paused or have unfinished jobs, by name."""
        return await counts.queues(self._database(), await self._census(census.QUEUES))

    async def failures(self) -> list[FailureGroup]:
        """Failed jobs by task and type of error, the largest group first."""
        return counts.failures(await self._census(census.FAILURES))

    async def fair_keys(self) -> list[FairKey]:
        """The fifty that have the most waiting jobs."""
        return counts.fair_keys(await self._census(census.FAIR_KEYS))

    async def gate_keys(self) -> list[GateKey]:
        """Fifty keys of limits and rates: those with the most waiters, and then the fullest."""
        return await counts.gate_keys(self._database(), await self._census(census.WAITERS))

    async def activity(
        self, step: Duration, steps: int, *, task: str | None = None, queue: str | None = None
    ) -> list[Period]:
        """Totals for the last `steps` periods, oldest first. The last one is still under way."""
        if task is not None and queue is not None:
            raise ConfigError("Activity is kept for a task or for a queue, not for both")
        subject = activity.ALL
        if task is not None:
            subject = "task", checks.name("task", task)
        elif queue is not None:
            subject = "queue", checks.queue_name(queue)
        return await activity.periods(self._database(), subject, *_periods(step, steps))

    async def tasks(
        self, step: Duration, steps: int, *, name: str | None = None
    ) -> list[TaskSurvey]:
        """Those that ran in those periods, the busiest first. Only a named one has durations."""
        length, steps = _periods(step, steps)
        if length not in activity.LENGTHS:
            raise ConfigError("step must be a minute, half an hour or three hours")
        name = None if name is None else checks.name("name", name)
        return await activity.tasks(self._database(), length, steps, name)

    async def backlogs(self, before: datetime) -> Backlogs | None:
        """The sample that is best for telling the trend up to that moment, if there is one."""
        return await activity.backlogs(self._database(), checks.moment("before", before))

    async def search(
        self,
        *,
        limit: int = 50,
        before: int | None = None,
        masked: bool = False,
        next_due_first: bool = False,
        **filter: Unpack[Filter],
    ) -> Matches:
        """Looks at no more than 10,000 jobs, so it may find few or none and yet not be done.

        With `masked`, `where` does not see secrets. `next_due_first` orders scheduled jobs so.
        """
        criteria = read_filter(filter)
        has_ended = criteria.finished_since or criteria.finished_until
        by_due_time = next_due_first and criteria.state is JobState.SCHEDULED and not has_ended
        search = Search(self._database(), criteria, masked, by_due_time, not by_due_time)
        found: list[int] = []
        size = _page_size("limit", limit) + 1
        async for matches in search.batches(_cursor(before), size, _WINDOWS):
            found, before = found + matches.ids, matches.before
            if len(found) > limit:
                return Matches(found[:limit], before=found[limit - 1])
        return Matches(found, before)

    def scan(
        self, *, before: int | None = None, masked: bool = False, **filter: Unpack[Filter]
    ) -> AsyncIterator[Matches]:
        """Like `search`, but goes on to the end, in batches that may be empty."""
        search = Search(self._database(), read_filter(filter), masked, skips_by_time=True)
        return search.batches(_cursor(before))

    async def jobs(self, ids: Sequence[int]) -> list[JobSummary]:
        """In the order given, without those that have been cleared."""
        return await summaries.jobs(self._database(), [checks.row_id(each) for each in ids])

    async def actions(self, job_id: int, *, limit: int = 50) -> list[ActionInfo]:
        """What has been done to a job by hand, newest first."""
        limit = _page_size("limit", limit)
        return await summaries.actions(self._database(), checks.row_id(job_id), limit)

    async def longest_running(self, process_ids: Sequence[int], limit: int) -> list[JobSummary]:
        """Up to `limit` jobs of each process."""
        listed = [checks.row_id(each) for each in process_ids]
        ids = await summaries.oldest_claims(self._database(), listed, _page_size("limit", limit))
        return [job for job in await self.jobs(ids) if job.state == "claimed"]

    async def wait(self, job_id: int) -> Wait | None:
        """What holds a job up. None if there is no such job."""
        return await summaries.wait(self._database(), checks.row_id(job_id))

    async def terms(self, job_id: int) -> Terms | None:
        """A job's expiry, and the failure handler of its call. None if there is no such job."""
        return await summaries.terms(self._database(), checks.row_id(job_id))

    async def family(self, job_id: int) -> Family:
        """A job's parent, children and dependencies: counted up to 100,000, and a few named."""
        return await families.family(self._database(), checks.row_id(job_id))

    async def step_values(self, job_id: int, names: Sequence[str]) -> dict[str, Any]:
        """What these steps have saved, as stored. A note stands in for a large value."""
        return await summaries.step_values(self._database(), checks.row_id(job_id), names)

    async def batches(self, *, limit: int = 50, before: int | None = None) -> list[BatchInfo]:
        """Newest first. For the next page, pass the last id as `before`."""
        return await summaries.batches(
            self._database(), _cursor(before), _page_size("limit", limit)
        )

    async def schedules(
        self, *, containing: str = "", after: str = "", limit: int = 50
    ) -> list[ScheduleInfo]:
        """Recurring tasks with `containing` in their key or task, in the order of their keys."""
        after = after and checks.name("after", after)
        containing = containing and checks.name("The text to look for", containing)
        limit = _page_size("limit", limit)
        return await schedules.listed(self._database(), after, limit, containing)

    async def _census(self, subject: Subject) -> Census:
        database, taker = self._database(), self._takers.get(subject.query)
        if taker is None or taker.database is not database:
            taker = self._takers[subject.query] = CensusTaker(database, subject)
        return await taker.latest()


def _periods(step: Duration, steps: int) -> tuple[timedelta, int]:
    length = timedelta(seconds=checks.seconds("step", step, positive=True))
    return length, _page_size("steps", steps)


def _cursor(before: int | None) -> int | None:
    return None if before is None else checks.row_id(before)


def _page_size(what: str, value: int) -> int:
    return checks.integer(what, value, 1, _LARGEST_PAGE)
