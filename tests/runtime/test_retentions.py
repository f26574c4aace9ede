"""Processes that disagree on `keep_finished`, and clearing in bounded steps."""

import os

import pytest

from aioqueue import AioQueue, enqueue, enqueue_many
from aioqueue._store import clearing
from tests.support.waiting import until

YEAR = 365 * 86400


def app(dsn, keep_finished):
    jobs = AioQueue(dsn, keep_finished=keep_finished)

    @jobs.task(name="echo")
    async def echo(text: str | None = None, is_returned: bool = True) -> str | None:
        return text if is_returned else None

    return jobs, echo


async def run(task, text=None):
    job = await enqueue(task, text)
    await job.result(30)
    return job.id


async def backdate(db, job_id, days):
    await db.execute(f"""
        UPDATE aioqueue.finished_executions SET finished_at = now() - interval '{days} days'
        WHERE job_id = {job_id};
        UPDATE aioqueue.finished_groups SET finished_at = now() - interval '{days} days'
        WHERE {job_id} = ANY (ids)""")


async def stored_ids(db):
    return await db.fetchval("SELECT ARRAY(SELECT id FROM aioqueue.jobs ORDER BY id)")


async def is_cleared(db, job_id):
    await until(lambda: db.fetchval("SELECT count(*) = 0 FROM aioqueue.jobs WHERE id = $1", job_id))


@pytest.mark.parametrize("keeper_is", ["running", "stopped"])
@pytest.mark.parametrize("result", [None, "text"])
async def test_a_process_with_the_default_leaves_what_another_keeps_for_a_year(
    dsn, db, keeper_is, result
):
    (keeper, echo), (other, _) = app(dsn, YEAR), app(dsn, 86400)

    async def clear():
        await backdate(db, kept, 300)
        await backdate(db, expired, 400)
        async with other.running():
            await is_cleared(db, expired)

    async with keeper.running():
        kept, expired = await run(echo, result), await run(echo, result)
        if keeper_is == "running":
            await clear()
    if keeper_is == "stopped":
        await clear()
    assert await stored_ids(db) == [kept]


@pytest.mark.parametrize("keep_finished", [YEAR, None])
async def test_a_shorter_time_applies_to_what_ends_after_the_keeper_has_gone(
    dsn, db, keep_finished
):
    (keeper, echo), (other, other_echo) = app(dsn, keep_finished), app(dsn, 0.1)
    async with keeper.running():
        kept = await run(echo)
    async with other.running():
        await is_cleared(db, (await enqueue(other_echo)).id)
        assert await stored_ids(db) == [kept]
        assert await other.admin.clear_finished(older_than=0) == 1


async def test_restarts_leave_one_retention(dsn, db):
    jobs, _ = app(dsn, YEAR)
    for _ in range(5):
        async with jobs.running():
            pass
    async with jobs.running():
        await until(lambda: db.fetchval("SELECT count(*) = 1 FROM aioqueue.retentions"))


@pytest.mark.parametrize("is_returned", [False, True])
async def test_clearing_stays_within_its_bytes_but_always_takes_one(dsn, is_returned):
    jobs, echo = app(dsn, None)
    async with jobs.running():
        calls = [echo.prepare(os.urandom(50_000).hex(), is_returned) for _ in range(20)]
        for job in await enqueue_many(calls):
            await job.result(30)
        database = jobs.backend.client().database
        assert await clearing.clear_finished(database, 0, 2000, 1) == (1, True)
        cleared, has_more = await clearing.clear_finished(database, 0, 2000, 450_000)
        assert (cleared, has_more) == (2 if is_returned else 4, True)
        await jobs.admin.clear_finished(older_than=0)
        assert await jobs.admin.count() == 0
