"""One call of a step: its checks, and its dealings with the journal."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn

from aioqueue._api.steps.access import current_run
from aioqueue._codec.annotated import Results, Values
from aioqueue._codec.keyring import MissingKeyError
from aioqueue._codec.refusal import Refusal
from aioqueue._core import checks
from aioqueue._core.errors import ConfigError
from aioqueue._store import steps

enclosing: ContextVar[tuple[str, ...]] = ContextVar("aioqueue_enclosing_steps", default=())
"""The steps whose functions the code is inside."""


class Visit:
    """If its block raises, the name is free for another try."""

    __slots__ = (
        "_hook", "_stored", "execution", "is_in_thread", "journal", "keyring", "kind", "name",
    )  # fmt: skip

    def __init__(self, name: str, kind: str) -> None:
        self.execution, self.journal, self.is_in_thread = current_run()
        self.name = name
        self.kind = kind
        self._stored: str | None = None
        self.keyring = self.execution.process.declarations.tasks[self.execution.task].keyring

    async def begin(self) -> steps.Step | None:
        self.name = self.checked(checks.name, "its name", self.name)
        return await self.journal.begin(self.name, self.kind, self.is_in_thread)

    def __enter__(self) -> None:
        self._hook = self.execution.process.hooks.around_step(self.name, self.kind)
        self._hook.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._hook.__exit__(*error)
        if error[0]:
            is_saved = self._stored is not None and issubclass(error[0], asyncio.CancelledError)
            self.journal.abandon(self.name, self._stored if is_saved else None)

    def fail(self, problem: object) -> NoReturn:
        self.journal.fail(f"Step {self.name!r:.250}: {problem}")

    def checked[R](self, check: Callable[..., R], *given: object) -> R:
        try:
            return check(*given)
        except ConfigError as error:
            self.fail(error)
        except Refusal as refusal:
            self.fail(f"its value {refusal}")

    def restored(self, values: Results | Values, stored: str | None) -> Any:
        try:
            return values.decode(stored or "null")
        except MissingKeyError as refusal:
            self.fail(f"its saved value {refusal}. Add its key, and retry the job.")
        except Refusal as refusal:
            self.fail(f"its saved value {refusal}. Retry the job from this step, or rename it.")

    async def save(self, values: Results, result: object) -> Any:
        self._stored, restored = self.checked(values.encode, result)
        await self.journal.save(self.name, self.kind, self._stored)
        return restored

    async def wait(self, **terms: object) -> steps.Step:
        if (begun := await self.begin()) and begun.is_saved:
            return begun
        with self:
            return await self.journal.wait(self.name, self.kind, terms, enclosing.get(), False)
