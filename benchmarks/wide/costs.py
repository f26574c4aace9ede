"""What the database is asked to do, for each job and while idle."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager

import asyncpg

from benchmarks.checks import expect_each_ran, until_none
from benchmarks.database import connected, wal_position
from benchmarks.scenario import CheckFailed, Figure, Trial
from benchmarks.systems.adapter import Setup
from benchmarks.systems.remote import Remote, actor

IDLE_SPELLS = 3
SINGLE_SHARE = 0.02

STATEMENTS = """
    SELECT coalesce(sum(calls), 0)::float8 FROM pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


async def job_costs(trial: Trial) -> list[Figure]:
    """WAL bytes include commit records and any autovacuum that runs meanwhile."""
    setup, size = Setup(trial.dsn), trial.size
    async with _counting(trial.direct_dsn) as database:

        async def drain(worker: Remote) -> None:
            await worker.ask("work", size)
            await worker.ask("wait")
            await until_none(database, trial.system.unsettled.format(jobs=size))

        async with actor(trial.system, setup, install=True) as worker:
            bulk = worker.ask("enqueue_many", size, 1000)
            enqueued = await _cost(database, "a job in enqueue_many", size, bulk)
            await database.execute("ANALYZE")
            drained = await _cost(database, "a drained job", size, drain(worker))
            expect_each_ran(await worker.ask("numbers"), size)
        both = [
            Figure("both", first.value + second.value, first.unit)
            for first, second in zip(enqueued, drained, strict=True)
        ]

        async with actor(trial.system, setup) as producer:
            singles = max(1, int(size * SINGLE_SHARE))
            lone = producer.ask("enqueue", singles, 1)
            return (
                enqueued + drained + both + await _cost(database, "a lone enqueue", singles, lone)
            )


async def idle_costs(trial: Trial) -> list[Figure]:
    async with (
        _counting(trial.direct_dsn) as database,
        actor(trial.system, Setup(trial.dsn), install=True) as worker,
    ):
        await worker.ask("work", 0)
        await asyncio.sleep(1)
        spells = [
            await _cost(database, "an idle second", trial.size, asyncio.sleep(trial.size))
            for _ in range(IDLE_SPELLS)
        ]
    # The median by WAL, since the new schema sets off one autovacuum of the catalogs.
    return sorted(spells, key=lambda spell: spell[1].value)[IDLE_SPELLS // 2]


@asynccontextmanager
async def _counting(dsn: str) -> AsyncIterator[asyncpg.Connection]:
    """Counts the top-level statements of every later connection, but not of this one."""
    async with connected(dsn) as database:
        await database.execute("CREATE EXTENSION pg_stat_statements")
        name = await database.fetchval("SELECT current_database()")
        await database.execute(f"ALTER DATABASE {name} SET compute_query_id = on")
        yield database


async def _cost(
    database: asyncpg.Connection, label: str, per: int, work: Awaitable[object]
) -> list[Figure]:
    before, position = await database.fetchval(STATEMENTS), await wal_position(database)
    await work
    statements = await database.fetchval(STATEMENTS) - before
    if not statements:
        raise CheckFailed(f"no statements were counted for {label}")
    return [
        Figure(label, statements / per, "statements"),
        Figure(label, (await wal_position(database) - position) / per, "WAL bytes"),
    ]
