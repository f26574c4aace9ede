"""Steps that call a function, keep a place, or make writes happen once."""

import asyncio
import threading
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from uuid import UUID, uuid4

import pytest
from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from aioqueue import AioQueue, JobStateError, Retry, Snooze, current_job, enqueue, events, step
from aioqueue._runtime.steps import journal
from tests.support.waiting import reaches, until

AGAIN = Retry(attempts=3, wait=0)


@dataclass
class Charge:
    id: UUID
    amount: Decimal


async def count(db, table):
    return await db.fetchval(f"SELECT count(*) FROM aioqueue.{table}")


async def error_of(job):
    [error] = (await reaches(job, "failed")).errors
    return f"{error.type}: {error.message}"


async def test_a_saved_step_gives_its_typed_answer_through_retries_and_a_manual_one(jobs):
    calls, seen, saved = Counter(), [], []
    jobs.on(events.StepSaved)(saved.append)

    async def charge(amount: Decimal) -> Charge:
        calls["charge"] += 1
        return Charge(uuid4(), amount)

    def report() -> str:
        calls[threading.current_thread().name.split("_")[0]] += 1
        return "x" * 100_000

    @jobs.task(retry=AGAIN)
    async def pay() -> int:
        seen.append(await step.run("charge", charge, Decimal("9.95")))
        length = len(await step.run("report", report))
        if len(seen) < 4:
            raise ConnectionError
        return length

    async with jobs.running():
        job = await enqueue(pay)
        await reaches(job, "failed")
        await jobs.admin.retry(job.id)
        assert await job.result(30) == 100_000
        assert [each.name for each in (await job.info()).steps] == ["charge", "report"]
    assert calls == {"charge": 1, "aioqueue-step": 1}
    assert seen == [Charge(seen[0].id, Decimal("9.95"))] * 4
    assert [(each.name, each.kind) for each in saved] == [("charge", "run"), ("report", "run")]


async def test_any_kind_of_callable_is_a_step(jobs):
    async def now() -> "datetime":
        return datetime(2030, 1, 1, tzinfo=UTC)

    class Gateway:
        def __call__(self, amount: int) -> Decimal:
            return Decimal(amount)

    @jobs.task
    async def double(number: int) -> tuple[int, int]:
        return number, number

    @jobs.task
    async def flow() -> str:
        values = [
            await step.run("partial", partial(now)),
            await step.run("object", Gateway(), 3),
            await step.run("task", double, 4),
            await step.run("lambda", lambda: asyncio.sleep(0, {"a": [1]})),
            await step.run("builtin", len, "abc"),
        ]
        await step.sleep("again", 0.01)
        return " ".join(type(value).__name__ for value in values)

    async with jobs.running():
        assert await (await enqueue(flow)).result(30) == "datetime Decimal tuple dict int"


async def test_a_result_keeps_its_own_type_if_no_annotation_names_one(jobs):
    runs = []

    def same[T](value: T) -> T:
        return value

    def annotated_since() -> UUID: ...

    @jobs.task
    async def flow() -> None:
        values = [
            await step.run("id", annotated_since if runs else uuid4),
            await step.run("time", datetime.now, UTC),
            await step.run("generic", same, (Charge(uuid4(), Decimal(1)), 2)),
            await step.run("lookalike", same, {"$type": "uuid:UUID", "value": 1}),
        ]
        runs.append(values)
        await step.sleep("again", 0.05)

    async with jobs.running():
        await (await enqueue(flow)).result(30)
    assert runs[0] == runs[1]
    assert [type(each) for each in runs[1]] == [UUID, datetime, tuple, dict]


@pytest.mark.parametrize("is_async", [True, False])
async def test_a_step_that_is_cancelled_too_late_does_not_run_again(jobs, is_async):
    loop, calls, has_fired = asyncio.get_running_loop(), [], threading.Event()

    async def on_loop(timeout) -> int:
        calls.append(1)
        if len(calls) == 1:
            timeout.reschedule(0)
            loop.call_soon(has_fired.set)
        return len(calls)

    def in_thread(timeout) -> int:
        answer = asyncio.run_coroutine_threadsafe(on_loop(timeout), loop).result()
        has_fired.wait()
        return answer

    @jobs.task
    async def flow() -> int:
        function = on_loop if is_async else in_thread
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as timeout:
                await step.run("charge", function, timeout)
        return await step.run("charge", function, timeout)

    async with jobs.running():
        assert await (await enqueue(flow)).result(30) == 1


async def test_an_error_is_not_saved_and_frees_the_name(jobs):
    answers = iter([ConnectionError(), "paid"])

    async def charge() -> str:
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    @jobs.task
    async def pay() -> str:
        try:
            return await step.run("charge", charge)
        except ConnectionError:
            return await step.run("charge", charge)

    async with jobs.running():
        assert await (await enqueue(pay)).result(30) == "paid"


async def test_steps_may_be_added_removed_and_reordered(jobs):
    ran, plans = [], iter(["abc", "dca"])

    async def note(name: str) -> str:
        ran.append(name)
        return name

    @jobs.task
    async def flow() -> list[str]:
        results = [await step.run(name, note, name) for name in next(plans)]
        if len(ran) == 3:
            raise Snooze(0)
        return results

    async with jobs.running():
        assert await (await enqueue(flow)).result(30) == ["d", "c", "a"]
    assert ran == ["a", "b", "c", "d"]


async def text_value() -> str:
    return "one"


async def number_value() -> int:
    return 1


async def used_twice(is_first_run):
    await step.run("a", text_value)
    await step.run("a", text_value)


async def changes_type(is_first_run):
    await step.run("a", text_value if is_first_run else number_value)


async def changes_kind(is_first_run):
    await (step.run("a", text_value) if is_first_run else step.sleep("a", 1))


async def loops(is_first_run):
    for number in range(21):
        await step.run(f"step {number}", number_value)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (used_twice, "'a' is used twice"),
        (changes_type, "its saved value does not fit its type"),
        (changes_kind, "is now of the kind sleep, but began as run"),
        (loops, "at most 20 steps"),
        (lambda _: step.run("a", lambda: [(1, 2)]), "Step 'a': its value"),
        (lambda _: step.run("a", lambda: "x" * 5_000_000), "past the limit of 4 MiB"),
        (lambda _: step.run("a", "charge"), "takes a function"),
        (lambda _: step.run("a", lambda: object()), "cannot be stored"),
        (lambda _: step.run("", text_value), "its name must be"),
        (lambda _: step.sleep("a", "1h"), "must be seconds or a timedelta"),
        (lambda _: step.sleep("a", datetime(2030, 1, 1)), "with a time zone"),
        (lambda _: step.wait("a", "approved", 1), "takes a signal"),
    ],
)
async def test_misuse_fails_the_job_at_once_even_if_it_is_caught(jobs, monkeypatch, body, message):
    monkeypatch.setattr(journal, "MOST_STEPS", 20)
    runs, refunds = [], []

    @jobs.task(retry=AGAIN)
    async def flow() -> None:
        runs.append(1)
        try:
            await body(len(runs) == 1)
        except Exception:
            await step.run("refund", refunds.append, 1)
        raise Snooze(0)

    async with jobs.running():
        error = await error_of(await enqueue(flow))
    assert error.startswith("StepError") and message in error
    assert not refunds


async def test_a_step_outside_a_job_says_so():
    with pytest.raises(JobStateError, match="outside a running job"):
        await step.run("a", text_value)


async def test_a_failed_branch_lets_its_sibling_be_saved(jobs):
    has_failed, ran = asyncio.Event(), []

    async def flaky() -> None:
        if not has_failed.is_set():
            raise ConnectionError

    async def slow() -> None:
        ran.append(1)
        await has_failed.wait()

    @jobs.task(retry=AGAIN)
    async def flow() -> None:
        try:
            await asyncio.gather(step.run("slow", slow), step.run("flaky", flaky))
        finally:
            has_failed.set()

    async with jobs.running():
        await (await enqueue(flow)).result(30)
    assert ran == [1]


async def test_a_pruned_process_saves_nothing(jobs, db):
    runs = []

    async def work() -> int:
        runs.append(1)
        if len(runs) == 1:
            await db.execute("DELETE FROM aioqueue.processes")
        return len(runs)

    @jobs.task(retry=AGAIN)
    async def flow() -> int:
        return await step.run("work", work)

    async with jobs.running():
        assert await (await enqueue(flow)).result(30) == 2


async def test_a_def_task_has_every_kind_of_step(jobs):
    ran, go = [], jobs.signal("go", int)

    @jobs.task
    def child(number: int) -> int:
        return number + 1

    @jobs.task
    def flow() -> list[int]:
        try:
            step.run_sync("note", ran.append, 1)
            step.sleep_sync("nap", 0.01)
            first = step.wait_sync("go", go, "key")
            second = step.call_sync("call", child.prepare(first))
            return step.gather_sync("gather", [child.prepare(second), child.prepare(0)])
        except Exception:
            return []

    async with jobs.running():
        job = await enqueue(flow)
        await asyncio.to_thread(go.send_sync, "key", 5)
        assert await job.result(30) == [7, 1]
    assert ran == [1]


async def test_a_cursor_hands_the_job_back_at_a_stop_and_keeps_its_type(jobs):
    seen, moment = [], datetime(2030, 1, 1, tzinfo=UTC)

    @jobs.task
    async def export() -> None:
        cursor = await step.cursor("rows", (moment, 0))
        for number in range(cursor.value[1], 5):
            seen.append(cursor.value)
            if number == 2:
                await until(lambda: current_job().stopping)
            await cursor.save((moment, number + 1))

    async with jobs.running():
        job = await enqueue(export)
        await until(lambda: len(seen) == 3)
    assert len(seen) == 3
    async with jobs.running():
        assert (await reaches(job, "finished")).attempts == 1
    assert seen == [(moment, number) for number in range(5)]


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "SERIALIZABLE"])
async def test_once_writes_exactly_once(jobs, db, dsn, isolation):
    await db.execute("CREATE TABLE credits (attempt integer)")
    url = dsn.replace("postgresql://", "postgresql+asyncpg://")
    engine = create_async_engine(url, isolation_level=isolation)

    @jobs.task(retry=AGAIN)
    async def credit() -> None:
        attempt = current_job().attempt
        async with AsyncSession(engine) as session, session.begin():
            if await step.once("credit", conn=session):
                await session.execute(text(f"INSERT INTO credits VALUES ({attempt})"))
            if attempt == 1:
                raise ConnectionError("before the commit")
        if attempt == 2:
            raise ConnectionError("after it")

    async with jobs.running():
        await (await enqueue(credit)).result(30)
    await engine.dispose()
    assert await db.fetchval("SELECT array_agg(attempt) FROM credits") == [2]


async def test_once_stalls_no_worker_and_needs_a_transaction(jobs, connect):
    is_open, may_commit = asyncio.Event(), asyncio.Event()

    @jobs.task
    async def credit(is_careful: bool) -> None:
        conn = await connect()
        if not is_careful:
            await step.once("credit", conn=conn)
        async with conn.transaction():
            await step.once("credit", conn=conn)
            is_open.set()
            await may_commit.wait()

    async with jobs.running():
        careful = await enqueue(credit, True)
        await is_open.wait()
        assert "must be in the transaction" in await error_of(await enqueue(credit, False))
        may_commit.set()
        await careful.result(30)


@pytest.mark.parametrize("way", ["keep_finished=0", "clear_finished", "DELETE"])
async def test_steps_go_with_their_job(dsn, db, way):
    jobs = AioQueue(dsn, keep_finished=0 if way == "keep_finished=0" else 5)
    has_ended = asyncio.Event()

    @jobs.task
    async def child() -> int:
        return 1

    @jobs.task
    async def flow() -> None:
        await step.run("a", text_value)
        await step.call("b", child.prepare())
        has_ended.set()

    async with jobs.running():
        job = await enqueue(flow)
        await has_ended.wait()
        if way != "keep_finished=0":
            await job.result(30)
            assert await count(db, "steps") == 2
        if way == "DELETE":
            await db.execute("DELETE FROM aioqueue.jobs")
        elif way == "clear_finished":
            await jobs.admin.clear_finished()

        async def is_clean():
            return not sum([await count(db, each) for each in ("steps", "children", "notices")])

        await until(is_clean)
