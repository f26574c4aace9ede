"""The register of processes."""

import os
import socket
from collections.abc import Sequence
from typing import Any

from aioqueue._core.settings import Settings
from aioqueue._store import sql
from aioqueue._store.connection.database import Database
from aioqueue._store.migration_script import latest_version
from aioqueue._tasks.declarations import Declarations

_GRACE = 0.25
"""Of `prune_after`. A process that is cut off for that long interrupts its limited jobs, and
others wait this much longer, for those to end."""


async def register(
    database: Database,
    settings: Settings,
    instance: str,
    roles: Sequence[str],
    declarations: Declarations,
) -> int:
    workers = settings.workers if "worker" in roles else ()
    grace = _GRACE if workers and declarations.limited_tasks() else 0
    process_id = await database.fetch_value(
        "register_process",
        settings.prune_after * (1 + grace),
        settings.stall_timeout,
        os.getpid(),
        sum(worker.concurrency for worker in workers),
        socket.gethostname(),
        instance,
        roles,
        [queue for worker in workers for queue in worker.queues],
        list(declarations.schedules) if "scheduler" in roles else [],
        latest_version(),
        settings.keep_finished,
        *_tasks_and_gates(roles, declarations),
    )
    return int(process_id)


async def declare(
    database: Database, process_id: int, roles: Sequence[str], declarations: Declarations
) -> None:
    """For tasks that were declared after the process had registered."""
    await database.fetch("declare_tasks", process_id, *_tasks_and_gates(roles, declarations))


def _tasks_and_gates(roles: Sequence[str], declarations: Declarations) -> tuple[object, ...]:
    terms = {
        gate.name: {"name": gate.name, "task": task.name, "size": gate.size, "period": gate.period}
        for task in declarations.tasks.values()
        for gate in task.gates
    }
    runnable = list(declarations.tasks) if "worker" in roles else []
    return runnable, list(declarations.remote_tasks), sql.json(list(terms.values()))


async def beat(
    database: Database,
    process_id: int,
    instance: str,
    stalled_for: float = 0,
    *,
    is_stopping: bool = False,
    overdue_jobs: Sequence[int] = (),
) -> bool:
    """Returns whether the process is still registered."""
    is_direct = database.connector.pooled is False
    state = stalled_for, is_direct, instance, is_stopping, sql.numbers(overdue_jobs)
    return bool(await database.fetch("beat_heart", process_id, *state))


async def prune(database: Database, process_id: int) -> tuple[list[Any], bool]:
    """Returns the pruned, and whether another is silent and may soon be."""
    rows = await database.fetch("prune_processes", process_id)
    pruned = [row for row in rows if row["is_pruned"]]
    return pruned, len(pruned) < len(rows)


async def stopped(database: Database) -> dict[int, list[int]]:
    """Those that were pruned during a graceful stop, each with its overdue jobs."""
    rows = await database.fetch("list_stopped_processes")
    return {process_id: sql.read_numbers(overdue) for process_id, overdue in rows}


async def refund_attempts(
    database: Database, job_ids: Sequence[int], message: str, handled_tasks: Sequence[str]
) -> set[int]:
    """Undoes the `ProcessPrunedError` with this message. Returns the jobs that were locked."""
    rows = await database.fetch("refund_attempts", sql.numbers(job_ids), message, handled_tasks)
    return {row[0] for row in rows}


async def with_instance(database: Database, instance: str) -> list[tuple[int, bool, list[int]]]:
    """Each one's id, whether it was stopping, and its overdue jobs."""
    rows = await database.fetch("find_instance", instance)
    return [(id_, is_stopping, sql.read_numbers(overdue)) for id_, is_stopping, overdue in rows]


async def deregister(database: Database, process_id: int) -> None:
    await database.fetch("deregister_process", process_id)
