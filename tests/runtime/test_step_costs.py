"""A step costs no more beside a backlog, even with plans that were made for empty tables.

The cost is the number of index entries and rows that all sessions have read.
"""

import asyncio

import pytest

from aioqueue import AioQueue, Limit, Rate, Worker, enqueue_many, step
from tests.support.waiting import until

BACKLOG = 10_000
TABLES = {
    "signals": "signal_waits",
    "children": "children",
    "prerequisites": "dependencies",
    "chunks": "chunk_visits",
}


async def entries_read(db):
    """A session reports its counts when it ends, at the latest."""
    others = """
        SELECT count(*) = 1 FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend'
    """
    await until(lambda: db.fetchval(others))
    return await db.fetchval("""
        SELECT sum(pg_stat_get_tuples_returned(oid))::bigint FROM pg_class
        WHERE relnamespace = 'aioqueue'::regnamespace""")


@pytest.mark.parametrize("statistics", ["none", "of empty tables"])
@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"limit": Limit(4)},
        {"limit": Limit(1, key="{tenant}")},
        {"rate": Rate(50, per=0.02)},
    ],
    ids=["no gate", "shared limit", "keyed limit", "rate"],
)
async def test_draining_fair_keys_reads_a_bounded_amount_for_each_job(dsn, db, rules, statistics):
    jobs, ran = AioQueue(dsn, workers=[Worker(concurrency=50)]), []

    @jobs.task(fair="{tenant}", **rules)
    async def work(tenant: int):
        ran.append(tenant)

    if statistics != "none":
        await db.execute("VACUUM ANALYZE")
    async with jobs.running():
        await asyncio.gather(
            *(job.result(30) for job in await enqueue_many([work.prepare(0)] * 20))
        )
        await enqueue_many(work.using(delay=3600).prepare(n) for n in range(BACKLOG))
        await enqueue_many(work.prepare(n % 2000) for n in range(BACKLOG))
        await until(lambda: len(ran) > 3000)
    assert len(ran) < await entries_read(db) < 80 * len(ran)


@pytest.mark.parametrize("statistics", ["none", "of empty tables"])
@pytest.mark.parametrize("awaited", TABLES)
async def test_ending_a_wait_reads_a_bounded_amount_however_many_others_wait(
    dsn, db, awaited, statistics
):
    jobs, ran, count = AioQueue(dsn, workers=[Worker(concurrency=200)]), [], 1000
    go = jobs.signal("go", int)

    @jobs.task
    async def child(n: int):
        pass

    @jobs.chunked(size=2, within=3600)
    async def pair(items: list[int], group: int):
        ran.append(group)

    @jobs.task
    async def work(n: int):
        if awaited == "signals":
            await step.wait("go", go, n)
        elif awaited == "children":
            await step.call("child", child.using(delay=3600).prepare(n))
        ran.append(n)

    async def all_wait():
        waiting = "SELECT count(*) FROM aioqueue.job_states WHERE state = $1"
        await asyncio.sleep(0.2)  # each look counts as reading
        return (
            await db.fetchval(waiting, "blocked" if awaited == "chunks" else "suspended") == count
        )

    if statistics != "none":
        await db.execute("VACUUM ANALYZE")
    async with jobs.running():
        if awaited == "prerequisites":
            firsts = await enqueue_many(child.using(delay=3600).prepare(n) for n in range(count))
            await enqueue_many(work.using(after=first).prepare(0) for first in firsts)
        elif awaited == "chunks":
            await enqueue_many(pair.prepare(0, n) for n in range(count))
        else:
            await enqueue_many(work.prepare(n) for n in range(count))
        await until(all_wait)

        if awaited == "signals":
            await asyncio.gather(*(go.send(n, n) for n in range(count)))
        elif awaited == "chunks":
            await enqueue_many(pair.prepare(1, n) for n in range(count))
        else:
            await jobs.admin.run_now(state="scheduled")
        await until(lambda: len(ran) == count)
    assert count < await entries_read(db) < 150 * count
    # A scan of the wrong index skips most entries without counting them.
    unused = """
        SELECT indexrelname FROM pg_stat_user_indexes
        WHERE relname = $1 AND idx_scan = 0 AND indexrelname NOT LIKE '%pkey'"""
    assert await db.fetch(unused, TABLES[awaited]) == []
