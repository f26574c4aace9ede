"""Lets callers share commits: those who come while an insert is under way go in the next."""

import asyncio
from collections import defaultdict
from collections.abc import Coroutine, Iterable, Sequence

from aioqueue._client.inserter import Inserter
from aioqueue._core.errors import EnqueueError
from aioqueue._core.spawning import spawn
from aioqueue._store.submissions import KeyIsLocked, Receipt, Refused, Submission
from aioqueue._tasks.new_jobs import NewJob

Answer = asyncio.Future[tuple[int, bool]]
"""A job's id, and whether it is that of an earlier job with the same unique key."""
_Request = tuple[NewJob, Answer]

_MOST_SHARED = 2000
_LARGEST_SHARED = 32_768


class Producer:
    def __init__(self, inserter: Inserter) -> None:
        self._inserter = inserter
        self._loop = asyncio.get_running_loop()
        # Unique jobs can meet a locked key, so the others do not share their commits.
        self._queues: tuple[list[_Request], list[_Request]] = ([], [])
        self._is_flushing = [False, False]
        self._tasks: set[asyncio.Task[None]] = set()
        # However many callers there are, the roles keep some of the pool.
        self._large_turns = asyncio.Semaphore(2)
        self._second_turns = asyncio.Semaphore(1)

    def submit_one(self, job: NewJob, is_unique: bool) -> Answer:
        answer: Answer = self._loop.create_future()
        if len(job[3]) > _LARGEST_SHARED:
            self._spawn(self._answer([(job, answer)], self._large_turns))
            return answer
        self._queues[is_unique].append((job, answer))
        if not self._is_flushing[is_unique]:
            self._is_flushing[is_unique] = True
            self._spawn(self._flush(is_unique))
        return answer

    async def submit(self, submission: Submission) -> Receipt:
        return await self._inserter.insert_in_turn(submission, self._large_turns)

    async def close(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = spawn(work)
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
                    await self._answer(requests)
                    if self._inserter.outage:  # those left behind have waited for just as long
                        _fail(queue[:backlog], self._inserter.given_up("was not"))
                        del queue[:backlog]
                    await asyncio.sleep(0)  # the callers just answered may have more
        finally:
            self._is_flushing[is_unique] = False

    async def _answer(
        self, requests: Sequence[_Request], turns: asyncio.Semaphore | None = None
    ) -> None:
        submission = Submission([job for job, _ in requests])
        try:
            if turns:
                receipt = await self._inserter.insert_in_turn(submission, turns)
            else:
                receipt = await self._inserter.insert(submission, self._inserter.deadline())
        except KeyIsLocked:
            self._answer_apart(_by_unique_key(requests))
        except Exception as error:
            if len(requests) > 1 and isinstance(error, Refused):
                self._answer_apart([request] for request in requests)
            else:
                _fail(requests, error)
        else:
            ids, duplicates = receipt.ids, receipt.duplicates
            for place, (_, answer) in enumerate(requests):
                if not answer.done():
                    answer.set_result((ids[place], place in duplicates))

    def _answer_apart(self, groups: Iterable[Sequence[_Request]]) -> None:
        """So that the one job to blame does not harm the others."""
        for group in groups:
            self._spawn(self._answer(group, self._second_turns))


def _by_unique_key(requests: Sequence[_Request]) -> Iterable[Sequence[_Request]]:
    groups = defaultdict(list)
    for job, answer in requests:
        groups[(job[4] or {}).get("unique_key")].append((job, answer))
    return groups.values()


def _fail(requests: Sequence[_Request], error: Exception) -> None:
    for _, answer in requests:
        if not answer.done():
            own = EnqueueError(str(error)) if isinstance(error, EnqueueError) else error
            own.__cause__ = error.__cause__
            answer.set_exception(own)
