"""What the scenarios need from a workflow engine."""

import asyncio
import time
from abc import ABC, abstractmethod
from importlib import import_module
from typing import ClassVar

from benchmarks.scenario import Trial


class Log:
    """Which steps have run, and when."""

    def __init__(self) -> None:
        self.runs: list[tuple[int, float]] = []

    def ran(self, number: int) -> int:
        """Safe to call from a thread."""
        self.runs.append((number, time.monotonic()))
        return number

    @property
    def numbers(self) -> list[int]:
        return [number for number, _ in self.runs]

    async def until(self, runs: int) -> None:
        while len(self.runs) < runs:
            await asyncio.sleep(0.005)


class Engine(ABC):
    """Has three workflows:

    - `steps(first, count)` logs `count` numbers, each in a step, and returns the sum.
    - `waiter(number)` waits for a signal, then logs and returns its value.
    - `parent(count)` starts that many children, which log their numbers, and returns the sum.

    Nothing is closed: the process ends once its work has been checked.
    """

    saved_steps: ClassVar[str]
    """SQL for the saved results of `steps`."""
    waiters: ClassVar[str]
    """SQL for the workflows that have begun to wait for a signal, and still do."""

    def __init__(self, dsn: str, concurrency: int) -> None:
        self.dsn = dsn
        self.concurrency = concurrency
        self.log = Log()

    @abstractmethod
    async def connect(self) -> None:
        """Installs the schema and declares the workflows."""

    @abstractmethod
    async def enqueue_steps(self, firsts: range, count: int) -> None:
        """Stores a backlog of `steps` workflows, which `work` then starts."""

    @abstractmethod
    async def work(self) -> None:
        """Starts a worker in this process."""

    @abstractmethod
    async def call(self, workflow: str, *arguments: int) -> int:
        """Starts a workflow in the quickest durable way, and gives its result."""

    @abstractmethod
    async def send(self, number: int) -> None:
        """Sends `waiter(number)` its own number."""


async def connect_engine(trial: Trial, concurrency: int) -> Engine:
    module = import_module(f"benchmarks.workflows.{trial.system.name}_engine")
    engine: Engine = module.ENGINE(trial.dsn, concurrency)
    await engine.connect()
    return engine
