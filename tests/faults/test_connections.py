"""Connections are terminated, run out, go silent or wait on a lock."""

import asyncio
import itertools
import random
import time
from contextlib import suppress

from aioqueue import AioQueue, DatabaseUnavailableError, enqueue, enqueue_many
from tests.faults import pace
from tests.faults.app import echo, hold, use_slot
from tests.support.waiting import until

SESSIONS = """
    SELECT ARRAY(
        SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'aioqueue')
"""


async def test_work_goes_on_while_backends_are_terminated(site, client, db):
    for _ in range(2):
        await site.worker()
    processes, chance, jobs = await site.process_ids(), random.Random(0), []

    async def produce():
        while True:
            calls = [echo.prepare(), use_slot.prepare()]
            jobs.extend(await enqueue_many(calls))
            jobs.extend(await asyncio.gather(*(enqueue(echo) for _ in range(5))))
            if terminated >= 100:
                return
            await asyncio.sleep(0.01)

    terminated = 0
    producer = asyncio.create_task(produce())
    while not producer.done():
        if pids := await db.fetchval(SESSIONS):
            terminated += await db.fetchval("SELECT pg_terminate_backend($1)", chance.choice(pids))
        await asyncio.sleep(0.02)
    await producer

    await site.ran_each_once(jobs)
    assert await db.fetchval("SELECT count(*) FROM aioqueue.jobs") == len(jobs)
    assert await site.process_ids() == processes


async def hears_notifications_again(site, old_listeners):
    """For a worker that does not poll."""

    async def has_new_listener():
        return set(await site.listeners()) - set(old_listeners)

    await until(has_new_listener, pace.PATIENCE)
    for _ in range(3):  # the first may be found by the look that follows a reconnection
        await site.runs_each_once(1)


async def test_listen_comes_back_after_its_backend_is_terminated(site, client, timed):
    await site.worker(polling_interval=3600)
    [listener] = await until(site.listeners)

    assert await site.value("SELECT pg_terminate_backend($1)", listener)
    with timed("the listener is terminated until it hears again"):
        await hears_notifications_again(site, [listener])


async def test_half_open_sockets_are_replaced_and_nobody_is_pruned(site, client, proxy, timed):
    await site.worker(dsn=proxy.dsn(site.database), polling_interval=3600)
    listeners = await until(site.listeners)
    job = await enqueue(hold)
    await site.sees("started", job)

    proxy.silence()
    site.open()
    with timed("all sockets go half-open until the outcome is written and LISTEN is back"):
        await site.ran_each_once([job])
        await hears_notifications_again(site, listeners)
    assert await site.process_ids() == [1]


async def test_enqueue_gets_past_a_half_open_socket(site, proxy, timed):
    async with site.client(proxy.dsn(site.database)):
        first = await enqueue(echo)
        proxy.silence()
        with timed("enqueue on a half-open socket"):
            second = await enqueue(echo)
    stored = await site.value("SELECT array_agg(id ORDER BY id) FROM aioqueue.jobs")
    assert stored == [first.id, second.id]


async def test_a_statement_can_be_cut_short_at_any_point_by_a_neighbours_timeout(dsn):
    outcomes = set()
    for steps in itertools.count():
        async with AioQueue(dsn) as jobs:
            statement = asyncio.create_task(jobs.admin.processes())
            for _ in range(steps):
                time.sleep(0.02)  # so that each step of the loop finds an answer waiting
                await asyncio.sleep(0)
            jobs.backend.client().database._pool.terminate_connections()
            with suppress(DatabaseUnavailableError):
                await statement
            outcomes.add(type(statement.exception()))
        if steps >= 11 and type(None) in outcomes:  # a slow server takes more steps to answer
            break
    assert outcomes == {DatabaseUnavailableError, type(None)}


async def test_work_goes_on_with_one_connection_and_resumes_after_none(own_site, timed):
    site = own_site
    await site.value("CREATE ROLE scarce LOGIN IN ROLE postgres")
    await site.worker(dsn=site.dsn.replace("postgres@", "scarce@"))
    [listener] = await until(site.listeners)
    terminate = """
        SELECT count(pg_terminate_backend(pid, 10000)) FROM (
            SELECT pid FROM pg_stat_activity WHERE usename = 'scarce' AND pid <> $1 OFFSET $2
        ) AS doomed
    """
    async with site.client():
        await site.value("ALTER ROLE scarce CONNECTION LIMIT 0")
        await site.value(terminate, listener, 1)
        with timed("1,000 jobs on the one connection that is left"):
            await site.runs_each_once(1000)

        assert await site.value(terminate, 0, 0) == 2
        job = await enqueue(echo)
        await site.value("ALTER ROLE scarce CONNECTION LIMIT -1")
        with timed("connections are free again until jobs run"):
            await site.ran_each_once([job])
        assert await until(site.listeners) != [listener]


async def test_enqueue_goes_on_with_the_one_connection_that_it_has(own_site):
    site = own_site
    await site.value("CREATE ROLE scarce LOGIN IN ROLE postgres CONNECTION LIMIT 1")
    async with site.client(site.dsn.replace("postgres@", "scarce@")):
        for _ in range(20):
            await asyncio.gather(enqueue(echo), enqueue_many([echo.prepare()] * 2))
    assert await site.value("SELECT count(*) FROM aioqueue.jobs") == 60


async def test_a_long_lock_does_not_pile_up_backends(site, client, db):
    """A backend that waits for a lock does not notice that its client has given up."""
    await site.worker()
    waiting = "SELECT ARRAY(SELECT pid FROM pg_locks WHERE NOT granted AND relation = $1)"
    table = await db.fetchval("SELECT 'aioqueue.pauses'::regclass::oid")

    async with db.transaction():
        await db.execute("LOCK aioqueue.pauses")
        [first, *_] = await until(lambda: db.fetchval(waiting, table))

        async def has_left():
            return first not in await db.fetchval(waiting, table)

        await until(has_left, 4 * pace.DATABASE_TIMEOUT)
    await site.runs_each_once()
