"""Asks the app's `password` function."""

import asyncio
import inspect

import anyio.to_thread

from aioqueue._core.errors import ConfigError, DatabaseUnavailableError
from aioqueue._core.settings import PasswordFunction, revealed
from aioqueue._store.connection import failures


async def ask(function: PasswordFunction, timeout: float) -> str:
    """A failure counts as an outage, since tokens come from services that have their own."""
    try:
        async with asyncio.timeout(timeout):
            # Cloud SDKs block. The default limiter is shared with the application.
            answer = await anyio.to_thread.run_sync(
                function, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
            )
            password = revealed(await answer if inspect.isawaitable(answer) else answer)
    except Exception as error:
        reason = f"{type(error).__name__}: {failures.describe(error)}"
        raise DatabaseUnavailableError(f"The password function failed: {reason}") from None
    if not isinstance(password, str):
        raise ConfigError(
            f"The password function must return a string, not a {type(password).__name__}"
        )
    return password
