"""Everyday use, in real Chromium."""

import pytest
from playwright.async_api import expect
from starlette.responses import HTMLResponse

from aioqueue import enqueue_batch
from aioqueue.dashboard import job_actions
from tests.dashboard.support import PAGES, REFRESH_MS, hosted, store


async def tab_to(page, control):
    for _ in range(50):
        await page.keyboard.press("Tab")
        if await control.evaluate("control => control === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {control}")


async def test_the_overview_refreshes_and_keeps_the_focus_on_the_same_queue(page, db):
    await store(db, "ready", 1, queue="mail")
    await page.clock.install()
    await page.goto("")
    await page.get_by_label("Pause mail").focus()
    await store(db, "ready", 1, queue="exports", age=600)
    await page.clock.fast_forward(REFRESH_MS)
    await expect(page.get_by_role("rowheader").first).to_contain_text("exports")
    await expect(page.get_by_label("Pause mail")).to_be_focused()

    await page.context.set_offline(True)
    await page.clock.fast_forward(REFRESH_MS)
    await page.get_by_role("button", name="Offline").click()
    await expect(page.get_by_role("button", name="Paused")).to_be_visible()


async def test_failures_are_discarded_by_keyboard_after_a_question(page, jobs, db, monkeypatch):
    monkeypatch.setattr(job_actions, "_SECONDS_PER_REQUEST", 0)
    await store(db, "failed", 2500)
    await page.goto("failures")
    await tab_to(page, page.get_by_role("button", name="Discard all", exact=True))
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alertdialog")).to_contain_text(
        "Discard 2,500 failed jobs of work"
    )
    await page.keyboard.press("Escape")
    assert await jobs.admin.count(state="failed") == 2500

    for key in ("Enter", "Tab", "Enter"):
        await page.keyboard.press(key)
    await expect(page.get_by_role("status")).to_have_text("Discarded 2,500 jobs.")
    await expect(page).to_have_url("failures")
    assert await jobs.admin.count(state="discarded") == 2500


async def test_a_search_goes_on_by_itself_until_it_has_a_match(page, db):
    [job_id] = await store(db, "finished", 1, task="rare")
    await store(db, "finished", 25_000)
    await page.goto("jobs")
    await page.get_by_label("Task").fill("rare")
    await page.keyboard.press("Enter")
    await page.get_by_role("link", name=f"rare #{job_id}").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("rare")


async def test_the_theme_follows_the_system_until_it_is_switched(page):
    light, dark = "rgb(246, 247, 249)", "rgb(14, 16, 21)"
    await page.goto("")
    await expect(page.locator("body")).to_have_css("background-color", light)
    await page.emulate_media(color_scheme="dark")
    await expect(page.locator("body")).to_have_css("background-color", dark)
    await page.get_by_label("Switch between light and dark").click()
    await page.goto("queues")
    await expect(page.locator("body")).to_have_css("background-color", light)


@pytest.mark.parametrize("width", [360, 850, 1050])
async def test_every_page_fits_the_screen_and_loads_only_from_its_site(page, site, jobs, db, width):
    name = "long_name." * 6
    [job_id] = await store(db, "failed", 1, task=name, queue=name, error=name)
    await jobs.admin.schedule(name, 60, jobs.remote(name, queue=name).prepare())
    await enqueue_batch([jobs.remote(name).prepare(text="x" * 500)])
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    await page.set_viewport_size({"width": width, "height": 800})
    for route in [*PAGES, f"jobs/{job_id}"]:
        await page.goto(route)
        misfits = await page.locator("nav a, main :is(h1, th, td, button, input)").evaluate_all(
            """parts => parts.filter(part => {
                const box = part.getBoundingClientRect()
                return box.right > innerWidth || box.height > 300
            }).map(part => part.textContent)"""
        )
        assert misfits == [], route
    assert all(url.startswith(site) for url in requested)


async def test_a_form_on_another_site_cannot_act_even_with_the_token(page, site, jobs):
    await page.goto("")
    [cookie] = await page.context.cookies()
    form = f"""<form method="post" action="{site}queues/pause"><input name="queue" value="mail">
               <button name="token" value="{cookie["value"]}">Send</button></form>"""
    async with hosted(HTMLResponse(form), lifespan="off") as other_site:
        await page.goto(other_site)
        await page.get_by_role("button").click()
        await expect(page.get_by_role("alert")).to_contain_text("came from another site")
    assert await jobs.admin.stats() == []
