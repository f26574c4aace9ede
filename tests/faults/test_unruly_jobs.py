"""Jobs that will not stop, and errors that will not be printed or stored."""

import asyncio
import io
import signal

import pytest
import structlog

from aioqueue import JobFailedError, Retry, Snooze, enqueue, enqueue_many
from tests.faults import pace
from tests.faults.app import hold, never_stop, swallow_cancellation


class UnprintableError(Exception):
    def __str__(self):
        raise SystemExit

    __repr__ = __str__


class HalfMadeSnooze(Snooze):
    def __init__(self):
        pass


def circular():
    first, second = ValueError("first"), ValueError("second")
    first.__cause__, second.__cause__ = second, first
    return first


ERRORS = {
    "NUL": lambda: ValueError("a\0b"),
    "surrogate": lambda: ValueError("\ud800"),
    "huge": lambda: ValueError("x" * 20_000_000),
    "unprintable": UnprintableError,
    "circular": circular,
    "group": lambda: BaseExceptionGroup("many", [UnprintableError(), KeyboardInterrupt()]),
    "exit": lambda: SystemExit(3),
    "interrupt": KeyboardInterrupt,
    "cancelled": asyncio.CancelledError,
    "generator exit": GeneratorExit,
    "half-made snooze": HalfMadeSnooze,
}


async def test_a_job_that_swallows_its_timeout_still_fails(site, client):
    await site.worker()
    neighbour, job = await enqueue(hold), await enqueue(swallow_cancellation)

    with pytest.raises(JobFailedError, match="JobTimeoutError"):
        await job.result(pace.PATIENCE)
    site.open()
    await site.ran_each_once([neighbour])


async def test_shutdown_ends_and_puts_back_a_job_that_will_not_stop(site, client, timed):
    worker = await site.worker()
    job = await enqueue(never_stop)
    await site.sees("started", job)

    worker.send(signal.SIGTERM)
    with timed("SIGTERM until exit"):
        assert await worker.exit_code() == 0

    await site.worker()
    await site.sees("started", job, times=2)
    info = await job.info()
    assert (info.attempts, info.errors) == (1, [])


@pytest.mark.parametrize("kind", ERRORS)
async def test_any_error_is_recorded_and_harms_no_neighbour(jobs, kind):
    @jobs.task
    async def run(fails: bool) -> str:
        if fails:
            raise ERRORS[kind]()
        return "unharmed"

    async with jobs.running():
        before, job, after = await enqueue_many(map(run.prepare, (False, True, False)))
        with pytest.raises(JobFailedError) as failure:
            await job.result(30)
        assert [await each.result(30) for each in (before, after)] == ["unharmed"] * 2
    assert failure.value.state == "failed"
    assert len(failure.value.error.message) + len(failure.value.error.traceback) < 100_000


async def test_a_retry_rule_that_exits_fails_the_job(jobs):
    def wait(attempt):
        raise SystemExit

    @jobs.task(retry=Retry(attempts=2, wait=wait))
    async def fail():
        raise ValueError("the job's own")

    async with jobs.running():
        with pytest.raises(JobFailedError, match="the job's own"):
            await (await enqueue(fail)).result(30)


async def test_a_log_that_cannot_be_written_stops_nothing(jobs):
    @jobs.task
    async def run(fails: bool) -> str:
        assert not fails
        return "unharmed"

    stream, configuration = io.StringIO(), structlog.get_config()
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(stream))
    try:
        async with jobs.running():
            stream.close()  # as a pipe to a log collector that has died
            for _ in range(3):
                with pytest.raises(JobFailedError):
                    await (await enqueue(run, True)).result(30)
            assert await (await enqueue(run, False)).result(30) == "unharmed"
    finally:
        structlog.configure(**configuration)
