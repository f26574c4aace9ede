"""Tells whether all the branches of a job are waiting.

asyncio has no public way to ask what a task awaits. Whatever is not recognized here counts as busy,
which only delays a suspension.
"""

import asyncio
import inspect
from collections.abc import Collection, Iterator
from types import FrameType
from typing import Any


def is_idle(future: asyncio.Future[Any], idle: Collection[object]) -> bool:
    """Whether it can only go on once one of the `idle` futures is done."""
    if future in idle:
        return True
    if future.done():
        return False
    if not isinstance(future, asyncio.Task):
        return _are_idle(getattr(future, "_children", ()), idle)  # of a gather

    frames = list(_frames(future))
    groups = [
        value for frame in frames for value in frame.f_locals.values() if _is_task_group(value)
    ]
    grouped = {task for group in groups for task in getattr(group, "_tasks", ())}
    if grouped and not _are_idle(grouped, idle):
        return False
    awaited = getattr(future, "_fut_waiter", None)
    if awaited is None or awaited.done():
        return False
    innermost = frames[-1].f_locals if frames else {}
    if _is_task_group(innermost.get("self")):
        return bool(grouped)
    if frames and frames[-1].f_globals is vars(asyncio.tasks) and "fs" in innermost:  # asyncio.wait
        return _are_idle(innermost["fs"], idle)
    return is_idle(awaited, idle)


def _are_idle(futures: Collection[asyncio.Future[Any]], idle: Collection[object]) -> bool:
    pending = [future for future in futures if not future.done()]
    return bool(pending) and all(is_idle(future, idle) for future in pending)


def _is_task_group(value: object) -> bool:
    """asyncio's or anyio's."""
    return type(value).__name__ == "TaskGroup"


def _frames(task: asyncio.Task[Any]) -> Iterator[FrameType]:
    coroutine: Any = task.get_coro()
    while inspect.iscoroutine(coroutine) and coroutine.cr_frame:
        yield coroutine.cr_frame
        coroutine = coroutine.cr_await
