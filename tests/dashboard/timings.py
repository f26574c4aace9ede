"""Times every page on a large database: python -m tests.dashboard.timings [JOBS]"""

import asyncio
import statistics
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import asyncpg
import httpx

from aioqueue import AioQueue, JobState
from aioqueue.dashboard import dashboard
from tests.dashboard.support import CREDENTIALS, PAGES, hosted
from tests.support.server import running_server

EARLIER = f"{datetime.now(UTC) - timedelta(hours=10):%Y-%m-%dT%H:%M}"
ROUTES = [
    *PAGES,
    *("?span=24h", "?span=7d", "queues?page=20", "recurring?search=9999"),
    *(f"jobs?state={state}" for state in JobState),
    *(f"jobs?state={state}&queue=queue_7" for state in ("ready", "scheduled", "failed")),
    *(f"jobs?state={state}&task=none" for state in ("", "ready", "failed", "finished")),
    *(f"jobs?until={EARLIER}", f"jobs?since={EARLIER}&task=none"),
    *("jobs?where=4711", "jobs?where=order_id=4711&state=scheduled", "jobs?where=abc"),
    *(f"jobs?finished_since={EARLIER}&task=none", f"jobs?finished_until={EARLIER}"),
    *("tasks?span=7d", "tasks/show?name=app.task_7&span=7d", "queues/show?name=queue_7&span=7d"),
    *("jobs/5", "jobs/10", "jobs/39", "jobs/49994"),
]


async def fill(dsn, total):
    await AioQueue(dsn).migrate()
    db = await asyncpg.connect(dsn, server_settings={"timings.jobs": str(total)})
    await db.execute(Path(__file__).with_suffix(".sql").read_text())
    await db.execute("VACUUM ANALYZE")
    await db.close()


async def measure(dsn):
    async with (
        AioQueue(dsn) as jobs,
        hosted(dashboard(jobs, auth=CREDENTIALS)) as url,
        httpx.AsyncClient(base_url=url, auth=CREDENTIALS, timeout=60, trust_env=False) as client,
    ):
        print(f"{'ms':45} first median slowest")
        for route in ROUTES:
            responses = [(await client.get(f"/{route}")).raise_for_status() for _ in range(12)]
            first, *rest = [each.elapsed.total_seconds() * 1000 for each in responses]
            print(f"/{route:44} {first:5.0f} {statistics.median(rest):6.0f} {max(rest):7.0f}")


if __name__ == "__main__":
    with running_server(fsync="off", max_wal_size="4GB") as server:
        asyncio.run(fill(server.dsn(), int(sys.argv[1]) if sys.argv[1:] else 5_000_000))
        asyncio.run(measure(server.dsn()))
