"""What a census comes to: queues, groups of failures, fair keys, and limits and rates."""

import heapq

from aioqueue._core.records import UNFINISHED_STATES, JobState, QueueStats
from aioqueue._core.survey_records import FailureGroup, FairKey, GateKey, QueueSurvey
from aioqueue._store.census import QUEUES, Census, Group
from aioqueue._store.connection.database import Database

_MOST_KEYS = 50
_MOST_SEMAPHORES_COMPARED = 20_000


async def queues(database: Database, census: Census) -> list[QueueSurvey]:
    paused = {row[0] for row in await database.fetch("list_pauses")}

    def survey(queue: str) -> QueueSurvey:
        ready = census.groups.get((queue, JobState.READY), ())
        oldest_at = min((row["oldest_at"] for row in ready), default=None)
        age = oldest_at and max(census.began_at, oldest_at) - oldest_at
        counts = {state: census.count((queue, state), state) for state in UNFINISHED_STATES}
        return QueueSurvey(queue, counts, age, queue in paused)

    return [survey(queue) for queue in sorted(paused.union(queue for queue, _ in census.groups))]


async def stats(database: Database) -> list[QueueStats]:
    census = await Census.begin(database, QUEUES)
    await census.take_whole()
    return [
        QueueStats(
            queue.name,
            **{state.value: count.value for state, count in queue.counts.items()},
            oldest_ready_age=queue.oldest_ready_age,
            paused=queue.paused,
        )
        for queue in await queues(database, census)
    ]


def failures(census: Census) -> list[FailureGroup]:
    groups = [
        FailureGroup(
            *group,
            count=census.count(group),
            messages_differ=any(
                {row["lowest_hash"], row["highest_hash"]} != {rows[0]["lowest_hash"]}
                for row in rows
            ),
            newest_job_id=max(row["newest_id"] for row in rows),
            last_failed_at=max(row["last_at"] for row in rows),
        )
        for group, rows in census.groups.items()
    ]
    return sorted(groups, key=lambda group: (group.count.value, group.newest_job_id), reverse=True)


def fair_keys(census: Census) -> list[FairKey]:
    return [
        FairKey(*group, census.count(group), max(row["newest_id"] for row in census.groups[group]))
        for group in _largest(census)
    ]


async def gate_keys(database: Database, census: Census) -> list[GateKey]:
    longest = [key for _, key in _largest(census)]
    rows = await database.fetch(
        "describe_gate_keys", longest, _MOST_KEYS, _MOST_SEMAPHORES_COMPARED
    )
    keys = [GateKey(**row, waiting=census.count((row["gate"], row["key"]))) for row in rows]
    return heapq.nlargest(_MOST_KEYS, keys, lambda key: (key.waiting.value, key.used / key.size))


def _largest(census: Census) -> list[Group]:
    return heapq.nlargest(_MOST_KEYS, census.groups, lambda group: census.count(group).value)
