"""A migration that meets an open transaction."""

import asyncio

import asyncpg
import pytest
from structlog.testing import capture_logs

from aioqueue import AioQueue, SchemaError, enqueue
from aioqueue._store import migration_script
from tests.conftest import execute
from tests.support.server import running_server
from tests.support.waiting import until
from tests.upgrades.app import build
from tests.upgrades.databases import restore_version_1, structure
from tests.upgrades.releases import next_release

ENQUEUE = """SELECT aioqueue.enqueue('plain', '{"label": "by a caller"}')"""


async def test_jobs_keep_running_while_a_migration_waits_for_a_caller(dsn, db, tmp_path, launch):
    next_release(tmp_path, breaking=False)
    async with build(dsn).running() as jobs:
        async with db.transaction():
            held = jobs.job(await db.fetchval(ENQUEUE))
            migration = launch("-m", "aioqueue", "migrate", "--dsn", dsn, cwd=tmp_path)
            await migration.says("waiting for open transactions")
            await until(lambda: str(db.get_server_pid()) in migration.output)
            for _ in range(5):
                await (await enqueue(jobs.tasks["plain"], "meanwhile")).result(30)
        assert await migration.exit_code() == 0
        assert await held.result(30) == "by a caller"


async def test_the_upgrade_takes_along_the_job_that_it_waited_for(old_dsn, old_db, background):
    jobs, other = build(old_dsn), await asyncpg.connect(old_dsn)
    with capture_logs() as logs:
        async with old_db.transaction():
            first = await old_db.fetchval(ENQUEUE)
            migration = background(jobs.migrate())
            await until(lambda: logs)
            second = await other.fetchval(ENQUEUE, timeout=30)
        await migration
    await other.close()
    async with jobs.running():
        assert [await jobs.job(each).result(30) for each in (first, second)] == ["by a caller"] * 2


async def test_it_gives_up_in_the_end_and_names_the_transaction(old_dsn, old_db, monkeypatch):
    monkeypatch.setattr(migration_script, "PATIENCE", 0.3)
    before = structure(old_dsn)
    async with old_db.transaction():
        await old_db.execute(ENQUEUE)
        with pytest.raises(SchemaError, match=f"backend pids: {old_db.get_server_pid()}"):
            await AioQueue(old_dsn).migrate()
    assert structure(old_dsn) == before


async def test_it_interrupts_autovacuum():
    with running_server(autovacuum_naptime=1, fsync="off") as server:
        await restore_version_1(server.dsn())
        endless_vacuum = """
            ALTER TABLE aioqueue.enqueue_receipts
            SET (autovacuum_vacuum_cost_limit = 1, autovacuum_vacuum_cost_delay = 100);
            INSERT INTO aioqueue.enqueue_receipts (token, answer)
            SELECT 'token ' || n, repeat('.', 1000) FROM generate_series(1, 20000) AS n
        """
        await execute(server.dsn(), endless_vacuum)
        db = await asyncpg.connect(server.dsn())
        vacuums = """
            SELECT count(*) FROM pg_stat_progress_vacuum
            WHERE relid = 'aioqueue.enqueue_receipts'::regclass
        """
        await until(lambda: db.fetchval(vacuums))
        await db.close()
        await asyncio.wait_for(AioQueue(server.dsn()).migrate(), 60)
