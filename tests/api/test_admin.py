import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from aioqueue import AioQueue, ConfigError, JobStateError, Limit, Unique, enqueue, enqueue_many
from aioqueue._store import inspection
from tests.support.waiting import reaches, until


@pytest.fixture
def divide(jobs):
    return jobs.task(lambda by: 1 / by, name="divide")


async def ids(jobs, **filter):
    return [info.id for info in await jobs.admin.list(**filter)]


async def test_stats_and_filters(jobs, divide):
    async with jobs:
        async with jobs.running():
            done, zero, text = [await enqueue(divide, by) for by in (1, 0, "x")]
            for job, state in ((done, "finished"), (zero, "failed"), (text, "failed")):
                await reaches(job, state)
        urgent, relaxed = [await enqueue(divide.using(queue="b", priority=p), 1) for p in (-1, 1)]
        later = await enqueue(jobs.remote("other").using(delay=60))
        await jobs.admin.pause("empty")

        stats = await jobs.admin.stats()
        assert [(q.name, q.ready, q.scheduled, q.failed, q.paused) for q in stats] == [
            ("b", 2, 0, 0, False),
            ("default", 0, 1, 2, False),
            ("empty", 0, 0, 0, True),
        ]
        assert [q.oldest_ready_age is not None for q in stats] == [True, False, False]
        assert await ids(jobs, state=" Ready ") == [relaxed.id, urgent.id]
        assert await ids(jobs, state="failed", error_type="TypeError") == [text.id]
        assert await ids(jobs, task="other") == [later.id]
        assert await ids(jobs, queue="default", before=later.id, limit=2) == [text.id, zero.id]
        assert await ids(jobs, since=datetime.now(UTC) + timedelta(hours=1)) == []
        assert await ids(jobs, queue="'; DROP TABLE x --") == []


async def test_a_list_skips_nothing_when_a_job_moves_on_meanwhile(jobs, divide, monkeypatch):
    read = inspection.jobs

    async def cancel_and_read(database, wanted):
        await newest.cancel()
        return await read(database, wanted)

    async with jobs:
        *older, newest = await enqueue_many([divide.prepare(1)] * 5)
        await enqueue_many([jobs.remote("other").prepare()] * 2)
        monkeypatch.setattr(inspection, "jobs", cancel_and_read)
        assert await ids(jobs, state="ready", task="divide", limit=2) == [older[3].id, older[2].id]


async def test_bulk_actions_by_filter_report_progress(jobs, divide):
    async with jobs:
        async with jobs.running():
            await reaches(await enqueue(divide, 0), "failed")
        await enqueue_many(
            divide.using(queue="ab"[n % 2], delay=60).prepare(1) for n in range(5000)
        )
        steps = []
        assert await jobs.admin.run_now(queue="a", on_progress=steps.append) == 2500
        assert (sum(steps), len(steps) > 1) == (2500, True)
        assert await jobs.admin.discard(task="divide") == 1  # only the failed one
        assert await jobs.admin.discard(state="scheduled") == 2500
        assert await jobs.admin.cancel(task="divide") == 2500
        assert await jobs.admin.count(state="discarded") == 2501
        assert await jobs.admin.clear_finished(older_than=60) == 0
        assert await jobs.admin.clear_finished() == 5001


async def test_unclear_or_impossible_actions_are_refused(jobs):
    release = asyncio.Event()

    @jobs.task
    async def hold():
        await release.wait()

    async with jobs.running():
        waiting, running = await enqueue(hold.using(delay=60)), await enqueue(hold)
        await reaches(running, "claimed")
        with pytest.raises(JobStateError, match="running"):
            await jobs.admin.discard([waiting.id, running.id])
        assert (await waiting.info()).state == "scheduled"
        with pytest.raises(JobStateError, match="failed jobs"):
            await jobs.admin.retry(state="ready")
        for unclear in (
            {},
            {"queue": None},
            {"ids": 1, "queue": "a"},
            {"qeue": "a"},
            {"queue": "mail*"},
            {"ids": "12"},
        ):
            with pytest.raises(ConfigError):
                await jobs.admin.cancel(**unclear)
        assert await jobs.admin.cancel([]) == 0
        release.set()


async def test_run_now_goes_around_a_job_that_an_open_debounce_holds(dsn, db):
    jobs = AioQueue(dsn, database_timeout=2)
    task = jobs.task(lambda: None, unique=Unique(replace=True))
    async with jobs:
        other = await enqueue(task.using(unique=False, delay=3600))
        held = await enqueue(task)
        await enqueue(task.using(delay=3600))
        async with db.transaction():
            await enqueue(task.using(conn=db, delay=3600))
            async with jobs.running(["worker"]):  # a dispatcher would soon make it ready again
                await reaches(held, "scheduled")
            with pytest.raises(JobStateError, match=f"Job {held.id} is locked"):
                await jobs.admin.run_now([other.id, held.id])
            assert (await other.info()).state == "ready"
        assert await jobs.admin.run_now(held.id) == 1


async def test_an_open_deletion_holds_up_no_action_on_its_limit(dsn, db):
    jobs = AioQueue(dsn, database_timeout=2)
    task = jobs.task(lambda: None, limit=Limit(1))
    async with jobs:
        deleted, job = await enqueue(task), await enqueue(task)
        async with db.transaction():
            await db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", deleted.id)
            assert await job.cancel()


async def test_a_pause_outlives_processes(jobs, divide):
    async with jobs:
        await jobs.admin.pause("default")
        paused = await enqueue(divide, 1)
    async with jobs.running():
        await (await enqueue(divide.using(queue="other"), 1)).result(30)
        assert (await paused.info()).state == "ready"
        await jobs.admin.resume("default")
        assert await paused.result(30) == 1


async def test_finished_jobs_are_cleared_in_time_and_failed_ones_never(dsn, db):
    jobs = AioQueue(dsn, keep_finished=0.3)

    @jobs.task
    async def check(ok: bool):
        assert ok

    async with jobs.running():
        failed, *_ = await enqueue_many(check.prepare(n > 0) for n in range(5000))
        await until(lambda: db.fetchval("SELECT count(*) = 1 FROM aioqueue.jobs"), timeout=60)
        assert (await failed.info()).state == "failed"
    for table in ("finished_executions", "finished_groups"):
        assert await db.fetchval(f"SELECT count(*) FROM aioqueue.{table}") == 0


@pytest.mark.parametrize("ids", ["26", b"26"])
async def test_an_id_as_text_is_refused_whole(jobs, ids):
    async with jobs:
        with pytest.raises(ConfigError, match="'26'"):
            await jobs.admin.cancel(ids)
