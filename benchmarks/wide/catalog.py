"""The wide scenarios."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.comparison.drain import drain, drain_behind_snapshot
from benchmarks.comparison.enqueue import enqueue
from benchmarks.comparison.latency import latency
from benchmarks.isolation import isolated
from benchmarks.scenario import Run, Scenario
from benchmarks.systems.roster import AIOQUEUE, PGQUEUER, VERSIONS
from benchmarks.wide import admin, costs, cpu, features, lone, payloads, shapes, storms, web
from benchmarks.wide.delay import added_round_trip, over_slow_network
from benchmarks.wide.pgbouncer import through_pgbouncer
from benchmarks.wide.processes import shared_drain
from benchmarks.wide.start_up import cli_start_up
from benchmarks.wide.steady import steady

WITH_PGQUEUER = (*VERSIONS, PGQUEUER.name)


def hosted(
    name: str, title: str, run: Callable[..., Any], size: int, **parameters: object
) -> Scenario:
    """A scenario that runs aioqueue in its own process instead of commanding actors."""
    return Scenario(name, title, isolated(run, **parameters), size)


# What is repeated over a slow network and through PgBouncer.
BASICS: list[tuple[str, str, Run, int]] = [
    ("drain", "drain", drain, 50_000),
    ("enqueue-concurrent", "enqueue, 64 callers", partial(enqueue, callers=64), 30_000),
    ("enqueue-single", "enqueue, one caller", partial(enqueue, callers=1), 1000),
    ("latency", "enqueue to start, one process", partial(latency, embedded=True), 300),
    ("latency-across", "enqueue to start, across processes", partial(latency, embedded=False), 300),
]

SCENARIOS = [
    hosted("transactions", "SQLAlchemy, 16 sessions", web.transactions, 5000),
    Scenario("endpoint", "FastAPI endpoint, 16 clients", isolated(web.endpoint), 3000, "requests"),
    hosted("host-latency", "Request to a web app that runs a worker", web.host_latency, 200_000),
    hosted("payload-100b", "100 B arguments", payloads.text_payload, 100_000, length=100),
    hosted("payload-10kb", "10 kB arguments", payloads.text_payload, 10_000, length=10_000),
    hosted("payload-1mb", "1 MB arguments", payloads.text_payload, 300, length=1_000_000),
    hosted("payload-model", "A nested pydantic model", payloads.model_payload, 50_000),
    hosted(
        "waiting-100", "10-100 ms jobs, 100 at once", shapes.waiting_jobs, 10_000, concurrency=100
    ),
    hosted(
        "waiting-1000",
        "10-100 ms jobs, 1,000 at once",
        shapes.waiting_jobs,
        100_000,
        concurrency=1000,
    ),
    hosted("def-tasks", "def tasks", shapes.def_tasks, 30_000),
    hosted(
        "queues-all", "1,000 queues, 10 priorities, as *", shapes.many_queues, 100_000, served="*"
    ),
    hosted(
        "queues-prefix",
        "1,000 queues, 10 priorities, as prefix*",
        shapes.many_queues,
        100_000,
        served="tenant-*",
    ),
    hosted("due-at-once", "Scheduled jobs all due at once", shapes.due_at_once, 1_000_000),
    Scenario(
        "limited-snapshot",
        "1,000 keys at Limit(1), with an old snapshot open",
        partial(drain_behind_snapshot, keys=1000),
        100_000,
    ),
    hosted("failure-storm", "Every job fails", storms.failure_storm, 20_000),
    hosted("retry-storm", "Every job succeeds at its third attempt", storms.retry_storm, 10_000),
    hosted("unique", "Unique jobs", features.unique_jobs, 50_000),
    hosted(
        "rate-loose",
        "100 keys at 10,000/s each",
        features.rated_jobs,
        50_000,
        keys=100,
        per_second=10_000,
    ),
    hosted(
        "rate-tight", "One key at 5,000/s", features.rated_jobs, 30_000, keys=1, per_second=5000
    ),
    hosted("batches", "Batches of 1,000", features.batched_jobs, 100_000),
    hosted("results", "Results", features.stored_results, 100_000),
    hosted("admin", "Admin", admin.bulk_admin, 50_000),
    Scenario("cli", "Command line", isolated(cli_start_up), 5, "runs", shrinks=False),
    *(
        Scenario(
            f"processes-{count}",
            f"Drain, worker processes: {count}",
            partial(shared_drain, processes=count),
            200_000,
        )
        for count in (1, 2, 4, 16)
    ),
    Scenario(
        "delay-added",
        "Slow network, added to a round trip",
        added_round_trip,
        500,
        "queries",
        systems=(AIOQUEUE.name,),
    ),
    *(
        Scenario(
            f"delay-{name}",
            f"Slow network, {title}",
            partial(over_slow_network, run),
            size,
            smaller={"pgqueuer": min(size, 10_000)},
            systems=WITH_PGQUEUER,
        )
        for name, title, run, size in BASICS
    ),
    *(
        Scenario(f"pgbouncer-{name}", f"PgBouncer, {title}", partial(through_pgbouncer, run), size)
        for name, title, run, size in BASICS
    ),
    hosted("enqueue-lone", "A lone enqueue beside a one-row INSERT", lone.lone_enqueue, 2000),
    Scenario("costs", "Database work", costs.job_costs, 50_000),
    Scenario("costs-idle", "Database work", costs.idle_costs, 4, "seconds", shrinks=False),
    hosted("cpu-backlog", "Database CPU, 10-100 ms jobs enqueued one by one", cpu.backlog, 10_000),
    hosted("cpu-arriving", "Database CPU, 10-100 ms jobs, 500 a second", cpu.arriving, 5000),
]

STEADY = Scenario(
    "steady",
    "Steady load with retention",
    isolated(steady),
    1200,
    "seconds",
    rounds=1,
    time_limit=None,
)
