"""The app that these tests run. Its jobs leave marks in the working directory."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from uuid import UUID

from aioqueue import AioQueue, ProcessExitError, Retry, current_job, enqueue

jobs = AioQueue(heartbeat_interval=0.5, prune_after=60)
_hoard = []


def mark(name):
    Path(f"{name}.tmp").write_text(str(os.getpid()))
    Path(f"{name}.tmp").rename(name)


@jobs.task(name="pid")
async def pid() -> int:
    return os.getpid()


@jobs.task(name="mail", queue="mail")
async def mail(order: UUID, copies: int = 1) -> str:
    return f"{type(order).__name__} x {copies}"


@jobs.task(name="pay")
async def pay(amounts: list[Decimal], ratio: float) -> str:
    return f"{amounts[0]} {ratio}"


@jobs.task(name="fail")
async def fail(message: str = "no") -> None:
    raise ValueError(message)


@jobs.task(name="hold")
async def hold(name: str) -> int:
    """Runs until the file NAME.go exists."""
    mark(name)
    while not Path(f"{name}.go").exists():
        await asyncio.sleep(0.01)
    return os.getpid()


@jobs.task(name="chain")
async def chain(left: int) -> None:
    if left:
        await enqueue(chain, left - 1)


@jobs.task(name="block")
async def block(name: str) -> None:
    mark(name)
    while not Path(f"{name}.go").exists():
        time.sleep(0.01)


@jobs.task(name="stubborn")
async def stubborn(name: str) -> None:
    mark(name)
    while True:
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(1000)


@jobs.task(name="endless_thread")
def endless_thread(name: str) -> None:
    mark(name)
    time.sleep(1000)


@jobs.task(name="endless_executor")
async def endless_executor(name: str) -> None:
    await asyncio.to_thread(endless_thread, name)


@jobs.task(name="exit_in_subtask")
async def exit_in_subtask() -> None:
    async def leave():
        sys.exit(3)

    await asyncio.create_task(leave())


@jobs.task(name="crash")
async def crash(status: int) -> None:
    os._exit(status)


@jobs.task(name="crash_once", retry=Retry(2, wait=0, on=ProcessExitError))
async def crash_once() -> int:
    if current_job().attempt == 1:
        os._exit(1)
    return current_job().attempt


@jobs.task(name="spawn")
def spawn(name: str) -> None:
    script = f"import time, tests.cli.app as app; app.mark({name!r}); time.sleep(1000)"
    subprocess.run([sys.executable, "-c", script])


@jobs.task(name="hoard")
async def hoard(megabytes: int) -> int:
    _hoard.append(b"x" * megabytes * 2**20)
    return os.getpid()
