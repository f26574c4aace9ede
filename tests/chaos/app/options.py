"""Chunks, child processes, failure handlers, expiry, context and secrets."""

import asyncio
import os
import signal
import time
from contextlib import ExitStack

from pydantic import SecretStr

from aioqueue import Limit, Retry, current_job
from tests.chaos.app.recording import did, jobs, origin, recorded, task
from tests.support.ledger import note

CHUNK_SIZE = 10
EXPIRES = 0.5
SECRET = "open sesame"
POISON_QUEUE = "poison"


@jobs.chunked(name="chunked", size=CHUNK_SIZE, within=0.2)
async def chunked(tokens: list[int]) -> list[int]:
    """It is not told its jobs' ids, so the ledger knows each by its token."""
    note("chunk", len(tokens))
    with ExitStack() as stack:
        for token in tokens:
            job = stack.enter_context(recorded(token, job_id=f"token {token}"))
        await asyncio.sleep(0.05)
        if tokens[0] % 5 == 0 and job.attempt == 1:
            raise ValueError
    return [token * 3 for token in tokens]


@task(process=True)
def in_child(token: int, secret: SecretStr) -> SecretStr:
    with recorded(token):
        did("carried", [token, SECRET], [origin.get(), secret.get_secret_value()])
        time.sleep(0.1)
        return SecretStr(f"{SECRET} {token}")


@task(process=True, timeout=1)
def stuck(token: int) -> None:
    """Only a kill ends its first attempt."""
    with recorded(token) as job:
        while job.attempt == 1:
            did("spun")
            time.sleep(0.1)


@task()
async def handler(token: int) -> None:
    with recorded(None, current_job().cause.id):
        did("carried", token if token > 0 else None, origin.get())  # the faults' come from SQL


@task(retry=Retry(attempts=2, wait=0.1), on_failure=handler)
async def failing(token: int) -> None:
    with recorded(token):
        await asyncio.sleep(0.2)
        raise ValueError


@task(on_failure=handler)
async def recovering(token: int) -> None:
    with recorded(token) as job:
        if job.attempt == 1:
            raise ValueError


@task(queue=POISON_QUEUE, retry=Retry(attempts=2, wait=0.1), on_failure=handler)
async def poison(token: int) -> None:
    with recorded(token) as job:
        note("poisoned", job.id)
        os.kill(os.getpid(), signal.SIGKILL)


@task(expires=EXPIRES, priority=-1, limit=Limit(1, "{key}"))
async def expiring(token: int, key: int) -> None:
    """Of several with one key, the first ones start in time."""
    with recorded(token, key):
        await asyncio.sleep(EXPIRES / 2)
