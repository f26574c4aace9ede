"""What the roles of one process share."""

import asyncio
import math
import os
import time
import uuid
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from aioqueue._client.activity import Run
from aioqueue._client.client import Client
from aioqueue._core.logs import log
from aioqueue._runtime.steps.ledger import Ledger
from aioqueue._store import processes
from aioqueue._store.connection.database import Database
from aioqueue._tasks.declarations import Declarations

if TYPE_CHECKING:
    from aioqueue._runtime.children.pool import ChildPool


class Process:
    def __init__(
        self,
        client: Client,
        declarations: Declarations,
        roles: Sequence[str],
        instance: str | None,
        present: Callable[[Any], object],
    ) -> None:
        self.client = client
        self.declarations = declarations
        self.hooks = declarations.hooks
        self.roles = roles
        self.present = present
        """Makes what users see of an execution, as `current_job()`."""
        self.declared_version = -1
        """Of its declarations, as the database has them."""
        self.instance = instance or uuid.uuid4().hex
        self.id = 0
        """Its row in `processes`, or 0 while it has none."""
        self.registered = asyncio.Event()
        self.stopping = False
        self.state: Any = None
        self.jobs_started = 0
        self.job_quota = math.inf
        """Once it has started this many jobs, it claims no more."""
        self.last_beat_at = time.monotonic()
        """When the last heartbeat that arrived was sent."""
        self.is_cut_off = False
        """Whether others may be about to prune it, so that it must not claim."""
        self.overdue_jobs: set[int] = set()
        self.database_problem: str | None = None
        self.waiting_roles: set[object] = set()
        """Those whose last step met an outage. On a full disk, heartbeats may pass all along."""
        self.claims_doubted_at = -float("inf")
        self.on_leave: list[Callable[[], None]] = []
        self.last_void_serial = 0
        """Claims up to this one were made under an id that has been pruned."""
        self.serials_under_way: set[int] = set()
        """Those of the claims that have been asked for, and not answered yet."""
        self.children: ChildPool | None = None
        """For tasks with `process=True`, from their first job on."""
        self.ledger = Ledger(client, lambda: self.id)
        self._last_serial = 0

    def next_serial(self) -> int:
        self._last_serial += 1
        return self._last_serial

    def count_starts(self, runs: Sequence[Run]) -> None:
        self.jobs_started += len(runs)
        self.client.activity.count_starts(runs)

    def join(self, process_id: int) -> None:
        self.id = process_id
        self.registered.set()
        log.info("process started", process_id=process_id, pid=os.getpid(), roles=list(self.roles))

    async def beat(self, database: Database, stalled_for: float = 0) -> bool:
        """Returns whether it is still registered. Safe in any thread."""
        sent_at = time.monotonic()
        is_registered = await processes.beat(
            database,
            self.id,
            self.instance,
            stalled_for,
            # Or a job that blocks every stop would never use an attempt.
            is_stopping=self.stopping and stalled_for < self.client.settings.heartbeat_interval / 2,
            overdue_jobs=list(self.overdue_jobs),
        )
        if is_registered:
            self.last_beat_at = max(self.last_beat_at, sent_at)
        return is_registered

    def leave(self) -> None:
        """Gives up everything held under an id that others have pruned."""
        if self.id:
            log.warning("this process was pruned; stopping its jobs", process_id=self.id)
            self.id = 0
            self.last_void_serial = self._last_serial
            self.registered.clear()
            for callback in self.on_leave:
                callback()

    def doubt_claims(self) -> None:
        """For when an exchange's answer never came: it may have claimed jobs, or may yet."""
        self.claims_doubted_at = time.monotonic()
        self.client.notifier.deliver(("recovery",))

    def lose_database(self, error: Exception) -> None:
        if self.database_problem is None:
            log.warning("waiting for the database", reason=str(error))
            self.client.notifier.deliver(["heartbeat"])
        self.database_problem = str(error)

    def stop_waiting(self, role: object) -> None:
        self.waiting_roles.remove(role)
        if not self.waiting_roles:
            self.client.notifier.deliver(["heartbeat"])

    def regain_database(self) -> None:
        if self.database_problem is not None and not self.waiting_roles:
            self.database_problem = None
            log.info("the database is back")
