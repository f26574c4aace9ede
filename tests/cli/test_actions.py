import json

import pytest

from aioqueue import enqueue_many
from tests.cli.shell import APP
from tests.support.waiting import reaches


async def states(*jobs):
    return [(await job.info()).state for job in jobs]


async def test_retry_by_id_by_filter_and_all(shell, submit):
    failed = [await submit("fail", queue=queue) for queue in "abc"]
    await shell("run", APP, "--drain")
    assert (await shell("retry", failed[0].id)).out == "Retried 1 job.\n"
    assert (await shell("retry", "--queue", "b", "--json")).json() == {"retried": 1, "skipped": {}}
    assert await states(*failed) == ["ready", "ready", "failed"]
    assert (await shell("retry", "--all")).out == "Retried 1 job.\n"
    assert "Only failed jobs" in (await shell("retry", "--state", "ready")).refusal()


async def test_ids_that_do_not_qualify_are_named(shell, submit):
    job = await submit("pid")
    result = await shell("retry", job.id, 999)
    assert result.status == 1
    assert result.err == f"Job {job.id} is ready, so it was not retried.\nJob 999 does not exist.\n"


async def test_discard_takes_waiting_jobs_only_when_told(shell, submit):
    failed = await submit("fail")
    await shell("run", APP, "--drain")
    waiting = await submit("fail")
    await shell("discard", "--task", "fail", "--yes")
    assert await states(failed, waiting) == ["discarded", "ready"]
    await shell("discard", "--state", "ready", "--yes")
    assert await states(waiting) == ["discarded"]


async def test_a_running_job_can_be_cancelled_but_not_discarded(shell, submit):
    job = await submit("hold", name="a")
    shell.start("run", APP, "--queues", "default")
    await shell.holder_of("a")
    waiting = await submit("pid", queue="idle")
    result = await shell("discard", job.id, waiting.id, "--yes", "--json")
    assert result.status == 1
    assert result.json() == {"discarded": 1, "skipped": {str(job.id): "claimed"}}
    assert (await shell("cancel", job.id, "--yes")).out.startswith("Asked 1 running job to stop.")
    await reaches(job, "cancelled")


async def test_a_job_that_starts_during_the_question_is_named_and_the_rest_go_ahead(shell, submit):
    starting, waiting = await submit("hold", name="a"), await submit("pid", queue="idle")
    terminal = shell.on_terminal("discard", starting.id, waiting.id)
    await terminal.says("Discard 2 jobs?")
    shell.start("run", APP, "--queues", "default")
    await shell.holder_of("a")
    terminal.type("y\n")
    assert await terminal.exit_code() == 1
    assert f"Job {starting.id} is claimed, so it was not discarded." in terminal.output
    assert await states(starting, waiting) == ["claimed", "discarded"]


@pytest.mark.parametrize("action", ["discard", "cancel"])
async def test_without_a_terminal_nothing_is_destroyed(shell, submit, action):
    job = await submit("pid")
    assert "--yes" in (await shell(action, job.id, input="y\n")).refusal()
    assert await states(job) == ["ready"]


@pytest.mark.parametrize("keys", ["n\n", "\n", "\x03", "\x04"])
async def test_declining(shell, submit, keys):
    job = await submit("pid")
    terminal = shell.on_terminal("discard", job.id)
    await terminal.asks("Discard 1 job? [y/N]")
    terminal.type(keys)
    assert await terminal.exit_code() == 1
    assert "Traceback" not in terminal.output
    assert await states(job) == ["ready"]


async def test_a_confirmed_bulk_action_shows_progress_and_spares_later_jobs(shell, jobs, submit):
    await enqueue_many([jobs.remote("pid").prepare()] * 2500)
    terminal = shell.on_terminal("cancel", "--all")
    await terminal.says("Cancel 2,500 waiting or running jobs of every task and queue?")
    later = await submit("pid")
    terminal.type("y\n")
    assert await terminal.exit_code() == 0
    assert "2500/2500" in terminal.output
    assert "Cancelled 2,500 jobs." in terminal.output
    assert await states(later) == ["ready"]


async def test_a_question_names_its_filter_and_spares_jobs_that_fail_meanwhile(shell, submit):
    older, counted = await submit("fail", queue="later"), await submit("fail")
    await shell("run", APP, "--drain", "--queues", "default")
    terminal = shell.on_terminal("discard", "--task", "fail")
    await terminal.says("Discard 1 failed job of fail?")
    await shell("run", APP, "--drain")
    terminal.type("y\n")
    assert await terminal.exit_code() == 0
    assert await states(older, counted) == ["failed", "discarded"]


async def test_an_action_is_logged_and_shown_with_its_user(shell, submit):
    job = await submit("fail")
    await shell("run", APP, "--drain")
    shell.env["LOGNAME"] = "ada"
    line = json.loads((await shell("retry", job.id)).err)
    assert (line["event"], line["actor"], line["job_ids"]) == ("manual action", "ada", [job.id])
    await shell("run", APP, "--drain")
    text = (await shell("show", job.id)).out
    assert "Retried by ada (command line)" in text and "2, 1 since it was retried" in text


async def test_where_and_whole_names(shell, jobs, submit):
    await submit("mail", order_id=4711)
    await submit("mail", order_id=47110)
    await submit("mail_all", order_id=4711)
    assert len((await shell("jobs", "--where", "4711", "--json")).json()) == 2
    cancel = "cancel", "--yes", "--where", "order_id=4711", "--task", "mail"
    assert (await shell(*cancel)).out == "Cancelled 1 job.\n"
    assert (await shell(*cancel, "--partial")).out == "Cancelled 1 job.\n"
    assert [job.arguments for job in await jobs.admin.list(state="ready")] == [{"order_id": 47110}]
