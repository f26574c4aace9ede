"""The real store, driven one statement at a time as workers and schedulers would."""

import itertools
from contextlib import AsyncExitStack

import asyncpg

from aioqueue._runtime.roles import recovery
from aioqueue._store import claims, exchanges, processes
from tests.model.app import DEFINITIONS, PERIOD, RARE, TASKS, jobs

# Ids start just short of the end of a block, so that runs and claims are cut there.
_EMPTY = """
    DO $$ BEGIN EXECUTE (
        SELECT string_agg(format('DELETE FROM aioqueue.%I', tablename), ';')
        FROM pg_tables WHERE schemaname = 'aioqueue' AND tablename <> 'migrations');
    END $$;
    SELECT setval('aioqueue.jobs_id_seq', 55)
"""


def call(spec):
    options = {"queue": spec.queue, "priority": spec.priority}
    return TASKS[spec.task].using(delay=3600 if spec.delayed else None, **options).prepare(spec.key)


def tasks_of(place):
    return {name for name in DEFINITIONS if name != RARE or place == 0}


class System:
    async def open(self, dsn):
        self._stack = AsyncExitStack()
        self.serials = itertools.count(1)
        jobs.backend.configure(dsn=dsn, listen=False)
        await self._stack.enter_async_context(jobs)
        self.client = jobs.backend.client()
        self.database = self.client.database
        self.db = await asyncpg.connect(dsn, server_settings={"jit": "off"})
        self.caller = await asyncpg.connect(dsn)
        self._stack.push_async_callback(self.db.close)
        self._stack.push_async_callback(self.caller.close)

    async def close(self):
        await self._stack.aclose()

    async def empty(self):
        if self.caller.is_in_transaction():
            await self.caller.execute("ROLLBACK")
        await self.db.execute(f"SET aioqueue_cascade.skip = on; {_EMPTY}; RESET ALL")

    async def register(self, place):
        process_id = await processes.register(
            self.database, jobs.settings, "model", ["worker"], jobs.backend.declarations
        )
        await self.db.execute(
            "UPDATE aioqueue.processes SET tasks = $2 WHERE id = $1", process_id, [*tasks_of(place)]
        )
        return process_id

    async def exchange(self, process_id, report, request=None):
        """Returns the claim's serial, and the answer."""
        serial, request = next(self.serials), request or exchanges.Request()
        return serial, await exchanges.exchange(
            self.database, process_id, serial, report, request, keeps_finished=True
        )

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
        orphans = await claims.orphaned(self.database, 1000)
        for _ in range(2):  # as two processes would, having both seen them
            await recovery.recover(self.client, jobs.backend.declarations, orphans)

    async def end_deferrals(self):
        """Suspects are put off for a random moment, which a sequence must not depend on."""
        await self.db.execute(
            "UPDATE aioqueue.scheduled_executions SET scheduled_at = now() WHERE gates_passed = 2"
        )

    async def let_a_period_pass(self):
        await self.db.execute(
            f"""UPDATE aioqueue.cooldowns SET started_at = now() - interval '{PERIOD} s';
                UPDATE aioqueue.semaphores SET paused_until = now() WHERE paused_until > now()"""
        )
