"""What other processes hear of the enqueues in a caller's transaction."""

import asyncio

import orjson

from aioqueue import enqueue
from aioqueue._store import signals
from tests.support.waiting import until


async def test_an_enqueue_during_the_watch_of_its_transaction_is_announced(
    jobs, db, connect, monkeypatch
):
    heard, is_watching, has_committed = set(), asyncio.Event(), asyncio.Event()
    notify = signals.notify

    async def notify_late(*arguments, **options):
        is_watching.set()
        await has_committed.wait()
        return await notify(*arguments, **options)

    monkeypatch.setattr(signals, "notify", notify_late)
    listener = await connect()
    await listener.add_listener(
        signals._channel("aioqueue"), lambda *message: heard.update(orjson.loads(message[-1]))
    )
    task = jobs.task(lambda: None)
    async with jobs:
        async with db.transaction():
            await enqueue(task.using(queue="first", conn=db))
            await is_watching.wait()
            await enqueue(task.using(queue="second", conn=db))
        has_committed.set()
        await until(lambda: {"queue:first", "queue:second"} <= heard)
