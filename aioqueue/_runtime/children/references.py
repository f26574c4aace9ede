"""Names the hooks and context variables of an app, so that a child can find its own copies.

A child's import may not give them to its app: an app factory or a later import often does that.
"""

import sys
from collections.abc import Sequence
from contextvars import ContextVar
from types import ModuleType
from typing import Any, NamedTuple, Self

from aioqueue._tasks.origins import MAIN_NAMES, import_if_found


class Reference(NamedTuple):
    name: str
    place: tuple[str, str] | None
    """A module that holds it at its top level, and under what name."""

    @classmethod
    def to(cls, thing: object) -> Self:
        # A module takes its place in `sys.modules` once it is imported, so the one that made the
        # thing comes before those that import it. The script is the exception.
        modules = sorted(sys.modules.copy().items(), key=lambda item: item[0] in MAIN_NAMES)
        places = (
            (module_name, name)
            for module_name, module in modules
            if type(module) is ModuleType  # looking into a lazy one would import it
            for name, value in vars(module).copy().items()
            if value is thing
        )
        return cls(_name_of(thing), next(places, None))

    def find(self, known: Sequence[object]) -> Any:
        """In its module, or else among those that the child's app has. None if it is in neither."""
        if self.place:
            module, name = self.place
            home = sys.modules["__main__"] if module in MAIN_NAMES else import_if_found(module)
            if (found := getattr(home, name, None)) is not None:
                return found
        namesakes = [each for each in known if _name_of(each) == self.name]
        return namesakes[0] if len(namesakes) == 1 else None


def _name_of(thing: object) -> str:
    if isinstance(thing, ContextVar):
        return thing.name
    return getattr(thing, "__qualname__", type(thing).__qualname__)
