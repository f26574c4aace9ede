"""Inserts jobs on the app's own connections, exactly once, sharing commits between callers."""

import asyncio
import random
import time
from collections.abc import Coroutine, Sequence
from contextvars import Context
from itertools import count
from secrets import token_hex

from aioqueue._declarations import NewJob
from aioqueue._runtime.signals import Signals
from aioqueue._store import submissions
from aioqueue._store.database import Database
from aioqueue._store.submissions import KeyIsLocked, Receipt, Submission
from aioqueue.errors import DatabaseUnavailableError, EnqueueError

_Request = tuple[NewJob, asyncio.Future[int]]

_MOST_SHARED = 2000
_LARGEST_SHARED = 32_768


class _MayBeStored(EnqueueError):
    """A connection was lost under the insert, so repeating it could make the jobs twice."""


def topics_of(submission: Submission) -> set[str]:
    """Who has something to do once these jobs are committed."""
    kinds = {(queue, options is not None) for _, queue, _, _, options in submission.jobs}
    topics = {f"queue:{queue}" for queue, _ in kinds}
    if submission.callbacks or any(has_options for _, has_options in kinds):
        topics.add("dispatcher")
    return topics


class Producer:
    def __init__(self, database: Database, signals: Signals) -> None:
        self._database = database
        self._signals = signals
        # Unique jobs can meet a locked key, so the others do not share their commits.
        self._queues: tuple[list[_Request], list[_Request]] = ([], [])
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_flushing = [False, False]
        # However many callers there are, the roles keep some of the pool.
        self._lone_inserts = asyncio.Semaphore(2)
        self._outage: Exception | None = None
        self._token_suffix = token_hex(6)
        self._token_numbers = count()

    def submit_one(self, job: NewJob, *, is_unique: bool) -> asyncio.Future[int]:
        """Calls that come while an insert is under way go out together in the next."""
        answer = asyncio.get_running_loop().create_future()
        if len(job[3]) > _LARGEST_SHARED:
            self._spawn(self._answer_alone((job, answer)))
            return answer
        self._queues[is_unique].append((job, answer))
        if not self._is_flushing[is_unique]:
            self._is_flushing[is_unique] = True
            self._spawn(self._flush(is_unique))
        return answer

    async def submit(self, submission: Submission) -> Receipt:
        deadline = time.monotonic() + self._database.timeout
        while True:
            try:
                async with self._lone_inserts:
                    return await self._insert(submission, deadline)
            except KeyIsLocked:
                if time.monotonic() > deadline:
                    raise EnqueueError(
                        "An open transaction has enqueued a job with the same unique key, and "
                        f"has not ended within {self._database.timeout:g} seconds"
                    ) from None
                await asyncio.sleep(random.uniform(0.02, 0.1))

    async def close(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work, context=Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _flush(self, is_unique: bool) -> None:
        queue = self._queues[is_unique]
        try:
            while queue:
                requests = [each for each in queue[:_MOST_SHARED] if not each[1].cancelled()]
                del queue[:_MOST_SHARED]
                if requests:
                    backlog = len(queue)
                    await self._answer_together(requests)
                    if self._outage:  # those left behind have waited for just as long
                        _fail(queue[:backlog], self._not_stored())
                        del queue[:backlog]
                    await asyncio.sleep(0)  # the callers just answered may have more
        finally:
            self._is_flushing[is_unique] = False

    async def _answer_together(self, requests: Sequence[_Request]) -> None:
        submission = Submission([job for job, _ in requests])
        try:
            receipt = await self._insert(submission, time.monotonic() + self._database.timeout)
        except (KeyIsLocked, EnqueueError) as error:
            if self._outage or isinstance(error, _MayBeStored):
                _fail(requests, error)
                return
            for request in requests:  # one job is to blame, and must not harm the others
                self._spawn(self._answer_alone(request))
        except Exception as error:
            _fail(requests, error)
        else:
            for (_, answer), job_id in zip(requests, receipt.ids, strict=True):
                if not answer.done():
                    answer.set_result(job_id)

    async def _answer_alone(self, request: _Request) -> None:
        job, answer = request
        try:
            receipt = await self.submit(Submission([job]))
        except Exception as error:
            _fail([request], error)
        else:
            if not answer.done():
                answer.set_result(receipt.ids[0])

    async def _insert(self, submission: Submission, deadline: float) -> Receipt:
        """Tries until the deadline. The token makes a repeat harmless."""
        token = f"{time.time_ns() // 1_000_000:x}{self._token_suffix}{next(self._token_numbers):x}"
        # Short enough to leave time for a second try, if a connection has gone silent.
        timeout = self._database.timeout / 2 + len(submission.jobs) / 5000
        in_doubt = has_spare_try = False
        # A blocked loop uses up the time without the database being at fault, hence one more try.
        while has_spare_try or not (self._outage and time.monotonic() > deadline):
            has_spare_try = not self._outage and not in_doubt
            try:
                receipt = await submissions.submit(self._database, submission, token, timeout)
            except DatabaseUnavailableError as error:
                in_doubt = in_doubt or error.__cause__ is not None
                await asyncio.sleep(random.uniform(0.05, 0.2) if self._outage else 0)
                self._outage = error
            except (KeyIsLocked, EnqueueError) as error:
                if not in_doubt:
                    self._outage = None
                    raise
                self._outage = error
            else:
                self._outage = None
                self._signals.send(topics_of(submission))
                return receipt
        if in_doubt:
            raise _MayBeStored(
                f"The job may or may not be stored. {self._outage}"
            ) from self._outage
        raise self._not_stored()

    def _not_stored(self) -> EnqueueError:
        error = EnqueueError(f"The job was not stored. {self._outage}")
        error.__cause__ = self._outage
        return error


def _fail(requests: Sequence[_Request], error: Exception) -> None:
    for _, answer in requests:
        if not answer.done():
            own = EnqueueError(str(error)) if isinstance(error, EnqueueError) else error
            own.__cause__ = error.__cause__
            answer.set_exception(own)
