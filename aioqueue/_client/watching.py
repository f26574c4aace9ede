"""Waits for jobs to change, with one query for all the watchers."""

import asyncio
import time

from aioqueue._core.errors import DatabaseUnavailableError, NotConnectedError
from aioqueue._core.records import JobInfo
from aioqueue._core.spawning import spawn
from aioqueue._store import inspection
from aioqueue._store.connection.database import Database
from aioqueue._store.inspection import Standing

_INTERVAL = 0.1
_MOST_READ_AT_ONCE = 50
"""Each job's arguments and result may take 8 MiB."""

_Answer = asyncio.Future[JobInfo | None]


class Changes:
    """A watcher is known only while it waits, so one that is slow or abandoned costs nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiters: dict[_Answer, tuple[int, Standing | None]] = {}
        self._poller: asyncio.Task[None] | None = None

    async def after(self, job_id: int, seen: JobInfo | None) -> JobInfo | None:
        """The job once it differs from `seen`, or None if there is no such job."""
        answer: _Answer = asyncio.get_running_loop().create_future()
        self._waiters[answer] = job_id, _standing(seen)
        self._poller = self._poller or spawn(self._poll())
        try:
            return await answer
        finally:
            del self._waiters[answer]

    def close(self) -> None:
        if self._poller:
            self._poller.cancel()
        self._fail(NotConnectedError("The app was closed while a job was watched"))

    async def _poll(self) -> None:
        try:
            while self._waiters:
                began = time.monotonic()
                try:
                    await self._look()
                except DatabaseUnavailableError:
                    await asyncio.sleep(0.5)
                # However many watch, they take at most half of one connection's time.
                await asyncio.sleep(max(_INTERVAL, min(time.monotonic() - began, 1)))
        except Exception as error:
            self._fail(error)
        finally:
            self._poller = None

    async def _look(self) -> None:
        # Only for those who already wait: a later one's job may be too new for this snapshot.
        asking = self._waiters.copy()
        now = await inspection.standings(self._database, [*{each[0] for each in asking.values()}])
        changed: dict[int, list[_Answer]] = {}
        for answer, (job_id, seen) in asking.items():
            if seen is None or now.get(job_id) != seen:
                changed.setdefault(job_id, []).append(answer)

        ids = [*changed]
        for start in range(0, len(ids), _MOST_READ_AT_ONCE):
            some = ids[start : start + _MOST_READ_AT_ONCE]
            infos = {info.id: info for info in await inspection.jobs(self._database, some)}
            for job_id in some:
                info = infos.get(job_id)
                for answer in changed[job_id]:
                    # It may have changed back between the two queries.
                    if not answer.done() and (not info or _standing(info) != asking[answer][1]):
                        answer.set_result(info)

    def _fail(self, error: Exception) -> None:
        for answer in self._waiters:
            if not answer.done():
                answer.set_exception(error)


def _standing(info: JobInfo | None) -> Standing | None:
    return (info.state, info.attempts, info.progress) if info else None
