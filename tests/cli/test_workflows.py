"""`show`, `signal` and `retry --from-step` on jobs that have steps."""

import pytest

from aioqueue import enqueue
from tests.dashboard import workflows
from tests.support.waiting import reaches

APP = "tests.dashboard.workflows:jobs"


@pytest.fixture
async def app(dsn):
    app = workflows.declare(dsn)
    async with app.jobs.running():
        yield app


async def test_show_says_what_a_job_waits_for(shell, app):
    await app.jobs.admin.pause("labels")
    parent, member = await enqueue(app.ship, 7), await enqueue(app.embed, "text")
    waiter = await enqueue(app.approve, 7, password="hunter-key")
    dependent = await enqueue(app.refund.using(after=[waiter]), 7)
    for job in (parent, waiter):
        await reaches(job, "suspended")
    for job, texts in {
        parent: ["'labels' waits for 7 children to end.", "and 2 more. In all: 7 not ended"],
        waiter: ["waits for the signal 'approved' on the key '******'. It has no timeout."],
        dependent: ["It runs after 1 other job.", f"approve #{waiter.id}, suspended"],
    }.items():
        shown = (await shell("show", job.id)).out
        assert [text for text in texts if text not in shown] == [], shown
    [reason] = (await shell("show", member.id, "--json")).json()["waits_for"]
    assert "its chunk to fill, which has 1 of 10 jobs" in reason


async def test_a_signal_is_checked_and_ends_one_wait(shell, app):
    first = await enqueue(app.approve, 7)
    await reaches(first, "suspended")
    second, third = await enqueue(app.approve, 7), await enqueue(app.approve, 7)
    for job in (second, third):
        await reaches(job, "suspended")
    refusal = (await shell("signal", "approved", "{}", "--key", 7, "--app", APP)).refusal()
    assert "by: Field required" in refusal

    to_third = "signal", "approved", '{"by": "bo"}', "--job", third.id
    assert (await shell(*to_third)).out == f"Sent 'approved' to job {third.id}.\n"
    assert "nothing was sent" in (await shell(*to_third)).refusal()
    value = '{"by": "ada", "code": "hunter"}'
    sent = await shell("signal", "approved", "-", "--key", 7, "--app", APP, "--json", input=value)
    assert sent.json() == {"signal": "approved", "job_id": first.id}
    assert "manual action" in sent.err
    assert [await first.result(), await third.result()] == ["ada 6", "bo None"]
    assert (await second.info()).state == "suspended"
    revealed = (await shell("show", first.id, "--reveal", "--app", APP)).out
    assert "Sent the signal 'approved' by" in revealed
    assert "hunter" not in revealed


async def test_an_early_signal_is_kept_only_when_told(shell, app):
    early = "signal", "approved", '{"by": "ada"}', "--key", 8
    assert "add --keep" in (await shell(*early)).refusal()
    assert "kept for 1 h" in (await shell(*early, "--keep", "1h")).out
    assert await (await enqueue(app.approve, 8)).result() == "ada None"


async def test_retry_from_a_step(shell, app):
    job = await enqueue(app.pay, 7)
    await reaches(job, "failed")
    refusal = (await shell("retry", job.id, "--from-step", "chrge")).refusal()
    assert "Did you mean 'charge'?" in refusal
    assert (await shell("retry", job.id, "--from-step", "charge")).out == "Retried 1 job.\n"
    await reaches(job, "failed")
    assert app.calls == ["reserve", "charge", "charge"]

    shown, listed = await shell("show", job.id, "--json"), await shell("jobs", "--json")
    assert [step["value"] for step in shown.json()["steps"]] == [
        [1, 2],
        {"id": "ch_1", "access_token": "******", "card": "******"},
        "******",
    ]
    assert "hunter" not in shown.out + listed.out


async def test_a_step_whose_key_is_missing_is_not_advised_to_run_again(shell, dsn):
    app, rotated = workflows.declare(dsn), workflows.declare(dsn, key="x" * 32)
    async with app.jobs.running():
        job = await enqueue(app.pay, 7)
        await reaches(job, "failed")
    async with rotated.jobs.running():
        await rotated.jobs.admin.retry(job.id)
        await reaches(rotated.jobs.job(job.id), "failed")
    shown = (await shell("show", job.id)).out
    assert "Add its key, and retry the job." in shown
    assert "MissingKeyError: holds a secret" in shown
