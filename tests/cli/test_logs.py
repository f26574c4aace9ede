import json

from tests.cli.shell import APP

CHATTY = """
import logging, structlog

@jobs.task(name="chat")
async def chat():
    secret = "hunter" + "2"
    structlog.get_logger().info("from structlog")
    extra = {"order": 7, "event": "other", "odd": {(1, 2): 3}}
    logging.getLogger("library").info("from %s", "logging", extra=extra)
    try:
        raise KeyError("missing")
    except KeyError:
        structlog.get_logger().exception("caught")
"""


def by_event(result):
    return {line["event"]: line for line in map(json.loads, result.err.splitlines())}


async def test_json_with_the_jobs_fields_when_not_on_a_terminal(shell, submit):
    job = await submit("chat")
    lines = by_event(await shell("run", shell.app_with(CHATTY), "--drain"))
    for event in ("from structlog", "from logging", "caught"):
        assert (lines[event]["job_id"], lines[event]["task"]) == (job.id, "chat")
    assert "KeyError" in lines["caught"]["exception"]
    assert lines["from logging"]["order"] == 7
    assert "job finished" not in lines


async def test_text_on_a_terminal_without_local_variables(shell, submit):
    await submit("chat")
    terminal = shell.on_terminal("run", shell.app_with(CHATTY), "--drain")
    assert await terminal.exit_code() == 0
    assert "KeyError: 'missing'" in terminal.output
    assert '"event"' not in terminal.output
    assert "hunter2" not in terminal.output


async def test_level_and_format_reach_the_children(shell, submit):
    await submit("pid")
    result = await shell("run", APP, "--drain", "--processes", 1, "--log-level", "DEBUG")
    assert by_event(result)["job finished"].keys() >= {"pid", "duration"}
    await submit("fail")
    options = ["--processes", 1, "--log-level", "error", "--log-format", "text"]
    result = await shell("run", APP, "--drain", *options)
    assert "] job failed" in result.err
    assert "process started" not in result.err


async def test_the_apps_own_configuration_is_left_alone(shell, submit):
    own = """
structlog.configure(processors=[lambda logger, level, event: "mine: " + event["event"]])
logging.basicConfig(level="INFO", format="also mine: %(message)s")
"""
    await submit("chat")
    result = await shell("run", shell.app_with(CHATTY + own), "--drain")
    assert "mine: process started\n" in result.out
    assert result.err == "also mine: from logging\n"


async def test_what_a_listener_prints_stays_out_of_the_answer(shell):
    app = shell.app_with("from aioqueue import events; jobs.on(events.JobEnqueued)(print)")
    result = await shell("enqueue", "pid", "--app", app, "--json")
    assert result.json()["task"] == "pid"
    assert "JobEnqueued" in result.err


async def test_lines_that_structlog_has_rendered_are_not_encoded_again(shell):
    own = """
        import structlog
        factory = structlog.stdlib.LoggerFactory()
        structlog.configure([structlog.processors.JSONRenderer()], logger_factory=factory)
    """
    assert "process started" in by_event(await shell("run", shell.app_with(own), "--drain"))
