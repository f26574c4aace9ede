"""A job keeps the event loop to itself for far longer than `prune_after`."""

import asyncio
import time

from aioqueue import enqueue
from tests.faults import pace
from tests.faults.app import block_interpreter, block_loop, echo, hold
from tests.support.waiting import until


async def test_nobody_is_pruned_and_the_culprit_is_named(site, client):
    blocked = await site.worker()
    neighbour = await enqueue(hold)
    await site.sees("started", neighbour)
    await site.worker("-m", "aioqueue", "run", "tests.faults.app:jobs", "--roles", "dispatcher")
    processes = await site.process_ids()

    culprit = await enqueue(block_loop, pace.BLOCK)
    await blocked.says("the event loop is blocked")
    await site.ran_each_once([culprit])
    site.open()
    await site.ran_each_once([neighbour])

    assert await site.process_ids() == processes
    assert "tests.faults.app.block_loop" in blocked.output
    assert "time.sleep(seconds)" in blocked.output
    stalls = await until(lambda: [each for each in site.noted("stalled") if each[0] == culprit.id])
    assert stalls[0][1] > pace.BLOCK / 2


async def test_nobody_is_pruned_when_no_thread_can_run_either(site, client):
    await site.worker()
    [listener] = await until(site.listeners)
    await site.worker("-m", "aioqueue", "run", "tests.faults.app:jobs", "--roles", "dispatcher")
    processes = await site.process_ids()

    job = await enqueue(block_interpreter, pace.BLOCK)
    await site.sees("started", job)
    # As the server does once unread notifications have filled the socket.
    assert await site.value("SELECT pg_terminate_backend($1)", listener)
    await site.ran_each_once([job])

    assert await site.process_ids() == processes


async def test_an_enqueue_that_was_under_way_succeeds_afterwards(site, client, db):
    await enqueue(echo)
    async with db.transaction():
        await db.execute("LOCK aioqueue.enqueue_receipts")
        under_way = asyncio.create_task(enqueue(echo))
        await until(lambda: db.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        time.sleep(pace.DATABASE_TIMEOUT + 0.5)
        await asyncio.sleep(0)  # its time limit, long past, is noticed before any answer

    job = await under_way
    assert await db.fetchval("SELECT array_agg(id) FROM aioqueue.jobs WHERE id > 1") == [job.id]
