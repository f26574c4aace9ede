"""Handles on jobs and batches that have been enqueued."""

import json
from collections.abc import AsyncIterator, Iterable
from functools import partial
from itertools import islice
from typing import Any

from aioqueue._api import actions
from aioqueue._api.after_commit import Promise
from aioqueue._client.backend import Backend
from aioqueue._core import checks
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ConfigError, JobFailedError, JobNotFoundError, ResultError
from aioqueue._core.records import ENDED_STATES, BatchInfo, JobInfo, JobState
from aioqueue._store import inspection, submissions
from aioqueue._store.connection.database import Row
from aioqueue._store.submissions import Receipt
from aioqueue._tasks.declarations import Declarations

MOST_PREREQUISITES = 10_000


class Job[R]:
    """A handle on a stored job, whose task returns an `R`. Made by `enqueue` or `jobs.job`."""

    __slots__ = ("_backend", "_id", "_is_duplicate", "_origin")

    def __init__(
        self,
        backend: Backend,
        job_id: int,
        is_duplicate: bool = False,
        origin: Receipt | None = None,
    ) -> None:
        self._backend = backend
        self._id = job_id
        self._is_duplicate = is_duplicate
        self._origin = origin
        """The receipt of an enqueue that had yet to be committed."""

    @property
    def id(self) -> int:
        """The same on every attempt."""
        return self._id

    @property
    def duplicate(self) -> bool:
        """Whether this is an earlier job with the same unique key, and nothing new was made."""
        return self._is_duplicate

    def __repr__(self) -> str:
        return f"<Job {self.id}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and (self._backend, self.id) == (other._backend, other.id)

    def __hash__(self) -> int:
        return hash(self.id)

    async def info(self) -> JobInfo:
        """The job as it is now. Raises JobNotFoundError if it is cleared or not yet committed."""
        found = await inspection.jobs(self._backend.client().database, [self.id])
        if not found:
            raise self._not_found()
        return found[0]

    async def result(self, timeout: Duration | None = None) -> R:
        """Waits for the job to end, through any retries, and returns what its task returned.

        Raises JobFailedError if it ended otherwise, and TimeoutError if `timeout` passes first.
        """
        seconds = None if timeout is None else checks.seconds("timeout", timeout)
        ending = await self._backend.client().results.ending_of(self.id, seconds)
        if ending["task"] is None:
            raise self._not_found()
        result: R = outcome_of(ending, self._backend.declarations)
        return result

    async def watch(self) -> AsyncIterator[JobInfo]:
        """The job's info now, and after each change of state or progress, until it has ended."""
        info = None
        while info is None or info.state not in ENDED_STATES:
            info = await self._backend.client().changes.after(self.id, info)
            if info is None:
                raise self._not_found()
            yield info

    async def cancel(self, *, conn: object = None) -> bool:
        """Cancels a waiting job, or has a running one interrupted. False if it had ended.

        With `conn`, that happens when its transaction commits.
        """
        backend = self._backend
        if conn is None:
            return await actions.apply(backend.client(), "cancel", self.id, {}) == 1
        had_not_ended, transaction = await submissions.cancel_on(
            conn, backend.settings.schema, self.id
        )
        if client := backend.current():
            client.notifier.send_after(transaction, {"dispatcher"})
        return had_not_ended

    def _not_found(self) -> JobNotFoundError:
        return JobNotFoundError(
            f"There is no job {self.id}: it has been cleared (see keep_finished), or its "
            "transaction has not committed"
        )


def outcome_of(ending: Row, declarations: Declarations) -> Any:
    """The result of a job that has ended, or its error."""
    if ending["state"] != JobState.FINISHED:
        error = ending["error"] and inspection.error_info(json.loads(ending["error"]))
        raise JobFailedError(ending["id"], JobState(ending["state"]), error)
    if ending["result_error"]:
        raise ResultError(ending["result_error"])
    if ending["result"] is None:
        return None
    task = declarations.tasks.get(ending["task"])
    return task.codec.decode_result(ending["result"]) if task else json.loads(ending["result"])


def jobs_of(backend: Backend, receipt: Receipt) -> list[Job[Any]]:
    origin = receipt if receipt.transaction or isinstance(receipt, Promise) else None
    jobs: list[Job[Any]] = [Job(backend, job_id, False, origin) for job_id in receipt.ids]
    _mark_duplicates(jobs, receipt)
    if isinstance(receipt, Promise):
        receipt.on_kept = partial(_mark_duplicates, jobs.copy())
    return jobs


def _mark_duplicates(jobs: list[Job[Any]], receipt: Receipt) -> None:
    for place in receipt.duplicates:
        jobs[place]._id, jobs[place]._is_duplicate = receipt.ids[place], True  # noqa: SLF001


def prerequisites(after: object, backend: Backend) -> dict[int, Receipt | None]:
    """The ids of the jobs that `after=` names, each with the receipt of an open enqueue."""
    given: Iterable[Any] = after if isinstance(after, Iterable) else [after]
    listed = list(islice(given, MOST_PREREQUISITES + 1))
    if len(listed) > MOST_PREREQUISITES:
        raise ConfigError(f"after takes at most {MOST_PREREQUISITES:,} jobs. Use a batch.")
    if not all(isinstance(job, Job) and job._backend is backend for job in listed):  # noqa: SLF001
        raise ConfigError("after takes jobs of this app: what enqueue returns, or jobs.job(id)")
    return {job.id: job._origin for job in listed}  # noqa: SLF001


class Batch:
    """A handle on a batch. `jobs` holds the members that were enqueued through it."""

    def __init__(self, backend: Backend, batch_id: int, jobs: list[Job[Any]] | None = None) -> None:
        self._backend = backend
        self.id = batch_id
        self.jobs = jobs or []

    def __repr__(self) -> str:
        return f"<Batch {self.id}>"

    async def info(self) -> BatchInfo:
        """The batch's counts as they are now."""
        found = await inspection.batch(self._backend.client().database, self.id)
        if found is None:
            raise JobNotFoundError(
                f"There is no batch {self.id}: it has been cleared, or its transaction has not "
                "committed"
            )
        return found
