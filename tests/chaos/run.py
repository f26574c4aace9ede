"""One run: starts everything, inflicts the faults, and waits for the queue to empty."""

import asyncio
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import asyncpg

from aioqueue import AioQueue
from tests.chaos.faults import Faults
from tests.chaos.fleet import CALM, Fleet
from tests.support.waiting import until

WORKERS, PRODUCERS = 4, 2

_WORK_REMAINS = """
    SELECT EXISTS (
        SELECT FROM aioqueue.job_states
        WHERE state IN ('scheduled', 'blocked', 'ready', 'claimed')
    ) OR NOT EXISTS (
        SELECT FROM aioqueue.recurring_executions, aioqueue.ending_of(job_id)
        WHERE run_at > to_timestamp($1))
"""


@dataclass
class Evidence:
    """What the audit needs besides the ledger."""

    began: float = 0
    calm_at: float = 0
    faults: list = field(default_factory=list)
    states: dict = field(default_factory=dict)
    """Each job's task and state, as the database has them at the end."""
    slots: list = field(default_factory=list)
    """Those that are held at the end."""
    long_lived: dict = field(default_factory=dict)
    server_log: str = ""
    mishaps: list = field(default_factory=list)


async def run(server, directory, options):
    evidence = Evidence()
    await AioQueue(server.dsn()).migrate()
    async with AsyncExitStack() as stack:
        fleet = Fleet(server, directory, stack)
        faults = Faults(server, fleet, options.seed)
        evidence.faults = faults.history
        try:
            async with asyncio.timeout(options.time_limit):
                await _start(server, fleet, directory, options)
                evidence.began = time.time()
                await faults.inflict(options.faults, options.spacing)
                evidence.calm_at = time.time()
                (directory / CALM).touch()
                await _drain(server, fleet, evidence.calm_at)
        except TimeoutError:
            evidence.mishaps.append(f"the run did not end within {options.time_limit:g} seconds")
        for member in fleet.workers + fleet.producers:
            status = member.process.poll()
            if status or (status == 0 and member in fleet.workers):
                evidence.mishaps.append(f"{member.name} exited with status {status}")
        long_lived = [fleet.workers[0], *fleet.producers]
        evidence.long_lived = {member.process.pid: member.name for member in long_lived}

    if not server.cluster.is_running():
        server.start()
    db = await asyncpg.connect(server.dsn())
    rows = await db.fetch("SELECT id, task, state FROM aioqueue.job_states")
    evidence.states = {job_id: (task, state) for job_id, task, state in rows}
    evidence.slots = await db.fetch("SELECT job_id, key FROM aioqueue.slots")
    await db.close()
    evidence.server_log = server.cluster.log.read_text(errors="replace")
    return evidence


async def _start(server, fleet, directory, options):
    for _ in range(WORKERS):
        await fleet.add_worker()
    db = await asyncpg.connect(server.dsn())
    for table, count in ("processes", WORKERS), ("recurring_executions", 2):
        query = f"SELECT count(*) >= {count} FROM aioqueue.{table}"
        await until(lambda query=query: db.fetchval(query), timeout=60)
    await db.close()
    seconds = (options.faults + 2) * options.spacing
    for number in range(PRODUCERS):
        await fleet.add_producer(
            number * 10**9, -(-options.jobs // PRODUCERS), seconds, options.seed
        )
    # A producer gives up if the database is away when it starts. It notes nothing before that.
    ledgers = [directory / f"{each.process.pid}.ledger" for each in fleet.producers]
    await until(lambda: all(path.exists() and path.stat().st_size for path in ledgers), timeout=60)


async def _drain(server, fleet, calm_at):
    await until(lambda: all(each.has_exited for each in fleet.producers), timeout=float("inf"))
    if any(each.process.poll() for each in fleet.producers):
        return  # nobody is left to cancel its endless jobs
    db = await asyncpg.connect(server.dsn())
    while await db.fetchval(_WORK_REMAINS, calm_at):
        await asyncio.sleep(0.5)
    await db.close()
