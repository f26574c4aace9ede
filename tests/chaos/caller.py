"""The ways in which a producer calls the queue. Each tries until it is acknowledged, and writes
down every answer that it gets. A job's first argument is a token that no other call uses.
"""

import asyncio
import itertools
from contextlib import suppress

from aioqueue import DatabaseUnavailableError, EnqueueError, enqueue, enqueue_batch, enqueue_many
from tests.chaos.app import tasks
from tests.chaos.app.recording import DATABASE_ERRORS, origin, transaction
from tests.chaos.app.workflows import message
from tests.support.ledger import note


class Caller:
    def __init__(self, first_token, chance):
        self._tokens = itertools.count(first_token)
        self._chance = chance

    async def in_bulk(self, wanted):
        while True:
            tokens, calls = self._prepare(wanted)
            if made := await _recorded(tokens, enqueue_many(calls)):
                return list(zip(tokens, made, strict=True))

    async def singly(self, task, *more, has_context=False):
        while True:
            token = next(self._tokens)
            if has_context:
                origin.set(token)
            job = await _recorded([token], enqueue(task, token, *more))
            if job and not job.duplicate:
                return token, job
            if job:  # try again once its twin has had time to end
                await asyncio.sleep(0.1)
                more = (self._chance.randrange(1000),)

    async def surely(self, task):
        """For a job that never ends by itself. It is unique, so that a second try finds one that
        was left in doubt.
        """
        token, job = next(self._tokens), None
        while not job:
            with suppress(EnqueueError):
                job = await enqueue(task, token)
        note("acknowledged", [(token, job.id, False)])
        return token, job

    async def as_batch(self, wanted, *, fails):
        while True:
            tokens, calls = self._prepare([*wanted, (tasks.doomed if fails else tasks.flaky,)])
            callbacks = {
                f"on_{event}": tasks.callback.prepare(tokens[0], event)
                for event in ("success", "failure", "finish")
            }
            if batch := await _recorded(tokens, enqueue_batch(calls, **callbacks)):
                note("batch", tokens[0], [job.id for job in batch.jobs], fails)
                return

    async def in_transaction(self, wanted, *, commits=True, then=None):
        """The task `then` is enqueued in it too, after the others."""
        while True:
            tokens, calls = self._prepare(wanted)
            try:
                async with transaction(commits=commits) as connection:
                    made = await enqueue_many(calls, conn=connection)
                    if then:
                        tokens.append(next(self._tokens))
                        last = await enqueue(then.using(after=made, conn=connection), tokens[-1])
                        made = [*made, last]
                    await asyncio.sleep(0.05)  # so that higher ids commit first
            except DATABASE_ERRORS:
                note("in doubt" if commits else "refused", tokens)
                await asyncio.sleep(0.5)
            else:
                if then:
                    note("graph", made[-1].id, [job.id for job in made[:-1]])
                return _acknowledge(tokens, made) if commits else note("refused", tokens)

    async def signal(self, key, value=None):
        """Its value is a token too, unless one is given."""
        while True:
            sent = next(self._tokens) if value is None else value
            try:
                await message.send(key, sent)
            except EnqueueError as error:
                note("signal", key, sent, _fate(error))
            else:
                return note("signal", key, sent, "acknowledged")

    async def signal_in_transaction(self, key, *, commits):
        value, fate = next(self._tokens), "in doubt"
        with suppress(*DATABASE_ERRORS):
            async with transaction(commits=commits) as connection:
                await message.send(key, value, conn=connection)
                await asyncio.sleep(self._chance.uniform(0, 0.2))
            fate = "acknowledged"
        note("signal", key, value, fate if commits else "refused")

    def _prepare(self, wanted):
        tokens = [next(self._tokens) for _ in wanted]
        pairs = zip(tokens, wanted, strict=True)
        return tokens, [task.prepare(token, *more) for token, (task, *more) in pairs]


async def cancel(job):
    while True:
        with suppress(DatabaseUnavailableError):
            return await job.cancel()
        await asyncio.sleep(0.2)


async def _recorded(tokens, enqueuing):
    try:
        answer = await enqueuing
    except EnqueueError as error:
        note(_fate(error), tokens)
        return None
    _acknowledge(tokens, answer if isinstance(answer, list) else getattr(answer, "jobs", [answer]))
    return answer


def _fate(error):
    return "refused" if "was not stored" in str(error) else "in doubt"


def _acknowledge(tokens, made):
    pairs = list(zip(tokens, made, strict=True))
    note("acknowledged", [(token, job.id, job.duplicate) for token, job in pairs])
