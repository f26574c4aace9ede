"""A step costs no more beside a backlog, even with plans that were made for empty tables.

The cost is the number of index entries and rows that all sessions have read.
"""

import asyncio

import pytest

from aioqueue import AioQueue, Limit, Rate, Worker, enqueue_many
from tests.support.waiting import until

BACKLOG = 10_000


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
