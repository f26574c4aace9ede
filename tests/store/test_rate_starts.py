"""A start takes no lock on its rate's key, and the key's waiters are let in all the same."""

import pytest

from aioqueue import Rate, Worker, enqueue_many
from aioqueue._runtime.worker.outcomes import released
from aioqueue._store import claims, dispatching
from aioqueue._store.exchanges import Report, Request, exchange
from tests.store.sessions import SERIAL, Session, claim, database_of, dispatch_all, register, settle
from tests.support.waiting import until

LOCK_KEYS = "SELECT FROM aioqueue.semaphores FOR UPDATE"
END_COOLDOWNS = "UPDATE aioqueue.cooldowns SET started_at = now() - interval '1 hour'"
HOLDERS = 100
"""The most that a key of a large rate has at a time."""


@pytest.fixture
async def worker(connect):
    connection = await connect()
    await connection.execute("SET lock_timeout = '10s'")
    return Session(connection)


async def admitted(jobs, size, keys, each):
    """Enqueues `each` jobs for each key of a rate. Returns a worker's id."""
    task = jobs.task(lambda host: None, name="call", rate=Rate(size, per=3600, key="{host}"))
    holder = await register(jobs)
    await enqueue_many(task.prepare(host) for host in range(keys) for _ in range(each))
    await dispatch_all(database_of(jobs))
    return holder


async def test_a_start_counts_without_its_keys_lock(jobs, db, worker):
    async with jobs:
        holder = await admitted(jobs, size=2, keys=1, each=3)
        async with db.transaction():
            await db.execute(LOCK_KEYS)
            await settle(worker, holder, await claim(worker, holder, 10))
        await dispatch_all(worker)
        assert await jobs.admin.count(state="finished") == 2
        assert await jobs.admin.count(state="blocked") == 1


@pytest.mark.parametrize("again", ["as a start", "by recovery"])
async def test_a_start_that_two_transactions_report_counts_once(jobs, db, connect, worker, again):
    async def report_starts(session):
        report = Report(started=ids, started_claims=[SERIAL] * len(ids))
        await exchange(session, holder, 0, report, Request(), keeps_finished=True)

    async def recover(session):
        outcomes = [released(60).stored(each, SERIAL, has_started=True) for each in ids]
        await claims.settle(session, holder, outcomes)

    async with jobs:
        holder = await admitted(jobs, size=5, keys=1, each=20)
        ids, other = await claim(worker, holder, 5), Session(await connect())
        async with worker.connection.transaction():
            await report_starts(worker)
            repeat = report_starts if again == "as a start" else recover
            repeating = await other.blocked_in(repeat(other), db)
        await repeating
        await db.execute(END_COOLDOWNS)
        await dispatch_all(worker)
        assert await jobs.admin.count(state="ready") == 5


async def test_a_pause_that_ends_during_a_visit_for_cooled_slots_lets_jobs_in(
    jobs, db, connect, worker
):
    async with jobs:
        holder = await admitted(jobs, size=1000, keys=1, each=3 * HOLDERS)
        ids, locker = await claim(worker, holder, HOLDERS), await connect()
        await db.execute("UPDATE aioqueue.semaphores SET paused_until = now() + interval '1 hour'")
        await settle(worker, holder, ids[:10])
        await db.execute(END_COOLDOWNS)
        await settle(worker, holder, ids[10:])
        async with locker.transaction():
            await locker.execute(LOCK_KEYS)
            step = await worker.blocked_in(dispatching.dispatch(worker, 1000), db)
            await locker.execute("UPDATE aioqueue.semaphores SET paused_until = clock_timestamp()")
        await step
        assert await jobs.admin.count(state="ready") == HOLDERS


async def test_a_job_that_will_run_again_waits_for_its_keys_lock(jobs, db, connect, worker):
    """Or whoever is displacing the key's holders could withdraw it from its wait."""
    async with jobs:
        holder = await admitted(jobs, size=1, keys=1, each=1)
        ids, locker = await claim(worker, holder, 1), await connect()
        async with locker.transaction():
            await locker.execute(LOCK_KEYS)
            settling = await worker.blocked_in(settle(worker, holder, ids, released(60)), db)
        await settling
        assert await jobs.admin.count(state="scheduled") == 1


async def test_a_few_keys_are_topped_up_with_no_dispatcher(jobs, worker):
    async with jobs:
        holder = await admitted(jobs, size=1000, keys=3, each=2 * HOLDERS)
        await settle(worker, holder, await claim(worker, holder, 1000))
        assert await jobs.admin.count(state="ready") == 3 * HOLDERS


@pytest.mark.parametrize("is_reminder_lost", [False, True])
async def test_a_dispatcher_tops_up_the_keys_that_no_start_could(
    jobs, db, worker, is_reminder_lost
):
    async def is_topped_up():
        await dispatch_all(worker)
        return await jobs.admin.count(state="ready") == 8 * 20

    async with jobs:
        holder = await admitted(jobs, size=1000, keys=8, each=HOLDERS + 20)
        async with db.transaction():
            await db.execute(LOCK_KEYS)
            await settle(worker, holder, await claim(worker, holder, 1000))
        assert await jobs.admin.count(state="ready") == 0
        assert await dispatching.work_remains(
            worker, holder, Worker().ranges, ["call"], dispatches=True, is_patient=False
        )
        wait = await worker.fetch("explain_wait", HOLDERS + 1, 10)
        assert wait[0]["next_slot_at"] > await db.fetchval("SELECT now() + interval '30 minutes'")
        if is_reminder_lost:  # as when the rate became a large one during that exchange
            await db.execute("DELETE FROM aioqueue.cooldowns WHERE starts[1] = 0")
            await db.execute(END_COOLDOWNS)
        await until(is_topped_up)
