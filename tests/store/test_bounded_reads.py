"""A step reads about as many rows as it is asked about, whatever the statistics say."""

from dataclasses import replace

import pytest

from aioqueue._core.criteria import Criteria
from aioqueue._core.records import JobState
from aioqueue._store import census, inspection, searching
from tests.dashboard.support import store
from tests.store.sessions import Session

BACKLOG = 5000
ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'aioqueue'::regnamespace
"""


@pytest.fixture(params=[(0, 0), (1, 1), (BACKLOG, 0), (BACKLOG, 1), (BACKLOG, BACKLOG)], ids=str)
async def grow(request, jobs, db):
    """Fills a state's table after its statistics were taken, when it had had so many rows and had
    so many left.
    """
    had, left = request.param

    async def grow(state):
        table = f"aioqueue.{state}_executions"
        await db.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
        if had:
            await store(db, state, had)
        await db.execute(
            f"DELETE FROM {table} WHERE ctid IN (SELECT ctid FROM {table} OFFSET {left})"
        )
        await db.execute(f"VACUUM ANALYZE {table}")
        return await store(db, state, BACKLOG)

    return grow


async def rows_read(db, reading):
    async with db.transaction():
        before = await db.fetchval(ROWS_READ)
        await reading
        return await db.fetchval(ROWS_READ) - before


@pytest.mark.parametrize(
    ("subject", "state"),
    [
        (census.QUEUES, "ready"),
        (census.QUEUES, "scheduled"),
        (census.FAILURES, "failed"),
        (census.FAIR_KEYS, "ready"),
        (census.WAITERS, "blocked"),
    ],
    ids=lambda value: getattr(value, "query", value),
)
async def test_a_census_step_keeps_to_its_pages(db, grow, subject, state):
    await grow(state)
    taking = await census.Census.begin(Session(db), replace(subject, pages=1))
    assert await rows_read(db, taking.step()) < BACKLOG / 10


@pytest.mark.parametrize("state", ["ready", "scheduled", "blocked", "failed", "finished"])
async def test_a_search_keeps_to_its_window(db, grow, state):
    await grow(state)
    search = searching.newest(Session(db), Criteria(JobState(state)), None, 10)
    assert 10 <= await rows_read(db, search) < BACKLOG / 10


@pytest.mark.parametrize("state", ["failed", "finished"])
async def test_results_are_looked_up_by_id(db, grow, state):
    ids = await grow(state)
    assert 10 <= await rows_read(db, inspection.endings(Session(db), ids[-10:])) < BACKLOG / 10
