"""Child jobs, and jobs that start after others."""

import asyncio
from collections import Counter
from decimal import Decimal

import pytest

from aioqueue import (
    AioQueue,
    EnqueueError,
    JobFailedError,
    Limit,
    Worker,
    current_job,
    enqueue,
    enqueue_batch,
    enqueue_many,
    step,
)
from tests.support.waiting import reaches, until


@pytest.fixture
def jobs(dsn):
    return AioQueue(dsn, workers=[Worker(concurrency=1)], dispatch_batch_size=5)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def broken():
    return set()


@pytest.fixture
def work(jobs, ran, broken):
    @jobs.task(unique=True, discard_on=KeyError)
    async def work(number: int) -> Decimal:
        if number in broken:
            raise ValueError(f"{number} is broken")
        if number < 0:
            raise KeyError(number)
        ran.append(number)
        return Decimal(number)

    return work


async def take_away(jobs, db, way, job_id):
    if way == "delete":
        await db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", job_id)
    else:
        await getattr(jobs.admin, way)(job_id)


async def test_children_are_made_once_and_outlast_their_rows(dsn, monkeypatch):
    monkeypatch.setattr("aioqueue._store.steps._CHILDREN_PER_READ", 70)
    jobs = AioQueue(dsn, keep_finished=0, workers=[Worker(concurrency=10)])
    ran, sums = Counter(), []

    @jobs.task(limit=Limit(5))
    async def square(number: int) -> Decimal:
        ran[number] += 1
        return Decimal(number**2)

    @jobs.task
    async def parent(base: int) -> None:
        squares = await step.gather("all", (square.prepare(base + n) for n in range(200)))
        assert await step.gather("none", []) == []
        await step.sleep("nap", 0.01)
        sums.append(squares == [Decimal((base + n) ** 2) for n in range(200)])

    async with jobs.running():
        await enqueue_many(parent.prepare(base) for base in (0, 200, 400))
        await until(lambda: len(sums) == 3)
    assert sums == [True] * 3
    assert ran == dict.fromkeys(range(600), 1)


async def test_a_child_that_ends_badly_raises_and_that_is_saved(jobs, work, broken):
    go = jobs.signal("go")
    broken.add(1)

    @jobs.task
    async def parent() -> list[str]:
        calls = [work.prepare(number) for number in (0, 0, 1, -1)]
        results = await step.gather("all", calls, return_exceptions=True)
        await step.wait("go", go, 1)
        return [str(getattr(each, "state", each)) for each in results] + [results[2].error.message]

    async with jobs.running():
        job = await enqueue(parent)

        async def has_moved_on():
            return len((await job.info()).steps) == 2

        await until(has_moved_on)
        [child] = await jobs.admin.list(state="failed")
        assert child.parent_id == job.id
        broken.clear()
        await jobs.admin.retry(child.id)
        await reaches(jobs.job(child.id), "finished")
        await go.send(1)
        assert await job.result(30) == ["0", "0", "failed", "discarded", "1 is broken"]


async def test_retrying_a_failed_child_and_then_its_parent_repeats_nothing(jobs, work, broken, ran):
    broken.add(1)

    @jobs.task
    async def parent() -> Decimal:
        return sum(await step.gather("all", [work.prepare(number) for number in range(3)]))

    async with jobs.running():
        job = await enqueue(parent)
        with pytest.raises(JobFailedError, match="ValueError: 1 is broken"):
            await job.result(30)
        broken.clear()
        assert await jobs.admin.retry(state="failed") == 2
        assert await job.result(30) == 3
    assert ran == [0, 2, 1]


@pytest.mark.parametrize("way", ["cancel", "discard", "delete"])
async def test_ending_a_parent_cancels_its_unfinished_descendants(jobs, work, db, way):
    @jobs.task
    async def parent(depth: int) -> None:
        later = [work.using(delay=3600).prepare(number) for number in range(12)]
        await step.gather("all", [parent.prepare(depth - 1), *later] if depth else later)

    async def all_are_cancelled():
        return await jobs.admin.count(state="cancelled", task=work.name) == 24

    async with jobs.running():
        job = await enqueue(parent, 1)
        await until(lambda: db.fetchval("SELECT count(*) = 2 FROM aioqueue.suspended_executions"))
        await take_away(jobs, db, way, job.id)
        await until(all_are_cancelled)


@pytest.mark.parametrize("way", ["cancel", "delete"])
async def test_a_parent_hears_of_a_child_that_is_taken_away(jobs, work, db, way):
    @jobs.task
    async def parent() -> None:
        await step.call("one", work.using(delay=3600).prepare(1))

    async with jobs.running():
        job = await enqueue(parent)
        await reaches(job, "suspended")
        await take_away(jobs, db, way, job.id + 1)
        with pytest.raises(JobFailedError, match="was cancelled"):
            await job.result(30)


async def test_a_suspended_job_stays_in_its_batch(jobs, work, ran):
    @jobs.task
    async def member() -> None:
        await step.call("one", work.using(delay=0.05).prepare(1))

    async with jobs.running():
        await enqueue_batch([member.prepare()], on_success=work.prepare(2))
        await until(lambda: len(ran) == 2)
    assert ran == [1, 2]


@pytest.mark.parametrize("keep_finished", [0, 3600])
async def test_a_graph_runs_in_order(dsn, db, keep_finished):
    jobs, ran = AioQueue(dsn, keep_finished=keep_finished, dispatch_batch_size=5), []

    @jobs.task
    async def work(name: str) -> None:
        await asyncio.sleep(0.01)
        ran.append(name)

    async with jobs.running():
        async with db.transaction():
            first = await enqueue(work.using(conn=db), "first")
            middle = [work.using(after=first).prepare("middle") for _ in range(12)]
            middle = await enqueue_many(middle, conn=db)
            await enqueue(work.using(conn=db, after=middle), "last")
        await until(lambda: "last" in ran)
        assert ran == ["first", *["middle"] * 12, "last"]
        await enqueue(work.using(after=[first]), "late")
        await until(lambda: "late" in ran)


async def test_a_chain_that_is_enqueued_while_it_runs_never_sticks(dsn):
    jobs, ran = AioQueue(dsn), []

    @jobs.task
    async def work(number: int) -> None:
        ran.append(number)

    async with jobs.running():
        job = await enqueue(work, 0)
        for number in range(1, 100):
            job = await enqueue(work.using(after=[job]), number)
        await job.result(60)
    assert ran == list(range(100))


@pytest.mark.parametrize("way", ["retry", "discard", "delete"])
async def test_dependents_wait_while_a_job_is_failed(jobs, work, broken, db, way):
    broken.add(1)
    async with jobs.running():
        first = await enqueue(work, 1)
        second = await enqueue(work.using(after=[first]), 2)
        third = await enqueue(work.using(after=[second]), 3)
        await reaches(first, "failed")
        await (await enqueue(work, 4)).result(30)
        assert (await second.info()).state == "suspended"
        broken.clear()
        await take_away(jobs, db, way, first.id)
        await reaches(third, "finished" if way == "retry" else "cancelled")


@pytest.mark.parametrize("way", ["cancel", "delete"])
async def test_a_prerequisite_that_went_before_any_dispatcher_looked_counts(jobs, work, db, way):
    async with jobs:
        first = await enqueue(work, 1)
        second = await enqueue(work.using(after=[first]), 2)
        await take_away(jobs, db, way, first.id)
    async with jobs.running():
        await reaches(second, "cancelled")


async def test_a_finished_prerequisite_counts_at_once_and_a_delay_still_holds(jobs, work):
    async with jobs.running():
        first = await enqueue(work, 1)
        delayed = await enqueue(work.using(after=[first], delay=3600), 2)
        await reaches(delayed, "scheduled")
    async with jobs:
        assert (await (await enqueue(work.using(after=[first]), 3)).info()).state == "ready"


async def test_a_prerequisite_must_exist_for_the_one_who_enqueues(jobs, work, db):
    async with jobs:
        with pytest.raises(EnqueueError, match="does not exist"):
            await enqueue(work.using(after=[jobs.job(999)]), 1)
        async with db.transaction():
            first = await enqueue(work.using(conn=db), 1)
            with pytest.raises(EnqueueError, match="has not been committed"):
                await enqueue(work.using(after=[first]), 2)
        with pytest.raises(EnqueueError, match="after takes jobs"):
            work.using(after=[first.id])


async def test_a_child_cannot_wait_for_its_parent(jobs, work):
    @jobs.task
    async def parent() -> None:
        await step.call("child", work.using(after=jobs.job(current_job().id)).prepare(1))

    async with jobs.running():
        with pytest.raises(JobFailedError, match="after= its own parent"):
            await (await enqueue(parent)).result(30)
