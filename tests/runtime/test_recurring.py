from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from aioqueue import AioQueue, ConfigError, current_job, enqueue
from tests.support.server import free_port
from tests.support.waiting import until


def app_with(dsn, ticks, **schedules):
    jobs = AioQueue(dsn)

    @jobs.task(name="tick")
    async def tick(label: str):
        ticks.append((label, current_job().tick))

    for key, schedule in schedules.items():
        jobs.recurring(key, schedule, tick.prepare(key))
    return jobs


async def keys(jobs):
    return [schedule.key for schedule in await jobs.admin.schedules()]


WEB_APP = """
from fastapi import FastAPI
from aioqueue import AioQueue, current_job

jobs = AioQueue(keep_finished=0)
app = FastAPI(lifespan=jobs.lifespan)

@jobs.task
async def tick():
    with open("ticks", "a") as file:
        file.write(f"{current_job().tick}\\n")

jobs.recurring("often", 0.2, tick.prepare(), missed="all")
"""


async def test_one_job_per_tick_under_four_uvicorn_workers(dsn, launch, tmp_path):
    (tmp_path / "web.py").write_text(WEB_APP)
    ledger = tmp_path / "ticks"
    ledger.touch()
    options = ["--workers", 4, "--port", free_port(), "--timeout-worker-healthcheck", 60]
    web = launch("-m", "uvicorn", "web:app", *options, cwd=tmp_path, env={"AIOQUEUE_DSN": dsn})
    await until(lambda: web.output.count("startup complete") == 4, timeout=90)
    before = len(ledger.read_text().splitlines())
    await until(lambda: len(ledger.read_text().splitlines()) >= before + 20)
    web.process.terminate()
    await web.exit_code()

    ticks = sorted(map(datetime.fromisoformat, ledger.read_text().splitlines()))[: before + 15]
    assert {later - earlier for earlier, later in pairwise(ticks)} == {timedelta(seconds=0.2)}


async def test_a_job_knows_its_ticks_nominal_time(dsn, db):
    ticks = []
    async with app_with(dsn, ticks, second="* * * * * *").running():
        await until(lambda: ticks)
    assert ticks[0][1].microsecond == 0
    assert await db.fetchval("SELECT min(run_at) FROM aioqueue.recurring_executions") == ticks[0][1]


@pytest.mark.parametrize(("missed", "count"), [("latest", 1), ("skip", 0), ("all", 4)])
async def test_ticks_missed_while_nothing_ran(dsn, db, missed, count):
    jobs = app_with(dsn, [])
    jobs.recurring("hourly", 3600, jobs.tasks["tick"].prepare("x"), missed=missed)
    async with jobs.running():
        await until(lambda: keys(jobs))
    await db.execute(
        "UPDATE aioqueue.recurring_tasks SET next_run_at = now() - interval '3.5 hours'"
    )
    async with jobs.running():
        await until(lambda: db.fetchval("SELECT next_run_at > now() FROM aioqueue.recurring_tasks"))
    assert await db.fetchval("SELECT count(*) FROM aioqueue.jobs") == count


async def test_a_dynamic_schedule_is_edited_and_removed_without_a_restart(dsn):
    ticks = []
    worker, web = app_with(dsn, ticks), app_with(dsn, [], fixed="@yearly")
    tick = web.tasks["tick"]
    async with worker.running(), web:
        await web.admin.schedule("digest:42", "@yearly", tick.prepare("old"), timezone="Asia/Tokyo")
        await web.admin.schedule("digest:42", timedelta(seconds=0.1), tick.prepare("new"))
        await until(lambda: len(ticks) >= 2)
        [info] = await web.admin.schedules()
        assert (info.schedule, info.static, info.task) == (timedelta(seconds=0.1), False, "tick")
        assert [await web.admin.unschedule("digest:42") for _ in range(2)] == [True, False]
        assert await keys(web) == []
        with pytest.raises(ConfigError, match="declared in code"):
            await web.admin.schedule("fixed", 5, tick.prepare("x"))
    assert {label for label, _ in ticks} == {"new"}


async def test_ten_thousand_schedules(dsn, db):
    ticks = []
    jobs = app_with(dsn, ticks, **{f"s{n}": f"{n % 60} 3 1 1 *" for n in range(10_000)})
    async with jobs.running():
        await until(lambda: db.fetchval("SELECT count(*) = 10000 FROM aioqueue.recurring_tasks"))
        await db.execute("UPDATE aioqueue.recurring_tasks SET next_run_at = now()")
        await until(lambda: len(ticks) >= 10_000, timeout=90)
    assert len(ticks) == len({label for label, _ in ticks})


async def test_a_rolling_deploy_adds_and_removes_schedules(dsn):
    ticks = []
    old = app_with(dsn, ticks, kept="@yearly", removed="@yearly")
    new = app_with(dsn, ticks, kept="@yearly", added=0.1)

    async def has_keys(*expected):
        return await keys(old) == list(expected)

    async with old:
        async with old.running():
            await until(lambda: keys(old))
        async with new.running():
            await until(lambda: ticks)
            await until(lambda: has_keys("added", "kept"))
            async with old.running():  # a straggler
                await until(lambda: has_keys("added", "kept", "removed"))
                seen = len(ticks)
                await until(lambda: len(ticks) > seen + 5)
                assert await keys(old) == ["added", "kept", "removed"]


async def test_a_tick_whose_unique_key_is_held_does_not_hold_up_the_others(dsn, db):
    ticks = []
    jobs = app_with(dsn, ticks, free=0.1)
    held = jobs.tasks["tick"].using(unique=True)
    jobs.recurring("held", 0.1, held.prepare("held"))
    await db.execute("BEGIN")
    await enqueue(held.using(conn=db), "held")
    async with jobs.running():
        await until(lambda: len(ticks) >= 5)
        assert {label for label, _ in ticks} == {"free"}
        await db.execute("ROLLBACK")
        await until(lambda: "held" in dict(ticks))
