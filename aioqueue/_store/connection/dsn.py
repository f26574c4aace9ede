"""Turns a DSN into arguments for asyncpg, which gets every parameter that it understands.

The others are applied here, ignored if they are harmless, or refused: never is a connection less
secure than libpq or pgjdbc would make it. No message repeats a value that could be a password.
"""

import configparser
import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from aioqueue._core.errors import ConfigError
from aioqueue._store.connection import dsn_syntax

# Those that asyncpg does not read, and those that the decisions here depend on.
_VARIABLES = {
    "application_name": "PGAPPNAME",
    "connect_timeout": "PGCONNECT_TIMEOUT",
    **{
        name: "PG" + name.replace("_", "").upper()
        for name in (
            *("host", "hostaddr", "port", "service", "options", "target_session_attrs"),
            *("channel_binding", "require_auth", "requirepeer", "requiressl", "gssencmode"),
            *("sslmode", "sslrootcert", "sslcert", "sslcertmode", "sslcrl", "sslcrldir"),
            *("ssl_min_protocol_version", "ssl_max_protocol_version"),
        )
    },
}
# Options of other clients that have no bearing on this one.
_IGNORED = re.compile(
    r"(current)?schema|connection_limit|pool_timeout|socket_timeout|supa|client_encoding"
    r"|(prepared_)?statement_cache_size|keepalives.*|tcp_user_timeout|fallback_application_name"
    r"|load_balance_hosts|sslsni|sslcompression|sslkeylogfile|gssdelegation|m.._protocol_version"
)
# Safeguards and ways to log in that asyncpg lacks, unless their value asks for nothing.
_UNSUPPORTED = re.compile(
    r"require_auth|requirepeer|gssencmode|sslcertmode|sslcrldir|oauth_.*|scram_.*_key"
    r"|sslfactory|sslhostnameverifier|socketfactory"
)
_HARMLESS = {"gssencmode": ("disable", "allow", "prefer"), "sslcertmode": ("allow",)}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


class Host(NamedTuple):
    name: str | None
    port: int | None
    address: str | None = None
    """Where to connect, instead of looking up the name."""


@dataclass(frozen=True)
class Dsn:
    hosts: list[Host]
    connect_timeout: float | None
    says_pooled: bool
    skips_read_only: bool
    options: dict[str, Any] = field(repr=False)
    """For asyncpg.connect."""
    parameters: dict[str, str] = field(repr=False)
    """What a URL's query must say to be as strict as `options`."""
    given: dict[str, str] = field(repr=False)

    def with_database(self, database: str) -> str:
        """For `parse`, with nothing else changed."""
        # The blank keeps PGHOSTADDR from diverting the DSN of an embedded server.
        parameters = {"hostaddr": ""} | self.given | {"dbname": database}
        return "postgresql://?" + urlencode(parameters, quote_via=quote)

    def url(self) -> str:
        """In the form that asyncpg and libpq both read."""
        user, password, database = (self.options[key] for key in ("user", "password", "database"))
        credentials = _quoted(user or "") + (f":{_quoted(password)}" if password else "")
        # asyncpg takes a name or an address, and only the name can be verified.
        needs_name = self.parameters.get("sslmode") == "verify-full"
        places = [
            (name if needs_name else address or name, port) for name, port, address in self.hosts
        ]
        query: dict[str, object] = {}
        host, port = places[0]
        if len(places) == 1 and (host is None or host.startswith("/")):
            authority = ""
            query = {name: value for name, value in (("host", host), ("port", port)) if value}
        else:
            authority = ",".join(_authority(*place) for place in places)
        if self.skips_read_only or len(places) > 1:
            query["target_session_attrs"] = "read-write" if self.skips_read_only else "primary"
        query |= self.parameters
        return (
            f"postgresql://{credentials and f'{credentials}@'}{authority}"
            + (f"/{_quoted(database)}" if database else "")
            + (f"?{urlencode(query, quote_via=quote)}" if query else "")
        )


def _quoted(text: str) -> str:
    return quote(text, safe="")


def _authority(host: str | None, port: int | None) -> str:
    name = _quoted(host or "localhost")
    if host and ":" in host and not host.startswith("/"):
        name = f"[{quote(host, safe=':')}]"
    return f"{name}:{port}" if port else name


def parse(text: str, environment: Mapping[str, str] = os.environ) -> Dsn:
    given = _with_defaults(dsn_syntax.read(text), environment)
    parameters = _supported(given)
    hosts = _hosts(*(parameters.pop(name, "") for name in ("host", "port", "hostaddr")))
    timeout = parameters.pop("connect_timeout", "0").strip()
    if not re.fullmatch(r"\d+(\.\d+)?", timeout):
        raise ConfigError("The DSN's connect_timeout must be a number of seconds")
    says_pooled = parameters.pop("pgbouncer", "").lower() in ("true", "1")
    target = parameters.pop("target_session_attrs", "any").lower()
    if target not in ("any", "read-write", "primary"):
        raise ConfigError("The DSN's target_session_attrs asks for a standby, but a queue writes")

    options: dict[str, Any] = {
        "user": parameters.pop("user", None),
        "password": parameters.pop("password", None),
        "database": parameters.pop("dbname", None),
        "ssl": _secure(parameters),
        "target_session_attrs": "any",  # the connector asks the server, which a pooler cannot hide
        "dsn": "postgresql://?" + urlencode({"application_name": "aioqueue", **parameters}),
    }
    return Dsn(
        hosts,
        float(timeout) or None,
        says_pooled,
        target == "read-write",
        options,
        parameters,
        given,
    )


def _with_defaults(given: dict[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """As in libpq, the DSN comes first, then its service, then the environment."""
    defaults = {name: environment[key] for name, key in _VARIABLES.items() if environment.get(key)}
    if service := (defaults | given).get("service"):
        path = environment.get("PGSERVICEFILE") or Path("~/.pg_service.conf").expanduser()
        services = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            services.read(path, encoding="utf-8")
            defaults |= services[service]
        except KeyError, ValueError, configparser.Error:
            raise ConfigError(f"The service {service!r} cannot be read from {path}") from None
    return {name: value for name, value in (defaults | given).items() if name != "service"}


def _supported(parameters: dict[str, str]) -> dict[str, str]:
    supported = {}
    for name, value in parameters.items():
        if _UNSUPPORTED.fullmatch(name):
            if value and value.lower() not in _HARMLESS.get(name, ()):
                source = f"{name} or {_VARIABLES[name]}" if name in _VARIABLES else name
                raise ConfigError(f"asyncpg cannot enforce the DSN's {source}")
        elif not _IGNORED.fullmatch(name):
            supported[name] = value
    return supported


def _hosts(host: str, port: str, hostaddr: str) -> list[Host]:
    names, ports, addresses = (
        [each.strip() for each in listed.split(",")]
        for listed in (host or hostaddr, port, hostaddr)
    )
    if len(ports) == 1:
        ports *= len(names)
    if not hostaddr:
        addresses *= len(names)
    if len(ports) != len(names):
        raise ConfigError("The DSN must give one port, or one for each host")
    if len(addresses) != len(names):
        raise ConfigError("The DSN must give one hostaddr for each host")
    hosts = []
    for name, number, address in zip(names, ports, addresses, strict=True):
        if with_port := re.fullmatch(r"([^:/]+):(\d+)", name):
            name, number = with_port.groups()
        if number and not (number.isdecimal() and 0 < int(number) < 65536):
            raise ConfigError("The DSN's port must be a number from 1 to 65535")
        if address and name.startswith("/"):
            name = address
        hosts.append(
            Host(name or address or None, int(number) if number else None, address or None)
        )
    return hosts


def _secure(parameters: dict[str, str]) -> bool | None:
    """Rewrites the TLS parameters for asyncpg, and returns its `ssl` argument."""
    if parameters.pop("requiressl", "") == "1":
        parameters.setdefault("sslmode", "require")
    if "sslmode" in parameters:
        parameters["sslmode"] = parameters["sslmode"].strip().lower()
        if parameters["sslmode"] not in _SSL_MODES:
            raise ConfigError(f"The DSN's sslmode must be one of {', '.join(_SSL_MODES)}")
    binding = parameters.pop("channel_binding", "prefer").strip().lower()
    if binding not in ("disable", "prefer", "require"):
        raise ConfigError("The DSN's channel_binding must be one of disable, prefer, require")

    roots = parameters.get("sslrootcert", "")
    if binding != "require" and roots.lower() != "system":
        return None
    # asyncpg has no channel binding. Verifying the certificate keeps out the same impostors.
    if parameters.get("sslmode") == "disable":
        raise ConfigError("The DSN asks for a verified server, but also for sslmode=disable")
    parameters["sslmode"] = "verify-full"
    if roots.lower() not in ("", "system"):
        return None
    # asyncpg takes "system" for the name of a file. With ssl=True it finds the system's roots
    # also where they are in no one file, but then it passes over the other TLS parameters.
    parameters["sslrootcert"] = ssl.get_default_verify_paths().cafile or "system"
    others = {"sslcert", "sslcrl", "ssl_min_protocol_version", "ssl_max_protocol_version"}
    return None if others & parameters.keys() else True
