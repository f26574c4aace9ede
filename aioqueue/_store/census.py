"""Counts unfinished jobs by group, a range of their tables' pages at a time.

No index orders them by queue, error or key, since every job would pay for it. So a small group is
only found by reading them all.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from aioqueue._core.records import UNFINISHED_STATES, JobState
from aioqueue._core.survey_records import Count
from aioqueue._store import sql
from aioqueue._store.connection.database import Database, Row

Group = tuple[str, str]

_NO_END = 2**32 - 1
_WHOLE_TIMEOUT = 120


@dataclass(frozen=True)
class Subject:
    query: str
    states: Sequence[JobState]
    pages: int
    """For one step: about 30 ms."""
    most_groups: int


QUEUES = Subject("count_queues", UNFINISHED_STATES, 1200, 20_000)
FAILURES = Subject("count_failures", [JobState.FAILED], 1200, 5000)
FAIR_KEYS = Subject("count_fair_keys", [JobState.READY, JobState.BLOCKED], 120, 500)
WAITERS = Subject("count_waiters", [JobState.BLOCKED], 600, 500)


class Census:
    """A job that moves between two steps may be counted twice, or not at all."""

    def __init__(
        self, database: Database, subject: Subject, began_at: datetime, sizes: dict[str, int]
    ) -> None:
        self.began_at = began_at
        self.is_dated = False
        """Whether its counts are kept for later, and so have to say how old they are."""
        self.groups: dict[Group, list[Row]] = defaultdict(list)
        """A row from each step that met the group."""
        self._database = database
        self._subject = subject
        # The smallest tables first, so that a large one does not keep them from being exact.
        self._unread = {
            state: range(sizes[state]) for state in sorted(sizes, key=sizes.__getitem__)
        }
        self._cut_steps = 0
        self._cut_steps_met: Counter[Group] = Counter()

    @classmethod
    async def begin(cls, database: Database, subject: Subject) -> Census:
        [row] = await database.fetch("measure_tables")
        return cls(
            database, subject, row["now"], {each.value: row[each] for each in subject.states}
        )

    @property
    def is_done(self) -> bool:
        return not self._unread

    async def step(self, scale: float = 1) -> None:
        room, pages, unread = max(1, int(self._subject.pages * scale)), {}, dict(self._unread)
        for state, left in self._unread.items():
            if len(left) > room:
                pages[state], unread[state] = (left.start, left.start + room), left[room:]
                break
            pages[state] = left.start, _NO_END  # it may have grown
            room -= len(unread.pop(state))
        most = self._subject.most_groups
        rows = await self._database.fetch(self._subject.query, sql.json(pages), most)
        self._unread = unread
        for row in rows:
            self.groups[row[0], row[1]].append(row)
        if len(rows) == most:
            self._cut_steps += 1
            self._cut_steps_met.update((row[0], row[1]) for row in rows)

    async def take_whole(self) -> None:
        """In one snapshot, however long that takes."""
        pages = sql.json(dict.fromkeys(self._unread, (0, _NO_END)))
        query = self._subject.query
        for row in await self._database.fetch(query, pages, None, timeout=_WHOLE_TIMEOUT):
            self.groups[row[0], row[1]].append(row)
        self._unread = {}

    def count(self, group: Group, state: JobState | None = None) -> Count:
        """`state` is that of all the group's jobs, if they share one."""
        is_read = state not in self._unread if state else self.is_done
        return Count(
            sum([row["jobs"] for row in self.groups.get(group, ())]),
            is_read and self._cut_steps_met.get(group, 0) == self._cut_steps,
            self.began_at if self.is_dated else None,
        )
