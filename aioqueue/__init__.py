"""An asyncio-native job queue on PostgreSQL."""

from importlib import import_module
from typing import TYPE_CHECKING

from aioqueue import events as events

if TYPE_CHECKING:
    from aioqueue._api.public import *  # noqa: F403
else:
    # The names are loaded at their first use, since most commands need none of them.

    def __getattr__(name: str) -> object:
        public = import_module("aioqueue._api.public")
        if name not in (*public.__all__, "__all__"):
            raise AttributeError(f"module 'aioqueue' has no attribute {name!r}")
        return globals().setdefault(name, getattr(public, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
