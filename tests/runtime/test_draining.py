"""When a process that drains may leave."""

import asyncio

from aioqueue import AioQueue, Limit, Rate, Worker, enqueue, enqueue_many
from aioqueue._core.settings import ROLES
from aioqueue._runtime.drain import Drain
from aioqueue._runtime.roles.dispatcher import Dispatcher
from aioqueue._runtime.roles.scheduler import Scheduler
from aioqueue._store import exchanges
from tests.support.waiting import Passes, exchange_waits, reaches, until


async def drain(jobs):
    async with asyncio.timeout(30), jobs.lifecycle.supervised(ROLES) as supervisor:
        await supervisor.drain.wait()


async def test_a_due_tick_is_run_however_slow_the_scheduler(jobs, db, monkeypatch):
    @jobs.task
    async def tidy(): ...

    claims = Passes(monkeypatch, exchanges, "exchange")

    async def slow_poll(scheduler, poll=Scheduler.poll):
        for _ in range(3):  # of which a worker that had been taken for done would make only one
            await claims.next()
        return await poll(scheduler)

    jobs.recurring("tidy", 3600, tidy.prepare())
    await drain(jobs)
    await db.execute("UPDATE aioqueue.recurring_tasks SET next_run_at = now() - interval '1 min'")
    monkeypatch.setattr(Scheduler, "poll", slow_poll)
    await drain(jobs)
    assert await db.fetchval("SELECT array_agg(state) FROM aioqueue.job_states") == ["finished"]


async def test_other_keys_do_not_make_it_wait_for_a_paused_holder(dsn):
    jobs, other = AioQueue(dsn, workers=[Worker("default")]), AioQueue(dsn, workers=[Worker("far")])
    may_end = asyncio.Event()

    @jobs.task(limit=Limit(1))
    async def alone(): ...

    @other.task(queue="far", rate=Rate(10, per=3600), limit=Limit(5))
    async def elsewhere():
        await may_end.wait()

    async with jobs, other.running():
        await jobs.admin.pause("paused")
        _, waiter = await enqueue_many([alone.using(queue="paused").prepare(), alone.prepare()])
        await reaches(await enqueue(elsewhere), "claimed")
        await drain(jobs)
        may_end.set()
        assert (await waiter.info()).state == "blocked"


async def test_it_waits_for_a_holder_that_a_rate_holds_back(dsn, db):
    jobs, other = AioQueue(dsn, workers=[Worker("default")]), AioQueue(dsn, workers=[Worker("far")])

    @jobs.task(limit=Limit(1, key="{account}", group="ledger"))
    async def post(account: int): ...

    @other.task(
        queue="far", limit=Limit(1, key="{account}", group="ledger"), rate=Rate(1, per=3600)
    )
    async def export(account: int): ...

    async with jobs, other.running():
        await reaches(await enqueue(export, 1), "finished")
        holder = await enqueue(export, 1)
        await enqueue(post, 1)
        async with jobs.lifecycle.supervised(ROLES) as supervisor:
            pending = "SELECT NOT EXISTS (SELECT FROM aioqueue.pending_admissions)"
            await until(lambda: db.fetchval(pending))
            assert await supervisor.drain.work_remains()
            await holder.cancel()
            await supervisor.drain.wait()


async def test_it_runs_the_job_behind_a_holder_that_was_deleted(dsn, db, monkeypatch):
    jobs = AioQueue(dsn, workers=[Worker("default")])
    alone = jobs.task(lambda: None, limit=Limit(1))

    looks = Passes(monkeypatch, Drain, "work_remains")

    async def slow_poll(dispatcher, poll=Dispatcher.poll):
        await looks.next()
        return await poll(dispatcher)

    async with jobs:
        holder, waiter = await enqueue_many([alone.using(queue="far").prepare(), alone.prepare()])
        await drain(jobs)
        await db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", holder.id)
        monkeypatch.setattr(Dispatcher, "poll", slow_poll)
        await drain(jobs)
        assert (await waiter.info()).state == "finished"


async def test_a_drained_process_takes_no_job_on_its_way_out(jobs):
    """Whoever enqueued that job would find nothing left, and leave as well."""

    @jobs.task
    async def late(): ...

    async with jobs.lifecycle.supervised(["worker"]) as supervisor:
        await supervisor.drain.wait()
        job = await enqueue(late)
        [worker] = supervisor._workers
        worker.notice(["queues"])
        for lane in worker.lanes:
            await lane.poll()
        await supervisor.idle()
        assert (await job.info()).state == "ready"

        await supervisor.drain.wait()
        assert (await job.info()).state == "finished"


async def test_a_drain_waits_for_a_claim_that_is_under_way(jobs, connect):
    @jobs.task
    async def late(): ...

    locker, observer = await connect(), await connect()
    async with jobs.lifecycle.supervised(["worker"]) as supervisor:
        [worker] = supervisor._workers
        await until(supervisor.drain._looks_over)
        async with locker.transaction():
            await locker.execute("LOCK aioqueue.processes")
            await exchange_waits(observer)
            draining = asyncio.create_task(supervisor.drain.wait())
            await until(lambda: not worker._claiming.is_allowed)
            assert not await supervisor.drain.work_remains()
            job = await enqueue(late.using(conn=locker))
        await draining
        assert (await job.info()).state == "finished"
