"""Counts that are exact up to a point, and estimated from a sample of a table's pages past it."""

from collections import Counter
from datetime import timedelta

from aioqueue._store.database import Database
from aioqueue.records import JobState
from aioqueue.survey_records import Count, FailureGroup, QueueSurvey

_MOST_COUNTED = 20_000
_PAGES_SAMPLED = 200
_MOST_PROBED = 10
_SAMPLED_STATES = (JobState.READY, JobState.SCHEDULED, JobState.BLOCKED, JobState.FAILED)
_STATES = (*_SAMPLED_STATES, JobState.CLAIMED)


async def queues(database: Database) -> list[QueueSurvey]:
    rows = await database.fetch("count_queue_fronts", _MOST_COUNTED + 1)
    totals: Counter[str] = Counter()
    for state, _, jobs, _ in rows:
        totals[state] += jobs
    overflowing = {state for state in _SAMPLED_STATES if totals[state] > _MOST_COUNTED}

    estimated, small_queues = set(), set()
    if overflowing:
        percents = await _percents_to_sample(database)
        wanted = [percents[state] if state in overflowing else 0 for state in _SAMPLED_STATES]
        rows += await database.fetch("sample_queues", *wanted)
        estimated = {state for state in overflowing if percents[state] < 100}
    if JobState.READY in estimated:
        # A sample would miss a short queue beside a long one.
        probes = await database.fetch("probe_ready_queues", _MOST_PROBED)
        small_queues = {queue for _, queue, jobs, _ in probes if jobs < _MOST_PROBED}
        rows = [row for row in rows if row[0] != "ready" or row[1] not in small_queues] + probes

    counts: dict[tuple[str, str], int] = {}
    ages: dict[str, timedelta] = {}
    for state, queue, jobs, age in rows:
        counts[queue, state] = max(jobs, counts.get((queue, state), 0))
        if age is not None:
            ages[queue] = max(age, ages.get(queue, age))

    def count(queue: str, state: JobState) -> Count:
        jobs = counts.get((queue, state), 0)
        was_probed = state is JobState.READY and (jobs == 0 or queue in small_queues)
        return Count(jobs, exact=state not in estimated or was_probed)

    return [
        QueueSurvey(
            name=queue,
            counts={state: count(queue, state) for state in _STATES},
            oldest_ready_age=ages.get(queue),
            paused=(queue, "paused") in counts,
        )
        for queue in sorted({queue for queue, _ in counts})
    ]


async def failures(database: Database) -> list[FailureGroup]:
    percents = await _percents_to_sample(database)
    rows = await database.fetch("group_failures", _MOST_COUNTED, percents[JobState.FAILED])
    return [
        FailureGroup(task, error_type, Count(jobs, exact), *details)
        for task, error_type, jobs, exact, *details in rows
    ]


async def _percents_to_sample(database: Database) -> dict[str, float]:
    [pages] = await database.fetch("measure_tables")
    return {
        state: 100 * _PAGES_SAMPLED / max(size, _PAGES_SAMPLED) for state, size in pages.items()
    }
