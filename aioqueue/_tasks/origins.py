"""Where a task is declared, so that a child process can declare it again by importing."""

import ast
import importlib
import inspect
import linecache
import sys
import traceback
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

from aioqueue._core.errors import ConfigError

MAIN_NAMES = ("__main__", "__mp_main__")
"""The second is that of a program's script in a child process, here as in multiprocessing."""


@dataclass(frozen=True)
class Origin:
    module: str
    """The one whose import declares the task, if need be through an app factory."""
    file: str | None
    line: int
    importers: tuple[str, ...] = ()
    """Those that were importing it, outermost first. They may prepare for it, as Django needs."""
    run_as: str | None = None
    """For a program that was started with `python -m`, its module."""

    @classmethod
    def of_declaration(cls) -> Self:
        imports: list[tuple[dict[str, Any], int]] = [
            (frame.f_globals, line)
            for frame, line in traceback.walk_stack(inspect.currentframe())
            if frame.f_code.co_name == "<module>" and "__name__" in frame.f_globals
        ]
        if not imports:  # in a thread
            return cls("__main__", None, 0)
        (namespace, line), *outer = imports
        names = [each["__name__"] for each, _ in reversed(outer)]
        return cls(
            "__main__" if namespace["__name__"] in MAIN_NAMES else namespace["__name__"],
            namespace.get("__file__"),
            line,
            tuple(name for name in names if name not in MAIN_NAMES),
            getattr(namespace.get("__spec__"), "name", None),
        )

    def check(self, task: str) -> None:
        if sys.platform == "win32":
            raise ConfigError(
                f"Task {task}: process=True needs process groups, which Windows lacks"
            )
        if self.module == "__main__" and not self._is_reached_by_import():
            raise self.refusal(task, "it is declared while the program runs, not by an import")

    def refusal(self, task: str, reason: str) -> ConfigError:
        return ConfigError(
            f"Task {task} has process=True, but a child process cannot import it: {reason}. "
            "Declare it at the top level of a module's file, or in a function that is called there."
        )

    def _is_reached_by_import(self) -> bool:
        source = "".join(linecache.getlines(self.file or ""))
        return bool(source) and not any(
            isinstance(statement, ast.If)
            and "__name__ == '__main__'" in ast.unparse(statement.test)
            and statement.lineno <= self.line <= (statement.body[-1].end_lineno or 0)
            for statement in ast.parse(source).body
        )


def import_if_found(module: str) -> ModuleType | None:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:  # a test, say, that was loaded by its path
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        return None
