import pytest

from aioqueue import AioQueue, enqueue, enqueue_batch, enqueue_many
from aioqueue._runtime.roles import janitor
from aioqueue._store import clearing
from tests.support.waiting import until


async def key_holders(db):
    return {row[0] for row in await db.fetch("SELECT job_id FROM aioqueue.unique_keys")}


async def leave_key_behind(task, db):
    twin = await enqueue(task)
    async with db.transaction():
        await enqueue(task.using(conn=db))
        await twin.cancel()
    assert twin.id in await key_holders(db)
    return twin


@pytest.mark.parametrize("keep_finished", [0, 5])
async def test_the_key_of_an_ended_job_is_found_among_live_ones(
    dsn, db, monkeypatch, keep_finished
):
    monkeypatch.setattr(janitor, "BATCH_SIZE", 2)
    jobs = AioQueue(dsn, keep_finished=keep_finished)
    task = jobs.remote("sync")
    async with jobs:
        live = await enqueue_many(task.using(unique=key).prepare() for key in "abcdf")
        ended = await leave_key_behind(task.using(unique="e"), db)

        async def is_swept():
            return ended.id not in await key_holders(db)

        async with jobs.running(["dispatcher"]):
            await until(is_swept)
    assert await key_holders(db) == {job.id for job in live}


async def test_the_sweep_is_bounded_skips_a_locked_key_and_starts_over(jobs, db):
    task = jobs.remote("sync")
    async with jobs:
        database = jobs.backend.client().database
        a, _, c = [await leave_key_behind(task.using(unique=key), db) for key in "abc"]
        async with db.transaction():
            await db.execute("SELECT FROM aioqueue.unique_keys WHERE job_id = $1 FOR UPDATE", a.id)
            after_key = await clearing.sweep_unique_keys(database, "", 2)
        assert await key_holders(db) == {a.id, c.id}
        assert await clearing.sweep_unique_keys(database, after_key, 2) == ""
        assert await key_holders(db) == {a.id}


async def test_clear_finished_takes_old_batches_even_if_everything_is_kept(dsn, db):
    async with AioQueue(dsn, keep_finished=None) as jobs:
        recent, unfinished = [await enqueue_batch([jobs.remote("a").prepare()]) for _ in range(2)]
        await recent.jobs[0].cancel()
        await db.execute(
            """INSERT INTO aioqueue.batches (finished_at, total, callbacks)
               SELECT now() - interval '2 hours', 0, '{}' FROM generate_series(1, 1500)"""
        )
        await jobs.admin.clear_finished(older_than=7200)
        assert await db.fetchval("SELECT count(*) FROM aioqueue.batches") == 1502
        await jobs.admin.clear_finished()
        assert [batch.id for batch in await jobs.admin.survey.batches()] == [
            unfinished.id,
            recent.id,
        ]


async def test_clearing_passes_over_a_job_that_a_transaction_holds(dsn, db):
    async with AioQueue(dsn, database_timeout=2) as jobs:
        held, free = await enqueue_many([jobs.remote("a").prepare()] * 2)
        await jobs.admin.cancel([held.id, free.id])
        async with db.transaction():
            await db.execute("SELECT FROM aioqueue.jobs WHERE id = $1 FOR KEY SHARE", held.id)
            assert await jobs.admin.clear_finished() == 1
        assert [job.id for job in await jobs.admin.list()] == [held.id]
        assert await jobs.admin.clear_finished() == 1


async def test_an_outcome_that_outlived_its_job_is_cleared(jobs, db):
    await db.execute(
        "INSERT INTO aioqueue.finished_executions VALUES (7, now(), now(), 'finished')"
    )
    async with jobs:
        await jobs.admin.clear_finished()
    assert await db.fetch("TABLE aioqueue.finished_executions") == []


async def test_a_batch_stays_for_a_callback_that_may_yet_run(jobs, db):
    async with jobs:
        batch = await enqueue_batch([], on_finish=jobs.remote("report").prepare())
        await db.execute("UPDATE aioqueue.batches SET finished_at = now() - interval '1 year'")
        await jobs.admin.clear_finished()
        assert (await batch.info()).total == 0
        assert await jobs.admin.cancel(task="report") == 1
        await jobs.admin.clear_finished(older_than=3600)
        assert await jobs.admin.survey.batches() == []
