"""Jobs that run side by side, one of which kills their process."""

import asyncio
import json
import os
import signal

from aioqueue import AioQueue, Limit, Retry, current_job
from tests.support import ledger

jobs = AioQueue(**json.loads(os.environ.get("AIOQUEUE_TEST_SETTINGS", "{}")))
running, all_run = set(), asyncio.Event()


async def work(is_poison: bool) -> None:
    """Until there have been two crashes it waits for all 25, so that each takes them all."""
    kinds = [kind for _, _, kind, _ in ledger.entries(os.environ[ledger.VARIABLE])]
    running.add(current_job().id)
    if len(running) == 25:
        all_run.set()
    if kinds.count("crash") < 2:
        await all_run.wait()
        if not is_poison:
            await asyncio.Event().wait()
    if is_poison:
        ledger.note("crash")
        os.kill(os.getpid(), signal.SIGKILL)


TASKS = {
    "plain": jobs.task(work, name="plain", retry=Retry(2, wait=0)),
    "limited": jobs.task(work, name="limited", retry=Retry(2, wait=0), limit=Limit(25)),
    "fair": jobs.task(work, name="fair", retry=Retry(2, wait=0), fair=lambda: "one"),
    "no rule": jobs.task(work, name="no rule"),
}
