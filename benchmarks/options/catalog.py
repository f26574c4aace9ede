"""The scenarios of the options."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.isolation import isolated
from benchmarks.options import chunks, endings, overheads, watching
from benchmarks.scenario import Alone, Scenario
from benchmarks.wide import killable


def overhead(
    name: str, title: str, run: Callable[..., Any], size: int = 40_000, **parameters: object
) -> Scenario:
    return Alone(name, title, isolated(run, **parameters), size, baseline="no-options")


Chunked = partial(Alone, baseline="no-options", remark=f"`within` is {chunks.WITHIN} s.")

SCENARIOS = [
    Alone("no-options", "No options", isolated(overheads.plain), 40_000),
    overhead("context", "Two context variables", overheads.context, variables=2, length=32),
    overhead(
        "context-large",
        "Ten context variables of 200 B",
        overheads.context,
        15_000,
        variables=10,
        length=200,
    ),
    overhead("before-enqueue", "A before_enqueue hook", overheads.before_enqueue),
    overhead("depends", "One dependency, a generator", overheads.dependencies, depth=1),
    overhead("depends-nested", "Five nested dependencies", overheads.dependencies, depth=5),
    overhead("secret", "A secret of 40 B", overheads.secret, length=40),
    overhead("secret-large", "A secret of 10 kB", overheads.secret, 4000, length=10_000),
    overhead("expiry-unused", "An expiry that is not reached", overheads.unused_expiry),
    overhead("handler-unused", "A failure handler, not needed", overheads.unused_failure_handler),
    Alone(
        "handler-storm",
        "Every job fails, and its handler runs",
        isolated(endings.handled_failures),
        15_000,
        baseline="failure-storm",
    ),
    *(
        Alone(
            f"expired-{roles[-1]}",
            f"Every job has expired, {who}",
            isolated(endings.expired, roles=roles),
            40_000,
        )
        for who, roles in [
            ("with no worker", ["dispatcher"]),
            ("with a worker", ["dispatcher", "worker"]),
        ]
    ),
    *(
        Chunked(
            f"chunks-{size}",
            f"A backlog in chunks of {size:,}",
            isolated(chunks.backlog, size=size),
            jobs,
        )
        for size, jobs in [(10, 10_000), (100, 40_000), (1000, 40_000)]
    ),
    Chunked(
        "chunks-large",
        "A backlog of 10 kB texts in chunks of 100",
        isolated(chunks.backlog, size=100, length=10_000),
        5000,
    ),
    Chunked(
        "chunks-callers",
        "Chunks of 100, enqueued one by one by 64 callers",
        isolated(chunks.one_by_one, size=100),
        20_000,
    ),
    Chunked(
        "chunks-arriving",
        "Chunks of 50, arriving at 500 a second",
        isolated(chunks.arriving, size=50, per_second=500),
        1500,
    ),
    *(
        Alone(f"watch-{count}", f"{count:,} watched jobs", isolated(watching.watchers), count)
        for count in (20, 5000)
    ),
    Alone("killable-cpu", "process=True, CPU-bound jobs", isolated(killable.cpu_bound), 60),
    Alone("killable-no-op", "process=True, no-op jobs", isolated(killable.no_op), 20_000),
]
