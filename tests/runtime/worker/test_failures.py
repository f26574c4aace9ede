"""Errors, timeouts and retries."""

import asyncio
import sys
import threading
import traceback
from datetime import timedelta

import pytest

from aioqueue import (
    AioQueue,
    JobTimeoutError,
    Limit,
    Retry,
    Snooze,
    Worker,
    current_job,
    enqueue,
    events,
)
from aioqueue._core.policies import exponential_wait
from aioqueue._core.text import traceback_of
from tests.support.waiting import reaches, until


async def test_an_error_is_kept_with_its_type_message_and_traceback(jobs, db):
    @jobs.task
    async def explode():
        raise ValueError("no \x00 good \ud800 \x1b[2J")

    async with jobs.running():
        info = await reaches(await enqueue(explode), "failed")
    [error] = info.errors
    assert (error.type, error.attempt, info.attempts) == ("ValueError", 1, 1)
    assert error.message == r"no \x00 good \ud800 \x1b[2J"
    assert "in explode" in error.traceback
    row = await db.fetchrow("SELECT error_type, error_message FROM aioqueue.failed_executions")
    assert tuple(row) == (error.type, error.message)


@pytest.mark.parametrize(
    "kind", [SystemExit, KeyboardInterrupt, asyncio.CancelledError, GeneratorExit, StopIteration]
)
async def test_any_exception_is_only_that_jobs_failure(jobs, kind):
    @jobs.task
    async def on_the_loop():
        raise kind

    @jobs.task
    def in_a_thread():
        raise kind

    async with jobs.running():
        for task in (on_the_loop, in_a_thread):
            await reaches(await enqueue(task), "failed", timeout=10)
        assert await (await enqueue(jobs.task(lambda: "alive"))).result(30) == "alive"


async def test_a_timeout_cancels_once_and_lets_clean_up_run(jobs):
    cleaned = []

    @jobs.task(timeout=0.05, retry=Retry(2, wait=0, on=JobTimeoutError))
    async def hang():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.1)
            cleaned.append(current_job().attempt)

    async with jobs.running():
        info = await reaches(await enqueue(hang), "failed")
    assert cleaned == [1, 2]
    assert [error.type for error in info.errors] == ["JobTimeoutError"] * 2
    assert "in hang" in info.errors[0].traceback


async def test_a_thread_past_its_timeout_keeps_its_slots_until_it_ends(dsn):
    jobs = AioQueue(dsn, workers=[Worker(concurrency=2)])
    release, overdue = threading.Event(), []

    @jobs.task(timeout=0.05, limit=Limit(1))
    def crunch():
        overdue.append(current_job())
        release.wait(30)

    async with jobs.running():
        first, second = await enqueue(crunch), await enqueue(crunch)
        await until(lambda: overdue and overdue[0].stopping)
        await (await enqueue(jobs.task(lambda: None))).result(30)
        assert [(await job.info()).state for job in (first, second)] == ["claimed", "blocked"]
        release.set()
        assert (await reaches(first, "failed")).errors[0].type == "JobTimeoutError"


async def test_a_retry_is_the_same_job_with_a_bounded_history(jobs):
    waits = []

    @jobs.task(retry=Retry(attempts=13, wait=lambda attempt: waits.append(attempt) or 0))
    async def flaky() -> int:
        if current_job().attempt < 13:
            raise OSError(f"attempt {current_job().attempt}")
        return current_job().id

    async with jobs.running():
        job = await enqueue(flaky)
        assert await job.result(30) == job.id
        info = await job.info()
    assert (info.attempts, waits) == (13, list(range(1, 13)))
    assert [error.message for error in info.errors] == [f"attempt {n}" for n in range(3, 13)]


@pytest.mark.parametrize(
    ("error", "state", "attempts"),
    [
        ("KeyError", "failed", 2),
        ("IndexError", "failed", 3),
        ("OSError", "failed", 1),
        ("EOFError", "discarded", 1),
    ],
)
async def test_the_first_matching_rule_wins(jobs, error, state, attempts):
    rules = [Retry(2, wait=0, on=KeyError), Retry(3, wait=0, on=(LookupError, EOFError))]

    @jobs.task(retry=rules, discard_on=EOFError)
    async def fail():
        raise {kind.__name__: kind for kind in (KeyError, IndexError, OSError, EOFError)}[error]

    async with jobs.running():
        info = await reaches(await enqueue(fail), state)
    assert (info.attempts, info.errors[-1].type) == (attempts, error)


async def test_the_apps_rule_is_the_default_and_a_manual_retry_starts_afresh(dsn):
    jobs = AioQueue(dsn, retry=Retry(2, wait=0))
    inherits = jobs.task(lambda: 1 / 0, name="inherits")
    opts_out = jobs.task(lambda: 1 / 0, name="opts out", retry=[])
    async with jobs.running():
        assert (await reaches(await enqueue(opts_out), "failed")).attempts == 1
        job = await enqueue(inherits)
        await reaches(job, "failed")
        assert await jobs.admin.retry(job.id) == 1
        info = await reaches(job, "failed")
    assert [error.attempt for error in info.errors] == [1, 2, 1, 2]


async def test_a_retry_waits_by_the_databases_clock(jobs):
    task = jobs.task(lambda: 1 / 0, retry=Retry(wait=timedelta(hours=1)))
    async with jobs.running():
        info = await reaches(await enqueue(task), "scheduled")
    assert info.scheduled_at - info.errors[0].at == timedelta(hours=1)


@pytest.mark.parametrize(
    "wait", [lambda n: 1 / 0, lambda n: float("nan"), lambda n: None, lambda n: -1, sys.exit]
)
async def test_a_broken_wait_function_is_reported_and_the_default_applies(jobs, wait):
    seen = []
    jobs.on(events.InternalError)(seen.append)
    jobs.on(events.JobRetried)(seen.append)
    task = jobs.task(lambda: {}["own"], retry=Retry(wait=wait))
    async with jobs.running():
        await enqueue(task)
        await until(lambda: len(seen) >= 2)
    report, retry = seen[:2]
    assert task.name in report.source
    assert isinstance(retry.error, KeyError)
    assert 1.5 <= retry.delay <= 2


@pytest.mark.parametrize("is_grouped", [False, True])
async def test_a_wait_function_may_take_the_error(jobs, is_grouped):
    @jobs.task(retry=Retry(wait=lambda attempt, problem: problem.errno, on=OSError))
    async def busy():
        error = OSError(600, "try later")
        raise ExceptionGroup("several", [error]) if is_grouped else error

    async with jobs.running():
        info = await reaches(await enqueue(busy), "scheduled")
    assert info.scheduled_at - info.errors[0].at == timedelta(seconds=600)


@pytest.mark.parametrize(
    "wait",
    [float, lambda n, base=3: base, lambda n, error=None: error.errno, lambda *n: sum(n)],
)
def test_an_optional_parameter_gets_the_error_only_by_that_name(wait):
    assert Retry(wait=wait).seconds_after(3, OSError(3, "")) == 3


async def test_snoozing_uses_no_attempt(jobs):
    attempts = []

    @jobs.task
    async def sleepy():
        attempts.append(current_job().attempt)
        if len(attempts) < 3:
            raise Snooze(0.02)

    async with jobs.running():
        info = await reaches(await enqueue(sleepy), "finished")
    assert (attempts, info.attempts, info.errors) == ([1, 1, 1], 1, [])


def test_the_default_wait_grows_to_a_cap():
    assert 1.5 <= exponential_wait(1) <= 2
    assert 24 <= exponential_wait(5) <= 32
    assert 2700 <= exponential_wait(10**9) <= 3600


@pytest.mark.parametrize(
    ("errors", "state", "attempts"),
    [
        ([OSError(), OSError()], "failed", 2),
        ([OSError(), KeyError()], "failed", 1),
        ([EOFError()], "discarded", 1),
        ([Snooze(3600)], "scheduled", 0),
    ],
)
async def test_rules_see_through_exception_groups(jobs, errors, state, attempts):
    @jobs.task(retry=Retry(2, wait=0, on=OSError), discard_on=EOFError)
    async def fan_out():
        raise ExceptionGroup("outer", [ExceptionGroup("inner", errors)])

    async with jobs.running():
        assert (await reaches(await enqueue(fan_out), state)).attempts == attempts


async def test_a_cancellation_from_the_jobs_own_code_is_retried(jobs):
    @jobs.task(retry=Retry(2, wait=0))
    async def await_cancelled():
        raise asyncio.CancelledError

    async with jobs.running():
        assert (await reaches(await enqueue(await_cancelled), "failed")).attempts == 2


def test_a_remembered_stack_reads_as_pythons_own():
    def fail(key):
        return {}[key] if key else 1 / 0

    for key in ("a", "b", "", "a"):
        try:
            fail(key)
        except Exception as error:
            assert traceback_of(error) == "".join(traceback.format_exception(error))
