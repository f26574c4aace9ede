"""Makes version_1.sql.gz: a database of release 0.1.0, dumped in the middle of its work.

    PYTHONPATH=path/to/0.1.0 python tests/upgrades/make_version_1.py DSN

DSN is an empty database. Its server and pg_dump must be PostgreSQL 14, the oldest supported.
"""

import asyncio
import gzip
import multiprocessing
import os
import re
import socket
import subprocess
import sys
import traceback
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import asyncpg
from app import build

from aioqueue import AioQueue, Worker, enqueue, enqueue_batch, enqueue_many

DSN = sys.argv[1]
QUICK = {"heartbeat_interval": 0.2}
jobs = build(DSN, is_old=True, workers=[Worker(["default", "paused"])], **QUICK)
tasks = jobs.tasks


def call(task, label, *key, **options):
    """No worker serves the queues "later" and "mail"."""
    return tasks[task].using(**options).prepare(label, *key)


async def reaches(job, state):
    async with asyncio.timeout(20):
        while (await job.info()).state != state:
            await asyncio.sleep(0.02)
    return job


async def put(state, *arguments, **options):
    [job] = await enqueue_many([call(*arguments, **options)])
    return await reaches(job, state)


async def add_ended_jobs():
    await enqueue_many([call("plain", f"finished {n}") for n in range(300)])
    typed = (datetime(2020, 1, 2, tzinfo=UTC), Decimal("1.10"), UUID(int=1), b"\0\xff")
    await put("finished", "typed", "typed result", *typed)
    await put("ready", "typed", "typed arguments", *typed, queue="later")
    await put("finished", "unstorable", "result error")
    await put("failed", "failing", "failed")
    await put("discarded", "discarding", "discarded")
    await (await put("scheduled", "plain", "cancelled", delay=3600)).cancel()
    await jobs.admin.discard((await put("failed", "failing", "failed, then discarded")).id)


async def add_waiting_jobs():
    await enqueue_many([call("plain", f"ready {n}", queue="later") for n in range(300)])
    for n, priority in enumerate([5, -1, 0, 5, -1, 0]):
        await put("ready", "plain", f"mail {n}", queue="mail", priority=priority)
    await put("ready", "plain", "large", "é" * 100_000, queue="later")
    await jobs.admin.pause("paused")
    await put("ready", "plain", "paused", queue="paused")
    await put("scheduled", "plain", "due soon", delay=30)
    await put("scheduled", "plain", "due in an hour", delay=3600, priority=2)
    await put("scheduled", "grouped", "limited and due soon", 9, delay=30)
    await put("scheduled", "retrying", "retrying")
    await reaches(await enqueue(jobs.remote("newcomer"), label="unknown task"), "scheduled")


async def add_claims():
    await put("claimed", "hanging", "claimed")
    await put("claimed", "hanging_once", "claimed with no rule")
    await (await put("claimed", "hanging", "being cancelled")).cancel()


async def add_limits_and_rates():
    for n, state in enumerate(["claimed", "claimed", "blocked", "blocked"]):
        await put(state, "limited", f"limited {n}", "a", priority=-n)
    await put("ready", "grouped", "paused holder", 7, queue="paused")
    await put("blocked", "grouped", "waiter 0", 7)
    await put("blocked", "grouped", "waiter 1", 7, priority=-1)
    await put("ready", "dropping", "dropping holder", queue="paused")
    await put("discarded", "dropping", "dropped")
    for n, state in enumerate(["finished", "finished", "blocked"]):
        await put(state, "hourly", f"hourly {n}", "a")
    await put("ready", "hourly", "rate holder", "b", queue="later")
    await put("finished", "brisk", "brisk 0", "a")
    await put("blocked", "brisk", "brisk 1", "a")
    await put("ready", "rate_then_limit", "holds both", "a", queue="paused")
    await put("blocked", "rate_then_limit", "waits at its limit", "a")
    await put("finished", "limit_then_rate", "used the rate", "a")
    await put("blocked", "limit_then_rate", "waits at its rate", "a")


async def add_unique_jobs(db):
    await put("ready", "unique", "unique", {"b": [1.5, None], "a": "é"}, queue="later")
    await put("finished", "unique", "unique and over")
    await put("ready", "plain", "literal key", queue="later", unique="a/literal")
    await put("scheduled", "debounced", "debounced", 1, delay=3600)
    await put("claimed", "unfinished", "unique until its end", 1)
    await put("ready", "unique_limited", "unique holder", 1, queue="paused")
    await put("blocked", "unique_limited", "unique waiter", 2)
    await db.execute(
        """SELECT aioqueue.enqueue('plain', '{"label": "from SQL"}', 'later', unique_key => 'k')"""
    )


async def add_batches():
    def callbacks(name):
        endings = ("success", "failure", "finish")
        return {f"on_{end}": call("reporting", f"{name} {end}", queue="mail") for end in endings}

    over = await enqueue_batch([call("plain", "over member")], **callbacks("over"))
    await reaches(over.jobs[0], "finished")
    members = {"finished": "plain", "failed": "failing", "claimed": "adding"}
    mixed = await enqueue_batch(
        [call(task, f"{state} member") for state, task in members.items()], **callbacks("mixed")
    )
    for job, state in zip(mixed.jobs, members, strict=True):
        await reaches(job, state)
    await enqueue_batch([call("grouped", f"good {n}", 7) for n in range(2)], **callbacks("good"))


async def add_schedules():
    schedule = jobs.admin.schedule
    await schedule("due", timedelta(seconds=45), call("grouped", "due", 7, priority=9))
    await schedule("leap", "0 0 29 2 *", call("debounced", "leap", 2), missed="skip")
    await schedule("fired", "* * * * * *", call("ticking", "tick", queue="later"))
    while not await jobs.admin.count(task="ticking"):
        await asyncio.sleep(0.02)
    await jobs.admin.unschedule("fired")


def die_with_a_job():
    """Nobody else knows its task, so the retry rule is yet to be applied."""
    doomed = AioQueue(DSN, workers=[Worker(["fatal"])], **QUICK)
    doomed.task(lambda label: os._exit(1), name="fatal")

    async def run():
        async with doomed.running(["worker"]):
            await enqueue(doomed.tasks["fatal"].using(queue="fatal"), "crashed")
            await asyncio.Event().wait()

    asyncio.run(run())


async def add_crash(db):
    child = multiprocessing.get_context("spawn").Process(target=die_with_a_job)
    child.start()
    await asyncio.to_thread(child.join)
    while not await db.fetchval("SELECT count(crash) FROM aioqueue.jobs"):
        await asyncio.sleep(0.02)


def dump():
    portable = ["--no-owner", "--no-toast-compression", "--rows-per-insert=1000"]
    command = ["pg_dump", *portable, "--schema=aioqueue", DSN]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    text = re.sub(r"(?m)^\\(un)?restrict .*\n", "", text)  # only psql understands these
    text = re.sub(r'File \\"[^"]*/', r'File \\"', text)  # this machine's paths, in tracebacks
    Path(__file__).with_name("version_1.sql.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


async def fill(db):
    async with build(DSN, is_old=True, **QUICK).running(["dispatcher", "scheduler"]):
        await add_ended_jobs()
        await add_waiting_jobs()
        await add_claims()
        await add_limits_and_rates()
        await add_unique_jobs(db)
        await add_batches()
        await add_schedules()
        await add_crash(db)
        await asyncio.sleep(1)  # for the last admissions and progress reports
    await put("blocked", "grouped", "not yet admitted", 8)
    await put("blocked", "dropping", "not yet dropped")


async def main():
    socket.gethostname = lambda: "old-host"
    await jobs.migrate()
    async with jobs.running(["worker"]):
        try:
            await fill(await asyncpg.connect(DSN))
            dump()
        except Exception:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)  # a graceful stop would wait for the hanging jobs


if __name__ == "__main__":
    asyncio.run(main())
