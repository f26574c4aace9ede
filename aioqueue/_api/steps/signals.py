"""Messages that jobs can wait for."""

import asyncio
from functools import partial
from typing import Any, overload

from aioqueue._client.backend import Backend
from aioqueue._codec.annotated import Values, values_of
from aioqueue._codec.canonical import digest, readable
from aioqueue._codec.refusal import Refusal
from aioqueue._core import checks
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ConfigError, EnqueueError
from aioqueue._store import sending
from aioqueue._store.sending import NewSignal


class Signal[T]:
    """A kind of message with a value of the type `T`. Made by `jobs.signal`."""

    def __init__(self, backend: Backend, name: str, annotation: Any, keep: Duration) -> None:
        self.name = checks.name("A signal's name", name)
        self._backend = backend
        self._keep = checks.seconds("keep", keep)
        try:
            self.values: Values = values_of(annotation, backend.keyring)
        except Refusal as refusal:
            raise ConfigError(f"The value of the signal {self.name!r} {refusal}") from None
        backend.declarations.signals[self.name] = self.values

    def __repr__(self) -> str:
        return f"<Signal {self.name}>"

    @overload
    async def send(
        self: Signal[None], key: object, *, conn: object = None, keep: Duration | None = None
    ) -> None: ...
    @overload
    async def send(
        self, key: object, value: T, *, conn: object = None, keep: Duration | None = None
    ) -> None: ...
    async def send(
        self, key: object, value: Any = None, *, conn: object = None, keep: Duration | None = None
    ) -> None:
        """Gives `value` to the oldest wait on `key`, or keeps it for the next one.

        On return it is committed, unless `conn` made it part of the caller's transaction.
        """
        signal, backend = self._new(key, value, keep), self._backend
        if conn is None:
            return await backend.client().sender.send(signal)
        transaction = await sending.send_on(conn, backend.settings.schema, signal)
        if client := backend.current():
            client.notifier.send_after(transaction, {"dispatcher"})
        return None

    @overload
    def send_sync(
        self: Signal[None], key: object, *, conn: object = None, keep: Duration | None = None
    ) -> None: ...
    @overload
    def send_sync(
        self, key: object, value: T, *, conn: object = None, keep: Duration | None = None
    ) -> None: ...
    def send_sync(
        self, key: object, value: Any = None, *, conn: object = None, keep: Duration | None = None
    ) -> None:
        """`send` for threads and scripts. `conn` is then a sync one."""
        backend = self._backend
        if conn is None:
            if asyncio._get_running_loop():
                raise EnqueueError("send_sync would block this event loop. Use `await send`.")
            return backend.run_sync(partial(self.send, key, value, keep=keep))
        signal = self._new(key, value, keep)
        transaction = sending.send_on_sync(conn, backend.settings.schema, signal)
        if client := backend.any_client():
            client.loop.call_soon_threadsafe(
                client.notifier.send_after, transaction, {"dispatcher"}
            )
        return None

    def _new(self, key: object, value: T, keep: Duration | None) -> NewSignal:
        try:
            seconds = self._keep if keep is None else checks.seconds("keep", keep)
            return NewSignal(self.name, key_text(key), self.values.encode(value)[0], seconds)
        except ConfigError as error:
            raise EnqueueError(f"Signal {self.name}: {error}") from None
        except Refusal as refusal:
            raise EnqueueError(f"Signal {self.name}: the value {refusal}") from None


def key_text(key: object) -> str:
    """4711 and "4711" are one key, since a path's parameter or SQL may send either."""
    kind = type(key)
    # Such as an ORM's row, whose text is its address: the sender's would never match the waiter's.
    has_no_text = kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__
    text = "" if key is None or has_no_text else readable(key)
    if not text:
        raise ConfigError(f"a signal's key must name something, such as an order's id, not {key!r}")
    return text if len(text) <= checks.LONGEST_NAME and text.isprintable() else digest(text)
