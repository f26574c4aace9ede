"""What becomes of the processes of release 0.1.0. The statements here are those that it sends."""

import json

import asyncpg
import pytest

from aioqueue import AioQueue, SchemaError
from aioqueue._store.migration_script import script
from tests.support.waiting import until
from tests.upgrades.app import build
from tests.upgrades.databases import structure

REGISTER = """
    INSERT INTO aioqueue.processes (
        prune_after, stall_timeout, pid, concurrency, hostname, instance, roles, queues, schedules,
        tasks)
    VALUES ('1 hour', '1 hour', 4711, 25, 'web-1', '', '{worker}', '{*}', '{}', '{}') RETURNING id
"""
SHOW_PRESENCE = """SELECT pg_advisory_lock_shared(hashtextextended('"aioqueue".processes', $1))"""
SUBMIT = "SELECT aioqueue.submit_jobs($1, $2, $3, $4::text::integer[], $5, $6, $7, $8::text::jsonb)"
SUBMIT_IN_TRANSACTION = """
    SELECT aioqueue.submit_jobs(
               NULL, $1::text, $2::text, $3::text::integer[], $4::text, $5::text, $6::bigint,
               $7::text::jsonb),
           pg_current_xact_id()::text
"""
LIMIT = {"gates": [{"key": "limit/a%2Fb/None", "size": 1}]}
CALLBACKS = {"finish": ["unique", "default", 0, '{"label": "callback"}', None]}
UNIQUE = {"unique": {"key": "plain/new", "during": "waiting"}}


async def test_migrate_refuses_while_an_old_process_beats(old_dsn, old_db):
    process_id = await old_db.fetchval(REGISTER)
    before = structure(old_dsn)
    with pytest.raises(SchemaError, match=r"still running: pid 4711 on web-1\. Stop those"):
        await AioQueue(old_dsn).migrate()
    assert structure(old_dsn) == before

    await old_db.execute("DELETE FROM aioqueue.processes WHERE id = $1", process_id)
    await AioQueue(old_dsn).migrate()


async def test_migrate_refuses_while_a_silent_old_process_has_a_session(old_dsn, old_db):
    await old_db.execute(
        SHOW_PRESENCE, await old_db.fetchval("SELECT max(id) FROM aioqueue.processes")
    )
    with pytest.raises(SchemaError, match="on old-host"):
        await AioQueue(old_dsn).migrate()


async def test_an_old_process_that_comes_back_has_no_row_and_gets_none(old_dsn, old_db):
    jobs = AioQueue(old_dsn)
    await jobs.migrate()
    with pytest.raises(asyncpg.CheckViolationError, match="code_is_new_enough"):
        await old_db.execute(REGISTER)
    async with jobs:
        assert await jobs.admin.processes() == []


async def test_new_code_asks_for_the_upgrade(old_dsn):
    with pytest.raises(
        SchemaError, match=r"at version 1 of \d+\. Run `python -m aioqueue migrate`"
    ):
        await AioQueue(old_dsn).__aenter__()


def submission(label, options=None, batch=None, callbacks=None):
    """Two jobs, as 0.1.0 binds them."""
    separator = "\x1f" * 8
    task = "grouped" if options is LIMIT else "plain"
    return (
        separator.join([task] * 2),
        separator.join(["default"] * 2),
        "{0,0}",
        separator.join([json.dumps({"label": label})] * 2),
        options and separator.join([json.dumps(options, separators=(",", ":")), "{}"]),
        batch,
        callbacks and json.dumps(callbacks),
    )


CALLS = {
    "plain": (SUBMIT, "1", *submission("plain")),
    "delayed": (SUBMIT, "2", *submission("delayed", {"delay": 0.1})),
    "limited": (SUBMIT, "3", *submission("limited", LIMIT)),
    "unique": (SUBMIT_IN_TRANSACTION, *submission("unique", UNIQUE)),
    "in a transaction": (SUBMIT_IN_TRANSACTION, *submission("in a transaction")),
    "added": (SUBMIT, "4", *submission("added", batch=3)),
    "batched": (SUBMIT, "5", *submission("batched", callbacks=CALLBACKS)),
}


@pytest.mark.parametrize("moment", ["during", "after"])
async def test_an_old_producer_gets_an_error_or_jobs_that_run(moment, old_dsn, old_db, background):
    """Each has prepared and run its statement, so its session has the old functions compiled."""
    producers = {label: await asyncpg.connect(old_dsn) for label in CALLS}
    for label, producer in producers.items():
        await producer.execute("BEGIN")
        assert await producer.fetchval(*CALLS[label])
        await producer.execute("ROLLBACK")
    newest = await old_db.fetchval("SELECT max(id) FROM aioqueue.job_states")

    async def submit(label):
        try:
            ids, _ = json.loads(await producers[label].fetchval(*CALLS[label]))
        except asyncpg.PostgresError:
            return []
        finally:
            await producers[label].close()
        return [(label, job_id) for job_id in ids]

    await old_db.execute(f"BEGIN; {script('aioqueue')}")
    if moment == "after":
        await old_db.execute("COMMIT")
    submitting = [background(submit(label)) for label in CALLS]
    if moment == "during":
        pids = [producer.get_server_pid() for producer in producers.values()]
        waiting = "SELECT count(*) = $2 FROM pg_locks WHERE NOT granted AND pid = ANY ($1)"
        await until(lambda: old_db.fetchval(waiting, pids, len(pids)))
        await old_db.execute("COMMIT")
    accepted = [job for each in submitting for job in await each]

    async with build(old_dsn).running() as jobs:
        for label, job_id in accepted:
            assert await jobs.job(job_id).result(30) == label
    stored = "SELECT id FROM aioqueue.jobs WHERE id > $1 AND task = 'plain' ORDER BY id"
    assert {job_id for [job_id] in await old_db.fetch(stored, newest)} <= {
        job_id for _, job_id in accepted
    }
