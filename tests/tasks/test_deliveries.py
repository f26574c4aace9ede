"""An async listener holds a bounded number of tasks and events."""

import asyncio
import weakref
from contextvars import ContextVar

import pytest

from aioqueue import enqueue_many, events
from aioqueue._tasks import deliveries
from aioqueue._tasks.hooks import Hooks
from tests.support.waiting import until


class Ping(events.Event):
    """Unlike the real ones, it can be referred to weakly."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__


@pytest.fixture
def hooks(monkeypatch):
    monkeypatch.setattr(deliveries, "LONGEST_WAIT", 0)
    return Hooks()


async def test_a_hanging_listener_misses_events_and_the_others_do_not(hooks):
    reports, heard, kept = [], [], weakref.WeakSet()
    hooks.listening_for(events.InternalError)(reports.append)

    @hooks.listening_for(Ping)
    async def hang(event):
        await asyncio.Event().wait()

    @hooks.listening_for(Ping)
    async def count(event):
        heard.append(1)

    for sent in range(500, 5001, 500):
        for event in (Ping() for _ in range(500)):
            kept.add(event)
            hooks.emit(event)
        await until(lambda sent=sent: len(heard) == sent)
    assert len(asyncio.all_tasks()) <= deliveries.MOST_RUNNING + 1
    assert len(kept) <= deliveries.MOST_RUNNING + deliveries.LONG_BACKLOG + 1
    [report] = reports
    assert "hang hangs or is too slow" in str(report.error)

    await hooks.finish_deliveries(0)
    await until(lambda: len(asyncio.all_tasks()) == 1)


async def test_calls_that_never_return_make_way_for_new_ones(hooks, monkeypatch):
    monkeypatch.setattr(deliveries, "LONGEST_RUN", 0)
    started = []

    @hooks.listening_for(Ping)
    async def hang(event):
        started.append(1)
        await asyncio.Event().wait()

    for _ in range(deliveries.MOST_RUNNING + deliveries.LONG_BACKLOG):
        hooks.emit(Ping())
    await until(lambda: len(started) == deliveries.MOST_RUNNING)
    hooks.emit(Ping())
    await until(lambda: len(started) > deliveries.MOST_RUNNING)
    await hooks.finish_deliveries(0)


async def test_a_burst_is_delivered_whole_and_in_its_senders_context(jobs):
    sender, heard = ContextVar("sender"), []

    @jobs.on(events.JobEnqueued)
    async def listen(event):
        await asyncio.sleep(0)
        heard.append((event.job_id, sender.get()))

    async with jobs:
        sender.set("test")
        enqueued = await enqueue_many([jobs.remote("a").prepare()] * 3000)
    assert heard == [(job.id, "test") for job in enqueued]
