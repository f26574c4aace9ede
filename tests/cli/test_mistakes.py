"""Each mistake gets one message, and none a traceback."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.shell import APP
from tests.support.server import free_port


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "shop"], "MODULE:ATTR"),
        (["run", "src/shop.py:jobs"], "MODULE:ATTR"),
        (["run", "nowhere.main:jobs"], "There is no module 'nowhere.main'"),
        (["run", "tests.cli.app.py:jobs"], "Leave out the .py"),
        (["run", "tests.cli.app:app"], "Did you mean tests.cli.app:jobs?"),
        (["run", "tests.cli.app:pid"], "not an AioQueue"),
        (["run", APP], "No database is set"),
        (["run", APP, "--processes", 2], "No database is set"),
        (["run", APP, "--dsn", "mysql://localhost/shop"], "The DSN must be"),
        (["run", APP, "--roles", "wroker"], "worker, dispatcher, scheduler"),
        (["run", APP, "--queues", "a*b"], "prefix*"),
        (["run", APP, "--concurrency", 0, "--reload"], "concurrency must be"),
        (["run", APP, "--http", "localhost"], "HOST:PORT"),
        (["run", APP, "--max-memory", "512"], "such as 512M"),
        (["run", APP, "--reload", "--drain"], "cannot be combined"),
        (["status"], "No database is set"),
        (["migrate", "--schema", "a;b"], "The schema's name"),
        (["jobs", "--since", "yesterday"], "an age like 2h"),
        (["jobs", "--until", "99999999d"], "an age like 2h"),
        (["show", 2**63], "is not in the range"),
        (["enqueue", "pid", "[1]"], "must be a JSON object"),
        (["enqueue", "pay", '{"sum": NaN}'], "JSON cannot represent"),
        (["retry"], "either ids"),
        (["retry", 1, "--all"], "either ids"),
        (["pause", "mail*"], "cannot hold"),
    ],
)
async def test_bad_arguments(offline, arguments, message):
    assert message in (await offline(*arguments)).refusal()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("AioQueue(pool_size=0)", "custom.py:2: pool_size must be"),
        ("@jobs.task\ndef f(*values): ...", "custom.py:2: Task custom.f"),
        ("@jobs.task\ndef f(value: 'Missing'): ...", "cannot be resolved"),
        ("jobs = AioQueue()", "declares no task"),
    ],
)
async def test_bad_declarations_are_refused_before_connecting(offline, source, message):
    assert message in (await offline("run", offline.app_with(source))).refusal()


@pytest.mark.parametrize("source", ["1 / 0", "import a_missing_dependency"])
async def test_a_crash_in_the_app_shows_its_traceback(offline, source):
    result = await offline("run", offline.app_with(source))
    assert result.status == 1
    assert 'custom.py", line 2' in result.err


@pytest.mark.parametrize(
    "template",
    [
        "status --dsn {url}",
        "migrate --dsn {url}?sslmode=maybe",
        "status {url}",
        "run {url}",
        "show {url}",
        "{url}",
        "status password=hunter@2",
    ],
)
async def test_passwords_are_never_printed(offline, template):
    url = f"postgresql://shop:hunter@2@127.0.0.1:{free_port()}/shop"
    result = await offline(*template.format(url=url).split())
    assert "hunter" not in result.refusal() + result.out


async def test_inspection_does_not_wait_for_the_database(offline):
    patient = offline.app_with("jobs = AioQueue(database_timeout=3600)")
    dsn = f"postgresql://127.0.0.1:{free_port()}/shop"
    result = await offline("status", "--app", patient, "--dsn", dsn)
    assert "Cannot reach PostgreSQL" in result.refusal()


@pytest.mark.parametrize("command", [["status"], ["run", APP], ["run", APP, "--processes", 2]])
async def test_a_missing_schema_says_what_to_do(offline, blank_dsn, command):
    assert "aioqueue migrate" in (await offline(*command, "--dsn", blank_dsn)).refusal()


async def test_a_role_that_may_only_read(shell, db, dsn):
    name = await db.fetchval("SELECT 'reader_' || current_database()")
    await db.execute(f"CREATE ROLE {name} LOGIN IN ROLE pg_read_all_data")
    shell.env["AIOQUEUE_DSN"] = dsn.replace("postgres@", f"{name}@")
    assert (await shell("status")).status == 0
    assert "permission denied" in (await shell("pause", "mail")).refusal()


async def test_a_port_in_use(shell):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = await shell("run", APP, "--http", f"127.0.0.1:{taken.getsockname()[1]}")
    assert "cannot listen" in result.refusal()


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("watchfiles", ["run", APP, "--reload"], "reload"),
        ("prometheus_client", ["run", APP, "--http", 0], "http"),
        ("jinja2", ["dashboard"], "dashboard"),
    ],
)
async def test_a_missing_extra(offline, module, arguments, extra):
    offline.write("sitecustomize.py", f"import sys; sys.modules[{module!r}] = None")
    offline.env["PYTHONPATH"] += f":{offline.directory}"
    assert f"aioqueue-pg[{extra}]" in (await offline(*arguments)).refusal()


def test_the_console_script_finds_an_app_in_the_working_directory(offline):
    offline.write("shop.py", "import aioqueue; jobs = aioqueue.AioQueue()")
    script = Path(sys.executable).with_name("aioqueue")
    output = subprocess.check_output([script, "check", "shop:jobs"], cwd=offline.directory)
    assert b"No problems" in output
