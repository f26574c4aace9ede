"""A process's way to its jobs' steps, in round trips that they share."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Protocol

from aioqueue._client.client import Client
from aioqueue._client.sharing import Shared
from aioqueue._core.errors import DatabaseUnavailableError
from aioqueue._core.records import JobInfo
from aioqueue._core.threads import Threads
from aioqueue._store import inspection, steps
from aioqueue._store.connection.database import Database

_MOST_THREADS = 1000


class Asker(Protocol):
    @property
    def is_interrupted(self) -> bool: ...


class Ledger:
    """Each request comes with its asker, and is repeated through an outage until that gives up."""

    def __init__(self, client: Client, process_id: Callable[[], int]) -> None:
        self.client = client
        self.process_id = process_id
        database = client.database
        self.saves = _shared(lambda saves: steps.save(database, process_id(), saves), lanes=2)
        self.reads = _shared(partial(steps.read, database))
        self.waits = _shared(lambda waits: steps.await_steps(database, process_id(), waits))
        self.broods = _shared(lambda broods: steps.start_children(database, process_id(), broods))
        self.causes = _shared(partial(_read_jobs, database))
        """For the jobs that failure handlers run for."""
        self.threads = Threads(_MOST_THREADS, "aioqueue-step")
        """For the `def` functions of steps, which may run side by side in one slot."""

    def close(self) -> None:
        self.threads.close()


async def patiently[A](askers: Sequence[Asker], call: Callable[[], Awaitable[A]]) -> A:
    while True:
        try:
            return await call()
        except DatabaseUnavailableError:
            if all(asker.is_interrupted for asker in askers):
                raise
            await asyncio.sleep(random.uniform(0.1, 0.3))


def _shared[A](
    send: Callable[[Sequence[Any]], Awaitable[Sequence[A]]], lanes: int = 1
) -> Shared[tuple[Asker, Any], A]:
    def send_patiently(requests: list[tuple[Asker, Any]]) -> Awaitable[Sequence[A]]:
        askers, questions = zip(*requests, strict=True)
        return patiently(askers, partial(send, questions))

    return Shared(send_patiently, lanes)


async def _read_jobs(database: Database, ids: Sequence[int]) -> list[JobInfo | None]:
    found = {job.id: job for job in await inspection.jobs(database, ids)}
    return [found.get(job_id) for job_id in ids]
