import asyncio
import subprocess

import asyncpg
import pytest

from aioqueue import AioQueue, ConfigError, Limit, SchemaError, enqueue, enqueue_batch
from aioqueue._store.connection.cluster import program_directory
from aioqueue._store.migration_script import script
from tests.conftest import execute
from tests.store.sessions import database_of, dispatch_all
from tests.support.waiting import exchange_waits, reaches, until


async def runs_a_job(jobs):
    @jobs.task(limit=Limit(1), unique=True)
    async def double(n: int) -> int:
        return 2 * n

    async with jobs.running():
        return await (await enqueue(double, 2)).result(30) == 4


async def test_four_processes_migrate_at_once(blank_dsn, launch):
    code = f"import asyncio, aioqueue; asyncio.run(aioqueue.AioQueue({blank_dsn!r}).migrate())"
    programs = [launch("-c", code) for _ in range(4)]
    assert [await program.exit_code() for program in programs] == [0] * 4
    assert await runs_a_job(AioQueue(blank_dsn))


async def test_a_plain_user_migrates_into_a_schema_made_for_it(server, blank_dsn):
    name = blank_dsn.rpartition("/")[2]
    await execute(blank_dsn, f'CREATE USER {name}; CREATE SCHEMA "My-Jobs" AUTHORIZATION {name}')
    with pytest.raises(SchemaError, match="permission denied"):
        await AioQueue(server.dsn(name, user=name)).migrate()

    jobs = AioQueue(server.dsn(name, user=name), schema="My-Jobs")
    await jobs.migrate()
    await jobs.migrate()
    assert await runs_a_job(jobs)


async def test_the_printed_sql_works_in_psql_twice(blank_dsn):
    psql = [program_directory() / "psql", "-X", "--set=ON_ERROR_STOP=1", blank_dsn]
    for _ in range(2):
        subprocess.run(psql, input=script("queue"), text=True, check=True)
    assert await runs_a_job(AioQueue(blank_dsn, schema="queue"))


async def test_a_missing_schema_says_what_to_do(blank_dsn):
    jobs = AioQueue(blank_dsn, schema="other")
    with pytest.raises(SchemaError, match="aioqueue migrate --schema 'other'"):
        await jobs.running().__aenter__()

    connection = await asyncpg.connect(blank_dsn)
    with pytest.raises(SchemaError, match="aioqueue migrate"):
        await enqueue(jobs.remote("any").using(conn=connection))
    await connection.close()


async def test_a_newer_schema_is_refused(jobs, db):
    await db.execute("INSERT INTO aioqueue.migrations VALUES (999)")
    with pytest.raises(SchemaError, match="Upgrade aioqueue"):
        await jobs.__aenter__()
    with pytest.raises(SchemaError, match="Upgrade aioqueue"):
        await jobs.migrate()


@pytest.mark.parametrize("name", ['a"; DROP', "a$$b", "a'b", "", "pg_x", "x" * 64])
def test_a_schema_name_that_could_break_out_is_refused(name):
    with pytest.raises(ConfigError, match="schema"):
        AioQueue(schema=name)


async def test_deleting_jobs_removes_their_executions_and_frees_what_they_held(jobs, db):
    @jobs.task(limit=Limit(1))
    async def limited(fails: bool = False):
        assert not fails

    async with jobs:
        async with jobs.running():
            await reaches(await enqueue(limited), "finished")
            await reaches(await enqueue(limited, True), "failed")
        await enqueue(limited.using(delay=100, unique=True))
        batch = await enqueue_batch([limited.prepare(), limited.prepare()])
        survivor = await enqueue(limited)
        await dispatch_all(database_of(jobs))
        states = await db.fetchval("SELECT array_agg(DISTINCT state) FROM aioqueue.job_states")
        assert states == ["blocked", "failed", "finished", "ready", "scheduled"]

        await db.execute("DELETE FROM aioqueue.jobs WHERE id <> $1", survivor.id)
        await dispatch_all(database_of(jobs))

        for table in ("scheduled", "blocked", "claimed", "failed", "finished"):
            assert await db.fetchval(f"SELECT count(*) FROM aioqueue.{table}_executions") == 0
        runs = await db.fetch("SELECT first_id, last_id FROM aioqueue.ready_executions")
        assert [tuple(run) for run in runs] == [(survivor.id, survivor.id)]
        assert await db.fetchval("SELECT count(*) FROM aioqueue.unique_keys") == 0
        assert (await batch.info()).finished_at is not None


async def test_truncating_jobs_leaves_nothing_behind(jobs, db):
    task = jobs.task(lambda: "ran", limit=Limit(1), unique=True)
    async with jobs.running(["dispatcher"]):
        await reaches(await enqueue(task), "ready")
    await db.execute("TRUNCATE aioqueue.jobs")
    async with jobs.running():
        assert await jobs.admin.stats() == []
        assert await (await enqueue(task)).result(30) == "ran"


async def test_a_job_that_fails_while_it_is_being_deleted_leaves_nothing_behind(jobs, db, connect):
    observer, holder = await connect(), await connect()

    @jobs.task(limit=Limit(1))
    async def work(fails: bool):
        if fails:
            await until(lambda: observer.fetchval("SELECT count(*) FROM pg_locks WHERE objid = 7"))
            raise OSError

    async with jobs.running():
        doomed, waiter = await enqueue(work, True), await enqueue(work, False)
        await reaches(doomed, "claimed")
        await holder.execute("SELECT pg_advisory_lock(8)")
        deletion = db.execute(  # stops between the row's deletion and the trigger
            "DELETE FROM aioqueue.jobs WHERE id = $1 "
            "RETURNING pg_advisory_xact_lock(7), pg_advisory_xact_lock(8)",
            doomed.id,
        )
        async with asyncio.TaskGroup() as group:
            group.create_task(deletion)
            await exchange_waits(holder)
            await holder.execute("SELECT pg_advisory_unlock(8)")
        await waiter.result(30)
        assert await jobs.admin.stats() == []


async def test_every_table_can_be_changed_under_a_publication(db):
    await db.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    tables = await db.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'aioqueue'")
    assert tables
    for [table] in tables:
        assert await db.execute(f"DELETE FROM aioqueue.{table}")


@pytest.mark.parametrize("removal", ["DELETE FROM", "TRUNCATE"])
async def test_a_renamed_schema_is_refused_and_leaves_its_successor_alone(jobs, dsn, db, removal):
    await db.execute("SELECT aioqueue.enqueue('old'); ALTER SCHEMA aioqueue RENAME TO aside")
    await jobs.migrate()
    with pytest.raises(SchemaError, match="installed as 'aioqueue'"):
        await AioQueue(dsn, schema="aside").migrate()
    async with jobs:
        job = await enqueue(jobs.remote("new"))
        await db.execute(f"{removal} aside.jobs")
        assert (await job.info()).state == "ready"


async def test_a_process_whose_id_has_been_given_out_again_registers_anew(dsn, db):
    async with AioQueue(dsn, heartbeat_interval=0.1, prune_after=60).running():
        await db.execute("UPDATE aioqueue.processes SET instance = 'from after a restore'")
        await until(lambda: db.fetchval("SELECT count(*) = 2 FROM aioqueue.processes"))
