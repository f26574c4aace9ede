"""Jobs that run side by side, one of which kills their process."""

import asyncio
import json
import os
import signal

from aioqueue import AioQueue, Limit, Retry, current_job
from tests.support import ledger

jobs = AioQueue(**json.loads(os.environ.get("AIOQUEUE_TEST_SETTINGS", "{}")))
running = set()


async def work(is_poison: bool, crowded_attempts: int) -> None:
    """On its first attempts it waits for all 25, so that the crash takes them all."""
    job = current_job()
    ledger.note("started", job.id)
    running.add(job.id)
    while job.attempt <= crowded_attempts and not (is_poison and len(running) == 25):
        await asyncio.sleep(0.01)
    if is_poison:
        os.kill(os.getpid(), signal.SIGKILL)
    await asyncio.sleep(0.05)


TASKS = {
    "plain": jobs.task(work, name="plain", retry=Retry(3, wait=0)),
    "limited": jobs.task(work, name="limited", retry=Retry(3, wait=0), limit=Limit(25)),
    "fair": jobs.task(work, name="fair", retry=Retry(3, wait=0), fair=lambda: "one"),
    "no rule": jobs.task(work, name="no rule"),
}
