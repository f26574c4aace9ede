"""Goes through the jobs that match a filter, a window at a time."""

import json
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice

from aioqueue._core import where
from aioqueue._core.criteria import Criteria
from aioqueue._core.masking.jobs import Mask, without_named_secrets
from aioqueue._core.survey_records import Matches
from aioqueue._store import searching, summaries
from aioqueue._store.connection.database import Database

BATCH_SIZE = 1000
_WIDEST_WINDOW = 16_000
# Ids rise with time, but a job bears the time at which its statement began.
_LONGEST_ENQUEUE = timedelta(minutes=1)


@dataclass(frozen=True)
class Search:
    database: Database
    criteria: Criteria
    masked: bool = False
    """Whether `where` only sees what masking leaves, so that nobody can test guesses with it."""
    by_due_time: bool = False
    """Scheduled jobs, the next due first, in place of the newest."""
    skips_by_time: bool = False
    lists_deleted: bool = False
    """Whether it may give the ids of jobs that were just deleted by hand, which can save a look."""

    async def batches(
        self, before: int | None = None, size: int = BATCH_SIZE, windows: Iterable[int] = ()
    ) -> AsyncIterator[Matches]:
        """Each has up to `size` ids, maybe none. With `windows`, it looks at only so many jobs."""
        for window in windows or _widening(size):
            seen = await self._look(before, window)
            ids = seen.ids
            if ids and not (self.lists_deleted and self.criteria == Criteria(self.criteria.state)):
                ids = await searching.meeting(self.database, self.criteria, ids)
            before = seen.before
            matches: Iterable[int] = ids
            if self.criteria.where and ids:
                texts = where.texts(self.criteria.where)
                found, read = await searching.holding(self.database, texts, ids)
                matches = (each for each in ids if each in found and self._holds(*found[each]))
                before = before if read == len(ids) else ids[read - 1]
            remaining = iter(matches)
            while len(batch := list(islice(remaining, size))) == size:
                yield Matches(batch, batch[-1])
            if before and self.skips_by_time:
                before = await self._skip_by_time(before)
            yield Matches(batch, before)
            if before is None:
                return

    async def _look(self, before: int | None, window: int) -> Matches:
        if self.by_due_time:
            return await searching.next_due(self.database, before, window)
        return await searching.newest(self.database, self.criteria, before, window)

    def _holds(self, arguments: str, context: str | None) -> bool:
        holders = [json.loads(arguments), json.loads(context or "{}")]
        wanted, exact = self.criteria.where, self.criteria.exact
        if not self.masked:
            return where.is_met(wanted, holders, exact=exact)
        # Masking in full is slow, and most jobs are ruled out without it.
        return where.is_met(wanted, without_named_secrets(holders), exact=exact) and where.is_met(
            wanted, Mask(holders).value(holders), exact=exact
        )

    async def _skip_by_time(self, before: int) -> int | None:
        """Jumps over jobs that are too new, and gives None once only too old ones are left."""
        database, criteria = self.database, self.criteria
        if until := criteria.until or criteria.finished_until:
            before = min(before, await summaries.id_at(database, until, _LONGEST_ENQUEUE))
        if criteria.since:
            lowest = await summaries.id_at(database, criteria.since, -_LONGEST_ENQUEUE)
            return before if before > lowest else None
        return before


def _widening(window: int) -> Iterator[int]:
    while True:
        yield min(window, _WIDEST_WINDOW)
        window = min(4 * window, _WIDEST_WINDOW)
