"""Answers promptly with the best census there is, however long a whole one takes."""

import asyncio
import time
from contextlib import suppress

from aioqueue._core.errors import AioQueueError
from aioqueue._core.spawning import spawn
from aioqueue._store.census import Census, Subject
from aioqueue._store.connection.database import Database

_PATIENCE = 0.04
_REST_PER_SECOND_COUNTING = 5
_SECONDS_KEPT_AFTER_REST = 30
_SCALE_IN_BACKGROUND = 3


class CensusTaker:
    """A quick census is taken anew each time. A slow one goes on in the background and is shared:
    until it is done, readers get the one before it, or else its lower bounds.
    """

    def __init__(self, database: Database, subject: Subject) -> None:
        self.database = database
        self._subject = subject
        self._under_way: tuple[Census, asyncio.Task[None]] | None = None
        self._last: Census | None = None
        self._rests_until = 0.0

    async def latest(self) -> Census:
        began = time.monotonic()
        if began > self._rests_until + _SECONDS_KEPT_AFTER_REST and not self._under_way:
            self._last = None
        if self._under_way:
            return self._last or self._under_way[0]
        if self._last and began < self._rests_until:
            return self._last

        census = await Census.begin(self.database, self._subject)
        await census.step()
        # With no group at all, a part of a census would look like a whole one that found nothing.
        while not census.is_done and (
            time.monotonic() < began + _PATIENCE or not (census.groups or self._last)
        ):
            await census.step()
        if census.is_done:
            self._last = None
            return census
        if not self._under_way:
            task = spawn(self._finish(census, began))
            self._under_way = census, task
        return self._last or census

    async def _finish(self, census: Census, began: float) -> None:
        try:
            with suppress(AioQueueError):  # the next reader meets the outage itself
                while not census.is_done:
                    await census.step(_SCALE_IN_BACKGROUND)
        finally:
            census.is_dated = True
            self._last, self._under_way = census if census.is_done else None, None
            now = time.monotonic()
            self._rests_until = now + _REST_PER_SECOND_COUNTING * (now - began)
