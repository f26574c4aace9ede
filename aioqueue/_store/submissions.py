"""Inserts jobs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import asyncpg
import orjson

from aioqueue._core.errors import EnqueueError, JobStateError, SchemaError
from aioqueue._store import sql
from aioqueue._store.connection import callers
from aioqueue._store.connection.database import Database
from aioqueue._tasks.declarations import NewJob

_DISPATCHED = re.compile('"(at|delay|gates|replace)":')
"""The options that can leave a job scheduled or blocked."""
_SLOWEST_JOBS, _SLOWEST_BYTES = 5000, 2 * 2**20
"""What even a slow server on a slow link is expected to take in each second."""


class KeyIsLocked(Exception):
    """Another transaction, still open, has enqueued one of the unique keys."""


class Refused(EnqueueError):
    """PostgreSQL answered with an error, so nothing was stored."""


class Submission:
    """Jobs to insert together: on their own, into a `batch`, or as a new one with `callbacks`."""

    def __init__(
        self,
        jobs: Sequence[NewJob],
        batch: int | None = None,
        callbacks: dict[str, NewJob] | None = None,
    ) -> None:
        self.tasks: Sequence[str]
        self.queues: Sequence[str]
        self.tasks, self.queues, priorities, payloads, options = (
            zip(*jobs, strict=True) if jobs else ((),) * 5
        )
        joined = sql.texts([option or "{}" for option in options]) if any(options) else None
        self.needs_dispatcher = bool(callbacks or (joined and _DISPATCHED.search(joined)))
        joined_payloads = sql.texts(payloads)
        self.extra_time = len(jobs) / _SLOWEST_JOBS + len(joined_payloads) / _SLOWEST_BYTES
        """The seconds that its size may add to a statement."""
        self.arguments = (
            sql.texts(self.tasks),
            sql.texts(self.queues),
            sql.integers(priorities),
            joined_payloads,
            joined,
            batch,
            sql.json(callbacks),
        )


@dataclass(slots=True)
class Receipt:
    ids: list[int]
    """A duplicate has the negated id of its twin."""
    batch: int | None = None
    transaction: int | None = None
    """The caller's transaction, which is yet to commit."""


async def submit(database: Database, submission: Submission, token: str, timeout: float) -> Receipt:
    """Inserts and commits. Repeated with the same token, it only returns the first answer."""
    try:
        rows = await database.fetch("submit_jobs", token, *submission.arguments, timeout=timeout)
    except asyncpg.UniqueViolationError as error:
        rows = await database.fetch("get_receipt", token)
        if not rows:
            raise Refused(f"PostgreSQL refused the job: {error}") from error
    except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
        raise KeyIsLocked from None
    except asyncpg.PostgresError as error:
        raise Refused(f"PostgreSQL refused the job: {error}") from error
    return _receipt(rows[0][0])


async def submit_on(connection: Any, schema: str, submission: Submission) -> Receipt:
    query = sql.query("submit_jobs_in_transaction", schema)
    try:
        return _receipt(*await callers.fetch_row(connection, query, submission.arguments))
    except Exception as error:
        _explain(error, schema)
        raise


def submit_on_sync(connection: Any, schema: str, submission: Submission) -> Receipt:
    query = sql.query("submit_jobs_in_transaction", schema)
    try:
        return _receipt(*callers.fetch_row_sync(connection, query, submission.arguments))
    except Exception as error:
        _explain(error, schema)
        raise


def _explain(error: Exception, schema: str) -> None:
    """Any other error keeps its driver's type, by which the caller may retry its transaction."""
    if type(error).__name__ == "UnboundExecutionError":
        raise EnqueueError(
            "This session has no default bind. As conn, pass the connection of the jobs' database: "
            'session.connection(bind_arguments={"mapper": YourModel}).'
        ) from error
    if getattr(getattr(error, "orig", error), "sqlstate", None) == "3F000":
        raise SchemaError(
            f"The schema {schema!r} is not in the database that conn is connected to. "
            "Run `python -m aioqueue migrate` there."
        ) from error


def _receipt(answer: str, transaction: str | None = None) -> Receipt:
    ids, batch = orjson.loads(answer)
    if ids is None:
        raise JobStateError("The batch has finished, so it takes no more jobs")
    return Receipt(ids, batch, None if transaction is None else int(transaction))
