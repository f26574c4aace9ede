"""Waiting on conditions."""

import asyncio
import inspect
import time


async def until(condition, timeout=30):
    """Returns the first truthy answer of `condition`, a plain or an async function."""
    deadline = time.monotonic() + timeout
    while True:
        answer = condition()
        if inspect.isawaitable(answer):
            answer = await answer
        if answer:
            return answer
        assert time.monotonic() < deadline, f"still false after {timeout} s: {source_of(condition)}"
        await asyncio.sleep(0.01)


async def reaches(job, state, timeout=30):
    """Returns the job's info once it is in `state`."""
    deadline = time.monotonic() + timeout
    while (info := await job.info()).state != state:
        assert time.monotonic() < deadline, f"never became {state}: {info}"
        await asyncio.sleep(0.01)
    return info


async def exchange_waits(observer):
    """Returns once a worker's exchange is waiting for a lock."""
    waiting = """
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock' AND query ~ 'claim_jobs'
    """
    await until(lambda: observer.fetchval(waiting))


def source_of(condition):
    return inspect.getsource(condition).strip() if inspect.isfunction(condition) else condition
