"""The rows of the comparison."""

from functools import partial

from benchmarks.comparison.drain import drain, drain_behind_snapshot
from benchmarks.comparison.enqueue import enqueue, enqueue_many
from benchmarks.comparison.latency import latency
from benchmarks.comparison.memory import busy_memory, idle_memory
from benchmarks.comparison.orders import orders_flat_out, orders_paced
from benchmarks.comparison.stored import drain_among_stored, store_jobs
from benchmarks.isolation import isolated
from benchmarks.scenario import Scenario
from benchmarks.systems.roster import JOB_QUEUES

Compared = partial(Scenario, systems=JOB_QUEUES)
SLOW_DRAINS = {"pgqueuer": 100_000, "awa": 8000, "oban": 6000, "procrastinate": 1000}
PYTHON_ONLY = {"graphile": "is not for Python"}

SCENARIOS = [
    Compared(
        "drain",
        "Drain, 100 at once, finished jobs kept",
        drain,
        100_000,
        smaller=SLOW_DRAINS,
        skips={"graphile": "cannot keep finished jobs"},
    ),
    Compared(
        "drain-deleted",
        "Drain, 500 at once, finished jobs deleted",
        partial(drain, concurrency=500, keep_finished=False),
        200_000,
        smaller=SLOW_DRAINS,
        remark="pgqueuer, awa and oban cannot delete on success, so they still record each job. "
        "Graphile Worker also holds up to 5,000 jobs fetched ahead.",
    ),
    Compared(
        "enqueue-concurrent",
        "enqueue, 64 callers",
        partial(enqueue, callers=64),
        100_000,
        smaller={"pgqueuer": 4000, "oban": 4000}
        | dict.fromkeys(["awa", "procrastinate", "graphile"], 2000),
    ),
    Compared("enqueue-single", "enqueue, one caller", partial(enqueue, callers=1), 1500),
    Compared(
        "enqueue-many",
        "enqueue_many, 1,000 at a time",
        partial(enqueue_many, batch=1000),
        100_000,
        smaller={"pgqueuer": 50_000, "awa": 30_000, "oban": 5000, "procrastinate": 10_000},
    ),
    Compared(
        "latency",
        "Enqueue to start, one process",
        partial(latency, embedded=True),
        500,
    ),
    Compared(
        "latency-across",
        "Enqueue to start, across processes",
        partial(latency, embedded=False),
        500,
    ),
    Compared(
        "drain-limited",
        "Drain, 1,000 keys at Limit(1)",
        partial(drain, keys=1000),
        100_000,
        smaller={"pgqueuer": 3000, "procrastinate": 2000, "graphile": 30_000},
        skips={
            "awa": "has no limit per key",
            "oban": "has limits per key only in its paid edition",
        },
        remark="A key is an entrypoint in pgqueuer, a lock in procrastinate and a named queue in "
        "Graphile Worker, which deletes finished jobs and fetches 500 ahead. aioqueue admits each "
        "key's first job before the clock starts.",
        baseline="drain",
    ),
    Compared(
        "drain-snapshot",
        "Drain with an old snapshot open",
        drain_behind_snapshot,
        1_000_000,
        smaller=SLOW_DRAINS,
        remark="Dead rows pile up as a drain goes on, so fewer jobs flatter a system. "
        "Graphile Worker deletes finished jobs.",
        baseline="drain",
    ),
    Compared(
        "app",
        "A web app and its worker, 16 clients",
        orders_flat_out,
        4000,
        "requests",
        smaller={"awa": 800, "oban": 3000, "procrastinate": 1500},
        skips=PYTHON_ONLY,
        remark="A FastAPI endpoint writes a row and enqueues in one transaction. In another "
        "process, the job reads the row and waits 20 ms. A request is complete at its job's last "
        "line. Oban and procrastinate write with psycopg, and the others with asyncpg.",
    ),
    Compared(
        "app-paced",
        "A web app and its worker, 150 requests a second",
        partial(orders_paced, per_second=150),
        600,
        "requests",
        skips=PYTHON_ONLY,
        remark="As `app`, at a rate that every system keeps up with.",
    ),
    Compared("memory-idle", "Memory of an idle worker", idle_memory, 100, rounds=1, shrinks=False),
    Compared("memory-busy", "Memory with every job in flight", busy_memory, 10_000, rounds=1),
]

# Apart, since it takes minutes to set up.
AMONG_STORED = Scenario(
    "drain-stored",
    "Drain among stored jobs",
    drain_among_stored,
    100_000,
    seed=isolated(store_jobs),
    time_limit=900,
    remark="For each drained job, 50 finished, 10 scheduled and 4 blocked ones are stored. "
    "Their slots' holders are in a paused queue, which also makes each claim dearer.",
    baseline="drain",
)
