"""A step that cannot finish in time is not repeated at the same size for ever."""

import asyncio
import os

import pytest

from aioqueue import AioQueue, Limit, Worker, enqueue_many
from tests.support.waiting import until


async def time_out_above(db, rows, event, table):
    """Makes any statement hang that touches more than that many rows."""
    await db.execute(f"""
        CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            PERFORM pg_sleep(2) WHERE (SELECT count(*) FROM touched) > {rows};
            IF FOUND THEN RAISE query_canceled; END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER hang AFTER {event} ON aioqueue.{table}
        REFERENCING {"NEW" if event == "INSERT" else "OLD"} TABLE AS touched
        FOR EACH STATEMENT EXECUTE FUNCTION hang()""")


@pytest.mark.parametrize(
    ("step", "options", "event", "table"),
    [
        ("moving due jobs", {"delay": 0.2}, "DELETE", "scheduled_executions"),
        ("admitting", {"limit": Limit(2000)}, "INSERT", "slots"),
        ("clearing", {}, "DELETE", "jobs"),
    ],
)
async def test_a_step_shrinks_until_it_fits(dsn, db, step, options, event, table):
    jobs = AioQueue(dsn, database_timeout=1.5, keep_finished=0.1)

    @jobs.task(limit=options.get("limit"))
    async def work() -> None: ...

    async with jobs.running(roles=["worker"]) if step == "clearing" else jobs:
        await enqueue_many(work.using(delay=options.get("delay")).prepare() for _ in range(600))
        if step == "clearing":
            await until(lambda: db.fetchval(_ALL_HAVE_FINISHED))
    await time_out_above(db, 300, event, table)
    async with jobs.running():
        await until(lambda: db.fetchval("SELECT count(*) = 0 FROM aioqueue.jobs"))


_ALL_HAVE_FINISHED = "SELECT bool_and(state = 'finished') FROM aioqueue.job_states"


async def test_a_claim_takes_few_large_jobs_and_further_claims_fill_the_slots(dsn, db):
    jobs = AioQueue(dsn, workers=[Worker(concurrency=20)], shutdown_timeout=0)
    started = []

    @jobs.task
    async def hold(text: str) -> None:
        started.append(len(text))
        await asyncio.Event().wait()

    async with jobs.running():
        await enqueue_many(hold.prepare("x" * 3_000_000) for _ in range(12))
        await until(lambda: len(started) == 12)
        claims = "SELECT count(DISTINCT claim) FROM aioqueue.claimed_executions"
        assert await db.fetchval(claims) >= 6


async def test_large_jobs_start_over_a_link_too_slow_for_a_full_claim(server, dsn):
    """The link carries 2 MB a second, and a statement has two seconds."""

    async def pass_on(reader, writer):
        try:
            while data := await reader.read(2**16):
                await asyncio.sleep(len(data) / 2e6)
                writer.write(data)
                await writer.drain()
        except OSError:
            pass
        finally:
            writer.close()

    async def relay(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(pass_on(from_client, to_server), pass_on(from_server, to_client))

    async def measure(text: str) -> int:
        return len(text)

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as link:
        port, name = link.sockets[0].getsockname()[1], dsn.rpartition("/")[2]
        far = AioQueue(
            f"postgresql://postgres@127.0.0.1:{port}/{name}?sslmode=disable", database_timeout=2
        )
        near = AioQueue(dsn)
        task, _ = (app.task(measure, name="measure") for app in (near, far))
        async with near:
            enqueued = await enqueue_many(task.prepare(os.urandom(500_000).hex()) for _ in range(9))
            async with far.running():
                for job in enqueued:
                    assert await job.result(60) == 1_000_000
                    assert (await job.info()).attempts == 1
