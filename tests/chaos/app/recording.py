"""The app itself, and how its processes and runs write to the ledger."""

import asyncio
import os
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from pathlib import Path

import asyncpg
import psutil

from aioqueue import AioQueue, Retry, current_job, events
from aioqueue._store.connection.failures import CONNECTION_ERRORS
from tests.support import ledger
from tests.support.ledger import note

CALM = "calm"
"""A file of this name, beside the ledger, says that the faults are over."""
DATABASE_ERRORS = (*CONNECTION_ERRORS, asyncpg.PostgresError)
_WORKER = "AIOQUEUE_TEST_WORKER"
"""The pid that holds the claims, which a task's child process inherits."""

origin = ContextVar("origin", default=None)
"""The token of the call that a job stems from, for some jobs."""
jobs = AioQueue(retry=Retry(attempts=20, wait=0.1), context=[origin], secret_keys=["k" * 32])
_turns, _idle_connections = asyncio.Semaphore(3), []


def task(**options):
    return lambda function: jobs.task(function, name=function.__name__, **options)


@contextmanager
def recorded(token, key=None, job_id=None):
    job = current_job()
    job_id = job_id or job.id
    note("start", job_id, job.task, token, key, job.attempt, int(os.environ[_WORKER]))
    try:
        yield job
    except BaseException as error:
        note("end", job_id, type(error).__name__)
        raise
    note("end", job_id, "returned")


def did(kind, *fields):
    """Notes something that belongs to the current run."""
    note("did", current_job().id, kind, *fields)


def is_calm():
    return Path(os.environ[ledger.VARIABLE], CALM).exists()


@asynccontextmanager
async def transaction(*, commits=True):
    """On a connection of the app's own. asyncpg's pool would hang on one that has gone silent."""
    async with _turns:
        connection = _idle_connections.pop() if _idle_connections else await _connect()
        try:
            await connection.execute("BEGIN")
            yield connection
            await connection.execute("COMMIT" if commits else "ROLLBACK")
        except BaseException:
            connection.terminate()
            raise
        _idle_connections.append(connection)


async def _connect():
    dsn = os.environ["AIOQUEUE_DSN"]
    return await asyncpg.connect(dsn, timeout=5, command_timeout=5, statement_cache_size=0)


@jobs.on(events.JobSettled)
def note_outcome(event):
    """A process that dies is excused only for the runs that it had not reported as written."""
    if event.duration is not None:
        note("written", event.job_id)
    else:
        note("settled unseen", event.job_id)


@jobs.on(events.InternalError)
def note_internal_error(event):
    note("internal error", event.source, repr(event.error))


@jobs.resources
async def gauges():
    async def read():
        process = psutil.Process()
        while True:
            note("gauges", process.memory_info().rss, len(asyncio.all_tasks()), process.num_fds())
            await asyncio.sleep(0.5)

    os.environ[_WORKER] = str(os.getpid())
    reader = asyncio.create_task(read())
    yield
    reader.cancel()
