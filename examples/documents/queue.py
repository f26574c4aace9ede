"""The queue. Tasks are declared on it at import, and it is given its settings later."""

from contextvars import ContextVar

from aioqueue import AioQueue, Worker
from examples.documents.settings import Settings

request_id = ContextVar[str]("request_id")

# The id of an upload's request follows it into each of its jobs, and into their log lines.
jobs = AioQueue(context=[request_id])


def configure_queue(settings: Settings) -> None:
    jobs.configure(
        dsn=settings.database_url,
        task_processes=settings.parsers,
        # A worker that claims only what its parsers can start leaves the rest to take turns.
        workers=[Worker("default"), Worker("parsing", concurrency=settings.parsers)],
    )
