"""A job's steps, signals and relatives on its page."""

import asyncio

import pytest
from playwright.async_api import expect

from aioqueue import AioQueue, enqueue, events, step
from aioqueue._store import families
from tests.dashboard import workflows
from tests.dashboard.support import form_for, press, read, text_of
from tests.support.waiting import reaches, until


@pytest.fixture
def app(dsn):
    return workflows.declare(dsn)


@pytest.fixture
def jobs(app):
    return app.jobs


async def suspended(task, *arguments, **named):
    job = await enqueue(task, *arguments, **named)
    await reaches(job, "suspended")
    return job


async def test_a_signal_goes_to_the_job_whose_page_it_was_sent_from(page, client, app, db):
    announced = []
    app.jobs.on(events.ManualAction)(announced.append)
    async with app.jobs.running():
        older, job = [await suspended(app.approve, 7, password="hunter-key") for _ in range(2)]
        await page.goto(f"jobs/{job.id}")
        await expect(page.locator("main")).to_contain_text(
            "The step approval 0 waits for the signal approved on the key ******. It has no time"
        )
        assert "hunter" not in await page.content()
        assert "Send approved" not in await read(client, f"../viewer/jobs/{job.id}")

        field = page.get_by_label("The value of approved")
        for typed, mistake in [("ada", "must be JSON"), ('{"by": 1}', "by: Input should be")]:
            await field.fill(typed)
            await field.press("Enter")
            await expect(page.get_by_role("alert")).to_contain_text(mistake)
            await expect(field).to_have_value(typed)
        await field.fill('{"by": "ada", "code": "hunter-code"}')
        await page.get_by_role("button", name="Send approved").dblclick()
        await expect(page.get_by_role("status")).to_have_text("Sent the signal.")
        assert await job.result() == "ada 11"

    await page.reload()
    for text in ('{"by": "ada", "code": "******"}', "Sent the signal 'approved' by operator"):
        await expect(page.locator("main")).to_contain_text(text)
    assert "hunter" not in await db.fetchval("SELECT max(value::text) FROM aioqueue.steps")
    assert (await older.info()).state == "suspended"
    assert [(each.action, each.signal, each.job_ids) for each in announced] == [
        ("signal", "approved", (job.id,))
    ]


async def test_a_repeated_signal_does_not_answer_the_next_wait(client, app, db):
    async with app.jobs.running():
        job = await suspended(app.approve, 7, times=2)
        url, fields = form_for(await client.get(f"jobs/{job.id}"), "signal")
        fields["value"] = '{"by": "ada"}'
        answers = await asyncio.gather(*(client.post(url, data=fields) for _ in range(4)))
        await reaches(job, "suspended")
        answers.append(await client.post(url, data=fields))
    assert sum("Nothing was sent" not in text_of(answer) for answer in answers) == 1
    assert [each.signal for each in (await job.info()).steps] == ["approved", None]
    assert await db.fetchval("SELECT count(*) FROM aioqueue.signals") == 0


async def test_a_failed_job_shows_its_steps_and_is_retried_from_one(page, client, app):
    async with app.jobs.running():
        with workflows.tenant.set("acme"):
            job = await enqueue(app.pay, 7)
        await reaches(job, "failed")
        stale = await client.get(f"jobs/{job.id}")
        for route in ("failures", "jobs", f"jobs/{job.id}"):
            await page.goto(route)
            await expect(page.locator("main")).to_contain_text("****** and ****** were refused")
            assert "hunter" not in await page.content()
            assert "gAAAA" not in await page.content()  # how an encrypted secret begins
        await expect(page.locator("main")).to_contain_text('"tenant": "acme"')
        steps = page.locator(".timeline > li")
        await expect(steps).to_contain_text(["[1, 2]", '"id": "ch_1"', "fetch token"])
        lefts = [(await bar.bounding_box())["x"] for bar in await steps.locator("rect").all()]
        assert lefts[0] < lefts[1] < lefts[2]

        await steps.nth(1).get_by_role("button", name="Retry from here").click()
        question = page.get_by_role("alertdialog")
        await expect(question).to_contain_text("“charge”? That step and 1 later one")
        await question.get_by_role("button", name="Yes").click()
        await expect(page.locator("main")).to_contain_text("from the step 'charge' by operator")
        await reaches(job, "failed")
        assert "Nothing changed" in text_of(await press(client, stale, "steps/1/retry"))
    assert app.calls == ["reserve", "charge", "charge"]

    handler = (await app.jobs.admin.list(task="refund"))[0]
    await page.reload()
    await expect(page.locator(".facts")).to_contain_text("On failurerefund")
    await page.get_by_role("group", name="Failure handler").get_by_role("link").click()
    await expect(page).to_have_title(f"Job {handler.id} · aioqueue")
    cause = page.get_by_role("group", name="Handles the failure of")
    await expect(cause).to_contain_text(f"pay #{job.id} Failed")


async def test_every_wait_says_what_it_is_for(page, app):
    await app.jobs.admin.pause("labels")
    async with app.jobs.running():
        failed = await enqueue(app.pay, 7)
        await reaches(failed, "failed")
        dithering, parent = await suspended(app.dither), await suspended(app.ship, 3)
        member = [await enqueue(app.embed, "text") for _ in range(3)][-1]
        dependent = await enqueue(app.refund.using(after=[parent, dithering], expires=300), 7)
        stuck = await enqueue(app.refund.using(after=[failed]), 7)
        for job, texts in {
            dithering: [
                "The step nap sleeps, and is due in 1 h 59 min.",
                "the signal approved on the key 1 or the signal refused on the key 1. "
                "It times out in 2 d 23 h.",
            ],
            parent: ["The step labels waits for 3 children to end.", "label #"],
            member: ["its chunk to fill, which has 3 of 10 jobs", "the chunk is due in 59 min"],
            dependent: ["after 2 other jobs. Of those, 2 have yet to finish.", f"#{parent.id}"],
            stuck: ["1 has failed, and must be retried.", f"pay #{failed.id} Failed"],
        }.items():
            await page.goto(f"jobs/{job.id}")
            for text in texts:
                await expect(page.locator(".reasons")).to_contain_text(text)
        await page.goto(f"jobs/{dependent.id}")
        await expect(page.locator(".facts")).to_contain_text("5 min after it is due")


async def test_a_job_that_never_ran_says_why(client, app):
    await app.jobs.admin.pause("labels")
    waiting = await enqueue(app.label.using(expires=3600))
    expiring = await enqueue(app.label.using(expires=0.01))
    dependent = await enqueue(app.refund.using(after=[expiring]), 7)
    async with app.jobs.running():
        await reaches(dependent, "cancelled")
    assert "Expires in 59 min" in await read(client, f"jobs/{waiting.id}")
    assert "before it could start" in await read(client, f"jobs/{expiring.id}")
    assert "was to run after has been cancelled, disc" in await read(client, f"jobs/{dependent.id}")


async def test_a_wide_graph_is_counted_and_names_its_failures_first(page, app, monkeypatch):
    async with app.jobs.running():
        parent = await enqueue(app.ship, 200, jams=150)
        await enqueue(app.refund.using(after=[parent]), 7)
        await reaches(parent, "failed")
    await page.set_viewport_size({"width": 360, "height": 800})
    await page.goto(f"jobs/{parent.id}")
    children = page.get_by_role("group", name="Children")
    await expect(children).to_contain_text("1 failed, 199 finished")
    await expect(children.get_by_role("listitem")).to_contain_text(
        ["Failed", *["Finished"] * 4, "and 195 more"]
    )
    await expect(page.get_by_role("group", name="Dependents")).to_contain_text("Suspended")
    assert await page.locator(".card").evaluate_all(
        "cards => cards.every(card => card.scrollWidth <= card.clientWidth)"
    )

    await children.get_by_role("link").first.click()
    monkeypatch.setattr(families, "_MOST_COUNTED", 99)
    await page.get_by_role("group", name="Parent").get_by_role("link").click()
    await expect(children).to_contain_text("Children ≥100")


async def test_many_steps_are_paged(client, app):
    async with app.jobs.running():
        job = await enqueue(app.march, 60)
        await job.result()
    latest = await read(client, f"jobs/{job.id}")
    assert "11 to 60 of 60" in latest
    assert "step 10 " not in latest
    assert "1 to 10 of 60" in await read(client, f"jobs/{job.id}", steps=10)


@pytest.mark.parametrize("how", ["cleared", "deleted"])
async def test_what_was_done_by_hand_goes_with_its_job(site, app, db, how):
    gone, kept = await enqueue(app.label), await enqueue(app.label.using(delay=60))
    await app.jobs.admin.cancel(gone.id)
    await app.jobs.admin.run_now(kept.id)
    recorded = "SELECT array_agg(job_id ORDER BY job_id) FROM aioqueue.manual_actions"
    assert await db.fetchval(recorded) == [gone.id, kept.id]
    if how == "cleared":
        await app.jobs.admin.clear_finished()
    else:
        await db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", gone.id)

    async def is_gone():
        return await db.fetchval(recorded) == [kept.id]

    async with app.jobs.running():
        await until(is_gone)


async def test_a_value_that_cannot_be_stored_is_refused_and_markup_stays_text(client, app, dsn):
    @app.jobs.task(name="odd")
    async def odd():
        await step.wait("<b>step", unknown, "<b>key")

    unknown = AioQueue(dsn).signal("<b>signal")  # so the dashboard's app cannot check its values
    async with app.jobs.running():
        job = await suspended(odd)
        url, fields = form_for(await client.get(f"jobs/{job.id}"), "signal")
        for value in ("NaN", r'"\u0000"', '"\0"', "[" * 100 + "]" * 100, "[" * 100_000, "1e5000"):
            answer = await client.post(url, data={**fields, "value": value})
            assert answer.status_code == 400, value[:20]
            assert "<b>" not in answer.text
        answer = await client.post(url, data={**fields, "value": '"<b>value"'})
        await job.result()
    assert "<b>" not in answer.text
    assert "<b>step got <b>signal" in text_of(answer)
