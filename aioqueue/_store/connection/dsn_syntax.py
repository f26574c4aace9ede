"""Reads a DSN as people paste it, into libpq's keywords.

No message here repeats a value that could be a password.
"""

import re
from urllib.parse import unquote

from aioqueue._core.errors import ConfigError

_URL = re.compile(r"(jdbc:)?postgres(?:ql)?(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
_KEYWORD = re.compile(r"\s*(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)*))(?=\s|$)")
_HOST = re.compile(r"(?:\[(.*)\]|([^:]*))(?::(\d*))?")
_USUAL_KEYWORD = re.compile("host(addr)?|port|dbname|user|password|service|ssl.*|application_name")

_SYNONYMS = {
    "database": "dbname",
    "applicationname": "application_name",
    "channelbinding": "channel_binding",
    "connecttimeout": "connect_timeout",
    "requireauth": "require_auth",
}
_SERVER_TYPES = {"primary": "read-write", "master": "read-write", "preferprimary": "any"}
# pgjdbc sends no parameter of its own to the server, and the others only tune that driver.
_KEPT_FROM_JDBC = re.compile(
    r"host|port|dbname|user|password|options|service|application_name|connect_timeout|pgbouncer"
    r"|target_session_attrs|channel_binding|require_auth|gssencmode|ssl.*|socketfactory"
)
_URL_PARTS = ("user", "password", "host", "port", "dbname")
_YES, _NO = ("true", "1", ""), ("false", "0")


def read(text: str) -> dict[str, str]:
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1].strip()
    url = _URL.fullmatch(text)
    is_jdbc = bool(url and url[1])
    written = _read_url(url[2]) if url else _read_keywords(text)
    given = {_SYNONYMS.get(name, name): value for name, value in written.items()}
    if given.pop("preparethreshold", None) == "0":  # pgjdbc's setting for a transaction pooler
        given["pgbouncer"] = "true"
    if kind := given.pop("targetservertype", "").lower():
        given["target_session_attrs"] = _SERVER_TYPES.get(kind, kind)
    if is_jdbc:
        given = {name: value for name, value in given.items() if _KEPT_FROM_JDBC.fullmatch(name)}
    if "ssl" in given:
        given["sslmode"] = _ssl_mode(given.pop("ssl"), given.get("sslmode", ""), is_jdbc)
    return {name: value for name, value in given.items() if value or name not in _URL_PARTS}


def _ssl_mode(flag: str, mode: str, is_jdbc: bool) -> str:
    """`ssl` is a flag to libpq and pgjdbc, which differ on its meaning, and a mode to asyncpg."""
    flag, mode = flag.strip().lower(), mode.strip().lower()
    if flag in _YES:
        fitting = ["verify-full" if is_jdbc else "require", "require", "verify-ca", "verify-full"]
    elif flag in _NO:
        fitting = ["prefer" if is_jdbc else "disable", "disable"]
    else:
        fitting = [flag]
    if mode and mode not in fitting:
        raise ConfigError("The DSN's ssl and sslmode contradict each other")
    return mode or fitting[0]


def _read_url(rest: str) -> dict[str, str]:
    # People leave "@", "/", "?" and "#" in passwords unescaped, so the host follows the last "@"
    # that is not part of a parameter's value.
    query = re.search(r"\?\w+=", rest)
    end = query.start() if query else len(rest)
    credentials, _, location = rest[:end].rpartition("@")
    user, _, password = credentials.partition(":")
    authority, _, database = location.removesuffix("?").partition("/")
    matches = [_HOST.fullmatch(host.strip()) for host in authority.split(",")]
    hosts = [match for match in matches if match]
    if len(hosts) < len(matches) or "/" in user:
        raise ConfigError(
            "The DSN's host and port cannot be read. The form is "
            "postgresql://user:password@host:5432/database, with special characters %-encoded."
        )
    parts = {
        "user": user,
        "password": password,
        "host": ",".join(host[1] or host[2] or "" for host in hosts),
        "port": ",".join(host[3] or "" for host in hosts),
        "dbname": database,
    }
    return {name: unquote(value) for name, value in parts.items()} | _read_query(rest[end + 1 :])


def _read_query(query: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for pair in filter(None, query.split("&")):
        name, _, value = map(unquote, pair.partition("="))
        name = name.strip().lower()
        if name == "unix_sock":  # pg8000's, as in Cloud SQL's examples
            parts["host"], _, parts["port"] = value.partition("/.s.PGSQL.")
        elif name in ("host", "port") and name in parts:  # SQLAlchemy's way to list several
            parts[name] += f",{value}"
        else:
            parts[name] = value
    return parts


def _read_keywords(text: str) -> dict[str, str]:
    parts = {}
    position = 0
    while match := _KEYWORD.match(text, position):
        parts[match[1].lower()] = re.sub(r"\\(.)", r"\1", match[2] or match[3] or "")
        position = match.end()
    # A line of a .env file and a .NET connection string look like keywords too.
    is_libpq = any(map(_USUAL_KEYWORD.fullmatch, parts)) and not any(
        name.endswith(("url", "dsn")) for name in parts
    )
    if not is_libpq or position < len(text) or ";" in parts.get("host", ""):
        raise ConfigError(
            "The DSN must be postgresql://user:password@host:5432/database, "
            "host=... dbname=... as for psql, or embedded:DIRECTORY"
        )
    return parts
