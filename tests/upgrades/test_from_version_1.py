"""A database of release 0.1.0 is upgraded with all that is in it.

Only the public interface and `job_states` are used, so that any later version can pass.
"""

import json
from collections import Counter
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from aioqueue import AioQueue, ResultError, Worker, enqueue
from tests.support.waiting import reaches, until
from tests.upgrades.app import build
from tests.upgrades.databases import JOB_STATES, structure


@pytest.fixture
async def upgraded(old_dsn):
    await AioQueue(old_dsn).migrate()
    return old_dsn


@pytest.fixture
async def ids(old_db):
    """The fixture's jobs by label."""
    return dict(await old_db.fetch("SELECT arguments ->> 'label', id FROM aioqueue.job_states"))


def record_runs(jobs, ids):
    labels = {job_id: label for label, job_id in ids.items()}
    runs = []

    @jobs.around
    async def record(job, call_next):
        runs.append(labels.get(job.id))
        return await call_next()

    return runs


async def states(db):
    return dict(await db.fetch("SELECT arguments ->> 'label', state FROM aioqueue.job_states"))


async def test_the_structure_is_that_of_a_fresh_install(upgraded, dsn):
    assert structure(upgraded) == structure(dsn)


async def test_job_states_shows_the_same(ids, old_dsn, old_db):
    before = [dict(row) for row in await old_db.fetch(JOB_STATES)]
    assert len({row["state"] for row in before}) == 8
    await AioQueue(old_dsn).migrate()
    now = await old_db.fetchval("SELECT now()")
    after = [dict(row) for row in await old_db.fetch(f"{JOB_STATES} -- prepared anew")]
    for old, new in zip(before, after, strict=True):
        # Version 1 scheduled these for when it would give up on their tasks. They are due at once.
        if old["id"] in (ids["unknown task"], ids["crashed"]):
            assert new.pop("scheduled_at") <= now < old.pop("scheduled_at")
        assert new == old


async def test_every_job_ends_and_runs_once(ids, upgraded, old_db):
    before = await states(old_db)
    jobs = build(upgraded, per_hour=100)
    runs = record_runs(jobs, ids)
    async with jobs.running():
        await reaches(jobs.job(ids["not yet dropped"]), "discarded")
        crashed = await reaches(jobs.job(ids["claimed with no rule"]), "failed")
        assert crashed.errors[-1].type.endswith("ProcessPrunedError")
        assert await jobs.admin.retry([ids["failed"], crashed.id]) == 2
        await jobs.admin.run_now([ids["due in an hour"], ids["retrying"], ids["debounced"]])
        await jobs.admin.resume("paused")

        async def unfinished():
            over = ("finished", "discarded", "cancelled", "failed")
            return {label for label, state in (await states(old_db)).items() if state not in over}

        async def all_ended():
            return not await unfinished()

        try:
            await until(all_ended)
        finally:
            assert await unfinished() == set()

    after = await states(old_db)
    assert {label: state for label, state in after.items() if state != "finished"} == {
        "being cancelled": "cancelled",
        "cancelled": "cancelled",
        "discarded": "discarded",
        "dropped": "discarded",
        "failed member": "failed",
        "failed, then discarded": "discarded",
        "not yet dropped": "discarded",
    }
    assert Counter(filter(None, runs)) == {
        label: 1 for label in before if before[label] != "finished" == after[label]
    }


async def test_results_errors_and_progress_are_read_back(ids, upgraded):
    async with build(upgraded).running() as jobs:
        assert await jobs.job(ids["finished 7"]).result(30) == "finished 7"
        for label in ("typed result", "typed arguments"):
            assert await jobs.job(ids[label]).result(30) == Decimal("4444.00")
        with pytest.raises(ResultError, match="cannot be stored"):
            await jobs.job(ids["result error"]).result(30)

        [failed] = await jobs.admin.list(task="failing", error_type="OSError", batch_id=2)
        assert (failed.errors[0].message, failed.attempts) == ("failed member went wrong: é", 1)
        assert (failed.progress.done, failed.progress.note) == (1, "a third")
        for label in ("claimed", "crashed"):
            info = await reaches(jobs.job(ids[label]), "finished")
            assert (info.attempts, len(info.errors)) == (2, 1)


async def test_the_order_is_kept(ids, upgraded):
    jobs = build(upgraded, workers=[Worker(["mail", "later"], concurrency=1)])
    runs = record_runs(jobs, ids)
    async with jobs.running():
        newest = await enqueue(jobs.tasks["plain"].using(queue="later"), "new")
        assert newest.id > max(ids.values())
        await newest.result(30)
    ordered = [label for label in runs if label and label.startswith(("mail", "ready"))]
    assert ordered == [f"mail {n}" for n in (1, 4, 2, 5, 0, 3)] + [f"ready {n}" for n in range(300)]


async def test_pauses_limits_and_rates_still_hold(ids, upgraded, old_db):
    jobs = build(upgraded)
    runs = record_runs(jobs, ids)
    async with jobs.running():
        newcomers = [
            await enqueue(jobs.tasks["grouped"], "new waiter", 7),
            await enqueue(jobs.tasks["hourly"], "new hourly", "a"),
        ]
        await reaches(await enqueue(jobs.tasks["dropping"], "new dropped"), "discarded")
        # "waiter 1" is more urgent than the holder of its key, which has not started.
        for label in ("limited 2", "brisk 1", "waits at its rate", "not yet admitted", "waiter 1"):
            await reaches(jobs.job(ids[label]), "finished")
        await (await enqueue(jobs.tasks["grouped"], "another key", 0)).result(30)

        now = await states(old_db)
        blocked = ["waiter 0", "hourly 2", "waits at its limit", "unique waiter"]
        assert {now[label] for label in [*blocked, "new waiter", "new hourly"]} == {"blocked"}
        assert {now["paused"], now["paused holder"], now["holds both"]} == {"ready"}
        assert {now["due in an hour"], now["retrying"]} == {"scheduled"}

        await jobs.admin.resume("paused")
        await newcomers[0].result(30)
    of_one_key = ["waiter 1", "paused holder", "waiter 0", "good 0", "good 1"]
    assert [label for label in runs if label in of_one_key] == of_one_key


async def test_unique_keys_still_find_their_jobs(ids, upgraded, old_db):
    async with build(upgraded) as jobs:
        tasks = jobs.tasks
        duplicates = {
            "unique": await enqueue(tasks["unique"], "unique", {"a": "é", "b": [1.5, None]}),
            "literal key": await enqueue(tasks["plain"].using(unique="a/literal"), "again"),
            "from SQL": await enqueue(tasks["plain"].using(unique="k"), "again"),
            "debounced": await enqueue(tasks["debounced"].using(delay=60), "replaced", 1),
            "unique until its end": await enqueue(tasks["unfinished"], "again", 1),
            "unique waiter": await enqueue(tasks["unique_limited"], "again", 2),
        }
        for label, job in duplicates.items():
            assert (job.id, job.duplicate) == (ids[label], True), label
        assert (await duplicates["debounced"].info()).arguments["label"] == "replaced"
        assert not (await enqueue(tasks["unique"], "unique and over")).duplicate

        async with jobs.running():
            await duplicates["unique until its end"].result(30)
            await duplicates["literal key"].result(30)
        assert not (await enqueue(tasks["unfinished"], "again", 1)).duplicate
        assert not (await enqueue(tasks["plain"].using(unique="a/literal"), "again")).duplicate


async def test_open_batches_count_on_and_call_back(upgraded, old_db):
    callbacks = """
        SELECT arguments ->> 'label' AS label, queue, result FROM aioqueue.job_states
        WHERE task = 'reporting' ORDER BY label
    """
    async with build(upgraded).running() as jobs:
        await jobs.admin.resume("paused")

        async def all_reported():
            return await jobs.admin.count(task="reporting", state="finished") >= 6

        await until(all_reported)
    rows = await old_db.fetch(callbacks)
    assert [(label, queue, json.loads(result)) for label, queue, result in rows] == [
        ("good finish", "mail", [2, 2, 0]),
        ("good success", "mail", [2, 2, 0]),
        ("mixed failure", "mail", [5, 4, 1]),
        ("mixed finish", "mail", [5, 4, 1]),
        ("over finish", "mail", [1, 1, 0]),
        ("over success", "mail", [1, 1, 0]),
    ]


async def test_stored_schedules_make_their_jobs(upgraded):
    """This app has no schedules in its code, so the rows are all that there is."""
    async with AioQueue(upgraded) as jobs:
        schedules = await jobs.admin.schedules()
        assert {s.key: (s.schedule, s.timezone, s.missed, s.task, s.static) for s in schedules} == {
            "daily": (timedelta(days=1), "UTC", "all", "unique", True),
            "due": (timedelta(seconds=45), "UTC", "latest", "grouped", False),
            "leap": ("0 0 29 2 *", "UTC", "skip", "debounced", False),
            "yearly": ("0 3 29 2 *", "Europe/Paris", "latest", "grouped", True),
        }
        yearly = await (await jobs.admin.run_schedule("yearly")).info()
        assert (yearly.state, yearly.queue, yearly.priority) == ("blocked", "mail", 4)
        assert yearly.arguments == {"label": "yearly", "key": 1}
        for key in ("daily", "leap"):
            first, second = [await jobs.admin.run_schedule(key) for _ in range(2)]
            assert (first.duplicate, second.duplicate, second.id) == (False, True, first.id)


async def test_schedules_keep_their_times_and_fire(ids, old_dsn, old_db):
    ticks = "SELECT job_id, run_at FROM aioqueue.recurring_executions WHERE task_key = $1"
    next_runs = dict(await old_db.fetch("SELECT key, next_run_at FROM aioqueue.recurring_tasks"))
    jobs = build(old_dsn)
    await jobs.migrate()
    async with jobs.running():
        [(job_id, run_at)] = await until(lambda: old_db.fetch(ticks, "due"))
        assert run_at == next_runs["due"]
        assert (await jobs.job(job_id).info()).state == "blocked"
        await jobs.admin.resume("paused")
        assert await jobs.job(job_id).result(30) == "due"

        assert [row["job_id"] for row in await old_db.fetch(ticks, "fired")] == [ids["tick"]]
        assert isinstance(await jobs.job(ids["tick"]).result(30), datetime)
        [daily] = [each for each in await jobs.admin.schedules() if each.key == "daily"]
        assert daily.next_run_at == next_runs["daily"]


async def test_old_jobs_can_be_cleared_and_deleted(ids, upgraded, old_db):
    ended = Counter((await states(old_db)).values())
    async with build(upgraded) as jobs:
        cleared = await jobs.admin.clear_finished(older_than=0)
        assert cleared == ended["finished"] + ended["discarded"] + ended["cancelled"]
        await old_db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", ids["paused holder"])
        async with jobs.running():
            assert await jobs.job(ids["waiter 0"]).result(30) == "waiter 0"


async def test_users_own_objects_survive(old_dsn, old_db):
    await old_db.execute("""
        CREATE VIEW failures AS SELECT * FROM aioqueue.job_states WHERE state = 'failed';
        CREATE FUNCTION aioqueue.order_job() RETURNS bigint
            RETURN aioqueue.enqueue('plain', '{"label": "ordered"}');
        CREATE FUNCTION on_order() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM aioqueue.order_job(); RETURN NULL; END $$;
        CREATE TABLE orders ();
        CREATE TRIGGER on_order AFTER INSERT ON orders EXECUTE FUNCTION on_order();
        INSERT INTO orders DEFAULT VALUES
    """)
    jobs = build(old_dsn)
    await jobs.migrate()
    assert await old_db.fetchval("SELECT count(*) FROM failures") == 2
    await old_db.execute("INSERT INTO orders DEFAULT VALUES")
    ordered = "SELECT id FROM aioqueue.job_states WHERE arguments ->> 'label' = 'ordered'"
    async with jobs.running():
        results = [await jobs.job(job_id).result(30) for [job_id] in await old_db.fetch(ordered)]
    assert results == ["ordered"] * 2
