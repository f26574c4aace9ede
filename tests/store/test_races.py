"""Interleavings that are too narrow to meet by chance, played out step by step."""

import asyncio

import asyncpg
import pytest

from aioqueue import AioQueue, Limit, Retry, Snooze, enqueue, enqueue_batch, enqueue_many, events
from aioqueue._runtime.roles import recovery
from aioqueue._runtime.roles.canceller import Canceller
from aioqueue._runtime.worker.outcomes import released
from aioqueue._store import claims
from aioqueue._store.exchanges import Pruned
from tests.store import sessions
from tests.store.sessions import Session, database_of, dispatch_all, register, settle, states
from tests.support.waiting import exchange_waits, reaches, until


async def claim(jobs, wanted):
    """Claims jobs for a new process, and returns its id."""
    holder = await register(jobs)
    assert len(await sessions.claim(database_of(jobs), holder, wanted)) == wanted
    return holder


async def settle_during_delete(connect, job, holder, outcome=None):
    """The worker reaches the claim first, and the deleter the job."""
    worker, deleter = Session(await connect()), await connect()
    async with deleter.transaction():
        await deleter.execute("DELETE FROM aioqueue.jobs WHERE id = $1", job.id)
        settling = await worker.blocked_in(settle(worker, holder, [job.id], outcome), deleter)
    await settling


async def test_a_member_deleted_as_it_succeeds_is_counted_once(jobs, connect):
    @jobs.task
    async def member(): ...

    async with jobs:
        batch = await enqueue_batch([member.prepare()] * 2)
        await settle_during_delete(connect, batch.jobs[0], await claim(jobs, 1))
        await dispatch_all(database_of(jobs))
        info = await batch.info()
    assert (info.succeeded, info.failed, info.finished_at) == (0, 1, None)


async def test_a_member_that_ended_after_a_deleters_snapshot_is_counted_once(jobs, db):
    @jobs.task
    async def member(): ...

    async with jobs:
        batch = await enqueue_batch([member.prepare()] * 3)
        (running, waiting, _), holder = batch.jobs, await claim(jobs, 1)
        async with db.transaction(isolation="repeatable_read"):
            await db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", waiting.id)
            await settle(database_of(jobs), holder, [running.id])  # which must not have to wait
            with pytest.raises(asyncpg.SerializationError):
                async with db.transaction():
                    await db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", running.id)
        await dispatch_all(database_of(jobs))
        info = await batch.info()
    assert (info.succeeded, info.failed, info.finished_at) == (1, 1, None)


async def test_a_job_deleted_as_it_is_put_back_takes_no_slot(jobs, connect):
    @jobs.task(limit=Limit(1))
    async def alone(): ...

    async with jobs:
        async with jobs.running(["dispatcher"]):
            job = await enqueue(alone)
            await reaches(job, "ready")
        await settle_during_delete(connect, job, await claim(jobs, 1), released())
        async with jobs.running():
            await reaches(await enqueue(alone), "finished")


async def test_a_pruned_worker_that_settles_does_not_deadlock_with_recovery(jobs, connect, db):
    @jobs.task
    async def lost(): ...

    worker, rescuer = Session(await connect()), Session(await connect())
    async with jobs:
        first, second = await enqueue_many([lost.prepare()] * 2)
        ids, holder = [first.id, second.id], await claim(jobs, 2)
        await db.execute("DELETE FROM aioqueue.processes")
        outcomes = [released().stored(second.id, sessions.SERIAL, has_started=True)]
        async with db.transaction():  # stops the worker between its claim and the second job
            await db.execute("SELECT FROM aioqueue.jobs WHERE id = $1 FOR UPDATE", first.id)
            settling = await worker.blocked_in(settle(worker, holder, ids, released()), db)
            recovering = await rescuer.blocked_in(claims.settle(rescuer, holder, outcomes), db)
        with pytest.raises(Pruned):
            await settling
        await recovering
        assert await states(first, second) == ["claimed", "ready"]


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
            held = await claims.of_process(database_of(jobs), await claim(jobs, 1))
            await jobs.admin.retry([earlier.id])
            await recovery.put_back(jobs.backend.client(), jobs.backend.declarations, held)
            await reaches(earlier, "ready")
        assert (await job.info()).state == "blocked"


async def test_a_claim_under_way_takes_no_job_that_came_after_a_pause(jobs, connect):
    @jobs.task
    async def late(): ...

    locker, observer = await connect(), await connect()
    async with jobs:
        holder = await register(jobs)
        async with locker.transaction():
            await locker.execute("LOCK aioqueue.ready_executions")
            claiming = asyncio.create_task(sessions.claim(database_of(jobs), holder, 1))
            await exchange_waits(observer)
            await jobs.admin.pause("default")
            job = await enqueue(late.using(conn=locker))
        await claiming
        assert (await job.info()).state == "ready"


@pytest.mark.parametrize("lone_jobs", [0, 1])
async def test_nothing_less_urgent_replaces_a_run_that_another_claim_is_sharing_out(
    jobs, db, lone_jobs
):
    @jobs.task
    async def lone(): ...

    @jobs.task
    async def bulk(): ...

    async with jobs:
        urgent = await enqueue_many([lone.prepare()] * lone_jobs + [bulk.prepare()] * 20)
        await enqueue_many([bulk.using(priority=5).prepare()] * 20)
        first, second = await register(jobs), await register(jobs)
        async with db.transaction():
            taken = await sessions.claim(Session(db), first, 5)
            assert await sessions.claim(database_of(jobs), second, 5) == []
        taken += await sessions.claim(database_of(jobs), second, 5)
    assert taken == [job.id for job in urgent[:10]]
