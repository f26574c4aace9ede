"""One app, run by release 0.1.0 to make the fixture and by this code after upgrading it.

Every job has a label to find it by. Under the old release, tasks fail or hang, so that their jobs
stay where the fixture wants them.
"""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from uuid import UUID

from aioqueue import AioQueue, Limit, ProcessPrunedError, Rate, Retry, Unique, current_job

RERUN = Retry(on=ProcessPrunedError, wait=0)


def build(dsn, *, is_old=False, per_hour=2, **settings):
    jobs = AioQueue(dsn, keep_finished=None, **settings)

    async def echo(label: str, key: object = None) -> str:
        return label

    async def fail(label: str) -> str:
        await current_job().progress(1, 3, "a third")
        if is_old:
            raise OSError(f"{label} went wrong: é")
        return label

    async def hang(label: str, key: object = None) -> str:
        await current_job().progress(2, 5)
        while is_old:
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
        return label

    jobs.task(echo, name="plain")
    jobs.task(fail, name="failing")
    jobs.task(fail, name="retrying", retry=Retry(wait=3600))
    jobs.task(fail, name="discarding", discard_on=OSError)
    jobs.task(hang, name="hanging", retry=RERUN)
    jobs.task(hang, name="hanging_once")
    jobs.task(hang, name="limited", retry=RERUN, limit=Limit(2, key="{key}"))
    jobs.task(echo, name="grouped", limit=Limit(1, key="{key}", group="a/b"))
    jobs.task(echo, name="dropping", limit=Limit(1, on_conflict="discard"))
    jobs.task(echo, name="hourly", rate=Rate(per_hour, per=3600, key="{key}"))
    jobs.task(echo, name="brisk", rate=Rate(1, per=30, key="{key}"))
    jobs.task(echo, name="rate_then_limit", rate=Rate(9, per=30, key="{key}"), limit=Limit(1))
    jobs.task(echo, name="limit_then_rate", limit=Limit(1, key="{key}"), rate=Rate(1, per=30))
    jobs.task(echo, name="unique", unique=True)
    jobs.task(echo, name="unique_limited", unique="{key}", limit=Limit(1))
    jobs.task(echo, name="debounced", unique=Unique("{key}", replace=True))
    jobs.task(hang, name="unfinished", retry=RERUN, unique=Unique("{key}", during="unfinished"))
    if not is_old:
        jobs.task(echo, name="newcomer")
        jobs.task(echo, name="fatal", retry=RERUN)

    @jobs.task(name="typed")
    async def typed(label: str, at: datetime, price: Decimal, id: UUID, blob: bytes) -> Decimal:
        return price * at.year * id.int * len(blob)

    @jobs.task(name="unstorable")
    async def unstorable(label: str):
        return object()

    @jobs.task(name="ticking", unique=True)
    async def ticking(label: str) -> datetime:
        return current_job().tick

    @jobs.task(name="adding", retry=RERUN)
    async def adding(label: str) -> str:
        if is_old:
            await asyncio.sleep(0.5)  # after the others are counted, which merges additions
            later = jobs.tasks["plain"].using(queue="later")
            await current_job().batch.add([later.prepare(f"added member {n}") for n in range(2)])
        return await hang(label)

    @jobs.task(name="reporting", limit=Limit(1))
    async def reporting(label: str) -> list[int]:
        batch = await current_job().batch.info()
        return [batch.total, batch.succeeded, batch.failed]

    tasks = jobs.tasks
    yearly = tasks["grouped"].using(queue="mail", priority=4).prepare("yearly", 1)
    jobs.recurring("yearly", "0 3 29 2 *", yearly, timezone="Europe/Paris")
    jobs.recurring("daily", timedelta(days=1), tasks["unique"].prepare("daily"), missed="all")
    return jobs
