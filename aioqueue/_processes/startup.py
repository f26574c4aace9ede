"""Waiting for the database before anything else starts."""

import math
from contextlib import suppress

from aioqueue._client.client import Client
from aioqueue._core.errors import DatabaseUnavailableError
from aioqueue._processes.shutdown import Shutdown


async def wait_for_database(client: Client, shutdown: Shutdown) -> None:
    """Returns when it is there or a stop is requested. Raises what waiting would not cure."""
    if client.database.connector.embedded:
        # Not interrupted: a server that is abandoned while it starts would be left running.
        with suppress(DatabaseUnavailableError):
            await client.check()
    async with shutdown.interrupts():
        await client.check(patience=math.inf)
