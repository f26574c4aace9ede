"""A worker dies without a word."""

import signal
import sys
import time

import pytest

from aioqueue import JobFailedError, enqueue
from tests.faults import pace
from tests.faults.app import echo, hold_slot, kill_worker, use_slot
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("client")


async def test_a_killed_workers_job_and_slot_are_recovered_within_15_seconds(site, timed):
    victim = await site.worker(settings={})
    holder = await enqueue(hold_slot)
    await site.sees("started", holder)
    waiter = await enqueue(use_slot)
    survivor = await site.worker(settings={})

    victim.send(signal.SIGKILL)
    killed_at = time.monotonic()
    with timed("kill -9 until the job runs again"):
        await site.sees("started", holder, times=2)
    assert time.monotonic() - killed_at < 15

    assert site.pids("started", waiter) == []
    site.open()
    assert await holder.result(pace.PATIENCE) == survivor.pid
    await site.ran_each_once([waiter])
    assert [error.type for error in (await holder.info()).errors] == ["ProcessPrunedError"]
    assert len(await site.process_ids()) == 1


async def test_a_job_that_always_kills_its_worker_ends_failed(site):
    job = await enqueue(kill_worker)
    for _ in range(2):
        assert await site.launch().exit_code(pace.PATIENCE) == -signal.SIGKILL
    await site.worker()

    with pytest.raises(JobFailedError, match="ProcessPrunedError"):
        await job.result(pace.PATIENCE)
    assert len(site.pids("started", job)) == 2
    await site.runs_each_once()


@pytest.mark.skipif(sys.platform != "linux", reason="drops packets with a socket filter")
@pytest.mark.parametrize("queue", ["idle", "busy"])
async def test_a_vanished_machine_is_noticed_long_before_the_stall_timeout(
    site, proxy, timed, queue
):
    """No FIN arrives. On a busy queue notifications are in flight, which suspends keepalives."""
    victim = await site.worker(dsn=proxy.dsn(site.database))
    job = await enqueue(hold_slot)
    await site.sees("started", job)
    await site.worker()

    proxy.unplug()
    victim.send(signal.SIGKILL)
    if queue == "busy":
        await enqueue(echo)
    with timed("the machine vanishes until the job runs again"):
        await until(lambda: len(site.pids("started", job)) == 2, timeout=45)

    # Nor do its pooled connections stay behind to use up the server's.
    old_sessions = """
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND client_port = ANY ($1)
    """
    ports = proxy.silent_ports()
    assert len(ports) > 1

    async def are_gone():
        return await site.value(old_sessions, ports) == 0

    await until(are_gone)
