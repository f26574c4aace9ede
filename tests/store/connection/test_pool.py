import asyncio
import time
from contextlib import AsyncExitStack

import asyncpg

from aioqueue import AioQueue, enqueue
from tests.support.server import running_server
from tests.support.waiting import until

SESSIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'aioqueue'
"""
WAITING = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = $1::text::regclass"


async def rests_at(count, sessions, seconds):
    """Returns once there have been no more than `count` sessions for `seconds` on end."""
    since = time.monotonic()

    async def has_rested():
        nonlocal since
        if await sessions() > count:
            since = time.monotonic()
        await asyncio.sleep(0.1)
        return time.monotonic() - since > seconds

    await until(has_rested)


async def test_the_pool_grows_for_a_burst_and_shrinks_while_the_roles_poll(jobs, db, connect):
    observer = await connect()
    async with jobs.running():
        async with db.transaction():
            await db.execute("LOCK aioqueue.recurring_tasks")
            burst = asyncio.gather(*(jobs.admin.schedules() for _ in range(20)))

            async def is_full():
                return await observer.fetchval(WAITING, "aioqueue.recurring_tasks") == 6

            await until(is_full)
        await burst
        await rests_at(3, lambda: observer.fetchval(SESSIONS), 2 * jobs.settings.heartbeat_interval)


async def test_the_pool_grows_for_a_stream_of_short_statements(jobs, db):
    task = jobs.task(lambda: None)
    async with jobs.running():
        await rests_at(3, lambda: db.fetchval(SESSIONS), 0.5)

        async def has_grown():
            for _ in range(200):
                await enqueue(task)
            return await db.fetchval(SESSIONS) > 3

        await until(has_grown)


async def test_slow_statements_do_not_hold_up_an_enqueue(jobs, db):
    task = jobs.task(lambda: None)
    async with jobs:
        async with db.transaction():
            await db.execute("LOCK aioqueue.recurring_tasks")
            slow = asyncio.gather(*(jobs.admin.schedules() for _ in range(3)))
            await until(lambda: db.fetchval(WAITING, "aioqueue.recurring_tasks"))
            assert await enqueue(task)
            assert not slow.done()
        await slow


async def test_callers_that_give_up_lose_no_connection(dsn):
    async with AioQueue(dsn, pool_size=1) as jobs:
        for steps in range(20):
            first, *others = (asyncio.create_task(jobs.admin.processes()) for _ in range(4))
            await first
            for _ in range(steps % 4):
                await asyncio.sleep(0)
            for other in others:
                other.cancel()
            await asyncio.wait(others)
        assert await asyncio.wait_for(jobs.admin.processes(), 30) == []


async def test_twenty_idle_apps_fit_a_default_server():
    with running_server(fsync="off") as server:
        await AioQueue(server.dsn()).migrate()
        async with AsyncExitStack() as stack:
            observer = await asyncpg.connect(server.dsn())
            stack.push_async_callback(observer.close)
            apps = [AioQueue(server.dsn()) for _ in range(20)]
            for app in apps:
                app.task(lambda: None)
                await stack.enter_async_context(app.running())
            await until(lambda: all(app.health().ready for app in apps))
            await rests_at(60, lambda: observer.fetchval(SESSIONS), 2)
            assert await observer.fetchval("SELECT count(*) FROM aioqueue.processes") == 20
