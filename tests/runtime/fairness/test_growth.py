"""What a fair job costs does not grow with the other keys and jobs. Counted in index entries."""

import pytest

from aioqueue import Limit, enqueue, enqueue_many

ENTRIES_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'aioqueue'::regnamespace
"""


@pytest.mark.parametrize("limit", [None, Limit(8)], ids=["no gate", "limit"])
@pytest.mark.parametrize("line", ["long", "emptied"])
async def test_an_enqueue_reads_only_its_own_key_with_plans_made_for_empty_tables(
    jobs, db, declare, limit, line
):
    work = declare(limit=limit).using(conn=db)

    async def entries_read_for(tenants):
        async with db.transaction():
            before = await db.fetchval(ENTRIES_READ)
            await enqueue_many((work.prepare(str(tenant)) for tenant in tenants), conn=db)
            return await db.fetchval(ENTRIES_READ) - before

    async with jobs:
        await enqueue(work, "first")
        for _ in range(2):
            assert 0 < await entries_read_for(range(2000)) < 10 * 2000
        if line == "emptied":
            await db.execute("TRUNCATE aioqueue.ready_executions, aioqueue.blocked_executions")
        assert await entries_read_for([8]) < 50
