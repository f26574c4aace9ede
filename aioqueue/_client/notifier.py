"""Tells roles, here and in other processes, that there is something to do.

Polling finds everything by itself; a signal only shortens the wait. A topic is "queue:NAME",
"queues" for any of them, or a role's name.
"""

import asyncio
import time
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress

import orjson

from aioqueue._client.wakeup import Wakeup
from aioqueue._core.errors import AioQueueError
from aioqueue._core.spawning import spawn
from aioqueue._store import signals
from aioqueue._store.connection.database import Database

Subscriber = Callable[[Collection[str]], None]

_SHORTEST_SPACING, _SPACING_PER_REQUEST, _LONGEST_SPACING = 0.001, 0.003, 0.016
"""Between notifications: each is a commit, and they take turns across the whole cluster. The more
requests the last one stood for, the longer the next waits, so a light load is not held up."""
_MOST_TOPICS = 8
_LONGEST_WATCH = 5.0


class Notifier:
    def __init__(self, database: Database, *, notifies: bool) -> None:
        self.subscribers: list[Subscriber] = []
        self._database = database
        self._notifies = notifies
        self._origin = uuid.uuid4().hex
        self._unsent: set[str] = set()
        self._transactions: dict[int, tuple[set[str], float]] = {}
        self._requests = 0
        self._sender: asyncio.Task[None] | None = None
        self._wakeup = Wakeup()

    def deliver(self, topics: Collection[str]) -> None:
        """To this process only."""
        for subscriber in self.subscribers:
            subscriber(topics)

    def send(self, topics: Collection[str], jobs: int = 1) -> None:
        """About so many jobs, each of which counts as a request."""
        self.deliver(topics)
        if self._notifies:
            self._unsent.update(topics)
            self._request_sending(max(jobs, 1))

    def send_after(self, transaction: int, topics: set[str]) -> None:
        """Sends once a caller's transaction has ended, which no driver reliably says."""
        if self._notifies or self.subscribers:
            earlier, since = self._transactions.get(transaction, (set(), time.monotonic()))
            self._transactions[transaction] = (earlier | topics, since)
            self._request_sending(1)

    def receive(self, payload: str) -> None:
        with suppress(ValueError, TypeError):  # anyone may notify on a channel
            origin, *topics = orjson.loads(payload)
            if origin != self._origin:
                self.deliver([str(topic) for topic in topics])

    async def close(self) -> None:
        if self._sender:
            self._transactions = {
                id_: (topics, 0) for id_, (topics, _) in self._transactions.items()
            }
            self._wakeup.set()
            sender = self._sender
            await asyncio.wait([sender], timeout=1)
            sender.cancel()

    def _request_sending(self, requests: int) -> None:
        self._requests += requests
        if self._sender is None:
            self._sender = spawn(self._send_all())
        else:
            self._wakeup.set()

    async def _send_all(self) -> None:
        try:
            # Lets the local claim, or the caller's commit, go first.
            await asyncio.sleep(0.001 if self.subscribers or not self._unsent else 0)
            while self._unsent or self._transactions:
                await self._send_once()
                spacing, self._requests = _SPACING_PER_REQUEST * (self._requests - 1), 0
                await asyncio.sleep(min(max(spacing, _SHORTEST_SPACING), _LONGEST_SPACING))
                if self._transactions and not self._unsent:
                    youngest = max(since for _, since in self._transactions.values())
                    await self._wakeup.wait(min((time.monotonic() - youngest) / 4, 0.25))
        except AioQueueError:
            self._unsent.clear()
            self._transactions.clear()
        finally:
            self._sender = None

    async def _send_once(self) -> None:
        """It names the topics of all watched transactions. Naming one early does no harm."""
        watched, began = self._transactions.copy(), time.monotonic()
        given_up = {id_ for id_, (_, since) in watched.items() if began - since > _LONGEST_WATCH}
        due, self._unsent = self._unsent, set()
        payload = self._payload(due.union(*(topics for topics, _ in watched.values())))
        ended = await signals.notify(
            self._database, payload, list(watched), is_due=bool(due or given_up)
        )
        for transaction in given_up.union(ended):
            topics, _ = self._transactions.pop(transaction)
            self.deliver(topics)
            if self._notifies:  # of those that it gained meanwhile
                self._unsent |= topics - watched[transaction][0]

    def _payload(self, topics: set[str]) -> str | None:
        if not self._notifies:
            return None
        if len(topics) > _MOST_TOPICS:
            topics = {"queues" if topic.startswith("queue:") else topic for topic in topics}
        return orjson.dumps([self._origin, *topics]).decode()
