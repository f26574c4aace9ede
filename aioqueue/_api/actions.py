"""Retries, discards, cancels or hastens any number of jobs, in small transactions."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence

from aioqueue._api.filters import BATCH_SIZE, Filter, has_terms, matching_ids, read_filter
from aioqueue._client.client import Client
from aioqueue._core import checks
from aioqueue._core.errors import ConfigError, JobStateError
from aioqueue._core.records import ELIGIBLE_STATES, JobState
from aioqueue._store import inspection
from aioqueue._store.connection.database import Database
from aioqueue._store.inspection import Criteria

Ids = int | Iterable[int] | None
OnProgress = Callable[[int], object] | None


async def apply(
    client: Client, action: str, ids: Ids, filter: Filter, on_progress: OnProgress = None
) -> int:
    """Returns how many jobs it changed, and tells `on_progress` the same of each batch."""
    if (ids is not None) == has_terms(filter):
        raise ConfigError('Give either ids or a filter, such as state="failed"')
    database, total = client.database, 0
    batches = _filtered(database, action, filter) if ids is None else _named(database, action, ids)
    async for batch in batches:
        changed = await _apply_to(database, action, batch)
        total += changed
        client.notifier.send(("queues", "dispatcher", "canceller"))
        if on_progress:
            on_progress(changed)
    return total


async def _named(
    database: Database, action: str, ids: int | Iterable[int]
) -> AsyncIterator[Sequence[int]]:
    given = ids if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids]
    listed = sorted({checks.row_id(each) for each in given})
    batches = [listed[start : start + BATCH_SIZE] for start in range(0, len(listed), BATCH_SIZE)]
    if action == "discard":
        for batch in batches:
            await _refuse_running(database, batch)
    for batch in batches:
        yield batch


async def _filtered(
    database: Database, action: str, filter: Filter
) -> AsyncIterator[Sequence[int]]:
    eligible = ELIGIBLE_STATES[action]
    state, criteria = read_filter(filter)
    if state is not None and state not in eligible:
        raise JobStateError(f"That applies to {', '.join(eligible)} jobs, not to {state} ones")
    # Not the jobs that come later, such as the callback of a batch that this ends.
    _, newest = await inspection.search(database, None, Criteria(), None, window=1)
    before = (newest or 0) + 1
    # In the order of a job's travels, so that one which moves on meanwhile is still met.
    for each in [state] if state else eligible:
        async for batch in matching_ids(database, each, criteria, before, BATCH_SIZE):
            yield batch


async def _refuse_running(database: Database, ids: Sequence[int]) -> None:
    for job_id, state in (await inspection.states(database, ids)).items():
        if state is JobState.CLAIMED:
            raise JobStateError(f"Job {job_id} is running, so it cannot be discarded. Cancel it.")


async def _apply_to(database: Database, action: str, ids: Sequence[int]) -> int:
    """The database skips a job that is on the move, so this comes back for it."""
    changed = 0
    deadline = time.monotonic() + database.timeout
    while True:
        reached = await inspection.act(database, action, ids)
        changed += len(reached)
        missed = [job_id for job_id in ids if job_id not in reached]
        states = await inspection.states(database, missed) if missed else {}
        ids = [job_id for job_id, state in states.items() if state in ELIGIBLE_STATES[action]]
        if not ids:
            return changed
        if time.monotonic() > deadline:
            raise JobStateError(f"Job {ids[0]} is locked by another transaction")
        await asyncio.sleep(0.005)
