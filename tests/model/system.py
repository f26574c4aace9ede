"""The real store, driven one statement at a time as workers and schedulers would."""

import itertools
from contextlib import AsyncExitStack

import asyncpg

from aioqueue._runtime.roles import recovery
from aioqueue._store import claims, dispatching, exchanges, processes, sending, steps
from aioqueue._tasks.new_jobs import with_options
from tests.model.app import DEFINITIONS, PERIOD, RARE, TASKS, jobs, message

# Ids start just short of the end of a block, so that runs and claims are cut there.
_EMPTY = """
    DO $$ BEGIN EXECUTE (
        SELECT string_agg(format('DELETE FROM aioqueue.%I', tablename), ';')
        FROM pg_tables WHERE schemaname = 'aioqueue' AND tablename <> 'migrations');
    END $$;
    SELECT setval('aioqueue.jobs_id_seq', 55)
"""
_TIME_OUT = """
    WITH step AS (UPDATE aioqueue.steps SET due_at = now() WHERE (job_id, name) = ($1, $2)),
         wait AS (UPDATE aioqueue.signal_waits SET due_at = now() WHERE (job_id, step) = ($1, $2))
    UPDATE aioqueue.suspended_executions SET due_at = now() WHERE job_id = $1 AND $2 = ANY (steps)
"""
_EXPIRE = """
    WITH job AS (
        UPDATE aioqueue.jobs SET enqueued_at = '2000-01-01', scheduled_at = NULL WHERE id = $1)
    UPDATE aioqueue.pending_endings SET due_at = now() WHERE job_id = $1 AND ending = 'discarded'
"""


def call(spec, **options):
    options |= {"queue": spec.queue, "priority": spec.priority}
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
        self.sender = await asyncpg.connect(dsn)
        for connection in self.db, self.caller, self.sender:
            self._stack.push_async_callback(connection.close)

    async def close(self):
        await self._stack.aclose()

    async def empty(self):
        for connection in self.caller, self.sender:
            if connection.is_in_transaction():
                await connection.execute("ROLLBACK")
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

    async def dispatch(self, size):
        """Yields after each of a dispatcher's statements, whether that moved anything."""
        step = await dispatching.dispatch(self.database, size)
        yield step.has_moved
        if step.contested_keys:
            await dispatching.displace_holders(self.database, step.contested_keys, size)
            yield False
        for follow_up in step.follow_ups():
            yield await follow_up(self.database, size)

    async def save(self, claim, name, kind, value):
        """This and the next two answer with False or None if the claim is not held."""
        save = claim.job_id, claim.serial, name, kind, 0, str(value)
        return (await steps.save(self.database, claim.process_id, [save]))[0]

    async def await_step(self, claim, name, kind, key, delay=None):
        request = {"job_id": claim.job_id, "claim": claim.serial, "name": name, "kind": kind}
        request |= {"delay": delay, "signals": key and [message.name], "keys": key and [key]}
        return (await steps.await_steps(self.database, claim.process_id, [request]))[0]

    async def start_children(self, claim, name, specs):
        options = {"parent_id": claim.job_id, "parent_step": name}
        children = [with_options(call(spec).job, options) for spec in specs]
        brood = steps.Brood(claim.job_id, claim.serial, name, children)
        return (await steps.start_children(self.database, claim.process_id, [brood]))[0]

    async def send(self, key, value):
        signal = sending.NewSignal(message.name, key, str(value), PERIOD)
        await sending.send(self.database, [signal], f"signal {value}")

    async def time_out(self, job_id, step):
        await self.db.execute(_TIME_OUT, job_id, step)

    async def expire(self, job_id):
        await self.db.execute(_EXPIRE, job_id)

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
        pruned, _ = await processes.prune(self.database, judge)
        return [row["id"] for row in pruned]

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
