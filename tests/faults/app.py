"""The app that the fault tests' workers run. Its jobs write what they do in a ledger."""

import asyncio
import ctypes
import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from aioqueue import AioQueue, Limit, Retry, Snooze, Worker, current_job, events
from tests.support import ledger

_settings = json.loads(os.environ.get("AIOQUEUE_TEST_SETTINGS", "{}"))
_worker = Worker(
    concurrency=_settings.pop("concurrency", 10),
    polling_interval=_settings.pop("polling_interval", 0.1),
)
jobs = AioQueue(workers=[_worker], **_settings)

AGAIN = Retry(attempts=3, wait=0)


def note(kind):
    ledger.note(kind, current_job().id)


def is_open(gate):
    return Path(os.environ[ledger.VARIABLE], gate).exists()


@jobs.task
async def echo(text: str = "") -> str:
    note("started")
    return text.upper()


@jobs.task(retry=AGAIN)
async def hold(gate: str = "gate") -> int:
    """Runs until the test opens the gate, for all or for this process."""
    note("started")
    try:
        while not (is_open(gate) or is_open(f"{gate}-{os.getpid()}")):
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        note("interrupted")
        raise
    note("ended")
    return os.getpid()


@jobs.task(retry=AGAIN, limit=Limit(1, group="slot"))
async def hold_slot(gate: str = "gate") -> int:
    return await hold(gate)


@jobs.task(limit=Limit(1, group="slot"))
async def use_slot() -> None:
    note("started")


@jobs.task(limit=Limit(1, group="slot"))
async def hold_slot_once(gate: str = "gate") -> int:
    return await hold(gate)


@jobs.task(limit=Limit(1))
async def hold_own_slot(gate: str = "gate") -> int:
    return await hold(gate)


@jobs.task(limit=Limit(1, group="slot"), on_failure=echo)
async def hold_slot_or_compensate(gate: str = "gate") -> int:
    return await hold(gate)


@jobs.task(limit=Limit(1, group="slot"))
def hold_slot_in_thread(gate: str = "gate", heeds: bool = True) -> None:
    note("started")
    while not is_open(gate):
        if heeds and current_job().stopping:
            note("interrupted")
            raise Snooze(0)
        time.sleep(0.02)


@jobs.task(limit=Limit(1, group="slot"))
async def hold_slot_for_ever() -> None:
    note("started")
    while True:
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()


@jobs.task(limit=Limit(1))
async def block_interpreter_in_slot(seconds: int) -> None:
    await block_interpreter(seconds)
    await asyncio.sleep(1)


@jobs.task(timeout=0.2)
def hang() -> None:
    note("started")
    time.sleep(3600)


@jobs.task
async def spoil_stop(how: str) -> None:
    note("started")
    while not (current_job().stopping and is_open("gate")):
        await asyncio.sleep(0.02)
    if how == "crash":
        os._exit(3)
    time.sleep(3600)


@jobs.task(retry=Retry(attempts=2, wait=0))
async def kill_worker() -> None:
    note("started")
    os.kill(os.getpid(), signal.SIGKILL)


@jobs.task(retry=AGAIN)
async def block_loop(seconds: float) -> None:
    note("started")
    time.sleep(seconds)


@jobs.task(retry=AGAIN)
async def block_interpreter(seconds: int) -> None:
    """As a C extension that keeps the GIL does: no thread of the process runs."""
    note("started")
    ctypes.PyDLL(None).sleep(seconds)


@jobs.task(timeout=0.2)
async def swallow_cancellation() -> str:
    with suppress(asyncio.CancelledError):
        await asyncio.Event().wait()
    return "as if nothing had happened"


@jobs.task
async def never_stop() -> None:
    note("started")
    while True:
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()


@jobs.on(events.InternalError)
def note_internal_error(event):
    ledger.note("internal error", event.source, repr(event.error))


@jobs.on(events.LoopStalled)
def note_stall(event):
    ledger.note("stalled", event.job_id, event.seconds)
