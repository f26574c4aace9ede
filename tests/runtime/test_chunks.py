"""Jobs that are enqueued one by one and run many at a time."""

import asyncio
import threading
import typing
from contextvars import ContextVar
from decimal import Decimal

import pytest

from aioqueue import (
    AioQueue,
    ConfigError,
    Depends,
    EnqueueError,
    JobFailedError,
    Limit,
    Rate,
    Retry,
    Worker,
    enqueue,
    enqueue_batch,
    enqueue_many,
    step,
)
from tests.support.waiting import reaches, until


async def results_of(enqueued):
    return await asyncio.gather(*[job.result(30) for job in enqueued], return_exceptions=True)


async def test_a_chunk_starts_when_it_is_full_or_its_time_is_up(jobs):
    calls = []

    async def prefix():
        return "0."

    @jobs.chunked(size=20, within=3600)
    async def parse(texts: list[str], start: str = Depends(prefix)) -> list[Decimal]:
        calls.append(len(texts))
        return [Decimal(start + text) for text in texts]

    @jobs.chunked(within=0.05)
    def note(numbers: list[int]) -> None:
        calls.append((numbers, threading.current_thread().name.split("_")[0]))

    async with jobs.running():
        enqueued = [await enqueue(parse, str(number)) for number in range(21)]
        assert await results_of(enqueued[:20]) == [Decimal(f"0.{n}") for n in range(20)]
        assert await results_of(await enqueue_many(map(note.prepare, (1, 2)))) == [None, None]
        assert (await enqueued[20].info()).state == "blocked"
        with pytest.raises(EnqueueError, match="'texts' does not fit"):
            await enqueue(parse, ["one", "two"])
    assert calls == [20, ([1, 2], "aioqueue-job")]


async def test_each_member_has_its_own_outcome_and_attempts(jobs):
    calls, handled = [], []

    @jobs.task
    async def give_up(numbers: int) -> None:
        handled.append(numbers)

    @jobs.chunked(size=3, within=0.01, retry=Retry(attempts=3, wait=0), on_failure=give_up)
    async def invert(numbers: list[int]) -> list[float | Exception]:
        calls.append(numbers)
        if len(calls) == 1:
            raise ConnectionError
        return [1 / number if number else ZeroDivisionError() for number in numbers]

    async with jobs.running():
        batch = await enqueue_batch(invert.prepare(number) for number in (2, 0, 4))
        half, failure, quarter = await results_of(batch.jobs)
        assert (half, failure.error.type, quarter) == (0.5, "ZeroDivisionError", 0.25)
        assert [(await job.info()).attempts for job in batch.jobs] == [2, 3, 2]
        assert ((await batch.info()).succeeded, (await batch.info()).failed) == (2, 1)
        assert await until(lambda: handled) == [0]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: asyncio.sleep(0, [1]), "a result for each of its 2 items, not 1"),
        (lambda: asyncio.sleep(0, [KeyError, KeyError]), "failed: KeyError"),
        (lambda: asyncio.sleep(60), "JobTimeoutError"),
        (lambda: step.sleep("nap", 1), "cannot have steps"),
    ],
)
async def test_what_goes_wrong_with_the_call_fails_them_all(jobs, function, message):
    @jobs.chunked(size=2, timeout=0.2)
    async def work(numbers: list[int]) -> list[int]:
        return await function()

    async with jobs.running():
        for failure in await results_of(await enqueue_many(map(work.prepare, (1, 2)))):
            assert isinstance(failure, JobFailedError) and message in str(failure)


async def test_cancelling_a_member_leaves_the_others_running(jobs):
    running, may_end = [], asyncio.Event()

    @jobs.chunked(size=2, within=3600)
    async def work(numbers: list[int]) -> list[int]:
        running.append(numbers)
        await may_end.wait()
        return numbers

    async with jobs.running():
        enqueued = await enqueue_many(map(work.prepare, range(5)))
        await until(lambda: len(running) == 2)
        await jobs.admin.cancel([enqueued[n].id for n in (0, 2, 3, 4)])
        for job in enqueued[2:]:
            await reaches(job, "cancelled")
        may_end.set()
        assert await enqueued[1].result(30) == 1
        await reaches(enqueued[0], "cancelled")


async def test_the_others_go_on_when_a_waiting_leader_is_cancelled(jobs):
    @jobs.chunked(size=2, within=0)
    async def work(numbers: list[int]) -> list[int]:
        return numbers

    async with jobs.running(["dispatcher"]):
        first, second = await enqueue_many(map(work.prepare, (1, 2)))
        await reaches(first, "ready")
        await first.cancel()
    async with jobs.running():
        assert await second.result(30) == 2


async def test_chunks_are_full_under_a_backlog_and_never_mix_keys(dsn):
    calls, running, most_running = [], set(), []

    def app():
        jobs = AioQueue(dsn, workers=[Worker(concurrency=2)])

        @jobs.chunked(name="limited", size=10, within=0, limit=Limit(1, key="{items[0]}"))
        async def limited(items: list[tuple[str, int]], model: str = "small") -> None:
            [tenant] = {tenant for tenant, _ in items}
            most_running.append(tenant in running)
            running.add(tenant)
            await asyncio.sleep(0.005)
            running.discard(tenant)
            calls.append((model, len(items)))

        @jobs.chunked(name="plain", size=25, within=0)
        async def plain(items: list[int]) -> None:
            calls.append(("plain", len(items)))

        return jobs, limited, plain

    (jobs, limited, plain), (other, _, _) = app(), app()
    async with jobs:
        await enqueue_many(
            call
            for n in range(200)
            for call in (
                limited.prepare(("ab"[n % 2], n), "large" if n % 4 < 2 else "small"),
                plain.prepare(n),
            )
        )
    async with jobs.running(), other.running():
        await until(lambda: sum(size for _, size in calls) == 400)
    assert set(calls) == {("small", 10), ("large", 10), ("plain", 25)}
    assert not any(most_running)


async def test_a_chunk_takes_one_turn_of_a_rate_and_is_bounded_in_bytes(jobs, monkeypatch):
    monkeypatch.setattr("aioqueue._runtime.worker.runners.chunk.MOST_BYTES", 3500)
    calls = []

    @jobs.chunked(size=5, within=0, rate=Rate(2, per=3600))
    async def work(texts: list[str]) -> None:
        calls.append(len(texts))

    async with jobs.running():
        enqueued = await enqueue_many(work.prepare("x" * 1000) for _ in range(9))
        await results_of(enqueued[:6])
        assert await jobs.admin.count(state="blocked") == 3
    assert calls == [3, 3]


async def test_jobs_from_sql_are_chunked_and_a_drain_does_not_wait(jobs, db):
    calls = []

    @jobs.chunked(name="work", within=3600)
    async def work(numbers: list[int]) -> None:
        calls.append(sorted(numbers))

    await db.execute(
        "SELECT aioqueue.enqueue('work', json_build_object('numbers', n)) "
        "FROM generate_series(1, 3) n"
    )
    async with jobs.lifecycle.supervised(["worker", "dispatcher"]) as supervisor:
        await supervisor.drain.wait()
    assert calls == [[1, 2, 3]]


async def test_a_chunk_has_the_context_that_its_members_share(dsn):
    tenant, request = ContextVar("tenant"), ContextVar("request")
    jobs = AioQueue(dsn, context=[tenant, request])

    @jobs.chunked(size=2, within=3600)
    async def work(numbers: list[int]) -> list[str]:
        return [f"{tenant.get()} {request.get(None)}"] * 2

    async with jobs.running():
        tenant.set("acme")
        enqueued = []
        for number in range(2):
            request.set(number)
            enqueued.append(await enqueue(work, number))
        assert await results_of(enqueued) == ["acme None"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": Limit(1, ordered=True)}, "cannot order or discard"),
        ({"process": True}, "would take the others along"),
        ({"size": 0}, "size must be"),
        ({}, "parameter 'text' must be a list"),
    ],
)
def test_what_cannot_be_chunked_is_refused(options, message):
    jobs = AioQueue()

    def work(text: str) -> None: ...

    with pytest.raises(ConfigError, match=message):
        jobs.chunked(**options)(work)
        jobs.backend.declarations.check()


type Prices = list[Decimal]
type Outcome = Decimal | ValueError


@pytest.mark.parametrize(
    ("takes", "returns", "result"),
    [
        (Prices, list[Outcome], Decimal("1.5")),
        (typing.Sequence[Decimal], Prices | None, Decimal("1.5")),
        (typing.List, list, "1.5"),  # noqa: UP006
    ],
)
async def test_a_list_may_be_annotated_in_any_way(jobs, takes, returns, result):
    @jobs.chunked(size=1)
    async def echo(prices: takes) -> returns:
        return prices

    async with jobs.running():
        assert await (await enqueue(echo, result)).result(30) == result
