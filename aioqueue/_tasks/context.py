"""The context variables that travel with jobs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any

import orjson
from structlog.contextvars import bind_contextvars

from aioqueue._codec.annotated import annotation_for, type_of, values_of
from aioqueue._codec.keyring import Keyring
from aioqueue._codec.refusal import Refusal
from aioqueue._core.errors import ArgumentError, EnqueueError

_LARGEST = 4096
_UNSET: Any = object()


class Carrier:
    """Stores them in a job's metadata: as JSON for people, and with their types where need be."""

    def __init__(self, variables: Sequence[ContextVar[Any]], keyring: Keyring) -> None:
        self._variables = variables
        self._keyring = keyring

    def capture(self) -> dict[str, Any]:
        """The metadata for a job that is enqueued here and now."""
        values, types = {}, {}
        for variable in self._variables:
            if (value := variable.get(_UNSET)) is _UNSET:
                continue
            try:
                kind = type_of(value)
                stored, _ = values_of(annotation_for(kind), self._keyring).encode(value)
                if len(stored) > _LARGEST or "\\u0000" in stored:
                    raise Refusal(
                        f"must be at most {_LARGEST:,} characters of JSON, and hold no NUL"
                    )
            except Refusal as refusal:
                raise EnqueueError(f"The context variable {variable.name!r} {refusal}") from None
            values[variable.name] = orjson.Fragment(stored)
            # jsonb, and the way back from it, may rewrite any number but a small integer.
            if type(value) not in (str, bool) and not (type(value) is int and abs(value) < 2**53):
                types[variable.name] = kind, stored
        return {"context": values, "typed_context": types} if values else {}

    def restore(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        """Sets a job's variables and binds them for logs. Returns what it has bound."""
        stored, typed = metadata.get("context") or {}, metadata.get("typed_context") or {}
        fields = {}
        for variable in self._variables:
            if (name := variable.name) in stored:
                value = self._decoded(name, *typed[name]) if name in typed else stored[name]
                variable.set(value)
                fields[name] = value if isinstance(value, int | float | None) else str(value)
        bind_contextvars(**fields)
        return fields

    def run(self, metadata: Mapping[str, Any], call: Callable[[dict[str, Any]], None]) -> None:
        """Calls it with the log fields of a job's context, in as much of that as can be read."""

        def within() -> None:
            fields = {}
            with suppress(ArgumentError):
                fields = self.restore(metadata)
            call(fields)

        copy_context().run(within)

    def _decoded(self, name: str, kind: Any, stored: str) -> Any:
        try:
            return values_of(annotation_for(kind), self._keyring).decode(stored)
        except Refusal as refusal:
            raise ArgumentError(f"The context variable {name!r} {refusal}") from None


def in_common(metadatas: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The metadata of the variables that have one value in all these jobs."""
    first, *others = [metadata.get("context") or {} for metadata in metadatas]
    shared = {
        name: value
        for name, value in first.items()
        if all(other.get(name, _UNSET) == value for other in others)
    }
    return {"context": shared, "typed_context": metadatas[0].get("typed_context")}
