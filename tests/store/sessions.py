"""Runs the store's statements on plain connections, whose transactions a test can keep open."""

import asyncio
import math

from aioqueue._core.settings import Worker
from aioqueue._runtime.worker.cursor import Cursor
from aioqueue._store import dispatching, exchanges, processes, sql
from aioqueue._store.exchanges import Report, Request
from tests.support.waiting import until

SERIAL = 1
"""Of every claim."""


class Session:
    """Stands in for a Database."""

    def __init__(self, connection):
        self.connection = connection

    async def fetch(self, name, *arguments):
        return await self.connection.fetch(sql.query(name, "aioqueue"), *arguments)

    async def fetch_value(self, name, *arguments):
        return (await self.fetch(name, *arguments))[0][0]

    async def blocked_in(self, statement, observer):
        """Starts the coroutine, and returns its task once this session waits for a lock."""
        task, pid = asyncio.create_task(statement), self.connection.get_server_pid()
        await until(lambda: observer.fetchval("SELECT pg_blocking_pids($1)", pid))
        return task


def database_of(jobs):
    return jobs.backend.client().database


async def register(jobs):
    declarations = jobs.backend.declarations
    return await processes.register(
        database_of(jobs), jobs.settings, "test", ["worker"], declarations
    )


async def claim(database, holder, wanted):
    """Returns the ids that it got."""
    request = Request(wanted, 2**20, Cursor(Worker().ranges).scans(math.inf))
    answer = await exchanges.exchange(
        database, holder, SERIAL, Report(), request, keeps_finished=True
    )
    return answer.ids


async def settle(database, holder, ids, outcome=None):
    """With no outcome, they have succeeded."""
    if outcome:
        report = Report(outcomes=[outcome.stored(id_, SERIAL, has_started=True) for id_ in ids])
    else:
        report = Report(ids, [SERIAL] * len(ids))
    await exchanges.exchange(database, holder, 0, report, Request(), keeps_finished=True)


async def dispatch_all(database):
    """Displaces nothing."""
    while True:
        step = await dispatching.dispatch(database, 100)
        has_swept = step.has_deleted_jobs and await dispatching.sweep_deleted_jobs(database, 100)
        if not (step.has_moved or has_swept):
            return


async def states(*handles):
    return [(await job.info()).state for job in handles]
