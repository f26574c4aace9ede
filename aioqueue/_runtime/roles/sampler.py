"""Notes each queue's backlog once a minute, and clears old figures."""

import time
from collections import Counter
from dataclasses import replace
from datetime import datetime

from aioqueue._core.survey_records import BACKLOG_STATES
from aioqueue._runtime.role import Role
from aioqueue._store import activity, schedules
from aioqueue._store.census import QUEUES, Census

_BACKLOGS = replace(QUEUES, states=BACKLOG_STATES)
_FIRST_DELAY = 10.0
"""A process that only lives for a moment has no use for a chart."""
_REST_PER_SECOND_COUNTING = 3
_ROWS_CLEARED = 2000


class Sampler(Role):
    """Of all dispatchers, the first to ask in a minute takes the sample."""

    name = "sampler"
    _sample: tuple[datetime, Census] | None = None

    async def poll(self) -> float:
        if not self.has_caught_up:
            return _FIRST_DELAY
        if self._sample:
            return await self._go_on(*self._sample)
        if await activity.clear(self.database, size := self.budget(_ROWS_CLEARED)) >= size:
            return 0
        if moment := await activity.begin_sample(self.database):
            self._sample = moment, await Census.begin(self.database, _BACKLOGS)
            return 0
        return 60.1 - (await schedules.now(self.database)).timestamp() % 60

    async def _go_on(self, moment: datetime, census: Census) -> float:
        began = time.monotonic()
        if not census.is_done:
            await census.step(self.budget(100) / 100)
            return _REST_PER_SECOND_COUNTING * (time.monotonic() - began)
        backlogs: Counter[str] = Counter()
        for queue, state in census.groups:
            backlogs[queue] += census.count((queue, state)).value
        self._sample = None
        await activity.record_backlogs(self.database, moment, backlogs)
        return 0
