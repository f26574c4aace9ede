"""One run: starts everything, inflicts the faults, and waits for the queue to empty."""

import asyncio
import time
from contextlib import AsyncExitStack

from tests.chaos.app.recording import CALM
from tests.chaos.database import Database
from tests.chaos.evidence import UNENDED, Evidence
from tests.chaos.faults import Faults
from tests.chaos.fleet import Fleet
from tests.support.waiting import until

WORKERS, PRODUCERS = 4, 2
"""The last of each goes through PgBouncer."""

_WORK_REMAINS = f"""
    SELECT EXISTS (SELECT FROM aioqueue.job_states WHERE state IN {UNENDED}) OR NOT EXISTS (
        SELECT FROM aioqueue.recurring_executions, aioqueue.ending_of(job_id)
        WHERE run_at > to_timestamp($1))
"""


async def run(directory, options):
    async with AsyncExitStack() as stack:
        database = Database(stack)
        await database.create()
        fleet = Fleet(database, directory, stack)
        faults = Faults(database, fleet, options.seed)
        evidence = Evidence(faults=faults.history, recovery_limit=options.recovery_limit)
        supervising = asyncio.create_task(fleet.supervise())
        try:
            async with asyncio.timeout(options.time_limit):
                await _start(database, fleet, directory, options)
                evidence.began = time.time()
                await faults.inflict(options.faults, options.spacing)
                evidence.calm_at = time.time()
                (directory / CALM).touch()
                await _drain(database, fleet, evidence.calm_at)
        except TimeoutError:
            evidence.mishaps.append(f"the run did not end within {options.time_limit:g} seconds")
        finally:
            supervising.cancel()

        evidence.mishaps += [f"no request held {each}" for each in faults.unseen_markers()]
        evidence.read_fleet(fleet)
        for member in fleet.members:
            member.kill()
        if not database.server.cluster.is_running():
            database.server.start()
        await evidence.read_database(database)
    return evidence


async def _start(database, fleet, directory, options):
    for number in range(WORKERS):
        await fleet.add_worker(is_pooled=number == WORKERS - 1)
    async with database.connection() as db:
        for table, count in ("processes", WORKERS), ("recurring_executions", 2):
            query = f"SELECT count(*) >= {count} FROM aioqueue.{table}"
            await until(lambda query=query: db.fetchval(query), timeout=60)
    share, seconds = -(-options.jobs // PRODUCERS), (options.faults + 2) * options.spacing
    for number in range(PRODUCERS):
        first_token, is_pooled = 1 + number * 10**9, number == PRODUCERS - 1
        await fleet.add_producer(first_token, share, seconds, options.seed, is_pooled=is_pooled)
    # A producer gives up if the database is away when it starts. It notes nothing before that.
    ledgers = [directory / f"{each.process.pid}.ledger" for each in fleet.producers]
    await until(lambda: all(path.exists() and path.stat().st_size for path in ledgers), timeout=60)


async def _drain(database, fleet, calm_at):
    await until(lambda: all(each.has_exited for each in fleet.producers), timeout=float("inf"))
    if any(each.process.poll() for each in fleet.producers):
        return  # nobody is left to cancel its endless jobs
    async with database.connection() as db:
        while await db.fetchval(_WORK_REMAINS, calm_at):
            await asyncio.sleep(0.5)
