"""A role raises what nobody foresaw."""

import asyncio
import itertools
import time

import pytest

from aioqueue import AioQueue, Worker, enqueue, events
from aioqueue._runtime.roles.canceller import Canceller
from aioqueue._runtime.roles.dispatcher import Dispatcher
from aioqueue._runtime.roles.heartbeat import Heartbeat
from aioqueue._runtime.roles.janitor import Janitor
from aioqueue._runtime.roles.listener import Listener
from aioqueue._runtime.roles.recovery import Recovery
from aioqueue._runtime.roles.scheduler import Scheduler
from aioqueue._runtime.worker.lane import Lane
from tests.faults import pace
from tests.faults.app import block_loop, echo
from tests.faults.site import Site
from tests.support.waiting import until

ROLES = [Lane, Dispatcher, Scheduler, Heartbeat, Listener, Recovery, Janitor, Canceller]


@pytest.mark.parametrize("error", [ZeroDivisionError, asyncio.CancelledError])
async def test_each_role_is_reported_and_restarted_with_back_off(dsn, monkeypatch, error):
    jobs = AioQueue(dsn, workers=[Worker(concurrency=1)])  # so that it has one lane
    failures, steps, reported = 5, {role: [] for role in ROLES}, []

    def break_at_first(role, poll):
        async def broken(self):
            steps[role].append(time.monotonic())
            if len(steps[role]) <= failures:
                raise error
            return await poll(self)

        monkeypatch.setattr(role, "poll", broken)

    for role in ROLES:
        break_at_first(role, role.poll)
    jobs.on(events.InternalError)(reported.append)

    @jobs.task
    async def answer() -> int:
        return 42

    async with jobs.running():
        await until(lambda: all(len(times) > failures for times in steps.values()))
        assert await (await enqueue(answer.using(delay=0.01))).result(30) == 42
        assert jobs.health().ready

    for role, times in steps.items():
        errors = [type(event.error) for event in reported if event.source == role.name]
        assert errors == [error] * failures
        waits = [later - earlier for earlier, later in itertools.pairwise(times[: failures + 1])]
        assert all(wait > 0.015 * 2**n for n, wait in enumerate(waits))


async def test_a_worker_process_outlives_a_query_that_keeps_failing(dsn, tmp_path, launch, timed):
    site = Site(dsn, tmp_path, launch)
    async with site.client():
        await site.worker()
        await site.value("ALTER TABLE aioqueue.pauses RENAME TO gone")
        job = await enqueue(echo)
        await until(
            lambda: [source for source, _ in site.noted("internal error")].count("worker") >= 6
        )

        await site.value("ALTER TABLE aioqueue.gone RENAME TO pauses")
        with timed("the cause is removed, after six failures, until jobs run"):
            await site.ran_each_once([job])
    assert {source for source, _ in site.noted("internal error")} <= {"worker", "recovery"}


async def test_the_watchdog_outlives_heartbeats_that_are_refused(dsn, tmp_path, launch):
    site = Site(dsn, tmp_path, launch)
    async with site.client():
        worker = await site.worker()
        await site.value("ALTER TABLE aioqueue.processes RENAME healthy_since TO gone")
        await until(lambda: len(site.noted("internal error")) >= 9)  # for over 1.5 heartbeats
        await site.value("ALTER TABLE aioqueue.processes RENAME gone TO healthy_since")

        await site.ran_each_once([await enqueue(block_loop, pace.PRUNE_AFTER)])
    assert "block_loop" in worker.output
