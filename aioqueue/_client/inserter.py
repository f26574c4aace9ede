"""Inserts jobs on the app's own connections, exactly once."""

import asyncio
import random
import time
from itertools import count
from secrets import token_hex

from aioqueue._client.notifier import Notifier
from aioqueue._core.errors import DatabaseUnavailableError, EnqueueError
from aioqueue._store import submissions
from aioqueue._store.connection.database import Database
from aioqueue._store.submissions import KeyIsLocked, Receipt, Submission


def topics_of(submission: Submission) -> set[str]:
    """Who has something to do once these jobs are committed."""
    topics = {f"queue:{queue}" for queue in set(submission.queues)}
    if submission.needs_dispatcher:
        topics.add("dispatcher")
    return topics


class Inserter:
    def __init__(self, database: Database, notifier: Notifier) -> None:
        self.outage: Exception | None = None
        """Why the last insert gave up or is still trying, if the database is to blame."""
        self._database = database
        self._notifier = notifier
        self._token_suffix = token_hex(6)
        self._token_numbers = count()

    def deadline(self) -> float:
        return time.monotonic() + self._database.timeout

    def new_token(self) -> str:
        return f"{time.time_ns() // 1_000_000:x}{self._token_suffix}{next(self._token_numbers):x}"

    async def insert(self, submission: Submission, deadline: float) -> Receipt:
        """Tries until the deadline. The token makes a repeat harmless."""
        token = self.new_token()
        # Short enough to leave time for a second try, if a connection has gone silent.
        timeout = self._database.timeout / 2 + submission.extra_time
        in_doubt = has_spare_try = False
        # A blocked loop uses up the time without the database being at fault, hence one more try.
        while has_spare_try or not (self.outage and time.monotonic() > deadline):
            has_spare_try = not self.outage and not in_doubt
            try:
                receipt = await submissions.submit(self._database, submission, token, timeout)
            except DatabaseUnavailableError as error:
                in_doubt = in_doubt or error.__cause__ is not None
                await asyncio.sleep(random.uniform(0.05, 0.2) if self.outage else 0)
                self.outage = error
            except (KeyIsLocked, EnqueueError) as error:
                if not in_doubt:
                    self.outage = None
                    raise
                self.outage = error
                await asyncio.sleep(random.uniform(0.05, 0.2))
            else:
                self.outage = None
                self._notifier.send(topics_of(submission), len(submission.tasks))
                return receipt
        raise self.given_up("may or may not be" if in_doubt else "was not")

    async def insert_in_turn(self, submission: Submission, turns: asyncio.Semaphore) -> Receipt:
        """Waits for a locked unique key without holding a connection."""
        deadline = self.deadline()
        while True:
            try:
                async with turns:
                    return await self.insert(submission, deadline)
            except KeyIsLocked:
                if time.monotonic() > deadline:
                    raise EnqueueError(
                        "An open transaction has enqueued a job with the same unique key, and "
                        f"has not ended within {self._database.timeout:g} seconds. Or a table is "
                        "locked, as by VACUUM FULL."
                    ) from None
                await asyncio.sleep(random.uniform(0.02, 0.1))

    def given_up(self, certainty: str) -> EnqueueError:
        error = EnqueueError(f"The job {certainty} stored. {self.outage}")
        error.__cause__ = self.outage
        return error
