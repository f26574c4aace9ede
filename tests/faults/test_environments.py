"""Poolers, and databases with unusual defaults."""

import asyncio
import signal

import pytest

from aioqueue import AioQueue, JobFailedError, enqueue, enqueue_batch, enqueue_many
from tests.faults import pace
from tests.faults.app import block_loop, echo, hold, hold_slot, use_slot
from tests.support import pgbouncer
from tests.support.waiting import until

STRICT = {
    "default_transaction_isolation": "serializable",
    "statement_timeout": "2s",
    "lock_timeout": "1s",
    "idle_in_transaction_session_timeout": "5s",
}


@pytest.fixture
async def pooled_dsn(server, site):
    async with pgbouncer.running_pgbouncer(server.port) as port:
        yield f"postgresql://postgres@127.0.0.1:{port}/{site.database}"


@pytest.fixture
async def strict_defaults(site):
    for name, value in STRICT.items():
        await site.value(f"ALTER DATABASE {site.database} SET {name} = '{value}'")


async def everything_works(site, dsn):
    """Contended use of each feature, from three processes."""
    await AioQueue(dsn, schema="another").migrate()
    workers = [await site.worker(dsn=dsn) for _ in range(2)]
    async with site.client(dsn) as jobs:
        await jobs.admin.schedule("tick", 0.2, echo.prepare())
        batch = await enqueue_batch(
            [task.prepare() for task in (echo, use_slot) * 100], on_success=echo.prepare("done")
        )
        delayed = await enqueue_many(use_slot.using(delay=0.1).prepare() for _ in range(50))
        twins = await asyncio.gather(
            *(enqueue_many([hold.using(unique="one").prepare()] * 2) for _ in range(10))
        )
        await site.ran_each_once([*batch.jobs, *delayed])
        assert (await batch.info()).succeeded == 200
        assert await until(lambda: site.value("SELECT count(*) FROM aioqueue.recurring_executions"))

        held = twins[0][0]
        await site.sees("started", held)
        assert await held.cancel()
        with pytest.raises(JobFailedError, match="cancelled"):
            await held.result(pace.PATIENCE)

    for worker in workers:
        worker.send(signal.SIGTERM)
    assert [await worker.exit_code() for worker in workers] == [0, 0]
    assert await site.process_ids() == []


async def test_strict_defaults(site, strict_defaults):
    await everything_works(site, site.dsn)


async def test_pgbouncer(site, pooled_dsn):
    await everything_works(site, pooled_dsn)
    assert await advisory_locks(site) == 0


async def test_pgbouncer_with_strict_defaults(site, strict_defaults, pooled_dsn):
    await everything_works(site, pooled_dsn)


async def test_behind_pgbouncer_the_blocked_live_and_the_killed_are_pruned(
    site, client, pooled_dsn, timed
):
    workers = {each.pid: each for each in [await site.worker(dsn=pooled_dsn) for _ in range(2)]}
    await site.ran_each_once([await enqueue(block_loop, pace.BLOCK)])
    assert await site.process_ids() == [1, 2]

    job = await enqueue(hold_slot)
    await site.sees("started", job)
    workers[site.pids("started", job)[0]].send(signal.SIGKILL)
    with timed("kill -9 until the job runs again"):
        await site.sees("started", job, times=2)


async def test_a_direct_dsn_for_listening(site, pooled_dsn):
    await site.worker(dsn=pooled_dsn, listen_dsn=site.dsn, polling_interval=3600)
    await until(site.listeners)
    async with site.client(pooled_dsn):
        for _ in range(3):
            await site.runs_each_once(1)


def advisory_locks(site):
    return site.value("""
        SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = database
        WHERE locktype = 'advisory' AND datname = current_database()
    """)
