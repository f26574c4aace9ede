"""Brings the semaphores in line with this code's limits and rates, once after a start."""

from aioqueue._runtime.process import Process
from aioqueue._store import dispatching

_BATCH_SIZE = 1000


async def apply_terms(process: Process) -> None:
    """A worker checks each job that it claims, but a key that is full sends it none to check."""
    terms = {
        task.name: {gate.scope: gate.terms for gate in task.gates}
        for task in process.declarations.tasks.values()
    }
    after: str | None = ""
    while after is not None:
        after = await dispatching.apply_terms(process.client.database, terms, after, _BATCH_SIZE)
    process.client.signals.deliver(("queues", "dispatcher"))
