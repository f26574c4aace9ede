"""Announces what has been done by hand."""

from collections.abc import Sequence

from aioqueue._client.backend import Backend
from aioqueue._core.logs import log
from aioqueue._core.manual import Actor
from aioqueue.events import ManualAction

_MOST_IDS_LOGGED = 20


def announce(
    backend: Backend,
    actor: Actor,
    action: str,
    job_ids: Sequence[int] = (),
    *,
    queue: str | None = None,
    schedule: str | None = None,
    signal: str | None = None,
) -> None:
    fields = {
        "actor": actor.name,
        "via": actor.via,
        "queue": queue,
        "schedule": schedule,
        "signal": signal,
        "jobs": len(job_ids),
        "job_ids": list(job_ids[:_MOST_IDS_LOGGED]),
    }
    log.info("manual action", action=action, **{name: v for name, v in fields.items() if v})
    backend.hooks.emit(
        ManualAction(action, actor.name, actor.via, tuple(job_ids), queue, schedule, signal)
    )
