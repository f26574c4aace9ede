"""The server runs out of disk, of memory, or of room for notifications."""

import asyncio
import gc

import asyncpg
import pytest
from structlog.testing import capture_logs

from aioqueue import AioQueue, EnqueueError, enqueue
from tests.support import shortage
from tests.support.server import running_server
from tests.support.waiting import until


@pytest.mark.parametrize("condition", ["disk_full", "out_of_memory"])
async def test_a_shortage_is_an_outage(dsn, db, condition):
    await shortage.prepare(db, condition)
    jobs = AioQueue(dsn, heartbeat_interval=0.2, prune_after=60, database_timeout=2)
    runs, gate = [], asyncio.Event()

    @jobs.task
    async def work() -> str:
        runs.append(1)
        await gate.wait()
        return "done"

    async with jobs.running():
        job = await enqueue(work)
        await until(lambda: runs)
        async with shortage.lasting(db):
            with capture_logs() as lines:
                gate.set()
                await until(lambda: db.fetchval("SELECT last_value > 10 FROM refusals"))
                lines.clear()
                with pytest.raises(EnqueueError, match=r"was not stored.*none left"):
                    await enqueue(work)
                assert (jobs.health().live, jobs.health().ready) == (True, False)
        assert "the database is back" not in [line["event"] for line in lines]

        assert await job.result(30) == "done"
        await until(lambda: jobs.health().ready)
    assert runs == [1]


async def test_a_full_queue_of_notifications_harms_nothing(db):
    if db.get_server_version().major < 17:
        pytest.skip("the queue cannot be made small before PostgreSQL 17")
    unhandled = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: unhandled.append(context))
    with running_server(fsync="off", max_notify_queue_pages=64) as server:
        laggard, sender = [await asyncpg.connect(server.dsn()) for _ in range(2)]
        await laggard.execute("LISTEN filler")
        await laggard.execute("BEGIN")
        for size in (7000, 1):
            with pytest.raises(asyncpg.ProgramLimitExceededError):
                while True:
                    await sender.execute("SELECT pg_notify('filler', $1)", "x" * size)

        jobs = AioQueue(server.dsn())
        task = jobs.task(lambda: "done")
        await jobs.migrate()
        async with jobs.running():
            async with sender.transaction():
                first = await enqueue(task.using(conn=sender))
            for job in (first, await enqueue(task)):
                assert await job.result(30) == "done"
            assert jobs.health().ready
        laggard.terminate()
        sender.terminate()
    gc.collect()
    assert unhandled == []
