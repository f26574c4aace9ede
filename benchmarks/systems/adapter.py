"""What the actor needs from a Python job queue."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, ClassVar

Handler = Callable[[int], Awaitable[None]]


@dataclass(frozen=True)
class Setup:
    dsn: str
    concurrency: int = 100
    """Jobs at once, or callers at once for a process that only enqueues."""
    keep_finished: bool = True
    keys: int = 0
    """If set, job N has the key N % keys, and jobs that share a key run one at a time."""
    hold: bool = False
    """Whether jobs stay in flight for good."""
    reads_order: bool = False
    """Whether a job reads the order that has its number, and then waits as if for an API."""


class Adapter(ABC):
    """A job is its number, which the worker passes to the handler.

    Nothing is closed: the process is killed once its work has been checked.
    """

    driver: ClassVar[str]
    """asyncpg or psycopg: whose connections `enqueue_on` takes."""

    def __init__(self, setup: Setup, handler: Handler) -> None:
        self.setup = setup
        self.handler = handler

    @abstractmethod
    async def connect(self, install: bool) -> None:
        """Gets ready to enqueue and, if asked to, installs the schema."""

    @abstractmethod
    async def enqueue(self, number: int) -> None: ...

    @abstractmethod
    async def enqueue_on(self, connection: Any, number: int) -> None:
        """In the caller's open transaction."""

    @abstractmethod
    async def enqueue_many(self, numbers: range) -> None: ...

    @abstractmethod
    async def work(self) -> None:
        """Runs a worker on this loop. It may return once the worker has started."""
