"""How a process's silence is counted across an outage."""

import pytest

from aioqueue._store import processes

SET_HEARTBEAT = """
    UPDATE aioqueue.processes
    SET last_heartbeat_at = now() - make_interval(secs => $2), healthy_since = '2000-01-01',
        last_progress_at = now() - make_interval(secs => $2)
    WHERE id = $1
"""


@pytest.mark.parametrize(
    ("judges_silence", "others_silence", "counted"),
    [(60, 62, 2), (60, 59, 0), (60, 600, 8 / 3), (-3600, 60, 0)],
    ids=["before an outage", "only during it", "never counted", "the clock is set back"],
)
async def test_silence_counts_while_the_judge_was_healthy(
    jobs, db, judges_silence, others_silence, counted
):
    async with jobs:
        database, declarations = jobs.backend.client().database, jobs.backend.declarations
        judge, other = [
            await processes.register(database, jobs.settings, "one", [], declarations) for _ in "ab"
        ]
        async with db.transaction():
            await db.executemany(SET_HEARTBEAT, [(judge, judges_silence), (other, others_silence)])
        assert await processes.beat(database, judge, "one")
        assert await processes.prune(database, judge) == ([], True)

    earlier = """
        SELECT date_part('epoch',
            other.silent_for - (other.silence_counted_at - judge.healthy_since))
        FROM aioqueue.processes AS judge, aioqueue.processes AS other
        WHERE (judge.id, other.id) = ($1, $2)
    """
    assert await db.fetchval(earlier, judge, other) == pytest.approx(counted)
