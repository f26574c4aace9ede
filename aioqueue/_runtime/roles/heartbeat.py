"""Keeps this process registered, and prunes those that have died."""

from aioqueue._core.logs import log
from aioqueue._runtime.process import Process
from aioqueue._runtime.role import Role
from aioqueue._store import processes

_HASTE = 4
"""How much more often another's silence is counted, since an outage loses what has not been."""


class Heartbeat(Role):
    name = "heartbeat"

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        process.on_leave.append(self.wake)

    async def poll(self) -> float:
        process = self.process
        if not process.id:
            await self.register()
        if not await process.beat(self.database):
            process.leave()
            return 0
        process.regain_database()
        await process.client.activity.record_if_due()
        pruned, is_another_silent = await processes.prune(self.database, process.id)
        for dead in pruned:
            log.warning(
                "pruned a dead process",
                process_id=dead["id"],
                host=dead["hostname"],
                pid=dead["pid"],
            )
            process.client.notifier.send(("recovery",))
        return self.settings.heartbeat_interval / (_HASTE if is_another_silent else 1)

    async def register(self) -> None:
        process = self.process
        await process.client.check()
        version = process.declarations.version
        process_id = await processes.register(
            self.database, self.settings, process.instance, process.roles, process.declarations
        )
        process.declared_version = version
        process.join(process_id)

    async def _wait_for_turn(self) -> None:
        """The other roles wait for this one to register."""
