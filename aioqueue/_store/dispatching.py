"""Moves waiting jobs towards ready."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from aioqueue._core.settings import QueueRange
from aioqueue._store.connection.database import Database


class Step(NamedTuple):
    """The function `dispatch` describes these."""

    after_queue: str | None
    after_priority: int | None
    has_moved: bool
    seconds_to_next: float | None
    contested_keys: list[str] | None
    has_deleted_jobs: bool
    has_closing_batches: bool
    has_resumptions: bool | None
    has_cancellations: bool | None
    has_expiries: bool | None
    has_chunks: bool | None

    def follow_ups(self) -> list[Callable[[Database, int], Awaitable[bool]]]:
        """The steps that it calls for, in order. Each returns whether it moved anything."""
        steps = (
            (self.has_deleted_jobs, sweep_deleted_jobs),
            (self.has_closing_batches, close_batches),
            (self.has_cancellations, apply_cancellations),
            (self.has_expiries, expire_jobs),
            (self.has_resumptions, resume_jobs),
            (self.has_chunks, visit_chunks),
        )
        return [step for is_needed, step in steps if is_needed]


async def dispatch(
    database: Database,
    batch_size: int,
    after_queue: str | None = None,
    after_priority: int | None = None,
) -> Step:
    [row] = await database.fetch("dispatch_jobs", batch_size, after_queue, after_priority)
    return Step(**row)


async def displace_holders(database: Database, keys: Sequence[str], most: int) -> None:
    await database.fetch("displace_holders", keys, most)


async def sweep_deleted_jobs(database: Database, most: int) -> bool:
    return bool(await database.fetch_value("sweep_deleted_jobs", most))


async def close_batches(database: Database, most: int) -> bool:
    return bool(await database.fetch_value("close_batches", most))


async def resume_jobs(database: Database, most: int) -> bool:
    return bool(await database.fetch_value("resume_jobs", most))


async def apply_cancellations(database: Database, most: int) -> bool:
    return bool(await database.fetch_value("apply_cancellations", most))


async def expire_jobs(database: Database, most: int) -> bool:
    return bool(await database.fetch_value("expire_jobs", most))


async def visit_chunks(
    database: Database, most: int, hurried_tasks: Sequence[str] | None = None
) -> bool:
    return bool(await database.fetch_value("visit_chunks", most, hurried_tasks))


async def reconcile_gates(database: Database) -> bool:
    return bool(await database.fetch_value("reconcile_gates"))


async def work_remains(
    database: Database,
    process_id: int,
    queues: Sequence[QueueRange],
    tasks: Sequence[str],
    *,
    dispatches: bool,
    is_patient: bool,
) -> bool:
    firsts, lasts = zip(*queues, strict=True)
    duties = dispatches, dispatches and is_patient
    return bool(await database.fetch_value("find_work", process_id, firsts, lasts, tasks, *duties))
