"""A process cannot reach the database while it holds a limit's slot."""

import asyncio
import sys

import pytest

from aioqueue import enqueue
from tests.faults import pace
from tests.faults.app import (
    block_interpreter_in_slot,
    hold,
    hold_own_slot,
    hold_slot,
    hold_slot_in_thread,
    hold_slot_once,
    hold_slot_or_compensate,
    use_slot,
)
from tests.support.waiting import reaches, until

drops_packets = pytest.mark.skipif(sys.platform != "linux", reason="needs a socket filter")


async def end_sessions(site, proxy):
    """As the server does by itself after ten seconds."""
    ending = (
        "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE client_port = ANY ($1)"
    )
    await site.value(ending, proxy.silent_ports())


@drops_packets
@pytest.mark.parametrize("task", [hold_slot_once, hold_slot_in_thread, hold_slot])
async def test_a_limited_job_ends_before_its_slot_is_handed_on_and_uses_no_attempt(
    site, client, proxy, task
):
    await site.worker(dsn=proxy.dsn(site.database))
    holder = await enqueue(task)
    await site.sees("started", holder)
    await site.worker()
    waiter = await enqueue(use_slot)
    await reaches(waiter, "blocked")

    proxy.unplug()
    await end_sessions(site, proxy)
    await until(lambda: len(site.noted("started")) > 1, pace.PATIENCE)
    assert len(site.pids("interrupted", holder)) == 1
    assert [error.type for error in (await holder.info()).errors] == ["ProcessPrunedError"]

    async def is_refunded():
        return not (await holder.info()).errors

    proxy.restore()
    await until(is_refunded, pace.PATIENCE)
    site.open()
    assert (await reaches(holder, "finished")).attempts == 1
    await site.ran_each_once([waiter])


@drops_packets
async def test_a_job_whose_failure_handler_has_run_stays_failed(site, client, proxy):
    await site.worker(dsn=proxy.dsn(site.database))
    compensated, other = await enqueue(hold_slot_or_compensate), await enqueue(hold_own_slot)
    await site.sees("started", compensated)
    await site.sees("started", other)
    await site.worker()

    proxy.unplug()
    await end_sessions(site, proxy)
    await reaches(compensated, "failed", pace.PATIENCE)
    await reaches(other, "failed")
    proxy.restore()
    site.open()
    await reaches(other, "finished", pace.PATIENCE)  # by the refund, which is one for both
    assert (await compensated.info()).state == "failed"
    assert len(site.pids("started", compensated)) == 1


@drops_packets
async def test_other_jobs_ride_out_the_outage(site, client, proxy):
    await site.worker(dsn=proxy.dsn(site.database))
    limited, other = await enqueue(hold_slot_once), await enqueue(hold)
    await site.sees("started", limited)
    await site.sees("started", other)

    proxy.unplug()
    await site.sees("interrupted", limited)
    proxy.restore()
    await site.sees("started", limited, times=2)

    site.open()
    await site.ran_each_once([other])
    info = await reaches(limited, "finished")
    assert (info.attempts, info.errors, len(site.pids("started", limited))) == (1, [], 2)


async def test_a_restart_of_a_few_seconds_interrupts_nothing(own_server, own_site):
    async with own_site.client():
        await own_site.worker(settings={})
        job = await enqueue(hold_slot_once)
        await own_site.sees("started", job)

        await asyncio.to_thread(own_server.stop)
        await asyncio.sleep(3)
        await asyncio.to_thread(own_server.start)

        await own_site.runs_each_once()
        own_site.open()
        await own_site.ran_each_once([job])


async def test_a_limited_job_that_keeps_the_gil_is_not_taken_for_cut_off(site, client):
    await site.worker()
    await site.ran_each_once([await enqueue(block_interpreter_in_slot, pace.PRUNE_AFTER + 1)])
