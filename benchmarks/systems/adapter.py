"""What the actor needs from a Python job queue."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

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


class Adapter(ABC):
    """A job is its number, which the worker passes to the handler.

    Nothing is closed: the process is killed once its work has been checked.
    """

    def __init__(self, setup: Setup, handler: Handler) -> None:
        self.setup = setup
        self.handler = handler

    @abstractmethod
    async def connect(self, install: bool) -> None:
        """Gets ready to enqueue and, if asked to, installs the schema."""

    @abstractmethod
    async def enqueue(self, number: int) -> None: ...

    @abstractmethod
    async def enqueue_many(self, numbers: range) -> None: ...

    @abstractmethod
    async def work(self) -> None:
        """Runs a worker on this loop. It may return once the worker has started."""
