"""The real store, driven one statement at a time as workers and schedulers would."""

import itertools
from contextlib import AsyncExitStack

import asyncpg
from aioqueue._store.executions import ID, Report

from aioqueue._runtime.roles import recovery
from aioqueue._store import dispatching, executions, processes
from tests.model.app import TASKS, jobs
from tests.model.model import Claim

_EMPTY = """
    DO $$ BEGIN EXECUTE (
        SELECT string_agg(format('DELETE FROM aioqueue.%I', tablename), ';'
                          ORDER BY tablename = 'jobs')
        FROM pg_tables WHERE schemaname = 'aioqueue' AND tablename <> 'migrations');
    END $$
"""


def call(spec):
    options = {"queue": spec.queue, "priority": spec.priority}
    return TASKS[spec.task].using(delay=3600 if spec.delayed else None, **options).prepare(spec.key)


class System:
    async def open(self, dsn):
        self._stack = AsyncExitStack()
        self.serials = itertools.count(1)
        jobs.backend.configure(dsn=dsn, listen=False)
        await self._stack.enter_async_context(jobs)
        self.client = jobs.backend.client()
        self.database = self.client.database
        self.db, self.caller = await asyncpg.connect(dsn), await asyncpg.connect(dsn)
        self._stack.push_async_callback(self.db.close)
        self._stack.push_async_callback(self.caller.close)

    async def close(self):
        await self._stack.aclose()

    async def empty(self):
        if self.caller.is_in_transaction():
            await self.caller.execute("ROLLBACK")
        await self.db.execute(f"SET aioqueue_cascade.skip = on; {_EMPTY}; RESET ALL")

    async def register(self):
        return await processes.register(
            self.database, jobs.settings, "model", ["worker"], jobs.backend.declarations
        )

    async def claim(self, process_id, queues, wanted):
        serial = next(self.serials)
        scans = [(pattern, -(2**31), 0, 2**31 - 1) for pattern in queues]
        rows = await executions.exchange(
            self.database, process_id, serial, wanted, scans, Report(), True
        )
        return [Claim(row[ID], process_id, serial) for row in rows]

    async def report(self, claim, *, result=None, outcome=None, ran=True, started=False):
        report, job_id = Report(), claim.job_id
        if started:
            report.started = [job_id]
        elif outcome:
            report.outcomes[str(job_id)] = outcome.stored(claim.serial, ran=ran)
        else:
            report.finished, report.claims = [job_id], [claim.serial]
            report.results[str(job_id)] = str(result)
        await executions.exchange(self.database, claim.process_id, 0, 0, [], report, True)

    async def prune(self, judge, silent):
        """Lets a minute pass in which only `silent` sends no heartbeat. Returns the pruned."""
        await self.db.execute(
            """
            UPDATE aioqueue.processes SET healthy_since = now() - interval '1 minute',
                last_heartbeat_at = now() - (id = $1)::integer * interval '1 minute',
                last_progress_at = now() - (id = $1)::integer * interval '1 minute'
            """,
            silent,
        )
        return [row["id"] for row in await processes.prune(self.database, judge)]

    async def recover(self):
        orphans = await executions.orphaned_claims(self.database, 1000)
        for _ in range(2):  # as two processes would, having both seen them
            await recovery.recover(self.client, jobs.backend.declarations, orphans)

    async def dispatch(self):
        """Returns whether anything moved."""
        return (await dispatching.dispatch(self.database, 1000))[0]
