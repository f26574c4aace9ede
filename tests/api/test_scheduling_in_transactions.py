"""`admin.schedule` and `admin.unschedule` in a caller's transaction."""

import psycopg
import pytest
from sqlalchemy.ext.asyncio import create_async_engine

from aioqueue import AioQueue, JobStateError
from aioqueue._runtime.roles import scheduler
from aioqueue._store import schedules
from tests.support.waiting import until


async def keys(jobs):
    return [each.key for each in await jobs.admin.schedules()]


async def test_they_commit_and_roll_back_with_the_caller(jobs, dsn):
    call = jobs.remote("work").prepare()
    engine = create_async_engine(dsn.replace("postgresql:", "postgresql+asyncpg:"))
    async with jobs, engine.connect() as one, await psycopg.AsyncConnection.connect(dsn) as other:
        for conn in one, other:
            await jobs.admin.schedule("lost", 60, call, conn=conn)
            await conn.rollback()
            await jobs.admin.schedule("kept", "@daily", call, conn=conn)
            assert await keys(jobs) == []
            await conn.commit()
            assert await jobs.admin.unschedule("kept", conn=conn)
            assert not await jobs.admin.unschedule("lost", conn=conn)
            assert await keys(jobs) == ["kept"]
            await conn.commit()
    await engine.dispose()


async def test_an_open_transaction_holds_up_no_other_schedule(jobs, dsn, db, monkeypatch):
    monkeypatch.setattr(scheduler, "_BATCH_SIZE", 2)
    monkeypatch.setattr(schedules, "_PATIENCE", "10ms")
    held, app = jobs.remote("held").prepare(), AioQueue(dsn)
    app.recurring("static", 1, app.remote("static").prepare())
    app.recurring("contested", 1, app.remote("contested").prepare())
    async with jobs:
        for key in "abc":
            await jobs.admin.schedule(key, 1, held)
        await db.execute("UPDATE aioqueue.recurring_tasks SET next_run_at = now() - interval '1 h'")
        async with db.transaction():
            for key in ("a", "b", "contested"):
                await jobs.admin.schedule(key, 1, held, conn=db)
            await jobs.admin.unschedule("c", conn=db)
            async with app.running(["scheduler"]):
                await until(lambda: jobs.admin.count(task="static"))
            assert await jobs.admin.count(task="held") == 0
            with pytest.raises(JobStateError, match="still open"):
                await jobs.admin.unschedule("a")
