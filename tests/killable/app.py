"""Tasks for child processes, which have to import them."""

import ctypes
import logging
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from contextvars import ContextVar
from decimal import Decimal
from pathlib import Path

import asyncpg
import structlog
from pydantic import SecretStr

from aioqueue import (
    AioQueue,
    Depends,
    Limit,
    Rate,
    Retry,
    Snooze,
    current_job,
    enqueue_sync,
    step,
)

# ruff: noqa: B008

jobs = AioQueue()
tenant = ContextVar("tenant", default=None)
approved = jobs.signal("approved", SecretStr)
bound_at_import = structlog.get_logger().bind(part="parser")
SLEEPER = [sys.executable, "-I", "-S", "-c", "import time; time.sleep(600)"]


def note_pids(path, *programs):
    Path(f"{path}.new").write_text(" ".join(map(str, [os.getpid(), *(p.pid for p in programs)])))
    Path(f"{path}.new").rename(path)


def hold_the_gil():
    while True:
        ctypes.PyDLL(None).sleep(600)


@jobs.task(process=True, aliases=["old_pid"])
def pid() -> int:
    return os.getpid()


@jobs.task(process=True)
def describe(amount: Decimal, token: SecretStr) -> tuple[Decimal, SecretStr, str]:
    job = current_job()
    job.progress_sync(1, 2, "half")
    about = f"{job.id} {job.attempt} {job.arguments['amount']} {job.stopping} {job.state}"
    return amount * 2, SecretStr(token.get_secret_value().upper()), about


@jobs.task(process=True)
def return_a_lock():
    return threading.Lock()


@jobs.task(process=True, limit=Limit(1))
def hang(path: str, leaves_group: bool = False):
    note_pids(path, subprocess.Popen(SLEEPER, start_new_session=leaves_group))
    hold_the_gil()


@jobs.task(process=True, timeout=0.3)
def hang_past_timeout(path: str):
    hang(path, leaves_group=True)


@jobs.task(process=True)
def obey(path: str) -> str:
    note_pids(path, subprocess.Popen(SLEEPER))
    while not current_job().stopping:
        time.sleep(0.01)
    Path(f"{path}.told").touch()
    return "wound up"


@jobs.task(process=True)
def wait_for(path: str) -> int:
    note_pids(f"{path}.{current_job().id}")
    while not Path(path).exists():
        time.sleep(0.01)
    return os.getpid()


@jobs.task(process=True, timeout=0.2)
def quick() -> int:
    return os.getpid()


@jobs.task(process=True, retry=Retry(attempts=2, wait=0))
def segfault():
    logging.getLogger("parser").warning("last words")
    ctypes.string_at(0)


class ParseError(ValueError):
    """Neither its arguments nor its attributes survive pickling."""

    def __init__(self, page, *, reason):
        super().__init__(f"page {page}: {reason}")
        self.page, self.lock = page, threading.Lock()


@jobs.task(process=True, retry=Retry(on=ParseError, attempts=2, wait=0), discard_on=LookupError)
def fail(how: str):
    class Local(KeyError):
        pass

    if how == "custom":
        try:
            int("x")
        except ValueError as error:
            raise ParseError(3, reason="torn") from error
    if how == "snooze":
        raise Snooze(600)
    if how == "exit":
        sys.exit(3)
    raise ExceptionGroup("pages", [Local("gone"), IndexError(4)])


@jobs.task(process=True)
def chatter():
    structlog.contextvars.bind_contextvars(page=7)
    logging.getLogger("parser").debug("hidden")
    logging.getLogger("parser").info("read %d pages", 3, extra={"lock": threading.Lock()})
    try:
        raise ParseError(3, reason="torn")
    except ParseError:
        logging.getLogger("parser").exception("stumbled")
    bound_at_import.info("parsed", pages=[1, 2])
    fork = multiprocessing.get_context("fork").Process(target=logging.warning, args=["forked"])
    fork.start()
    fork.join()
    assert fork.exitcode == 0


@jobs.task
async def follow_up(number: int) -> int:
    return number


@jobs.task(process=True)
def spawn() -> list[int]:
    job = enqueue_sync(follow_up.using(unique="one", delay=600), 1)
    assert enqueue_sync(follow_up.using(unique="one"), 2).duplicate
    batch = current_job().batch
    return [job.id, *(each.id for each in batch.add_sync([follow_up.prepare(3)]))]


async def get_pool():
    async with asyncpg.create_pool(jobs.dsn, min_size=1) as pool:
        yield pool
    logging.getLogger("parser").warning("pool closed")


async def get_database(pool=Depends(get_pool, per="process")):
    return await pool.fetchval("SELECT current_database()")


def get_place(database=Depends(get_database)):
    yield database, os.getpid()


def other_database():
    return "other"


@jobs.task(process=True)
def locate(place=Depends(get_place)) -> str:
    assert place[1] == os.getpid()
    return place[0]


@jobs.task
async def whose(number: int) -> str:
    return f"{number} of {tenant.get()!r}"


@jobs.task(process=True)
def hand_on(text: str) -> tuple[str, str, int]:
    cause = current_job().cause
    return repr(tenant.get()), f"{text} {cause.errors[-1].type}", enqueue_sync(whose, 1).id


@jobs.task(process=True, on_failure=hand_on, rate=Rate(1, per=600, key="{text}"))
def break_down(text: str):
    os._exit(3)


def double(call):
    return whose.prepare(2 * call.arguments["number"]) if call.task is whose else None


def note_line(path: str, line: str) -> Decimal:
    with Path(path).open("a") as file:
        print(line, file=file)
    return Decimal("1.10")


@jobs.task(process=True, retry=Retry(attempts=2, wait=0))
def workflow(path: str) -> list:
    import psycopg

    price = step.run_sync("price", note_line, path, "priced")
    place = step.cursor_sync("pages", 0)
    if place.value == 0:
        place.save_sync(1)
        os._exit(3)
    note_line(path, str(os.getpid()))
    with psycopg.connect(jobs.dsn) as connection, connection.transaction():
        if step.once_sync("write", conn=connection):
            note_line(path, "written")
    step.sleep_sync("nap", 0.01)
    word = step.wait_sync("approval", approved, current_job().id)
    children = step.gather_sync("children", [pid.prepare(), whose.prepare(1)])
    return [str(price), word.get_secret_value().upper(), *children]


@jobs.task(process=True)
def ignore_suspension():
    try:
        step.sleep_sync("nap", 600)
    except BaseException:
        hold_the_gil()


@jobs.task(process=True, retry=Retry(wait=0))
def repeat_a_step():
    for _ in range(2):
        with suppress(Exception):
            step.run_sync("twice", os.getpid)
