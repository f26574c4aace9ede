"""Inserts jobs."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import asyncpg
import orjson

from aioqueue._core.errors import EnqueueError, JobStateError, SchemaError
from aioqueue._store import sql
from aioqueue._store.connection import callers
from aioqueue._store.connection.database import Database
from aioqueue._tasks.new_jobs import JobOptions, NewJob, stored

_DISPATCHED = frozenset({"due_at", "delay", "gate", "replaces", "chunk_size", "prerequisites"})
"""The options that can leave a job scheduled, blocked or suspended."""
_NO_JOBS: tuple[tuple[Any, ...], ...] = ((),) * 5
_SLOWEST_JOBS, _SLOWEST_BYTES = 5000, 2 * 2**20
"""What even a slow server on a slow link is expected to take in each second."""


class KeyIsLocked(Exception):
    """Another transaction, still open, has enqueued one of the unique keys."""


class Refused(EnqueueError):
    """PostgreSQL answered with an error, so nothing was stored."""


def extra_time(rows: int, size: int) -> float:
    """The seconds that so many rows and bytes may add to a statement."""
    return rows / _SLOWEST_JOBS + size / _SLOWEST_BYTES


class Submission:
    """Jobs to insert together: on their own, into a `batch`, or as a new one with `callbacks`."""

    __slots__ = ("arguments", "extra_time", "is_lone", "needs_dispatcher", "queues", "tasks")

    def __init__(
        self,
        jobs: Sequence[NewJob],
        batch: int | None = None,
        callbacks: dict[str, NewJob] | None = None,
    ) -> None:
        tasks, queues, priorities, payloads, options = zip(*jobs, strict=True) if jobs else _NO_JOBS
        self.tasks: Sequence[str] = tasks
        self.queues: Sequence[str] = queues
        has_options = any(options)
        is_alone = len(jobs) == 1 and batch is None and callbacks is None
        self.is_lone = is_alone and (not has_options or options[0].keys() == {"metadata"})
        """Whether it is one plain job, for which there is a shorter way."""
        self.needs_dispatcher = bool(callbacks) or (
            has_options and any(not _DISPATCHED.isdisjoint(each or ()) for each in options)
        )
        joined_payloads = sql.texts(payloads)
        self.extra_time = extra_time(len(jobs), len(joined_payloads))

        if self.is_lone:
            metadata = sql.json(options[0]["metadata"]) if has_options else None
            self.arguments: tuple[object, ...] = (*jobs[0][:4], metadata)
            return
        stored_callbacks = {event: stored(job) for event, job in (callbacks or {}).items()}
        self.arguments = (
            sql.texts(tasks),
            sql.texts(queues),
            sql.numbers(priorities),
            joined_payloads,
            _listed(options) if has_options else None,
            batch,
            None if callbacks is None else sql.json(stored_callbacks),
        )


def _listed(options: Sequence[JobOptions | None]) -> str:
    """As JSON. Options that all the jobs share are listed once, and so are parsed once."""
    listed = orjson.dumps([each or {} for each in options])
    first = orjson.dumps(options[0] or {})
    # By their text, since Python takes 1, 1.0 and True for equal. The lengths come first, or one
    # large option among many small ones would be repeated for each.
    is_shared = len(listed) == len(options) * (len(first) + 1) + 1 and (
        listed[1:-1] == b",".join([first] * len(options))
    )
    return (b"[%s]" % first if is_shared else listed).decode()


@dataclass(slots=True)
class Receipt:
    ids: Sequence[int]
    duplicates: Collection[int] = ()
    """The places in `ids` of the calls that were answered with an existing unique job."""
    batch: int | None = None
    transaction: int | None = None
    """The caller's transaction, which is yet to commit."""


async def submit(database: Database, submission: Submission, token: str, timeout: float) -> Receipt:
    """Inserts and commits. Repeated with the same token, it only returns the first answer."""
    name = "submit_job" if submission.is_lone else "submit_jobs"
    try:
        [row] = await database.fetch(name, token, *submission.arguments, timeout=timeout)
    except asyncpg.UniqueViolationError as error:
        if rows := await database.fetch("get_receipt", token):
            return _read_receipt(submission, rows[0][0])
        raise Refused(f"PostgreSQL refused the job: {error}") from error
    except asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError:
        raise KeyIsLocked from None
    except asyncpg.PostgresError as error:
        raise Refused(f"PostgreSQL refused the job: {error}") from error
    return _receipt(submission, row[0])


async def reserve_ids(database: Database, count: int) -> list[int]:
    return sql.read_numbers(await database.fetch_value("reserve_job_ids", count))


async def submit_on(connection: Any, schema: str, submission: Submission) -> Receipt:
    with explained(schema):
        query = _query_in_transaction(submission, schema)
        answer, transaction = await callers.fetch_row(connection, query, submission.arguments)
    return _receipt(submission, answer, int(transaction))


def submit_on_sync(connection: Any, schema: str, submission: Submission) -> Receipt:
    with explained(schema):
        query = _query_in_transaction(submission, schema)
        answer, transaction = callers.fetch_row_sync(connection, query, submission.arguments)
    return _receipt(submission, answer, int(transaction))


async def cancel_on(connection: Any, schema: str, job_id: int) -> tuple[bool, int]:
    """Returns whether the job had yet to end, and the caller's transaction."""
    with explained(schema):
        query = sql.query("cancel_in_transaction", schema)
        is_accepted, transaction = await callers.fetch_row(connection, query, [job_id])
    return is_accepted, int(transaction)


def _query_in_transaction(submission: Submission, schema: str) -> str:
    name = "submit_job_in_transaction" if submission.is_lone else "submit_jobs_in_transaction"
    return sql.query(name, schema)


@contextmanager
def explained(schema: str) -> Iterator[None]:
    """For a statement on a caller's connection."""
    try:
        yield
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
    # SQLAlchemy and Django wrap the driver's error.
    if "3F000" in (getattr(each, "sqlstate", None) for each in (error, error.__cause__)):
        raise SchemaError(
            f"The schema {schema!r} is not in the database that conn is connected to. "
            "Run `python -m aioqueue migrate` there."
        ) from error


def _receipt(submission: Submission, answer: Any, transaction: int | None = None) -> Receipt:
    if submission.is_lone:
        return Receipt((answer,), transaction=transaction)
    return _read_receipt(submission, answer, transaction)


def _read_receipt(
    submission: Submission, text: str | None, transaction: int | None = None
) -> Receipt:
    if text is None:
        raise JobStateError("The batch has finished, so it takes no more jobs")
    receipt = orjson.loads(text)
    first_id = receipt["first_id"] or 0
    return Receipt(
        receipt["ids"] or range(first_id, first_id + len(submission.tasks)),
        {place - 1 for place in receipt["duplicates"] or ()},
        receipt["batch_id"],
        transaction,
    )
