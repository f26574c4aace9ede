"""Finding jobs by their arguments, by parts of names, and by when they ended or are due."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest

from aioqueue import ConfigError, enqueue, enqueue_many
from aioqueue._store import searching
from tests.support.waiting import reaches


@pytest.fixture
async def admin(jobs):
    async with jobs:
        yield jobs.admin


async def found(admin, **filter):
    return [job.id for job in await admin.list(**filter)]


async def test_where_compares_whole_values_of_arguments_and_context(jobs, admin, db):
    work = jobs.remote("work")
    plain, longer, as_text, nested, with_nul, in_context = await enqueue_many(
        [
            work.prepare(order_id=4711, paid=True, coupon=None),
            work.prepare(order_id=47110, other=4711.0),
            work.prepare(order_id="4711"),
            work.prepare(order={"id": 4711, "lines": [1, 2]}),
            work.prepare(note="\0", order_id=4711),
            work.prepare(),
        ]
    )
    await db.execute(
        """UPDATE aioqueue.jobs SET metadata = '{"context": {"order_id": 4711, "a.b": "c"}}'
           WHERE id = $1""",
        in_context.id,
    )
    for where, expected in [
        ({"order_id": 4711}, [in_context, with_nul, as_text, plain]),
        ({"order_id": 4711, "paid": True}, [plain]),
        ({"coupon": None}, [plain]),
        ({"other": 4711}, [longer]),
        ({"order.id": 4711}, [nested]),
        ({"order.lines": (1, 2)}, [nested]),
        ({"a.b": "c"}, [in_context]),
        ({"note": "\0"}, [with_nul]),
        ({"*": 4711}, [in_context, with_nul, nested, as_text, longer, plain]),
        ({"order_id": 471}, []),
    ]:
        assert await found(admin, where=where) == [job.id for job in expected], where
    assert await admin.cancel(where={"order_id": 47110}) == 1
    assert await admin.count(state="cancelled", where={"order_id": 47110}) == 1


async def test_where_takes_any_text_and_the_types_that_tasks_take(jobs, admin, db):
    @jobs.task
    async def work(text: str = "", key: uuid.UUID | None = None, at: datetime | None = None): ...

    for text in ["", 'a"b\\c/d\n', "Zoë 🎉", "(.*[$1", "%_", "\\u0000", "é" * 5000]:
        job = await enqueue(work, text)
        assert await found(admin, where={"text": text}) == [job.id], text
    assert await found(admin, where={"text": "ZOË 🎉"}) == []
    assert len(await found(admin, where={"text": "ZOË 🎉"}, exact=False)) == 1

    values = {"key": uuid.uuid4(), "at": datetime.now(UTC)}
    job = await enqueue(work, **values)
    assert await found(admin, where=values) == [job.id]
    await db.execute(r"""UPDATE aioqueue.jobs SET arguments = '{"text" : "\u00e9\/" }'""")
    assert await admin.count(where={"text": "é/"}) == await admin.count()


@pytest.mark.parametrize("filter", [{"where": {}}, {"exact": False}, {"where": "a=1"}])
async def test_a_filter_that_narrows_nothing_changes_nothing(jobs, admin, filter):
    await enqueue(jobs.remote("work"))
    with pytest.raises(ConfigError):
        await admin.cancel(**filter)


async def test_large_arguments_are_read_a_few_at_a_time(jobs, admin, monkeypatch):
    monkeypatch.setattr(searching, "_MOST_BYTES", 5000)
    calls = [jobs.remote("work").prepare(odd=n % 2, text="x" * 2000) for n in range(30)]
    ids = [job.id for job in await enqueue_many(calls)]
    assert await found(admin, where={"odd": 1}) == ids[::-2]
    matches = await admin.survey.search(where={"odd": 1})
    assert (matches.ids, matches.before) == (ids[:-7:-2], ids[-6])


async def test_parts_of_names_match_only_when_asked_for(jobs, admin):
    whole = await enqueue(jobs.remote("mail", queue="Über.1"))
    longer = await enqueue(jobs.remote("shop.Mail_all", queue="über-1"))
    assert await found(admin, task="MAIL", queue="ÜBER", exact=False) == [longer.id, whole.id]
    assert await found(admin, state="ready", queue="r.1", exact=False) == [whole.id]
    assert await admin.cancel(task="mail") == 1


async def test_the_time_of_ending(jobs, admin):
    @jobs.task
    async def work(divisor: int | None = None) -> float | None:
        return None if divisor is None else 1 / divisor

    waiting = await enqueue(work.using(delay=3600))
    async with jobs.running():
        await reaches(early := await enqueue(work), "finished")
        middle = await admin.survey.now()
        late = [await enqueue(work, divisor) for divisor in (None, 1, 0)]
        for job, state in zip(late, ["finished", "finished", "failed"], strict=True):
            await reaches(job, state)
    assert await found(admin, finished_until=middle) == [early.id]
    assert await found(admin, finished_since=middle, state="scheduled") == []
    await waiting.cancel()
    assert await found(admin, finished_since=middle) == [job.id for job in [*late[::-1], waiting]]
    assert await admin.retry(finished_until=middle) == 0
    with pytest.raises(ConfigError, match="later than"):
        await admin.count(finished_since=middle, finished_until=middle - timedelta(1))


async def test_scheduled_jobs_can_come_next_due_first(jobs, admin):
    start = datetime.now(UTC) + timedelta(hours=1)
    hours = [3, 1, 2, 1, 5, 1, 4]
    calls = [jobs.remote("work").using(at=start + timedelta(hours=n)).prepare() for n in hours]
    ids = [job.id for job in await enqueue_many(calls)]
    listed, before = [], None
    for _ in range(4):
        matches = await admin.survey.search(
            state="scheduled", next_due_first=True, limit=2, before=before
        )
        listed, before = listed + matches.ids, matches.before
    assert (listed, before) == (
        [job_id for _, job_id in sorted(zip(hours, ids, strict=True))],
        None,
    )
