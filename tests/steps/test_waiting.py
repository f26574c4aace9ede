"""Sleeps and signals, and what a suspended job holds."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import anyio
import asyncpg
import pytest
from pydantic import BaseModel

from aioqueue import (
    AioQueue,
    EnqueueError,
    Limit,
    Worker,
    current_job,
    enqueue,
    enqueue_many,
    events,
    step,
)
from aioqueue._runtime.steps.waiting import Waits
from tests.support.waiting import Passes, reaches, until


class Approval(BaseModel):
    by: str


@pytest.fixture
def jobs(dsn):
    return AioQueue(dsn, workers=[Worker(concurrency=1)])


@pytest.fixture
def go(jobs):
    return jobs.signal("go", int)


@pytest.fixture
def waiter(jobs, go):
    @jobs.task
    async def waiter(key: int, timeout: float | None = None) -> int | None:
        with suppress(TimeoutError):
            return await step.wait("go", go, key, timeout)
        return None

    return waiter


async def test_a_sleeping_job_holds_no_slot_and_uses_no_attempt(jobs):
    settled, cleaned = [], []
    jobs.on(events.JobSettled)(settled.append)

    @jobs.task(timeout=1)
    async def nap(seconds: float) -> None:
        try:
            await step.sleep("past", datetime.now(UTC) - timedelta(days=1))
            await step.sleep("nap", seconds)
        except Exception:
            pytest.fail("the suspension was caught")
        finally:
            await step.run("clean up", cleaned.append, seconds)

    async with jobs.running():
        long, short = await enqueue(nap, 3600), await enqueue(nap, 1.1)
        info = await reaches(short, "finished")
        assert info.attempts == 1
        assert info.finished_at - info.enqueued_at >= timedelta(seconds=1.1)
        assert (await long.info()).state == "suspended"
        assert (await jobs.admin.stats())[0].suspended == 1
        assert await long.cancel()
        assert (await long.info()).state == "cancelled"
    assert cleaned == [1.1]
    assert [type(each).__name__ for each in settled] == ["JobSuspended"] * 2 + ["JobFinished"]


async def test_each_signal_goes_to_one_wait_oldest_first(jobs, go, waiter, db):
    async with jobs.running():
        await go.send(1, 10)
        early = await enqueue(waiter, 1)
        assert await early.result(30) == 10

        waiting = await enqueue_many(waiter.prepare(1) for _ in range(3))
        await reaches(waiting[-1], "suspended")
        await go.send("1", 11)
        await db.execute("SELECT aioqueue.send_signal('go', 1, '12')")
        await db.execute("SELECT aioqueue.send_signal('go', 'another key')")
        assert [await job.result(30) for job in waiting[:2]] == [11, 12]
        assert (await waiting[2].info()).state == "suspended"


async def test_no_signal_is_lost_or_doubled_in_races_with_waits_and_timeouts(dsn, db):
    jobs = AioQueue(dsn, dispatch_batch_size=7)
    go = jobs.signal("go", int)

    @jobs.task
    async def waiter(number: int) -> int | None:
        with suppress(TimeoutError):
            return await step.wait("go", go, number % 5, None if number % 2 else number / 2000)
        return None

    async def send_all():
        for number in range(300):
            await go.send(number % 5, number)

    async with jobs.running():
        sending = asyncio.create_task(send_all())
        waiting = [await enqueue(waiter, number) for number in range(300)]
        await sending
        received = await asyncio.gather(*[job.result(60) for job in waiting])
    kept = [int(row[0]) for row in await db.fetch("SELECT value FROM aioqueue.signals")]
    assert sorted([each for each in received if each is not None] + kept) == list(range(300))


async def test_a_signal_shares_its_callers_transaction(jobs, go, waiter, db):
    async with jobs.running():
        job = await enqueue(waiter, 1)
        with suppress(KeyError):
            async with db.transaction():
                await go.send(1, 10, conn=db)
                raise KeyError
        async with db.transaction():
            await go.send(1, 11, conn=db)
            assert await (await enqueue(waiter, 2, 0.05)).result(30) is None
            assert (await job.info()).state == "suspended"
        assert await job.result(30) == 11


async def test_a_timeout_is_saved_and_a_late_signal_is_kept(jobs, go, waiter):
    @jobs.task
    async def flow() -> tuple[int | None, int]:
        return await waiter(1, 0.01), await step.wait("second", go, 2)

    async with jobs.running():
        job = await enqueue(flow)

        async def has_moved_on():
            return len((await job.info()).steps) == 2

        await until(has_moved_on)
        await go.send(1, 10)
        await go.send(2, 20)
        assert await job.result(30) == (None, 20)
        assert await (await enqueue(waiter, 1)).result(30) == 10


async def test_an_early_signal_is_kept_only_so_long(jobs, go, waiter):
    async with jobs.running():
        await go.send(1, 10, keep=0)
        job = await enqueue(waiter, 1)
        await reaches(job, "suspended")
        await go.send(1, 11, keep=0)
        assert await job.result(30) == 11


async def test_wait_any_takes_only_the_first(jobs, go, waiter):
    approved = jobs.signal("approved", Approval)

    @jobs.task
    async def flow() -> str:
        signal, value = await step.wait_any("answer", [(go, 1), (approved, 1)])
        return f"{signal is approved} {value.by[:3]}"

    async with jobs.running():
        job = await enqueue(flow)
        await reaches(job, "suspended")
        await asyncio.gather(approved.send(1, Approval(by="ops" * 9000)), go.send(1, 10))
        assert await job.result(30) == "True ops"
        assert await (await enqueue(waiter, 1)).result(30) == 10


async def test_bad_signals_are_refused(jobs, go, db):
    async with jobs:
        with pytest.raises(EnqueueError, match="Signal go: the value does not fit"):
            await go.send(1, "ten")
        for key in (None, "", object()):
            with pytest.raises(EnqueueError, match="key must name something"):
                await go.send(key, 1)
    with pytest.raises(asyncpg.InvalidParameterValueError, match="key must be"):
        await db.execute("SELECT aioqueue.send_signal('go', NULL::text)")


async def by_gather(*branches):
    await asyncio.gather(*[branch() for branch in branches], return_exceptions=True)


async def by_task_group(*branches):
    async with asyncio.TaskGroup() as group:
        for branch in branches[1:]:
            group.create_task(branch())
        await branches[0]()


async def by_anyio(*branches):
    async with anyio.create_task_group() as group:
        for branch in branches:
            group.start_soon(branch)


async def by_wait(*branches):
    await asyncio.wait([asyncio.create_task(branch()) for branch in branches])


@pytest.mark.parametrize("together", [by_gather, by_task_group, by_anyio, by_wait])
async def test_a_job_is_suspended_only_when_all_its_branches_wait(jobs, go, together, monkeypatch):
    monkeypatch.setattr("aioqueue._runtime.steps.waiting._PATIENCE", 3600)
    ran, answers, pauses = [], set(), Passes(monkeypatch, Waits, "park")

    async def approval():
        answers.add(await step.wait("approval", go, 1))

    async def mail():
        if not ran:
            await pauses.next()  # in which the other branch does nothing but wait
        await step.run("mail", ran.append, "mail")
        answers.add(await step.run("outer", step.wait, "receipt", go, 2))

    @jobs.task
    async def flow() -> None:
        await together(approval, mail)
        ran.append("end")

    async with jobs.running():
        job = await enqueue(flow)
        await reaches(job, "suspended")
        assert ran == ["mail"]
        await asyncio.gather(go.send(2, 20), go.send(1, 10))
        await job.result(30)
    assert (ran, answers) == (["mail", "end"], {10, 20})


async def test_a_wait_ends_while_another_step_still_runs(jobs):
    has_woken = asyncio.Event()

    async def nap():
        await step.sleep("nap", 0.01)
        has_woken.set()

    @jobs.task
    async def flow() -> None:
        await asyncio.gather(nap(), step.run("long", has_woken.wait))

    async with jobs.running():
        assert (await reaches(await enqueue(flow), "finished")).attempts == 1


@pytest.mark.parametrize("is_ordered", [False, True])
async def test_only_an_ordered_limit_is_kept_while_suspended(jobs, go, is_ordered):
    @jobs.task(limit=Limit(1, ordered=is_ordered))
    async def flow(key: int) -> None:
        await step.wait("go", go, key)

    @jobs.task
    async def marker() -> None: ...

    async with jobs.running():
        first, second, third = await enqueue_many(flow.prepare(key) for key in (1, 2, 3))
        await reaches(first, "suspended")
        await (await enqueue(marker)).result(30)
        await reaches(second, "blocked" if is_ordered else "suspended")
        await go.send(1, 0)
        await first.result(30)
        await reaches(second, "suspended")
        await second.cancel()
        await reaches(third, "suspended")


async def test_a_wait_follows_the_code_to_another_key(jobs, go):
    keys = iter([1, 2])

    @jobs.task
    async def flow() -> int:
        waiting = step.wait("go", go, next(keys, 2))
        return (await asyncio.gather(waiting, step.sleep("nap", 0.5)))[0]

    async with jobs.running():
        job = await enqueue(flow)
        await go.send(2, 20)
        assert await job.result(30) == 20


async def test_progress_does_not_go_back_while_saved_steps_are_replayed(jobs):
    seen = []

    @jobs.task
    async def work():
        for done in range(3):
            await current_job().progress(done)
            seen.append((await jobs.job(current_job().id).info()).progress.done)
            await step.sleep(f"nap {done}", 0.05)

    async with jobs.running():
        await (await enqueue(work)).result(timeout=30)
    assert seen == sorted(seen) and set(seen) == {0, 1, 2}


async def test_a_wait_is_announced_once_whoever_saves_it(jobs, go):
    saved = []
    jobs.on(events.StepSaved)(lambda event: saved.append(event.name))

    @jobs.task
    async def flow() -> None:
        await step.wait("early", go, 1)
        await step.wait("late", go, 2)
        await step.sleep("nap", 0.05)

    async with jobs.running():
        await go.send(1, 0)
        await reaches(job := await enqueue(flow), "suspended")
        await go.send(2, 0)
        await job.result(30)
    assert saved == ["early", "late", "nap"]


async def test_a_deleted_job_keeps_no_signal_from_the_next_in_line(jobs, go, waiter, db):
    async with jobs:
        async with jobs.running():
            first, second = [await enqueue(waiter, 1) for _ in range(2)]
            await reaches(second, "suspended")
            await until(lambda: db.fetchval("SELECT NOT EXISTS (TABLE aioqueue.notices)"))
        await db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", first.id)
        await go.send(1, 7)
        await db.execute("SELECT aioqueue.resume_jobs(10)")  # before any sweep of deleted jobs
        async with jobs.running():
            assert await second.result(10) == 7
