"""`before_enqueue`, `after_commit=` and `cancel(conn=)`."""

import asyncio
from contextlib import suppress

import pytest
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from aioqueue import EnqueueError, enqueue, enqueue_batch, enqueue_many, enqueue_sync, step
from tests.support.waiting import reaches, until


@pytest.fixture
def ran():
    return []


@pytest.fixture
def work(jobs, ran):
    @jobs.task
    async def work(number: int) -> None:
        ran.append(number)

    return work


@pytest.fixture
async def session(blank_dsn):
    engine = create_async_engine(blank_dsn.replace("postgresql://", "postgresql+asyncpg://"))
    async with AsyncSession(engine) as session:
        yield session
    await engine.dispose()


async def numbers(jobs):
    return sorted(info.arguments["number"] for info in await jobs.admin.list())


async def test_a_hook_changes_or_refuses_every_call(jobs, work, ran):
    @jobs.before_enqueue
    def refuse(call):
        if call.arguments.get("number") == 0:
            raise PermissionError

    @jobs.before_enqueue
    async def negate(call):
        return work.prepare(-call.arguments["number"]) if call.task.name == work.name else None

    @jobs.task
    async def parent() -> None:
        await step.call("child", work.prepare(5))

    async with jobs.running():
        with pytest.raises(PermissionError):
            await enqueue_many([work.prepare(9), work.prepare(0)])
        await enqueue(work, 1)
        await asyncio.to_thread(enqueue_sync, work, 2)
        await enqueue_batch([work.prepare(3)], on_finish=work.prepare(4))
        await enqueue(parent)
        await until(lambda: len(ran) == 5)
    assert sorted(ran) == [-5, -4, -3, -2, -1]


async def test_after_commit_follows_the_session_and_its_savepoints(jobs, work, session):
    later = work.using(after_commit=session)
    async with jobs:
        dropped = await enqueue(later, 1)
        await session.rollback()
        first = await enqueue(later, 2)
        async with session.begin_nested():
            await enqueue_many([later.using(after=[first]).prepare(3)])
        with suppress(KeyError):
            async with session.begin_nested():
                await enqueue(later, 4)
                raise KeyError
        with pytest.raises(EnqueueError, match="whose session has not committed"):
            await enqueue(work.using(after=[first]), 5)
        assert await numbers(jobs) == []
        await session.commit()
        assert await numbers(jobs) == [2, 3]
        assert (await first.info()).arguments == {"number": 2}
        with pytest.raises(EnqueueError, match="whose session has not committed"):
            await enqueue(work.using(after=[dropped]), 5)

        once = later.using(unique=True)
        original, duplicate = await enqueue(once, 6), await enqueue(once, 6)
        await session.commit()
        assert (duplicate, duplicate.duplicate) == (original, True)
        await enqueue(later, 7)
        await session.close()
        await session.commit()
        assert await numbers(jobs) == [2, 3, 6]


async def test_after_commit_takes_a_sync_session(jobs, work, blank_dsn):
    def in_thread():
        engine = create_engine(blank_dsn.replace("postgresql://", "postgresql+psycopg://"))
        with Session(engine) as session, session.begin():
            session.execute(text("SELECT 1"))
            enqueue_sync(work.using(after_commit=session), 1)
        engine.dispose()

    async with jobs:
        await asyncio.to_thread(in_thread)
        assert await numbers(jobs) == [1]
    with pytest.raises(EnqueueError, match="takes a SQLAlchemy session"):
        work.using(after_commit="session")


@pytest.mark.parametrize("roles", [["worker"], ["dispatcher"]])
async def test_a_cancellation_shares_its_callers_transaction(jobs, work, db, ran, roles):
    async with jobs:
        kept, cancelled = await enqueue_many([work.prepare(1), work.prepare(2)])
        with suppress(KeyError):
            async with db.transaction():
                assert await kept.cancel(conn=db)
                raise KeyError
        async with db.transaction():
            assert await cancelled.cancel(conn=db)
    async with jobs.running(roles):
        await reaches(cancelled, "cancelled")
        await reaches(kept, "finished" if "worker" in roles else "ready")
        assert not await cancelled.cancel(conn=db)
    assert 2 not in ran


async def test_an_open_cancellation_stalls_nothing_and_interrupts_at_its_commit(jobs, work, db):
    @jobs.task
    async def forever() -> None:
        await asyncio.Event().wait()

    async with jobs.running():
        job = await enqueue(forever)
        await reaches(job, "claimed")
        async with db.transaction():
            await job.cancel(conn=db)
            await (await enqueue(work, 1)).result(30)
            assert (await job.info()).state == "claimed"
        await reaches(job, "cancelled")
