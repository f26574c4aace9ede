"""Finding jobs in Chromium."""

from playwright.async_api import expect

from aioqueue import enqueue, enqueue_many
from tests.dashboard.support import listed_ids, store, text_of


async def test_an_order_is_found_by_its_number_and_acted_on(page, jobs, db):
    [namesake] = await store(db, "failed", 1, task="other")
    order = await enqueue(jobs.remote("ship"), order_id=namesake, note="a, b")
    await enqueue_many(jobs.remote("ship").prepare(order_id=n) for n in range(2, 25_000))
    rows, finder = page.locator("tbody tr"), page.get_by_placeholder("Argument, or job #")
    await page.goto("")
    await finder.fill(str(namesake))
    await finder.press("Enter")
    await expect(rows).to_have_count(1)
    await expect(rows).to_contain_text(f"ship #{order.id}")
    await expect(page.locator("main")).to_contain_text("also a job with that id: other")

    await page.goto("jobs?state=ready")
    await page.get_by_label("Argument or context").fill(f' order_id = {namesake}, note="A, b" ')
    await page.get_by_role("button", name="Filter").click()
    await expect(rows).to_have_count(1)
    await page.get_by_role("button", name="Cancel all").click()
    question = f"Cancel 1 ready job with order_id={namesake} and note=A, b?"
    await expect(page.get_by_role("alertdialog")).to_contain_text(question)
    await page.get_by_role("button", name="Yes").click()
    await expect(page.get_by_role("status")).to_have_text("Cancelled 1 job.")
    assert [job.id for job in await jobs.admin.list(state="cancelled")] == [order.id]

    await finder.fill(f"#{namesake}")
    await finder.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text("other")


async def test_typed_names_match_parts_and_links_match_wholes(page, db):
    await store(db, "failed", 1, task="mail.send", error="TimeoutError")
    await store(db, "failed", 2, task="mail.send_all", error="TimeoutError")
    await page.goto("jobs?state=failed")
    await page.get_by_role("combobox", name="Task").fill("SEND")
    await page.get_by_label("Error type").fill("timeout")
    await page.get_by_label("Ended from").fill("2020-01-01T00:00")
    await page.get_by_role("button", name="Filter").click()
    await page.get_by_role("button", name="Discard all").click()
    await expect(page.get_by_role("alertdialog")).to_contain_text(
        "Discard 3 failed jobs of any task with “SEND” in its name"
    )
    await page.goto("failures")
    await page.get_by_role("link", name="TimeoutError in mail.send", exact=True).click()
    await expect(page.get_by_label("Whole names")).to_be_checked()
    await expect(page.locator("tbody tr")).to_have_count(1)


async def test_scheduled_jobs_come_next_due_first(client, jobs):
    ids = [(await enqueue(jobs.remote("work").using(delay=n * 600))).id for n in (2, 1, 3)]
    page = await client.get("jobs", params={"state": "scheduled"})
    assert listed_ids(page) == [ids[1], ids[0], ids[2]]


async def test_a_search_does_not_confirm_a_guess_at_a_secret(client, jobs):
    url = "postgresql://app:hunter22@db/shop"
    job = await enqueue(jobs.remote("work"), password="swordfish", copy="swordfish", url=url, n=5)

    async def search(where):
        return await client.get("../viewer/jobs", params={"where": where})

    assert listed_ids(await search("n=5")) == [job.id]
    for guess in ("swordfish", "copy=swordfish", f"url={url}", "n=5, copy=swordfish"):
        assert listed_ids(await search(guess)) == [], guess
    assert "password is masked" in text_of(await search("password=swordfish"))
