"""Enqueueing inside the caller's transaction, on each driver."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import asyncpg
import psycopg
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from aioqueue import (
    AioQueue,
    EnqueueError,
    Limit,
    Worker,
    enqueue,
    enqueue_batch,
    enqueue_many,
    enqueue_sync,
)
from aioqueue._store import signals
from tests.support.waiting import Passes


class Abort(Exception):
    pass


@asynccontextmanager
async def on_asyncpg(dsn):
    async def init(connection):
        for kind in ("json", "jsonb"):
            await connection.set_type_codec(
                kind, encoder=json.dumps, decoder=json.loads, schema="pg_catalog"
            )

    async with (
        asyncpg.create_pool(dsn, min_size=1, init=init) as pool,
        pool.acquire() as connection,
    ):
        yield connection, connection.transaction, connection.transaction


@asynccontextmanager
async def on_psycopg(dsn):
    async with await psycopg.AsyncConnection.connect(
        dsn, row_factory=psycopg.rows.dict_row
    ) as connection:
        yield connection, connection.transaction, connection.transaction


def on_sqlalchemy(driver, opener):
    @asynccontextmanager
    async def open_connection(dsn):
        engine = create_async_engine(dsn.replace("postgresql", f"postgresql+{driver}"))
        async with opener(engine) as connection:
            yield connection, connection.begin, connection.begin_nested
        await engine.dispose()

    return open_connection


DRIVERS = {
    "asyncpg": on_asyncpg,
    "psycopg": on_psycopg,
    "session-asyncpg": on_sqlalchemy("asyncpg", AsyncSession),
    "session-psycopg": on_sqlalchemy("psycopg", AsyncSession),
    "connection-asyncpg": on_sqlalchemy("asyncpg", lambda engine: engine.connect()),
    "connection-psycopg": on_sqlalchemy("psycopg", lambda engine: engine.connect()),
}


@pytest.fixture
def note(jobs):
    @jobs.task
    async def note(text: str): ...

    return note


async def stored(db):
    rows = await db.fetch("SELECT arguments ->> 'text' FROM aioqueue.job_states ORDER BY id")
    return [row[0] for row in rows]


@pytest.mark.parametrize("driver", DRIVERS)
async def test_jobs_commit_and_roll_back_with_the_caller(driver, dsn, note, db):
    async with DRIVERS[driver](dsn) as (conn, begin, savepoint):
        with suppress(Abort):
            async with begin():
                await enqueue(note.using(conn=conn), "first statement, rolled back")
                await enqueue_batch([note.prepare("x")], on_finish=note.prepare("y"), conn=conn)
                raise Abort
        assert await stored(db) == []

        async with begin():
            await enqueue(note.using(conn=conn), "100% :kept $1")
            with suppress(Abort):
                async with savepoint():
                    await enqueue(note.using(conn=conn), "in a savepoint")
                    raise Abort
            with pytest.raises(EnqueueError):
                await enqueue(note.using(conn=conn), 5)
            unique = note.using(unique=True, delay=60)
            calls = [unique.prepare("once"), unique.prepare("once"), note.prepare("bulk")]
            assert [job.duplicate for job in await enqueue_many(calls, conn)] == [
                False,
                True,
                False,
            ]
            await enqueue_batch([], on_finish=note.prepare("callback"), conn=conn)
            assert await stored(db) == []
    assert await stored(db) == ["100% :kept $1", "once", "bulk", "callback"]


async def test_sync_connections(dsn, note, db):
    def work():
        engine = sqlalchemy.create_engine(dsn.replace("postgresql", "postgresql+psycopg"))
        for conn in (Session(engine), engine.connect(), psycopg.connect(dsn)):
            with conn:
                enqueue_sync(note.using(conn=conn), "rolled back")
                conn.rollback()
                enqueue_sync(note.using(conn=conn), "kept")
                conn.commit()
        engine.dispose()

    await asyncio.to_thread(work)
    assert await stored(db) == ["kept"] * 3


async def test_a_transaction_with_jobs_can_be_prepared(note, db):
    await db.execute("BEGIN")
    await enqueue(note.using(conn=db), "two-phase")
    await db.execute("PREPARE TRANSACTION 'with jobs'")
    await db.execute("COMMIT PREPARED 'with jobs'")
    assert await stored(db) == ["two-phase"]


async def test_the_callers_settings_are_left_alone(note, db):
    settings = "SELECT array_agg(setting ORDER BY name) FROM pg_settings WHERE name NOT LIKE '%.%'"
    async with db.transaction():
        before = await db.fetchval(settings)
        await enqueue(note.using(conn=db, unique=True), "a")
        assert await db.fetchval(settings) == before


@pytest.mark.parametrize("limit", [None, Limit(1)])
async def test_the_commit_wakes_workers_that_rarely_poll(dsn, db, limit, monkeypatch):
    looks_at_transactions = Passes(monkeypatch, signals, "notify")
    consumer = AioQueue(dsn, workers=[Worker(polling_interval=600)], dispatch_interval=600)
    producer = AioQueue(dsn)

    async def ping() -> str:
        return "pong"

    consumer.task(ping, limit=limit)
    task = producer.task(ping, limit=limit)
    async with consumer.running(), producer:
        for _ in range(3):
            async with db.transaction():
                job = await enqueue(task.using(conn=db))
                await looks_at_transactions.next()
            assert await job.result(20) == "pong"


async def test_a_session_with_several_binds_is_told_what_to_pass(dsn, note, db):
    class Base(DeclarativeBase): ...

    class Order(Base):
        __tablename__ = "orders"
        id: Mapped[int] = mapped_column(primary_key=True)

    engine = create_async_engine(dsn.replace("postgresql", "postgresql+asyncpg", 1))
    async with AsyncSession(binds={Base: engine}) as session:
        with pytest.raises(EnqueueError, match="bind_arguments"):
            await enqueue(note.using(conn=session), "a")
        connection = await session.connection(bind_arguments={"mapper": Order})
        await enqueue(note.using(conn=connection), "a")
        await session.commit()
    await engine.dispose()
    assert await db.fetchval("SELECT count(*) FROM aioqueue.jobs") == 1
