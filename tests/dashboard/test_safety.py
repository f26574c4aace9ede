import pytest
from starlette.responses import RedirectResponse

from aioqueue import AioQueue, ConfigError, Limit, Rate, current_job, enqueue
from aioqueue.dashboard import dashboard
from tests.dashboard.support import (
    CREDENTIALS,
    PAGES,
    form_for,
    forms_of,
    hosted,
    read,
    store,
    text_of,
)
from tests.support.waiting import reaches

ACTIONS = ["jobs/1/retry", "jobs/all/discard", "queues/pause", "queues/resume", "recurring/run"]


@pytest.mark.parametrize(
    "auth", [None, True, "ab", ("user",), ("user", ""), ("user", None), ("a:b", "hunter2")]
)
def test_mounting_needs_real_auth(auth):
    with pytest.raises(ConfigError, match="auth must be") as error:
        dashboard(AioQueue(), auth=auth)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("auth", [None, ("operator", "wrong"), ("other", CREDENTIALS[1])])
async def test_everything_asks_for_the_password(site, stranger, auth):
    for route in [*PAGES, *ACTIONS, "jobs/1", "static/live.js", "nowhere"]:
        for method in ("GET", "POST"):
            response = await stranger.request(method, site + route, auth=auth)
            assert response.status_code == 401
            assert response.headers["www-authenticate"].startswith("Basic")


async def test_an_auth_function_lets_in_only_by_saying_true(jobs, stranger):
    verdicts = {"yes": True, "no": False, "none": None, "odd": "denied"}

    async def auth(request):
        return verdicts.get(request.headers["x-verdict"], RedirectResponse("/login"))

    async with jobs, hosted(dashboard(jobs, auth=auth)) as url:
        for verdict, status in {"yes": 200, "no": 403, "none": 403, "?": 307, "odd": 500}.items():
            headers = {"x-verdict": verdict}
            response = await stranger.get(url, headers=headers, follow_redirects=False)
            assert response.status_code == status


@pytest.mark.parametrize(
    ("headers", "changes"),
    [
        ({}, {"token": ""}),
        ({}, {"token": "0" * 64}),
        ({"cookie": "aioqueue_csrf="}, {"token": ""}),
        ({"sec-fetch-site": "cross-site"}, {}),
        ({"sec-fetch-site": "same-site"}, {}),
        ({"origin": "http://other.example"}, {}),
        ({"origin": "null"}, {}),
    ],
)
async def test_a_post_from_elsewhere_is_refused(client, jobs, db, headers, changes):
    [job_id] = await store(db, "failed", 1)
    url, fields = form_for(await client.get(f"jobs/{job_id}"), "/discard")
    refused = await client.post(url, data={**fields, **changes}, headers=headers)
    assert refused.status_code == 403
    assert (await jobs.job(job_id).info()).state == "failed"


async def test_a_post_through_a_proxy_that_changes_the_host_is_taken(client, jobs, db):
    [job_id] = await store(db, "failed", 1)
    url, fields = form_for(await client.get(f"jobs/{job_id}"), "/discard")
    headers = {"origin": "http://shop.example:8080", "x-forwarded-host": "shop.example:8080"}
    await client.post(url, data=fields, headers=headers)
    assert (await jobs.job(job_id).info()).state == "discarded"


async def test_every_action_needs_a_post_with_a_token(client):
    for route in ACTIONS:
        assert (await client.get(route)).status_code == 405
        assert (await client.post(route)).status_code == 403


async def test_read_only_shows_no_buttons_and_refuses_posts(client, jobs, db):
    [job_id] = await store(db, "failed", 1)
    await jobs.admin.schedule("tick", 60, jobs.remote("work").prepare())
    for route in [*PAGES, "jobs?state=failed", f"jobs/{job_id}"]:
        page = await client.get(f"../viewer/{route}")
        assert "Read-only" in text_of(page)
        assert not any(forms_of(page))
    _, fields = form_for(await client.get("failures"), "/retry")
    for route in ACTIONS:
        refused = await client.post(f"../viewer/{route}", data=fields)
        assert (refused.status_code, "read-only" in text_of(refused)) == (403, True)


@pytest.mark.parametrize("back", ["//other.example", "http://other.example", "\\\\x", "a\r\nb: c"])
async def test_an_action_returns_to_this_site(client, db, back):
    await store(db, "ready", 1)
    url, fields = form_for(await client.get("queues"), "/pause")
    response = await client.post(url, data={**fields, "back": back}, follow_redirects=False)
    assert response.next_request.url.netloc == url.netloc
    assert "b" not in response.headers


async def test_every_response_has_a_strict_policy(site, client, stranger):
    responses = [await client.get(route) for route in ("", "nowhere", "static/live.js")]
    for response in [*responses, await stranger.get(site)]:
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


async def test_what_users_wrote_stays_text(client, jobs):
    markup = "\"'><i>{{ 7 }}&amp;"

    @jobs.task(name=markup, queue=markup)
    async def fail(note: str):
        raise type(markup, (Exception,), {})(note)

    async with jobs.running():
        await jobs.admin.schedule(markup, 3600, fail.prepare(""))
        job = await enqueue(fail, markup + "\x00\u202e")
        await reaches(job, "failed")
    for route in ["", "queues", "jobs", "failures", "recurring", f"jobs/{job.id}"]:
        page = await client.get(route, params={"search": markup, "queue": markup, markup: markup})
        assert markup in text_of(page)
        assert not any(raw in page.text for raw in ("<i>", "\x00", "\u202e"))


async def test_secrets_are_masked_wherever_arguments_show(client, jobs):
    @jobs.task(limit=Limit(1, key="{api_key}"))
    async def call(api_key: str, options: dict) -> dict:
        return {"session": {"refreshToken": "hunter2"}}

    options = {"steps": [{"X-Auth": "hunter2", "colour": "teal"}]}
    job = await enqueue(call, "hunter2", options)
    assert "The limit" in await read(client, f"jobs/{job.id}")
    pages = [await client.get("jobs"), await client.get(f"jobs/{job.id}")]
    async with jobs.running():
        await reaches(job, "finished")
    pages.append(await client.get(f"jobs/{job.id}"))
    assert "refreshToken" in pages[-1].text
    for page in pages:
        assert "teal" in page.text and "hunter2" not in page.text


@pytest.mark.parametrize("padding", [0, 5000])
async def test_secrets_are_masked_in_errors_notes_and_keys(client, jobs, padding):
    @jobs.task(rate=Rate(1, per=3600, key="{url}"))
    async def call(url: str, stripe_key: str, text: str):
        await current_job().progress(1, note=f"trying {stripe_key}")
        raise ValueError(f"{'.' * 270} {url} refused {stripe_key}")

    arguments = "https://shop:hunter2@api.example/v1", "hunter3", "x" * padding
    async with jobs.running():
        failed = await enqueue(call, *arguments)
        await reaches(failed, "failed")
        throttled = await enqueue(call, *arguments)
    assert "@api.example/v1 allows 1 start" in await read(client, f"jobs/{throttled.id}")
    assert "refused ******" in await read(client, f"jobs/{failed.id}")
    for route in ("jobs", "failures", f"jobs/{failed.id}", f"jobs/{throttled.id}"):
        assert "hunt" not in (await client.get(f"../viewer/{route}")).text


@pytest.mark.parametrize(
    ("route", "status", "message"),
    [
        ("jobs?state=lost", 400, "state must be one of"),
        ("jobs?before=-1", 400, "before must be a whole number"),
        ("jobs?since=yesterday", 400, "since must be a time"),
        ("jobs?until=0001-01-01T00:00%2B09:00", 400, "until is out of range"),
        ("jobs?queue=a%00b", 400, "printable characters"),
        ("recurring?search=%00", 400, "printable characters"),
        ("recurring?after=%00", 400, "printable characters"),
        ("queues?page=²", 400, "page must be a whole number"),
        ("?span=1y", 400, "span must be one of"),
        ("jobs/" + "9" * 19, 400, "id must be a whole number"),
        ("jobs?id=%2312", 404, "There is no job 12"),
        ("static/%00", 404, "no such page"),
        ("nowhere", 404, "no such page"),
    ],
)
async def test_bad_input_gets_a_clear_page(client, route, status, message):
    response = await client.get(route)
    assert response.status_code == status
    assert message in text_of(response)
