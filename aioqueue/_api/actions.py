"""Retries, discards, cancels or hastens any number of jobs, in small transactions."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import replace

from aioqueue._api.filters import Filter, read_filter, terms_of
from aioqueue._api.search import BATCH_SIZE, Search
from aioqueue._client.client import Client
from aioqueue._core import checks
from aioqueue._core.criteria import Criteria
from aioqueue._core.errors import ConfigError, JobStateError
from aioqueue._core.manual import Deed
from aioqueue._core.records import ELIGIBLE_STATES, JobState
from aioqueue._store import administration, inspection, searching
from aioqueue._store.administration import Acted
from aioqueue._store.connection.database import Database

Ids = int | Iterable[int] | None
OnProgress = Callable[[int], object] | None

_BATCHES_AT_ONCE = 2


async def apply(client: Client, action: str, ids: Ids, filter: Filter) -> int:
    """Returns how many jobs it changed."""
    return sum([len(each.changed) async for each in in_batches(client, Deed(action), ids, filter)])


async def in_batches(client: Client, deed: Deed, ids: Ids, filter: Filter) -> AsyncIterator[Acted]:
    if (ids is not None) == bool(terms_of(filter)):
        raise ConfigError('Give either ids or a filter, such as state="failed"')
    database, room = client.database, deed.seen.count
    if ids is None:
        batches = _filtered(database, deed.action, filter)
    else:
        refuses_running = deed.action == "discard" and JobState.CLAIMED in deed.seen.states
        batches = _named(database, ids, refuses_running)
    # Under a bound, each batch has to know what the one before has used of it.
    async for group in _grouped(batches, _BATCHES_AT_ONCE if room is None else 1):
        bounded = replace(deed, seen=replace(deed.seen, count=room))
        calls = (_apply_to(database, bounded, batch) for batch in group)
        answers = await asyncio.gather(*calls, return_exceptions=True)
        client.notifier.send(("queues", "dispatcher", "canceller"))
        for acted in answers:
            if isinstance(acted, Acted):
                room = room and room - len(acted.changed)
                yield acted
        for acted in answers:
            if isinstance(acted, BaseException):
                raise acted
            if acted.locked:
                raise JobStateError(f"Job {acted.locked[0]} is locked by another transaction")


def only_id(ids: Ids) -> int:
    listed = [] if ids is None else _listed(ids)
    if len(listed) != 1:
        raise ConfigError("To retry from a step, give the id of one job")
    return listed[0]


def _listed(ids: int | Iterable[int]) -> list[int]:
    given = ids if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids]
    return sorted({checks.row_id(each) for each in given})


async def _grouped(
    batches: AsyncIterator[Sequence[int]], size: int
) -> AsyncIterator[list[Sequence[int]]]:
    group = []
    async for batch in batches:
        group.append(batch)
        if len(group) == size:
            yield group
            group = []
    if group:
        yield group


async def _named(
    database: Database, ids: int | Iterable[int], refuses_running: bool
) -> AsyncIterator[Sequence[int]]:
    listed = _listed(ids)
    batches = [listed[start : start + BATCH_SIZE] for start in range(0, len(listed), BATCH_SIZE)]
    if refuses_running:
        for batch in batches:
            await _refuse_running(database, batch)
    for batch in batches:
        yield batch


async def _filtered(
    database: Database, action: str, filter: Filter
) -> AsyncIterator[Sequence[int]]:
    eligible = ELIGIBLE_STATES[action]
    criteria = read_filter(filter)
    state = criteria.state
    if state is not None and state not in eligible:
        raise JobStateError(f"That applies to {', '.join(eligible)} jobs, not to {state} ones")
    # Not the jobs that come later, such as the callback of a batch that this ends.
    newest = await searching.newest(database, Criteria(), None, window=1)
    before = (newest.before or 0) + 1
    # In the order of a job's travels, so that one which moves on meanwhile is still met.
    for each in [state] if state else eligible:
        search = Search(database, replace(criteria, state=each), lists_deleted=True)
        async for matches in search.batches(before):
            if matches.ids:
                yield matches.ids


async def _refuse_running(database: Database, ids: Sequence[int]) -> None:
    for job_id, state in (await inspection.states(database, ids)).items():
        if state is JobState.CLAIMED:
            raise JobStateError(f"Job {job_id} is running, so it cannot be discarded. Cancel it.")


async def _apply_to(database: Database, deed: Deed, ids: Sequence[int]) -> Acted:
    """The database skips a job that is on the move, so this comes back for it."""
    changed, still_running = [], 0
    deadline = time.monotonic() + database.timeout
    while True:
        try:
            acted = await administration.act(database, deed, ids)
        except administration.UnknownStep:
            raise await _no_such_step(database, ids[0], deed.from_step or "") from None
        changed += acted.changed
        still_running += acted.still_running
        if not (ids := acted.locked) or time.monotonic() > deadline:
            return Acted(changed, still_running, ids)
        if room := deed.seen.count:
            deed = replace(deed, seen=replace(deed.seen, count=room - len(acted.changed)))
        await asyncio.sleep(0.005)


async def _no_such_step(database: Database, job_id: int, name: str) -> JobStateError:
    names = [step.name for job in await inspection.jobs(database, [job_id]) for step in job.steps]
    hint = checks.suggestion(name, names) if names else " It has no steps at all."
    return JobStateError(f"Job {job_id} has no step {name!r}.{hint}")
