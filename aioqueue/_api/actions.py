"""Retries, discards, cancels or hastens any number of jobs, in small transactions."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import replace

from aioqueue._api.filters import Filter, read_filter, terms_of
from aioqueue._api.search import BATCH_SIZE, Search
from aioqueue._client.client import Client
from aioqueue._core import checks
from aioqueue._core.errors import ConfigError, JobStateError
from aioqueue._core.manual import ANYONE, ANYTHING, Actor, Seen
from aioqueue._core.records import ELIGIBLE_STATES, JobState
from aioqueue._store import administration, inspection, searching
from aioqueue._store.connection.database import Database
from aioqueue._store.searching import Criteria

Ids = int | Iterable[int] | None
OnProgress = Callable[[int], object] | None


async def apply(client: Client, action: str, ids: Ids, filter: Filter) -> int:
    """Returns how many jobs it changed."""
    return sum([len(changed) async for changed in in_batches(client, action, ids, filter)])


async def in_batches(
    client: Client,
    action: str,
    ids: Ids,
    filter: Filter,
    seen: Seen = ANYTHING,
    actor: Actor = ANYONE,
) -> AsyncIterator[dict[int, JobState]]:
    """Yields the jobs that each batch has changed, with the states that they had."""
    if (ids is not None) == bool(terms_of(filter)):
        raise ConfigError('Give either ids or a filter, such as state="failed"')
    database = client.database
    if ids is None:
        batches = _filtered(database, action, filter)
    else:
        refuses_running = action == "discard" and JobState.CLAIMED in seen.states
        batches = _named(database, ids, refuses_running)
    async for batch in batches:
        changed, locked = await _apply_to(database, action, batch, seen, actor)
        if seen.count is not None:
            seen = replace(seen, count=seen.count - len(changed))
        client.notifier.send(("queues", "dispatcher", "canceller"))
        yield changed
        if locked:
            raise JobStateError(f"Job {locked[0]} is locked by another transaction")


async def _named(
    database: Database, ids: int | Iterable[int], refuses_running: bool
) -> AsyncIterator[Sequence[int]]:
    given = ids if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids]
    listed = sorted({checks.row_id(each) for each in given})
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
        async for matches in Search(database, replace(criteria, state=each)).batches(before):
            if matches.ids:
                yield matches.ids


async def _refuse_running(database: Database, ids: Sequence[int]) -> None:
    for job_id, state in (await inspection.states(database, ids)).items():
        if state is JobState.CLAIMED:
            raise JobStateError(f"Job {job_id} is running, so it cannot be discarded. Cancel it.")


async def _apply_to(
    database: Database, action: str, ids: Sequence[int], seen: Seen, actor: Actor
) -> tuple[dict[int, JobState], Sequence[int]]:
    """The database skips a job that is on the move, so this comes back for it.

    Returns the jobs that it changed, and those that stayed locked.
    """
    changed: dict[int, JobState] = {}
    deadline = time.monotonic() + database.timeout
    while True:
        reached, ids = await administration.act(database, action, ids, seen, actor)
        changed |= reached
        if not ids or time.monotonic() > deadline:
            return changed, ids
        await asyncio.sleep(0.005)
