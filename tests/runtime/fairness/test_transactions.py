"""Fair keys in callers' transactions."""

import asyncio

import pytest

from aioqueue import Limit, enqueue, enqueue_many
from tests.support.waiting import until

at_each_level = pytest.mark.parametrize("isolation", ["read_committed", "repeatable_read"])


async def all_are_in_line(db):
    query = "SELECT count(*) = 0 FROM aioqueue.job_states WHERE state = 'scheduled'"
    await until(lambda: db.fetchval(query))


@at_each_level
@pytest.mark.parametrize("limit", [None, Limit(8)], ids=["no gate", "limit"])
async def test_open_transactions_on_one_key_wait_for_nothing_and_hold_up_nothing(
    jobs, connect, declare, turnstile, isolation, limit
):
    work = declare(limit=limit)
    first, second = await connect(), await connect()
    async with jobs.running():
        await enqueue_many(work.prepare("a") for _ in range(100))
        await turnstile.fills(8)
        async with first.transaction(isolation=isolation), second.transaction(isolation=isolation):
            for connection in (first, second, first):
                await enqueue(work.using(conn=connection), "a")
                await enqueue(work, "a")
                await turnstile.next_starts(20)
        await turnstile.next_starts(38)
    assert len(turnstile.starts) == 106


@at_each_level
async def test_overlapping_transactions_win_a_key_no_more_turns(
    jobs, db, connect, declare, turnstile, isolation
):
    work = declare()

    async def flood(connection):
        for _ in range(20):
            async with connection.transaction(isolation=isolation):
                await enqueue_many((work.prepare("many") for _ in range(5)), conn=connection)

    async with jobs.running():
        await enqueue_many(work.prepare("one") for _ in range(600))
        await turnstile.fills(8)
        await asyncio.gather(*[flood(await connect()) for _ in range(6)])
        await all_are_in_line(db)
        shares = await turnstile.next_starts(600)
    assert shares == pytest.approx({"one": 300, "many": 300}, rel=0.1)


@pytest.mark.parametrize(
    ("isolation", "catches_up"),
    [("read_committed", 500), ("repeatable_read", 0), ("serializable", 0)],
)
async def test_a_late_commit_makes_up_no_more_than_the_turns_that_it_missed(
    jobs, db, connect, declare, turnstile, isolation, catches_up
):
    work, connection = declare(), await connect()
    async with jobs.running():
        await enqueue_many(work.prepare("busy") for _ in range(2000))
        await turnstile.fills(8)
        async with connection.transaction(isolation=isolation):
            await enqueue_many((work.prepare("late") for _ in range(1000)), conn=connection)
            await turnstile.next_starts(500)
        await all_are_in_line(db)
        await enqueue(work, "new")
        assert "new" in await turnstile.next_starts(50)
        await turnstile.next_starts(catches_up)
        shares = await turnstile.next_starts(400)
    assert shares == pytest.approx({"busy": 200, "late": 200}, rel=0.1)


async def test_a_rollback_costs_a_key_nothing(jobs, connect, declare, turnstile):
    work, connection = declare(), await connect()
    async with jobs.running():
        await enqueue_many(work.prepare("busy") for _ in range(1000))
        await turnstile.fills(8)
        await connection.execute("BEGIN")
        await enqueue_many((work.prepare("undone") for _ in range(500)), conn=connection)
        await connection.execute("ROLLBACK")
        await enqueue(work, "undone")
        assert (await turnstile.next_starts(50))["undone"] == 1
