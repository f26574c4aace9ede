"""Work that is enqueued just as something else ends is not lost."""

import asyncio
from contextlib import suppress

import pytest

from aioqueue import JobStateError, Unique, current_job, enqueue, enqueue_batch
from tests.support.waiting import reaches, until


@pytest.mark.parametrize("replace", [False, True])
async def test_an_enqueue_just_after_a_cancel_makes_a_new_job(jobs, replace):
    interrupted, may_end, runs = asyncio.Event(), asyncio.Event(), []

    @jobs.task(unique=Unique(during="unfinished", replace=replace))
    async def sync() -> None:
        runs.append(current_job().id)
        with suppress(asyncio.CancelledError):
            await may_end.wait()
        interrupted.set()
        await may_end.wait()

    async with jobs.running():
        dying = await enqueue(sync)
        await until(lambda: runs)
        await dying.cancel()
        successor = await enqueue(sync.using(delay=3600))
        assert not successor.duplicate

        await interrupted.wait()
        may_end.set()
        await reaches(dying, "cancelled")
        assert (await enqueue(sync.using(delay=3600))).id == successor.id
        await jobs.admin.run_now(successor.id)
        await successor.result(30)
    assert runs == [dying.id, successor.id]


@pytest.mark.parametrize("isolation", ["read_committed", "repeatable_read"])
@pytest.mark.parametrize("end", ["commit", "rollback"])
async def test_a_batch_waits_for_an_add_that_outlasts_its_member(jobs, db, isolation, end):
    ran, transaction = [], db.transaction(isolation=isolation)

    @jobs.task
    async def note(what: str) -> None:
        ran.append(what)

    @jobs.task
    async def member() -> None:
        await transaction.start()
        await current_job().batch.add([note.prepare("added")], conn=db)

    async with jobs.running():
        batch = await enqueue_batch([member.prepare()], on_finish=note.prepare("callback"))
        await batch.jobs[0].result(30)
        await (await enqueue(note.using(delay=0.05), "meanwhile")).result(30)
        assert (await batch.info()).finished_at is None

        await getattr(transaction, end)()
        await until(lambda: "callback" in ran)
        assert (await batch.info()).total == len(ran) - 1
    assert ran == ["meanwhile", *["added"] * (end == "commit"), "callback"]


async def test_an_add_to_a_batch_that_has_finished_is_refused(jobs, db):
    batches = []

    @jobs.task
    async def member() -> None:
        batches.append(current_job().batch)

    async with jobs.running(), db.transaction():
        await (await enqueue_batch([member.prepare()])).jobs[0].result(30)
        with pytest.raises(JobStateError, match="finished"):
            await batches[0].add([member.prepare()], conn=db)
