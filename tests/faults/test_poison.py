"""One job kills its process beside 24 others."""

import pytest

from aioqueue import enqueue_many
from tests.faults import pace
from tests.faults.poison_app import TASKS, jobs
from tests.support.waiting import until

RUN = "-m", "aioqueue", "run", "tests.faults.poison_app:jobs"


async def endings(site, task, *options):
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
        enqueued = await enqueue_many(task.prepare(n == 12) for n in range(25))
        await until(all_have_ended, pace.PATIENCE)
        infos = [await job.info() for job in enqueued]
    return [(info.state, info.attempts) for info in infos]


@pytest.mark.parametrize(
    ("task", "options"),
    [("plain", ()), ("limited", ("--processes", "1")), ("fair", ("--processes", "1"))],
)
async def test_only_the_culprit_runs_out_of_attempts(site, task, options):
    """All 25 run again at once, and the second crash that they are in uses no attempt."""
    others = [("finished", 2)] * 12
    assert await endings(site, TASKS[task], *options) == [*others, ("failed", 2), *others]
    assert len(site.noted("crash")) == 3


async def test_with_no_rule_they_all_wait_as_failed(site):
    assert await endings(site, TASKS["no rule"], "--processes", "1") == [("failed", 1)] * 25
