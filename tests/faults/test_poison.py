"""One job kills its process beside 24 others."""

import pytest

from aioqueue import enqueue_many
from tests.faults import pace
from tests.faults.poison_app import TASKS, jobs
from tests.support.waiting import until

RUN = "-m", "aioqueue", "run", "tests.faults.poison_app:jobs"


async def endings(site, task, *options, crowded_attempts=1):
    """Restarts the worker as a supervisor would, until all have ended. The poison comes 13th."""
    worker = None

    async def all_have_ended():
        nonlocal worker
        if worker is None or worker.process.poll() is not None:
            worker = site.launch(*RUN, *options)
        return await site.value(
            "SELECT bool_and(state IN ('finished', 'failed')) FROM aioqueue.job_states"
        )

    jobs.configure(dsn=site.dsn)
    async with jobs:
        enqueued = await enqueue_many(task.prepare(n == 12, crowded_attempts) for n in range(25))
        await until(all_have_ended, pace.PATIENCE)
        infos = [await job.info() for job in enqueued]
    return [(info.state, info.attempts) for info in infos]


@pytest.mark.parametrize(
    ("task", "options"),
    [("plain", ()), ("limited", ("--processes", "1")), ("fair", ("--processes", "1"))],
)
async def test_only_the_culprit_runs_out_of_attempts(site, task, options):
    others = [("finished", 2)] * 12
    assert await endings(site, TASKS[task], *options) == [*others, ("failed", 3), *others]


async def test_with_no_rule_they_all_wait_as_failed(site):
    assert await endings(site, TASKS["no rule"], "--processes", "1") == [("failed", 1)] * 25


async def test_a_culprit_that_is_slow_to_crash_costs_the_others_two_attempts(site):
    """Long jobs stop waiting for each other, and so all are there for its second crash."""
    others = [("finished", 3)] * 12
    ended = await endings(site, TASKS["plain"], "--processes", "1", crowded_attempts=2)
    assert ended == [*others, ("failed", 3), *others]
