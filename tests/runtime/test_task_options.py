"""Failure handlers, expiry, aliases, and retry rules that count and move."""

import asyncio
from decimal import Decimal

import pytest

from aioqueue import (
    AioQueue,
    ConfigError,
    Limit,
    Rate,
    Retry,
    Unique,
    current_job,
    enqueue,
    enqueue_batch,
    enqueue_many,
)
from tests.support.waiting import reaches, until


@pytest.fixture
def handled():
    return []


@pytest.fixture
def refund(jobs, handled):
    @jobs.task(unique=True, limit=Limit(1, key="{amount}"))
    async def refund(amount: Decimal, note: str = "none") -> None:
        cause = current_job().cause
        handled.append((amount, note, cause.id, cause.errors[-1].type))

    return refund


@pytest.mark.parametrize("ending", ["ValueError", "JobTimeoutError", "ProcessPrunedError"])
async def test_a_handler_runs_once_after_the_last_attempt(jobs, refund, handled, db, ending):
    timeout = 0.05 if ending == "JobTimeoutError" else None

    @jobs.task(on_failure=refund, retry=Retry(attempts=2, wait=0), timeout=timeout)
    async def pay(card: str, amount: Decimal, note: str = "default") -> None:
        if ending == "ValueError" or current_job().attempt == 1:
            raise ValueError
        if ending == "ProcessPrunedError":
            await db.execute("UPDATE aioqueue.claimed_executions SET process_id = 0")
        await until(lambda: handled)

    async with jobs.running():
        job = await enqueue(pay, "a\0b", Decimal("9.95"))
        await until(lambda: handled)
        assert await jobs.admin.count(task=refund.name) == 1
    assert handled == [(Decimal("9.95"), "default", job.id, ending)]


async def test_a_call_has_a_handler_of_its_own(jobs, refund, handled):
    @jobs.task(on_failure=refund, discard_on=KeyError)
    async def pay(amount: Decimal) -> None:
        if amount:
            raise ValueError if amount > 0 else KeyError

    own = pay.using(on_failure=refund.prepare(Decimal(7), "own"))
    async with jobs.running():
        calls = [each.prepare(Decimal(n)) for each in (pay, own) for n in (-1, 0, 1)]
        enqueued = await enqueue_many(calls)
        await asyncio.gather(*[job.result(30) for job in enqueued], return_exceptions=True)
        assert await jobs.admin.count(task=refund.name) == 2
        await until(lambda: len(handled) == 2)
    assert {each[:2] for each in handled} == {(1, "none"), (7, "own")}


def test_a_handler_that_cannot_be_called_is_refused(jobs, refund):
    async def pay(card: str) -> None: ...

    with pytest.raises(ConfigError, match="on_failure must be a task"):
        jobs.task(on_failure=print)(pay)
    jobs.task(on_failure=refund)(pay)
    with pytest.raises(ConfigError, match="needs 'amount'"):
        jobs.backend.declarations.check()


async def test_expiry_needs_no_worker_and_spends_no_rate(jobs):
    @jobs.task(expires=0.05, rate=Rate(1, per=3600))
    async def alert(number: int) -> None: ...

    async with jobs.running(["dispatcher"]):
        batch = await enqueue_batch(alert.prepare(number) for number in range(3))
        later = await enqueue(alert.using(delay=3600), 3)
        waiting = await enqueue(alert.using(after=[later]), 4)
        for job in batch.jobs:
            await reaches(job, "discarded")
        assert (await batch.info()).failed == 3
        assert [(await job.info()).state for job in (later, waiting)] == ["scheduled", "suspended"]
    async with jobs.running():
        await (await enqueue(alert.using(expires=3600), 5)).result(30)


async def test_a_worker_starts_no_expired_job_even_without_a_dispatcher(jobs, db):
    @jobs.task
    async def alert() -> None:
        pytest.fail("it ran")

    async with jobs:
        job = await enqueue(alert.using(expires=0.001))
    await until(lambda: db.fetchval("SELECT due_at < now() FROM aioqueue.pending_endings"))
    async with jobs.running(["worker"]):
        assert (await reaches(job, "discarded")).attempts == 0


async def test_a_job_that_has_started_or_been_debounced_does_not_expire(jobs):
    @jobs.task(expires=1, retry=Retry(wait=1.2), unique=Unique("{key}", replace=True))
    async def alert(key: int) -> None:
        if key == 1 and current_job().attempt == 1:
            raise ConnectionError

    async with jobs.running():
        retried, debounced = await enqueue(alert, 1), await enqueue(alert.using(delay=0.1), 2)
        debounced = await enqueue(alert.using(delay=1.2), 2)
        await asyncio.gather(retried.result(30), debounced.result(30))


async def test_an_alias_runs_stored_jobs_and_schedules(dsn):
    old, new, ran = AioQueue(dsn), AioQueue(dsn), []

    @old.task(name="old.name", limit=Limit(1))
    async def before(number: int) -> None: ...

    @new.task(aliases=["old.name"], limit=Limit(1))
    async def after(number: int) -> Decimal:
        ran.append(number)
        return Decimal(number)

    async with old:
        job = await enqueue(before, 1)
        await old.admin.schedule("often", 1, before.prepare(2))
    async with new.running():
        assert await new.job(job.id).result(30) == Decimal(1)
        await until(lambda: 2 in ran)
    with pytest.raises(ConfigError, match=r"Two tasks are named 'old\.name'"):
        new.task(name="old.name")(lambda: None)


async def test_each_rule_counts_its_own_errors_until_a_manual_retry(jobs):
    errors, waits = [ConnectionError] * 3 + [KeyError] * 3, []

    def wait(attempt):
        waits.append(attempt)
        return 0

    @jobs.task(retry=[Retry(5, wait, on=ConnectionError), Retry(2, wait, on=KeyError)])
    async def flaky() -> None:
        if errors:
            raise errors.pop(0)

    async with jobs.running():
        job = await enqueue(flaky)
        assert (await reaches(job, "failed")).attempts == 5
        await jobs.admin.retry(job.id)
        await job.result(30)
    assert waits == [1, 2, 3, 1, 1]


async def test_a_rule_moves_its_retry(jobs):
    @jobs.task(retry=Retry(wait=0, queue="slow", priority=9), limit=Limit(1))
    async def flaky() -> str:
        if current_job().attempt == 1:
            raise ConnectionError
        return current_job().queue

    async with jobs.running():
        for _ in range(2):
            job = await enqueue(flaky)
            assert (await job.result(30), (await job.info()).priority) == ("slow", 9)
