"""Deploying a later release beside this one, and rolling it back."""

import os
import signal
from datetime import timedelta

import pytest

from aioqueue import SchemaError, Worker, enqueue, enqueue_batch, events
from aioqueue._store.migration_script import script
from tests.upgrades.app import build
from tests.upgrades.databases import structure
from tests.upgrades.releases import NEXT, THIS, next_release

NEXT_APP = """
from aioqueue import AioQueue, Worker
jobs = AioQueue(workers=[Worker(["next"])])
jobs.task(lambda label: "by the next release", name="plain")
"""


@pytest.fixture
def run_next(dsn, launch, tmp_path):
    return lambda *command: launch(
        "-m", "aioqueue", *command, cwd=tmp_path, env={"AIOQUEUE_DSN": dsn}
    )


async def use(jobs):
    """Prepares, and later reuses, the statements of a working process."""
    tasks = jobs.tasks
    batch = await enqueue_batch([tasks["grouped"].prepare("member", 1)])
    await jobs.admin.schedule("extra", timedelta(hours=1), tasks["unique"].prepare("extra"))
    for job in (*batch.jobs, await jobs.admin.run_schedule("extra")):
        assert await job.result(30) == (await job.info()).arguments["label"]
    assert (await batch.info()).succeeded == 1
    assert await jobs.admin.list()
    assert await jobs.admin.processes()
    assert await jobs.admin.schedules()


async def test_a_migration_that_only_adds_rolls_out_and_back(dsn, db, tmp_path, run_next):
    (next_release(tmp_path, breaking=False) / "main.py").write_text(NEXT_APP)
    jobs = build(dsn, pool_size=1, workers=[Worker(["default"])])
    errors = []
    jobs.on(events.InternalError)(errors.append)
    async with jobs.running():
        await use(jobs)
        assert await run_next("migrate").exit_code() == 0
        assert await db.fetchval("SELECT added FROM aioqueue.job_states") == 1
        await use(jobs)

        newer = run_next("run", "main:jobs")
        job = await enqueue(jobs.tasks["plain"].using(queue="next"), "handed over")
        assert await job.result(30) == "by the next release"
        newer.send(signal.SIGTERM)
        assert await newer.exit_code() == 0

    upgraded = structure(dsn)
    await jobs.migrate()
    await db.execute(script("aioqueue"))
    assert structure(dsn) == upgraded
    async with jobs.running():
        await use(jobs)
    assert errors == []


async def test_a_breaking_migration_and_this_code_refuse_each_other(dsn, tmp_path, run_next):
    next_release(tmp_path, breaking=True)
    jobs = build(dsn)
    async with jobs.running():
        await use(jobs)
        refused = run_next("migrate")
        assert await refused.exit_code() == 1
        assert f"Version {NEXT} breaks older code" in refused.output
        assert f"pid {os.getpid()} " in refused.output
        await use(jobs)

    assert await run_next("migrate").exit_code() == 0
    for start in (jobs.__aenter__, jobs.migrate):
        with pytest.raises(SchemaError, match=f"this code is for {THIS}. Upgrade aioqueue"):
            await start()


async def test_changed_functions_are_installed_and_current_ones_take_no_lock(jobs, dsn, db):
    current = structure(dsn)
    await db.execute("""
        ALTER FUNCTION aioqueue.enqueue COST 77;
        UPDATE aioqueue.migrations SET functions_checksum = 'of other functions'
    """)
    await jobs.migrate()
    assert structure(dsn) == current

    async with db.transaction():
        await db.execute("LOCK aioqueue.job_states, aioqueue.processes")
        await jobs.migrate()
