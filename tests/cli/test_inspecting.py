import re
import signal
from uuid import uuid4

import httpx

from aioqueue import AioQueue, enqueue
from tests.cli.shell import APP
from tests.conftest import execute

HOSTILE = "[bold red]x[/] [/oops] :smile: \x1b]0;title\x07\x1b[2J\x9b\u202e\r\n99 forged"


async def test_migrate_into_a_named_schema(offline, blank_dsn):
    place = ["--dsn", blank_dsn, "--schema", "my queue"]
    assert "up to date" in (await offline("migrate", *place)).out
    assert (await offline("migrate", *place, "--json")).json() == {"schema": "my queue"}
    assert (await offline("status", *place, "--json")).json() == {"queues": [], "processes": []}


async def test_migrate_prints_sql_without_a_database(offline, blank_dsn):
    await execute(blank_dsn, (await offline("migrate", "--sql", "--schema", "other")).out)
    async with AioQueue(blank_dsn, schema="other") as jobs:
        assert await jobs.admin.stats() == []


async def test_status(shell, jobs, submit):
    await submit("hold", name="a")
    await submit("mail", queue="mail")
    assert (await shell("pause", "mail")).out == "Paused mail.\n"
    worker = shell.start("run", APP, "--concurrency", 3)
    await shell.holder_of("a")

    status = (await shell("status", "--json")).json()
    default, mail = status["queues"]
    assert (default["claimed"], mail["ready"], mail["paused"]) == (1, 1, True)
    assert mail["oldest_ready_age"] > 0
    assert [process["pid"] for process in status["processes"]] == [worker.pid]
    table = (await shell("status")).out
    assert re.search(r"mail +1 +\d+[sm].* paused\n", table)
    assert re.search(rf" {worker.pid} +all +\* +1/3", table)

    assert (await shell("resume", "mail", "--json")).json() == {"queues": ["mail"], "paused": False}
    assert not any(queue.paused for queue in await jobs.admin.stats())


async def test_jobs_filters_and_pages(shell, jobs, submit):
    good, bad = await submit("pid"), await submit("fail")
    await shell("run", APP, "--drain")
    late = await submit("pid", queue="later")

    async def listed(*filters):
        return [jobs.job(job["id"]) for job in (await shell("jobs", "--json", *filters)).json()]

    assert await listed("--since", "1h") == [late, bad, good]
    assert await listed("--until", "2001-01-01") == []
    assert await listed("--state", "FAILED", "--error", "ValueError") == [bad]
    assert await listed("--task", "pid", "--queue", "default") == [good]
    assert await listed("--task", "PI", "--finished-since", "1h") == [good]
    assert await listed("--task", "PI", "--exact") == []
    assert await listed("--before", late.id, "--limit", 1) == [bad]
    page = await shell("jobs", "--limit", 2)
    assert re.search(rf"{bad.id} +failed +default +fail .* ValueError: no\n", page.out)
    assert f"--before {bad.id}" in page.err


async def test_show(shell, submit):
    job = await submit("fail", message="out of stock")
    await shell("run", APP, "--drain")
    text = (await shell("show", job.id)).out
    assert re.search(r"State +failed", text)
    assert "raise ValueError(message)" in text
    shown = (await shell("show", job.id, "--json")).json()
    assert shown["arguments"] == {"message": "out of stock"}
    assert shown["errors"][0]["type"] == "ValueError"
    assert "There is no job 999" in (await shell("show", 999)).refusal()


async def test_secrets_are_masked_unless_revealed(shell, submit):
    job = await submit("fail", message="postgresql://shop:hunter2@db/shop, diagnosis=flu")
    app = shell.app_with("import aioqueue; aioqueue.add_secret_names('diagnosis')")
    log = (await shell("run", app, "--drain")).err
    assert "shop:******@db" in log and "hunter2" not in log and "=flu" not in log
    for command in [("jobs",), ("jobs", "--json"), ("show", job.id), ("show", job.id, "--json")]:
        text = (await shell(*command, "--app", app)).out
        assert "shop:******@db" in text and "hunter2" not in text and "=flu" not in text
        assert "hunter2" in (await shell(*command, "--reveal")).out


async def test_what_users_wrote_stays_text_on_a_terminal(shell, submit, db):
    job = await submit("fail", queue="[red]q[/x]", message=HOSTILE)
    stranger = await submit("pid", queue="other")
    await db.execute("UPDATE aioqueue.jobs SET task = $1 WHERE id = $2", HOSTILE, stranger.id)
    for command in [("run", APP, "--drain"), ("jobs",), ("show", job.id), ("status",)]:
        terminal = shell.on_terminal(*command)
        assert await terminal.exit_code() == 0
        uncoloured = re.sub(r"\x1b\[[\d;]*m", "", terminal.output).replace("\r\n", "\n")
        assert "[red]q[/x]" in uncoloured
        assert all(line.isprintable() for line in uncoloured.split("\n"))
    assert len((await shell("jobs")).out.splitlines()) == 3


async def test_long_names_never_cut_an_id_short(shell, submit, db):
    await db.execute("SELECT setval(pg_get_serial_sequence('aioqueue.jobs', 'id'), 1234567890)")
    job = await submit("t" * 200, queue="q" * 200, message="m" * 200)
    terminal = shell.on_terminal("jobs")
    assert await terminal.exit_code() == 0
    _, row = terminal.output.splitlines()
    assert row.startswith(f"{job.id} ")


async def test_enqueue_without_the_app(shell, jobs):
    arguments = f'{{"order": "{uuid4()}", "copies": 2}}'
    result = await shell("enqueue", "mail", "-", "--priority", -5, "--json", input=arguments)
    job = jobs.job(result.json()["id"])
    await shell("run", APP, "--drain")
    assert (await job.result(), (await job.info()).priority) == ("UUID x 2", -5)


async def test_enqueue_with_the_app_checks_at_once(shell, jobs):
    arguments = f'{{"order": "{uuid4()}"}}'
    assert "in the queue 'mail'" in (await shell("enqueue", "mail", arguments, "--app", APP)).out
    assert "Did you mean 'mail'" in (await shell("enqueue", "mial", "--app", APP)).refusal()
    assert "order" in (await shell("enqueue", "mail", '{"order": 1}', "--app", APP)).refusal()
    assert await jobs.admin.count() == 1


async def test_enqueue_keeps_a_fraction_s_digits(shell, jobs):
    arguments = '{"amounts": [1234567890123456.780], "ratio": 0.10000000000000000001}'
    await shell("enqueue", "pay", arguments)
    await shell("enqueue", "pay", arguments, "--app", APP)
    await shell("run", APP, "--drain")
    assert [info.result for info in await jobs.admin.list()] == ["1234567890123456.780 0.1"] * 2


async def test_enqueue_later_and_once(shell, jobs):
    await shell("enqueue", "pid", "--delay", "2h", "--unique", "key")
    assert "already" in (await shell("enqueue", "pid", "--unique", "key")).out
    await shell("enqueue", "pid", "--at", "2100-01-01T12:00+02:00")
    distant, delayed = await jobs.admin.list(state="scheduled")
    assert distant.scheduled_at.isoformat() == "2100-01-01T10:00:00+00:00"
    assert round((delayed.scheduled_at - delayed.enqueued_at).total_seconds() / 3600) == 2


async def test_dsn_beats_the_apps_which_beats_the_environment(offline, dsn, jobs):
    await enqueue(jobs.remote("pid"))
    offline.env["AIOQUEUE_DSN"] = "nonsense"
    app = offline.app_with(f"jobs = AioQueue({dsn!r}); other = AioQueue('nonsense')")
    assert len((await offline("jobs", "--json", "--app", app)).json()) == 1
    assert len((await offline("jobs", "--json", "--app", "custom:other", "--dsn", dsn)).json()) == 1


async def test_dashboard(shell):
    dashboard = shell.start("dashboard", "--port", 0, "--read-only")
    await dashboard.says("secret=")
    [url] = re.findall(r"http://127\.0\.0\.1:\S+", dashboard.output)
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False, timeout=30) as browser:
        assert (await browser.get(url)).status_code == 200
    dashboard.send(signal.SIGTERM)
    assert await dashboard.exit_code() == 0


async def test_looking_at_the_database_loads_nothing_that_runs_tasks(shell):
    shell.env["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = set(re.findall(r"\| +(\S+)$", (await shell("status", "--json")).err, re.MULTILINE))
    assert "asyncpg" in loaded
    assert not loaded & {"aioqueue._runtime", "pydantic", "rich", "structlog"}
    assert "asyncio" not in (await shell("--help")).err
