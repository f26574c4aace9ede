"""The figures that roles keep for the charts."""

from aioqueue import AioQueue
from aioqueue._runtime.roles import recovery, sampler
from tests.dashboard.support import store
from tests.support.waiting import until


async def test_dispatchers_share_one_sample_and_clear_old_figures(jobs, dsn, db, monkeypatch):
    monkeypatch.setattr(sampler, "_FIRST_DELAY", 0.01)
    await store(db, "ready", 5, queue="mail")
    await store(db, "blocked", 2, queue="mail")
    await store(db, "scheduled", 3, queue="later")
    await db.execute("""
        INSERT INTO aioqueue.backlogs SELECT length, oldest - length, now(), 1, 'old'
        FROM aioqueue.periods_at(now())""")
    samples = "SELECT DISTINCT length, queue, jobs FROM aioqueue.backlogs WHERE jobs > 1"
    async with jobs.running(["dispatcher"]), AioQueue(dsn).running(["dispatcher"]):
        rows = await until(lambda: db.fetch(samples))
    assert sorted(row[1:] for row in rows) == [("", 7)] * 3 + [("mail", 7)] * 3
    assert not await db.fetch("SELECT FROM aioqueue.backlogs WHERE queue = 'old'")


async def test_a_crash_that_a_parent_settles_is_charted(jobs, db):
    @jobs.task(name="work")
    async def work(): ...

    [job_id] = await store(db, "ready", 1)
    await db.execute(f"""
        DELETE FROM aioqueue.ready_executions;
        INSERT INTO aioqueue.claimed_executions VALUES (0, 1, 1, now(), false, '{{{job_id}}}');
        INSERT INTO aioqueue.processes (
            id, prune_after, stall_timeout, pid, concurrency, hostname, instance, roles, queues,
            schedules, tasks, schema_version)
        VALUES (1, '1 h', '1 h', 1, 1, '', 'child', '{{}}', '{{}}', '{{}}', '{{}}', 2)""")
    async with jobs:
        client, declarations = jobs.backend.client(), jobs.backend.declarations
        await recovery.bury(client, declarations, "child", "killed", has_crashed=True)
        periods = await jobs.admin.survey.activity(60, 2, task="work")
    assert sum(period.errored for period in periods) == 1
