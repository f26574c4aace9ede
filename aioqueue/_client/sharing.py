"""Lets callers share a round trip: those who come while one is under way go in the next."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from aioqueue._core.errors import AioQueueError
from aioqueue._core.spawning import spawn

FULL = 2**20
"""The weight, in bytes, at which a round trip takes no more requests."""
_LEAST_WEIGHT = FULL // 1000


class _Call:
    __slots__ = ("answer", "is_over", "request", "weight")

    def __init__(self, request: Any, weight: int, answer: asyncio.Future[Any]) -> None:
        self.request = request
        self.weight = weight
        self.answer = answer
        self.is_over = False


class Shared[Q, A]:
    def __init__(self, send: Callable[[list[Q]], Awaitable[Sequence[A]]], lanes: int = 1) -> None:
        self._send = send
        self._lanes = lanes
        self._waiting: deque[_Call] = deque()
        self._senders: set[asyncio.Task[Any]] = set()

    async def call(self, request: Q, weight: int = 0) -> A:
        """A first cancellation is raised only once the request has been answered."""
        loop = asyncio.get_running_loop()
        call = _Call(request, weight + _LEAST_WEIGHT, loop.create_future())
        if not self._waiting and len(self._senders) < self._lanes:
            self._senders.add(spawn(self._send_all()))
        self._waiting.append(call)
        try:
            answer: A = await call.answer
        except asyncio.CancelledError:
            if not call.is_over:
                call.answer = loop.create_future()
                await asyncio.gather(call.answer, return_exceptions=True)
            raise
        return answer

    async def close(self) -> None:
        while self._senders:
            await asyncio.wait(self._senders)

    async def _send_all(self) -> None:
        waiting = self._waiting
        try:
            while waiting:
                calls = [waiting.popleft()]
                weight = calls[0].weight
                while waiting and (weight := weight + waiting[0].weight) <= FULL:
                    calls.append(waiting.popleft())
                await self._answer(calls)
                await asyncio.sleep(0)  # the callers just answered may have more
        finally:
            self._senders.discard(asyncio.current_task())

    async def _answer(self, calls: list[_Call]) -> None:
        try:
            answers = await self._send([call.request for call in calls])
        except Exception as error:
            if len(calls) > 1 and not isinstance(error, AioQueueError):
                for call in calls:  # so that the one to blame does not harm the others
                    await self._answer([call])
                return
            for call in calls:
                call.is_over = True
                if not call.answer.done():
                    call.answer.set_exception(error)
        else:
            for call, answer in zip(calls, answers, strict=True):
                call.is_over = True
                if not call.answer.done():
                    call.answer.set_result(answer)
