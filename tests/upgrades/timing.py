"""Times the upgrade from version 1 with many finished jobs, while a caller keeps enqueueing.

scripts/with-postgres python -m tests.upgrades.timing [FINISHED_JOBS]
"""

import asyncio
import sys
import time
from contextlib import suppress

import asyncpg

from aioqueue import AioQueue
from tests.support.server import running_server
from tests.upgrades.databases import HERE, restore_version_1


async def keep_enqueueing(dsn, is_going, migration):
    """Returns how long each call took, and the ids of those that succeeded."""
    connection = await asyncpg.connect(dsn)
    waits, ids = [], []
    while True:
        is_last = migration.done()
        began = time.perf_counter()
        with suppress(asyncpg.PostgresError):  # a call that spans the upgrade may fail
            ids.append(await connection.fetchval("SELECT aioqueue.enqueue('timed')"))
        is_going.set()
        waits.append(time.perf_counter() - began)
        if is_last:
            await connection.close()
            return waits, ids


async def migrate(dsn, caller_is_going):
    await caller_is_going.wait()
    began = time.perf_counter()
    await AioQueue(dsn).migrate()
    return time.perf_counter() - began


async def measure(dsn, count):
    await restore_version_1(dsn)
    db = await asyncpg.connect(dsn)
    await db.execute((HERE / "add_finished_jobs.sql").read_text(), count)
    await db.execute("VACUUM ANALYZE")
    await db.execute("CHECKPOINT")
    count_finished = "SELECT count(*) FROM aioqueue.job_states WHERE state = 'finished'"
    finished = await db.fetchval(count_finished)

    is_going = asyncio.Event()
    migration = asyncio.create_task(migrate(dsn, is_going))
    waits, ids = await keep_enqueueing(dsn, is_going, migration)
    print(f"{finished:,} finished jobs: migrated in {await migration:.2f} s")
    print(f"{len(waits):,} enqueues, {len(waits) - len(ids)} failed")
    print(f"longest wait of an enqueue: {max(waits):.2f} s")

    assert await db.fetchval(count_finished) == finished
    ready = "SELECT id FROM aioqueue.job_states WHERE state = 'ready' AND task = 'timed'"
    assert sorted(job_id for [job_id] in await db.fetch(ready)) == ids
    await db.close()


if __name__ == "__main__":
    with running_server(max_wal_size="4GB") as server:
        asyncio.run(measure(server.dsn(), int(sys.argv[1]) if sys.argv[1:] else 5_000_000))
