"""Interleavings that are too narrow to meet by chance, played out step by step."""

import asyncio
import json

import pytest

from aioqueue import AioQueue, Limit, Retry, Snooze, enqueue, enqueue_batch, enqueue_many, events
from aioqueue._runtime.roles import recovery
from aioqueue._runtime.roles.canceller import Canceller
from aioqueue._store import executions, processes
from tests.support.waiting import exchange_waits, reaches, until

EVERYTHING = [("*", -(2**31), 0, 2**31 - 1)]


async def exchange(jobs, wanted):
    """Claims jobs under serial 1 for a new process, and returns its id and their rows."""
    database = jobs.backend.client().database
    holder = await processes.register(
        database, jobs.settings, "test", [], jobs.backend.declarations
    )
    report = executions.Report()
    return holder, await executions.exchange(database, holder, 1, wanted, EVERYTHING, report, True)


async def claim(jobs, wanted):
    holder, rows = await exchange(jobs, wanted)
    assert len(rows) == wanted
    return holder


async def settle_during_delete(connect, job, *settlement):
    """The worker reaches the claim first, and the deleter the job."""
    worker, deleter, observer = [await connect() for _ in range(3)]

    async def worker_waits():
        return await observer.fetchval("SELECT pg_blocking_pids($1)", worker.get_server_pid())

    async with worker.transaction():
        await worker.execute("SELECT FROM aioqueue.claimed_executions FOR UPDATE")
        async with deleter.transaction():
            await deleter.execute("DELETE FROM aioqueue.jobs WHERE id = $1", job.id)
            settling = asyncio.create_task(
                worker.execute("SELECT aioqueue.settle($1, $2, '{1}', $3, true)", *settlement)
            )
            await until(worker_waits)
        await settling


async def test_a_member_deleted_as_it_succeeds_is_counted_once(jobs, connect):
    async with jobs:
        batch = await enqueue_batch([jobs.remote("member").prepare()] * 2)
        job = batch.jobs[0]
        await settle_during_delete(connect, job, await claim(jobs, 1), [job.id], None)
        info = await batch.info()
    assert (info.succeeded, info.failed, info.finished_at) == (0, 1, None)


async def test_a_job_deleted_as_it_is_put_back_takes_no_slot(jobs, connect):
    @jobs.task(limit=Limit(1))
    async def alone(): ...

    async with jobs:
        async with jobs.running(["dispatcher"]):
            job = await enqueue(alone)
            await reaches(job, "ready")
        report = json.dumps({"outcomes": {job.id: {"claim": 1, "state": "waiting", "delay": 0}}})
        await settle_during_delete(connect, job, await claim(jobs, 1), [], report)
        async with jobs.running():
            await reaches(await enqueue(alone), "finished", timeout=10)


async def test_recovery_passes_over_a_job_that_a_caller_holds(dsn, db):
    jobs = AioQueue(dsn, heartbeat_interval=0.1)

    @jobs.task
    async def lost(): ...

    async with jobs:
        held, free = await enqueue_many([lost.prepare()] * 2)
        await db.execute("DELETE FROM aioqueue.processes WHERE id = $1", await claim(jobs, 2))
        transaction = db.transaction()
        await transaction.start()
        await db.execute("UPDATE aioqueue.jobs SET scheduled_at = now() WHERE id = $1", held.id)
        async with jobs.running():
            await reaches(free, "failed", timeout=8)
            await transaction.commit()
            await reaches(held, "failed")


@pytest.mark.parametrize("options", [{}, {"delay": 60}])
async def test_a_wait_for_a_table_is_not_taken_for_a_locked_key(jobs, connect, options):
    migrator, observer = await connect(), await connect()

    async def has_waited_long():
        return await observer.fetchval(
            """SELECT count(*) FROM pg_stat_activity
               WHERE datname = current_database() AND wait_event_type = 'Lock'
                 AND query_start < now() - interval '0.2 s'"""
        )

    async with jobs:
        async with migrator.transaction():
            await migrator.execute("LOCK aioqueue.jobs")
            enqueuing = asyncio.create_task(enqueue(jobs.remote("a").using(**options)))
            await until(has_waited_long, timeout=5)
        assert (await enqueuing).id


@pytest.mark.parametrize("error", [KeyError(), OSError(), ValueError(), Snooze(60)], ids=repr)
async def test_a_job_that_raises_as_it_is_cancelled_is_announced_as_cancelled(
    jobs, monkeypatch, error
):
    monkeypatch.setattr(Canceller, "poll", lambda self: asyncio.sleep(0, 60))
    settled, may_raise = [], asyncio.Event()
    jobs.on(events.JobSettled)(settled.append)

    @jobs.task(retry=Retry(on=OSError), discard_on=ValueError)
    async def raises(is_cancelled: bool):
        await may_raise.wait()
        raise error if is_cancelled else LookupError

    async with jobs.running():
        cancelled, other = await enqueue_many([raises.prepare(True), raises.prepare(False)])
        await reaches(other, "claimed")
        assert await cancelled.cancel()
        may_raise.set()
        await until(lambda: len(settled) == 2)
        assert (await cancelled.info()).state == "cancelled"
    assert {event.job_id: type(event) for event in settled} == {
        cancelled.id: events.JobCancelled,
        other.id: events.JobFailed,
    }


async def test_a_dead_process_s_cancelled_job_is_announced_as_cancelled(jobs, db):
    settled = []
    jobs.on(events.JobSettled)(settled.append)

    @jobs.task(retry=Retry())
    async def lost(): ...

    async with jobs:
        job = await enqueue(lost)
        await db.execute("DELETE FROM aioqueue.processes WHERE id = $1", await claim(jobs, 1))
        assert await job.cancel()
        async with jobs.running():
            await until(lambda: settled)
        assert (await job.info()).state == "cancelled"
    assert [type(event) for event in settled] == [events.JobCancelled]


async def test_a_job_that_is_put_back_is_not_dropped_as_a_conflict(jobs):
    @jobs.task(limit=Limit(1, on_conflict="discard"))
    async def alone(fails: bool):
        assert not fails

    async with jobs:
        async with jobs.running():
            earlier = await enqueue(alone, True)
            await reaches(earlier, "failed")
        async with jobs.running(["dispatcher"]):
            job = await enqueue(alone, False)
            await reaches(job, "ready")
            claims = await executions.claims_of(
                jobs.backend.client().database, await claim(jobs, 1)
            )
            await jobs.admin.retry([earlier.id])
            await recovery.put_back(jobs.backend.client(), jobs.backend.declarations, claims)
            await reaches(earlier, "ready")
        assert (await job.info()).state == "blocked"


async def test_a_claim_under_way_takes_no_job_that_came_after_a_pause(jobs, connect):
    locker, observer = await connect(), await connect()
    async with jobs:
        async with locker.transaction():
            await locker.execute("LOCK aioqueue.ready_executions")
            claiming = asyncio.create_task(exchange(jobs, 1))
            await exchange_waits(observer)
            await jobs.admin.pause("default")
            job = await enqueue(jobs.remote("a").using(conn=locker))
        await claiming
        assert (await job.info()).state == "ready"
