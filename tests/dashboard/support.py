"""Serving the dashboard, reading its pages, and filling its tables."""

import asyncio
import html
import re
import socket
from contextlib import asynccontextmanager, nullcontext

import uvicorn

from tests.support.waiting import until

CREDENTIALS = ("operator", "pässword:1")
REFRESH_MS = 5000
PAGES = ["", "queues", "jobs", "failures", "processes", "recurring", "batches"]
PAGES += ["tasks", "limits", "fairness", "tasks/show?name=work", "queues/show?name=default"]


class Host(uvicorn.Server):
    def capture_signals(self):
        return nullcontext()


@asynccontextmanager
async def hosted(app, **options):
    """Yields the URL of a real uvicorn on this loop."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        server = Host(uvicorn.Config(app, log_config=None, **options))
        serving = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving


def text_of(response):
    """What a person reads on the page."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


async def read(client, path, **query):
    response = await client.get(path, params=query or None)
    assert response.status_code == 200, text_of(response)
    return text_of(response)


def listed_ids(response):
    return [int(each) for each in re.findall(r'href="[./]*jobs/(\d+)"', response.text)]


def next_page(response):
    link = re.search(r'rel="next" href="([^"]*)"', response.text)
    return link and response.url.join(html.unescape(link[1]))


def forms_of(response):
    """The address and fields of each form that posts."""
    pattern = r'<form[^>]* method="post" action="([^"]*)"(.*?)</form>'
    for action, body in re.findall(pattern, response.text, re.DOTALL):
        fields = re.findall(r'name="(\w+)" value="([^"]*)"', body)
        yield response.url.join(action), {name: html.unescape(value) for name, value in fields}


def form_for(response, ending):
    return next(form for form in forms_of(response) if form[0].path.endswith(ending))


async def press(client, response, ending):
    """Submits the page's first form whose address ends so."""
    url, fields = form_for(response, ending)
    return await client.post(url, data=fields)


async def store(db, state, count, *, task="work", queue="default", error="ValueError", age=0):
    """Writes jobs straight into a state, each with a row of its own. Returns their ids."""
    ids = await db.fetchval(
        """
        WITH stored AS (
            INSERT INTO aioqueue.jobs (
                priority, task, queue, arguments, enqueued_at, gate, gate_key, errors)
            SELECT 0, $2, $3, '{}', now() - make_interval(secs => $5), $7, $7, CASE WHEN $6 THEN
                jsonb_build_array(jsonb_build_object(
                    'type', $4::text, 'message', 'no ' || n, 'traceback', '', 'attempt', 1,
                    'at', now())) END
            FROM generate_series(1, $1) AS n RETURNING id)
        SELECT array_agg(id ORDER BY id) FROM stored
        """,
        *(count, task, queue, error, age, state == "failed", "key" if state == "blocked" else None),
    )
    columns = {
        "ready": "id, enqueued_at, '-Infinity', 0, 2, queue, task",
        "scheduled": "now() + interval '1 day', queue, 0",
        "blocked": "0, 0, 0, 2, 0, false, true, gate_key, queue, task",
        "failed": "now(), now(), task, queue, errors #>> '{0,type}', errors #>> '{0,message}'",
        "finished": "now(), now(), 'finished'",
    }[state]
    await db.execute(
        f"INSERT INTO aioqueue.{state}_executions SELECT id, {columns} FROM aioqueue.jobs "
        f"WHERE id BETWEEN {ids[0]} AND {ids[-1]}"
    )
    if state == "blocked":
        await db.execute("""
            INSERT INTO aioqueue.semaphores (key, gate, taken) VALUES ('key', 'key', 1)
            ON CONFLICT DO NOTHING;
            INSERT INTO aioqueue.slots VALUES (999999, 0, 'key') ON CONFLICT DO NOTHING""")
    return ids
