"""A database with real worker processes on it, as a fault test sees them."""

import asyncio
import json
from contextlib import asynccontextmanager

import asyncpg

from aioqueue import enqueue_many
from tests.faults import app, pace
from tests.support import ledger
from tests.support.waiting import until


class Site:
    def __init__(self, dsn, directory, launch):
        self.dsn = dsn
        self.database = dsn.rpartition("/")[2]
        self._directory = directory
        self._launch = launch

    def launch(self, *arguments, dsn=None, settings=pace.SETTINGS, env=None, **more_settings):
        own = {
            "AIOQUEUE_DSN": dsn or self.dsn,
            "AIOQUEUE_TEST_SETTINGS": json.dumps(settings | more_settings),
            ledger.VARIABLE: str(self._directory),
        }
        arguments = arguments or ("-m", "aioqueue", "run", "tests.faults.app:jobs")
        return self._launch(*arguments, env=own | (env or {}))

    async def worker(self, *arguments, **options):
        """Starts a worker, and returns once it has registered."""
        program = self.launch(*arguments, **options)
        await program.says("process started", pace.PATIENCE)
        return program

    @asynccontextmanager
    async def client(self, dsn=None):
        """The app, connected in the test's own process."""
        app.jobs.backend.configure(dsn=dsn or self.dsn, **pace.SETTINGS)
        async with app.jobs:
            yield app.jobs

    async def value(self, query, *arguments):
        """On a connection of its own, which no earlier fault can have broken."""
        connection = await asyncpg.connect(self.dsn)
        try:
            return await connection.fetchval(query, *arguments)
        finally:
            connection.terminate()

    async def process_ids(self):
        return await self.value("SELECT ARRAY(SELECT id FROM aioqueue.processes ORDER BY id)")

    async def listeners(self):
        """The backends that have last run LISTEN, or the ping that follows it."""
        return await self.value("""
            SELECT ARRAY(
                SELECT pid FROM pg_stat_activity
                WHERE datname = current_database() AND query ~ '^(LISTEN|SELECT$)')
        """)

    async def until_all_could_prune(self):
        """Returns once every process has had, and passed up, its chance to prune the others."""
        since = await self.value("SELECT now()")
        query = """
            SELECT bool_and(last_heartbeat_at > greatest(healthy_since, $1) + 1.5 * prune_after)
            FROM aioqueue.processes
        """
        while not await self.value(query, since):
            await asyncio.sleep(0.2)

    def open(self, gate="gate"):
        (self._directory / gate).touch()

    def noted(self, kind):
        return [fields for _, _, each, fields in ledger.entries(self._directory) if each == kind]

    def pids(self, kind, job):
        """The processes in which the job has noted `kind`, in order of time."""
        entries = sorted(ledger.entries(self._directory), key=lambda entry: entry[1])
        return [pid for pid, _, each, fields in entries if (each, fields) == (kind, [job.id])]

    async def sees(self, kind, job, times=1):
        await until(lambda: len(self.pids(kind, job)) >= times, pace.PATIENCE)

    async def runs_each_once(self, count=20):
        """Enqueues jobs and checks that they run."""
        await self.ran_each_once(await enqueue_many(app.echo.prepare() for _ in range(count)))

    async def ran_each_once(self, jobs):
        await asyncio.gather(*(job.result(pace.PATIENCE) for job in jobs))
        ids = {job.id for job in jobs}
        assert sorted(each for [each] in self.noted("started") if each in ids) == sorted(ids)
