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


class Passes:
    """Watches an async function or method, such as a role's step."""

    def __init__(self, monkeypatch, owner, name):
        self._waiters = []
        function = getattr(owner, name)

        async def watched(*arguments, **options):
            waiters, self._waiters = self._waiters, []
            try:
                return await function(*arguments, **options)
            finally:
                for waiter in waiters:
                    waiter.set()

        monkeypatch.setattr(owner, name, watched)

    async def next(self):
        """Returns at the end of the next call that begins."""
        self._waiters.append(has_ended := asyncio.Event())
        await has_ended.wait()


def source_of(condition):
    return inspect.getsource(condition).strip() if inspect.isfunction(condition) else condition
