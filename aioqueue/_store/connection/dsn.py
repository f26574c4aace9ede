"""Reads a DSN as people paste it. No message here repeats a value that could be a password."""

import os
import re
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote, urlencode

from aioqueue._core.errors import ConfigError

_URL = re.compile(r"(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
_KEYWORD = re.compile(r"\s*(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)*))(?=\s|$)")
_HOST = re.compile(r"(?:\[(.*)\]|([^:]*))(?::(\d*))?")

_USUAL_KEYWORD = re.compile("host(addr)?|port|dbname|user|password|service|ssl.*|application_name")
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_SSL_FLAGS = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
# Options of other clients that have no bearing on this one, or on security.
_IGNORED = re.compile(
    r"schema|connection_limit|pool_timeout|socket_timeout|(prepared_)?statement_cache_size|supa"
    r"|keepalives.*|tcp_user_timeout|fallback_application_name|load_balance_hosts|client_encoding"
)


@dataclass(frozen=True)
class Dsn:
    hosts: list[tuple[str | None, int | None]]
    connect_timeout: float | None
    says_pooled: bool
    options: dict[str, Any] = field(repr=False)
    """For asyncpg.connect."""
    parameters: dict[str, str] = field(repr=False)
    """What a URL's query must say to be as strict as `options`."""

    def url(self, database: str | None = None) -> str:
        """In the form that asyncpg and libpq both read."""
        user, password = self.options["user"], self.options["password"]
        credentials = _quoted(user or "") + (f":{_quoted(password)}" if password else "")
        database = database or self.options["database"]
        query: dict[str, object] = {}
        host, port = self.hosts[0]
        if len(self.hosts) == 1 and (host is None or host.startswith("/")):
            authority = ""
            query = {name: value for name, value in (("host", host), ("port", port)) if value}
        else:
            authority = ",".join(_address(*each) for each in self.hosts)
        if len(self.hosts) > 1:
            query["target_session_attrs"] = "primary"
        query |= self.parameters
        return (
            f"postgresql://{credentials and f'{credentials}@'}{authority}"
            + (f"/{_quoted(database)}" if database else "")
            + (f"?{urlencode(query, quote_via=quote)}" if query else "")
        )


def _quoted(text: str) -> str:
    return quote(text, safe="")


def _address(host: str | None, port: int | None) -> str:
    name = _quoted(host or os.environ.get("PGHOST") or "localhost")
    if host and ":" in host and not host.startswith("/"):
        name = f"[{quote(host, safe=':')}]"
    return f"{name}:{port}" if port else name


def parse(text: str) -> Dsn:
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1].strip()
    url = _URL.fullmatch(text)
    given = _read_url(url[1]) if url else _read_keywords(text)
    parameters = {name: value for name, value in given.items() if not _IGNORED.fullmatch(name)}

    hosts = _hosts(
        parameters.pop("hostaddr", ""), parameters.pop("host", ""), parameters.pop("port", "")
    )
    timeout = parameters.pop("connect_timeout", "0").strip()
    if not re.fullmatch(r"\d+(\.\d+)?", timeout):
        raise ConfigError("The DSN's connect_timeout must be a number of seconds")
    says_pooled = parameters.pop("pgbouncer", "").lower() in ("true", "1")
    if parameters.pop("target_session_attrs", "any").lower() not in (
        "any",
        "read-write",
        "primary",
    ):
        raise ConfigError("The DSN's target_session_attrs asks for a standby, but a queue writes")

    options: dict[str, Any] = {
        "user": parameters.pop("user", None) or None,
        "password": parameters.pop("password", None) or None,
        "database": parameters.pop("dbname", None) or None,
        "ssl": _secure(parameters),
    }
    options["dsn"] = "postgresql://?" + urlencode({"application_name": "aioqueue", **parameters})
    if options["ssl"]:
        parameters |= _verifying(parameters.get("sslrootcert", ""))
    return Dsn(hosts, float(timeout) or None, says_pooled, options, parameters)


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


def _hosts(address: str, host: str, port: str) -> list[tuple[str | None, int | None]]:
    names = [name.strip() or None for name in (address or host).split(",")]
    ports = [number.strip() for number in port.split(",")]
    if len(ports) == 1:
        ports *= len(names)
    if len(ports) != len(names):
        raise ConfigError("The DSN must give one port, or one for each host")
    for index, name in enumerate(names):
        if with_port := re.fullmatch(r"([^:/]+):(\d+)", name or ""):
            names[index], ports[index] = with_port.groups()
    if not all(number.isdecimal() and 0 < int(number) < 65536 for number in ports if number):
        raise ConfigError("The DSN's port must be a number from 1 to 65535")
    return [
        (name, int(number) if number else None) for name, number in zip(names, ports, strict=True)
    ]


def _secure(parameters: dict[str, str]) -> ssl.SSLContext | None:
    """Rewrites the security parameters for asyncpg, never to anything weaker."""
    spellings = [
        parameters.pop(name).strip().lower() for name in ("ssl", "sslmode") if name in parameters
    ]
    modes = {_SSL_FLAGS.get(spelling, spelling) for spelling in spellings}
    if not modes <= set(_SSL_MODES):
        raise ConfigError(f"The DSN's sslmode must be one of {', '.join(_SSL_MODES)}")
    if len(modes) > 1:
        raise ConfigError("The DSN's ssl and sslmode contradict each other")
    if modes:
        parameters["sslmode"] = modes.pop()
    if "require_auth" in parameters or parameters.pop("gssencmode", "").lower() == "require":
        raise ConfigError("asyncpg cannot enforce the DSN's require_auth or gssencmode=require")

    binding = parameters.pop("channel_binding", "prefer").strip().lower()
    if binding not in ("disable", "prefer", "require"):
        raise ConfigError("The DSN's channel_binding must be one of disable, prefer, require")
    roots = parameters.get("sslrootcert", "")
    if binding != "require" and roots.lower() != "system":
        return None
    # asyncpg has no channel binding. Verifying the certificate keeps out the same impostors.
    if parameters.get("sslmode") == "disable":
        raise ConfigError("The DSN asks for a verified server, but also for sslmode=disable")
    try:
        context = ssl.create_default_context(
            cafile=None if roots.lower() in ("", "system") else roots
        )
        if certificate := parameters.get("sslcert"):
            context.load_cert_chain(
                certificate, parameters.get("sslkey"), parameters.get("sslpassword")
            )
        if revocations := parameters.get("sslcrl"):
            context.load_verify_locations(revocations)
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
    except OSError as error:
        raise ConfigError(f"The DSN's certificate files cannot be read: {error}") from None
    if parameters.get("ssl_min_protocol_version") == "TLSv1.3":
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    return context


def _verifying(roots: str) -> dict[str, str]:
    """The context from `_secure`, as parameters. asyncpg takes "system" for the name of a file,
    so where the system has no file of roots, it refuses to connect.
    """
    if roots.lower() in ("", "system"):
        roots = ssl.get_default_verify_paths().cafile or "system"
    return {"sslmode": "verify-full", "sslrootcert": roots}
