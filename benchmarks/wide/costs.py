"""What the database is asked to do, for each job and while idle."""

import asyncio
from collections.abc import Awaitable

import asyncpg

from benchmarks.checks import expect_each_ran, until_none
from benchmarks.scenario import CheckFailed, Figure, Trial
from benchmarks.server import connected
from benchmarks.systems.adapter import Setup
from benchmarks.systems.remote import Remote, actor

IDLE_SPELLS, IDLE_SECONDS = 3, 4
SINGLE_SHARE = 0.02

READING = """
    SELECT coalesce(sum(calls), 0)::float8, (pg_current_wal_insert_lsn() - '0/0')::float8
    FROM pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


async def database_costs(trial: Trial) -> list[Figure]:
    """WAL bytes include commit records and any autovacuum that runs meanwhile."""
    setup = Setup(trial.dsn)
    # Opened first, so its own statements are not counted.
    async with connected(trial.direct_dsn) as database:
        await database.execute("CREATE EXTENSION pg_stat_statements")
        name = await database.fetchval("SELECT current_database()")
        await database.execute(f"ALTER DATABASE {name} SET compute_query_id = on")

        async def cost(label: str, per: int, work: Awaitable[object]) -> list[Figure]:
            statements, position = await _reading(database)
            await work
            statements_after, position_after = await _reading(database)
            if statements_after == statements:
                raise CheckFailed(f"no statements were counted for {label}")
            return [
                Figure(label, (statements_after - statements) / per, "statements"),
                Figure(label, (position_after - position) / per, "WAL bytes"),
            ]

        async def drain(worker: Remote) -> None:
            await worker.ask("work", trial.size)
            await worker.ask("wait")
            await until_none(database, trial.system.unsettled.format(jobs=trial.size))

        async with actor(trial.system, setup, install=True) as worker:
            await worker.ask("work", 0)
            await asyncio.sleep(1)
            spells = [
                await cost("an idle second", IDLE_SECONDS, asyncio.sleep(IDLE_SECONDS))
                for _ in range(IDLE_SPELLS)
            ]
            # The median by WAL, since the new schema sets off one autovacuum of the catalogs.
            figures = sorted(spells, key=lambda spell: spell[1].value)[IDLE_SPELLS // 2]

        async with actor(trial.system, setup) as worker:
            bulk = worker.ask("enqueue_many", trial.size, 1000)
            figures += await cost("a job in enqueue_many", trial.size, bulk)
            await database.execute("ANALYZE")
            figures += await cost("a drained job", trial.size, drain(worker))
            expect_each_ran(await worker.ask("numbers"), trial.size)

        async with actor(trial.system, setup) as producer:
            singles = int(trial.size * SINGLE_SHARE)
            return figures + await cost(
                "a lone enqueue", singles, producer.ask("enqueue", singles, 1)
            )


async def _reading(database: asyncpg.Connection) -> tuple[float, float]:
    """Top-level statements so far, and the position in the write-ahead log."""
    return tuple(await database.fetchrow(READING))
