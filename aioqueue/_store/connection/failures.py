"""Tells the driver's errors that pass from those that need a person."""

import re
import ssl

import asyncpg

from aioqueue._core.errors import DatabaseUnavailableError

CONNECTION_ERRORS = (
    OSError,  # TimeoutError among them
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.TooManyConnectionsError,
    asyncpg.ReadOnlySQLTransactionError,  # the primary has become a standby
    asyncpg.IdleInTransactionSessionTimeoutError,
)

_REFUSING_STATES = ("0A", "22", "28", "3D", "42", "55P02")
"""An unsupported feature, or a wrong value, login, database, privilege or setting."""
# Proxies give one SQLSTATE whether they are busy or refuse for good: PgBouncer 08P01, and
# Supavisor and Neon XX000. Only their words differ.
_REFUSING_WORDS = re.compile(
    r"authentication failed|wrong password|login rejected|no such (user|database)|user not found"
    r"|(database|role) \S+ does not exist|unsupported .*(startup parameter|authentication)"
    r"|SSL (connection is )?required|connection is insecure|endpoint ID is not specified"
    r"|alert (.*certificate|unknown ca|protocol version)",
    re.IGNORECASE,
)


def is_refusal(error: Exception) -> bool:
    """Whether an attempt to connect would fail in the same way later."""
    return (
        isinstance(error, ssl.SSLCertVerificationError | ValueError)
        or _state(error).startswith(_REFUSING_STATES)
        or bool(_REFUSING_WORDS.search(describe(error)))
    )


def is_shortage(error: Exception) -> bool:
    """Of disk, memory or files. The rest of the class is a configured limit, which stays."""
    return _state(error).startswith("53") and _state(error) != "53400"


def outage(error: Exception) -> DatabaseUnavailableError:
    what = "Lost PostgreSQL" if doubt(error) else "PostgreSQL cannot do this for now"
    return DatabaseUnavailableError(f"{what}: {describe(error)}")


def doubt(error: Exception) -> Exception | None:
    """The error, unless it is the server's word that the statement was rolled back."""
    is_verdict = is_shortage(error) or isinstance(error, asyncpg.ReadOnlySQLTransactionError)
    return None if is_verdict and getattr(error, "severity_en", None) == "ERROR" else error


def describe(error: BaseException) -> str:
    if isinstance(error, asyncpg.ConnectionDoesNotExistError) and error.__cause__:
        error = error.__cause__  # the server's last words
    return str(error) or ("no answer in time" if isinstance(error, TimeoutError) else repr(error))


def _state(error: Exception) -> str:
    return getattr(error, "sqlstate", None) or ""
