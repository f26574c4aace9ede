"""Listing, counting and searching jobs that share rows: runs, claims and finished groups."""

import asyncio
import random
from collections import Counter

import pytest

from aioqueue import AioQueue, Limit, Worker, enqueue, enqueue_many
from aioqueue._api import search
from aioqueue._api.admin import survey
from tests.support.waiting import reaches, until

QUEUES = ("plain", "fair", "mixed")
TERMS = [{}, *({"queue": queue} for queue in QUEUES), {"task": "keyed", "queue": "mixed"}]


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    """So that windows end inside runs, groups and blocks."""
    monkeypatch.setattr(survey, "_WINDOWS", (5, 23, 64))
    monkeypatch.setattr(search, "_WIDEST_WINDOW", 37)


class Backlog:
    """Jobs in stretches of uneven length, and what each of them should be listed as."""

    def __init__(self, dsn, concurrency):
        self.jobs = AioQueue(dsn, workers=[Worker(concurrency=concurrency)])
        self.expected = {}
        self.may_end = asyncio.Event()

        async def work(tenant: int, result: int | None):
            await self.may_end.wait()
            return result

        self._keyless = self.jobs.task(work, name="keyless")
        self._keyed = self.jobs.task(work, name="keyed", fair="{tenant}")

    async def fill(self):
        chance = random.Random(1)
        kinds = [("plain", self._keyless), ("fair", self._keyed)]
        kinds += [("mixed", self._keyless), ("mixed", self._keyed)]
        for number, length in enumerate([130, 9, 1, 70, 2, 63, 64, 1, 20, 3, 65, 12]):
            queue, task = kinds[number % 4]
            variant = task.using(queue=queue, priority=number % 3)
            result = 1 if length < 10 else None
            calls = [variant.prepare(chance.randrange(5), result) for _ in range(length)]
            for job in await enqueue_many(calls):
                self.expected[job.id] = {"state": "ready", "queue": queue, "task": task.name}
        cancelled = [1, 63, 64, 130, *chance.sample(sorted(self.expected), 15)]
        await self.jobs.admin.cancel(cancelled)
        self.move(cancelled, "cancelled")

    def move(self, ids, state):
        for job_id in ids:
            self.expected[job_id]["state"] = state

    def ids(self, **terms):
        matches = [key for key, job in self.expected.items() if terms.items() <= job.items()]
        return sorted(matches, reverse=True)

    async def check(self, state):
        admin = self.jobs.admin
        assert self.ids(state=state)
        for terms in ({"state": state, **each} for each in TERMS):
            expected = self.ids(**terms)
            assert await admin.count(**terms) == len(expected), terms
            for limit in (13, 64):
                assert await listed(admin, limit, terms) == expected, terms
                assert await searched(admin, limit, terms) == expected, terms

    async def check_totals(self, state):
        expected = Counter(self.expected[job_id]["queue"] for job_id in self.ids(state=state))
        stats, surveys = await self.jobs.admin.stats(), await self.jobs.admin.survey.queues()
        assert Counter({queue.name: getattr(queue, state) for queue in stats}) == expected
        assert Counter({queue.name: queue.counts[state].value for queue in surveys}) == expected


async def listed(admin, limit, terms):
    ids = []
    while page := await admin.list(limit=limit, before=ids[-1] if ids else None, **terms):
        ids += [job.id for job in page]
        assert len(page) == limit or not await admin.list(before=ids[-1], **terms)
    return ids


async def searched(admin, limit, terms):
    ids, before = [], None
    while True:
        matches = await admin.survey.search(limit=limit, before=before, **terms)
        assert len(matches.ids) <= limit
        ids += matches.ids
        if (before := matches.before) is None:
            return ids


async def test_ready_jobs_in_runs_and_with_turns(dsn):
    backlog = Backlog(dsn, concurrency=1)
    async with backlog.jobs:
        await backlog.fill()
        await backlog.check("ready")
        await backlog.check("cancelled")
        await backlog.check_totals("ready")


async def test_claims_and_the_runs_that_they_have_shortened(dsn):
    backlog, started = Backlog(dsn, concurrency=150), []

    @backlog.jobs.around
    async def note(job, call_next):
        started.append(job.id)
        return await call_next()

    async with backlog.jobs:
        await backlog.fill()
        async with backlog.jobs.running():
            await until(lambda: len(started) == 150)
            backlog.move(started, "claimed")
            try:
                for state in ("claimed", "ready"):
                    await backlog.check(state)
                    await backlog.check_totals(state)
            finally:
                backlog.may_end.set()


async def test_finished_groups_beside_results_and_deleted_jobs(dsn, db):
    backlog = Backlog(dsn, concurrency=30)
    backlog.may_end.set()
    async with backlog.jobs:
        await backlog.fill()
        async with backlog.jobs.lifecycle.supervised(["worker"]) as supervisor:
            await supervisor.drain.wait()
        backlog.move(backlog.ids(state="ready"), "finished")
        assert await db.fetchval("SELECT max(cardinality(ids)) FROM aioqueue.finished_groups") > 1

        deleted = list(range(20, 110))
        await db.execute("DELETE FROM aioqueue.jobs WHERE id = ANY ($1)", deleted)
        for job_id in deleted:
            del backlog.expected[job_id]
        await backlog.check("finished")
        await backlog.check("cancelled")


async def test_a_lookup_by_ids_agrees_with_the_view_in_every_state(jobs, db):
    release = asyncio.Event()

    @jobs.task(limit=Limit(1))
    async def held():
        await release.wait()

    @jobs.task
    async def plain(result: int | None = None) -> float | None:
        return None if result is None else 1 / result

    async with jobs.running():
        await jobs.admin.pause("paused")
        for result, state in (None, "finished"), (1, "finished"), (0, "failed"):
            await reaches(await enqueue(plain, result), state)
        await reaches(await enqueue(held), "claimed")
        await enqueue_many([held.prepare(), plain.using(queue="paused").prepare()])
        await enqueue(plain.using(delay=3600))
        await (await enqueue(plain.using(delay=3600))).cancel()
        in_view = await db.fetch("SELECT * FROM aioqueue.job_states ORDER BY id")
        ids = [row["id"] for row in in_view]
        looked_up = await db.fetch("SELECT * FROM aioqueue.states_of($1)", ids)
        release.set()
    assert len({row["state"] for row in in_view}) == 7
    assert list(map(dict, looked_up)) == list(map(dict, in_view))
