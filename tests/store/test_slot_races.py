"""Interleavings in which a slot could leak, stay idle, or be fought over."""

import pytest

from aioqueue import Limit, enqueue, enqueue_many
from aioqueue._runtime.worker.outcomes import released
from aioqueue._store import dispatching
from aioqueue._store.exchanges import Report, Request, exchange
from tests.store.sessions import (
    SERIAL,
    Session,
    claim,
    database_of,
    dispatch_all,
    register,
    settle,
    states,
)


@pytest.fixture
def alone(jobs):
    @jobs.task(limit=Limit(1))
    async def alone(): ...

    return alone


@pytest.fixture
async def holder(jobs, alone):
    async with jobs:
        holder = await register(jobs)
        await dispatch_all(database_of(jobs))
        yield holder


@pytest.fixture
async def worker(connect):
    return Session(await connect())


@pytest.fixture
async def dispatcher(connect):
    return Session(await connect())


async def test_a_waiter_that_comes_as_the_last_slot_is_freed_gets_it(
    alone, holder, worker, dispatcher, db
):
    await enqueue(alone)
    await dispatch_all(dispatcher)
    async with worker.connection.transaction():
        await settle(worker, holder, await claim(worker, holder, 1))  # which deletes the semaphore
        waiter = await enqueue(alone)
        step = await dispatcher.blocked_in(dispatching.dispatch(dispatcher, 100), db)
    await step
    assert await states(waiter) == ["ready"]


async def test_a_slot_that_is_freed_as_a_waiter_is_turned_away_goes_to_it(
    alone, holder, worker, dispatcher, db
):
    await enqueue(alone)
    await dispatch_all(dispatcher)
    ids, waiter = await claim(worker, holder, 1), await enqueue(alone)
    async with dispatcher.connection.transaction():
        await dispatch_all(dispatcher)
        settling = await worker.blocked_in(settle(worker, holder, ids, released(3600)), db)
    await settling
    assert await states(waiter) == ["ready"]


async def test_a_slot_is_not_handed_to_a_job_that_is_still_giving_one_up(jobs, worker, dispatcher):
    task = jobs.task(lambda: None, name="pair", limit=Limit(2))
    async with jobs:
        holder = await register(jobs)
        done, put_back, waiter = await enqueue_many([task.prepare()] * 3)
        await dispatch_all(dispatcher)
        await claim(worker, holder, 2)
        outcome = released().stored(put_back.id, SERIAL, has_started=True)
        report = Report([done.id], [SERIAL], outcomes=[outcome])
        await exchange(worker, holder, 0, report, Request(), keeps_finished=True)
        assert await states(done, put_back, waiter) == ["finished", "ready", "ready"]


async def test_a_holder_that_runs_as_it_is_being_displaced_keeps_its_delay(
    alone, holder, worker, dispatcher, db
):
    humble = await enqueue(alone.using(priority=5))
    await dispatch_all(dispatcher)
    urgent = await enqueue(alone)
    step = await dispatching.dispatch(dispatcher, 100)
    async with worker.connection.transaction():
        await settle(worker, holder, await claim(worker, holder, 1), released(3600))
        displacing = await dispatcher.blocked_in(
            dispatching.displace_holders(dispatcher, step.contested_keys, 100), db
        )
    await displacing
    assert await states(humble, urgent) == ["scheduled", "ready"]


async def test_a_holder_that_is_being_claimed_is_displaced_only_if_that_fails(
    alone, holder, worker, dispatcher
):
    humble = await enqueue(alone.using(priority=5))
    await dispatch_all(dispatcher)
    urgent = await enqueue(alone)
    await worker.connection.execute("BEGIN")
    await claim(worker, holder, 1)
    for ending, expected in ("ROLLBACK", ["ready", "blocked"]), ("SELECT", ["blocked", "ready"]):
        step = await dispatching.dispatch(dispatcher, 100)
        await dispatching.displace_holders(dispatcher, step.contested_keys, 100)
        assert await states(humble, urgent) == expected
        await worker.connection.execute(ending)


async def test_a_job_deleted_as_it_is_claimed_keeps_its_slot_until_it_has_ended(
    alone, holder, worker, dispatcher, db
):
    doomed, waiter = await enqueue_many([alone.prepare()] * 2)
    await dispatch_all(dispatcher)
    async with worker.connection.transaction():
        assert await claim(worker, holder, 1) == [doomed.id]
        await db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", doomed.id)
        await dispatch_all(dispatcher)
    await dispatch_all(dispatcher)
    assert await states(waiter) == ["blocked"]
    await settle(worker, holder, [doomed.id])
    await dispatch_all(dispatcher)
    assert await states(waiter) == ["ready"]


async def test_a_job_deleted_as_it_is_let_in_gives_its_slot_back(
    alone, holder, worker, dispatcher, db
):
    _, doomed, waiter = await enqueue_many([alone.prepare()] * 3)
    await dispatch_all(dispatcher)
    async with worker.connection.transaction():
        await settle(worker, holder, await claim(worker, holder, 1))
        await db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", doomed.id)
        await dispatch_all(dispatcher)
    await dispatch_all(dispatcher)
    assert await states(waiter) == ["ready"]


async def test_deleted_jobs_that_are_still_running_do_not_hold_up_the_sweep(
    alone, holder, worker, dispatcher, db
):
    running, _, waiter = await enqueue_many([alone.prepare()] * 3)
    await dispatch_all(dispatcher)
    await claim(worker, holder, 1)
    await db.execute("DELETE FROM aioqueue.jobs WHERE id <> $1", waiter.id)
    moves = [await dispatching.sweep_deleted_jobs(dispatcher, 1) for _ in range(3)]
    assert moves == [True, True, False]
    assert await db.fetchval("SELECT array_agg(id) FROM aioqueue.deleted_jobs") == [running.id]
    assert await db.fetchval("SELECT array_agg(job_id) FROM aioqueue.blocked_executions") == [
        waiter.id
    ]


async def test_a_deleted_job_that_is_dropped_as_a_conflict_leaves_no_row(jobs, dispatcher, db):
    task = jobs.task(lambda: None, name="single", limit=Limit(1, on_conflict="discard"))
    async with jobs:
        await register(jobs)
        _, doomed = await enqueue_many([task.prepare()] * 2)
        await db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", doomed.id)
        await dispatch_all(dispatcher)
    assert await db.fetch("TABLE aioqueue.finished_executions") == []


async def test_a_dispatcher_does_not_wait_for_one_that_revisits_a_gate(
    alone, holder, dispatcher, db
):
    """Two of them, each revisiting a gate that the other has a request for, would deadlock."""
    await db.execute("UPDATE aioqueue.gates SET revisited_key = ''")
    await dispatcher.connection.execute("SET lock_timeout = '2 s'")
    async with db.transaction():
        await db.execute("SELECT aioqueue.revisit_keys(100)")
        job = await enqueue(alone)
        await dispatch_all(dispatcher)
        assert await states(job) == ["ready"]
