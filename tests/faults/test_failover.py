"""The primary is lost, and a streaming standby takes over."""

import asyncio

import pytest

from aioqueue import JobNotFoundError, enqueue
from tests.faults import pace
from tests.faults.app import echo, hold, hold_slot, use_slot
from tests.support.proxy import Proxy
from tests.support.standby import running_standby
from tests.support.waiting import until


def with_hosts(*ports):
    return f"postgresql://postgres@{','.join(f'127.0.0.1:{port}' for port in ports)}/postgres"


async def catch_up(site):
    written = await site.value("SELECT pg_current_wal_insert_lsn()")
    replayed = "SELECT replay_lsn >= $1 FROM pg_stat_replication"
    await until(lambda: site.value(replayed, written))


async def promote(site, standby):
    await asyncio.to_thread(standby.cluster.control, "promote")
    site.dsn = standby.dsn()


@pytest.mark.parametrize("old_primary", ["refuses", "is silent"])
async def test_workers_and_producers_follow_the_new_primary(
    own_server, own_site, timed, old_primary
):
    site = own_site
    with running_standby(own_server) as standby:
        async with (
            Proxy(own_server.port) as route,
            site.client(dsn := with_hosts(route.port, standby.port)),
        ):
            for _ in range(2):
                await site.worker(dsn=dsn)
            ending, lasting = await enqueue(hold_slot, "first"), await enqueue(hold, "second")
            await site.sees("started", ending)
            await site.sees("started", lasting)
            blocked = await enqueue(use_slot)
            processes = await site.process_ids()
            await catch_up(site)

            if old_primary == "is silent":
                route.unplug()
            await asyncio.to_thread(own_server.stop, "immediate")
            site.open("first")
            await promote(site, standby)

            with timed("promotion until the outcome is written and new jobs run"):
                await asyncio.gather(site.ran_each_once([ending, blocked]), site.runs_each_once())
            await site.until_all_could_prune()
            site.open("second")
            await site.ran_each_once([lasting])
            assert await site.process_ids() == processes


async def test_what_a_lagging_standby_never_saw(own_server, own_site, timed):
    """An enqueue is lost. A settlement is too, so its job runs again, and is not left claimed."""
    site = own_site
    async with Proxy(own_server.port) as stream:
        with running_standby(own_server, stream.port) as standby:
            dsn = with_hosts(own_server.port, standby.port)
            async with site.client(dsn):
                await site.worker(dsn=dsn)
                settled = await enqueue(hold_slot)
                await site.sees("started", settled)
                await catch_up(site)

                stream.silence()
                site.open()
                await settled.result(pace.PATIENCE)
                lost = await enqueue(echo.using(delay=3600))
                await asyncio.to_thread(own_server.stop, "immediate")
                await promote(site, standby)

                with timed("promotion until a job whose settlement was lost runs again"):
                    await site.sees("started", settled, times=2)
                await settled.result(pace.PATIENCE)
                with pytest.raises(JobNotFoundError):
                    await lost.info()
                await site.ran_each_once([await enqueue(use_slot)])
