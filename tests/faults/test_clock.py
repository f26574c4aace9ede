"""The database's clock is stepped. To the server, that is as if every stored time had moved."""

from datetime import timedelta

import pytest

from aioqueue import enqueue
from tests.faults.app import hold

STEP = """
    UPDATE aioqueue.processes
    SET last_heartbeat_at = last_heartbeat_at - $1::interval, healthy_since = healthy_since - $1,
        last_progress_at = last_progress_at - $1, silence_counted_at = silence_counted_at - $1,
        was_healthy_until = was_healthy_until - $1
"""


@pytest.mark.parametrize("hours", [-1, 1], ids=["back", "forward"])
async def test_the_dead_are_pruned_and_the_living_are_not(site, client, hours):
    victim = await site.worker()
    job = await enqueue(hold)
    await site.sees("started", job)
    for _ in range(2):
        await site.worker()
    _, *living = await site.process_ids()

    victim.process.kill()
    await victim.exit_code()
    await site.value(STEP, timedelta(hours=hours))

    await site.sees("started", job, times=2)
    await site.until_all_could_prune()
    assert await site.process_ids() == living
