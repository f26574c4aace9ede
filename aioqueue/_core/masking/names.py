"""Tells the names of secrets, such as `stripe_key`, from others, such as `max_tokens`."""

import re
from functools import lru_cache

from aioqueue._core import checks
from aioqueue._core.errors import ConfigError

# These match a name's lower-case words, joined by "_".
_SECRET = re.compile(
    r"(pass(word|wd|phrase|code)|secret|token|credential|cookie|authori[sz]ation|bearer"
    r"|(api|access|private|secret|signing|encryption|license|session)_?key"
    r"|session_?id|card_?number)s?\d*(_|$)"
)
_SHORT_SECRET = re.compile(
    r"(^|_)(o?auth|pass|pwd|pin|t?otp|jwt|dsn|cv[vc]|ssn|iban|salt|signature|creds)\d*(_|$)"
)
_KEY = re.compile(r"([^_]+)_keys?\d*$")
_HARMLESS_KEY = re.compile(
    r"cache|sort|primary|foreign|partition|shard|routing|idempotency|unique|dedupe?|lookup|group"
    r"|s3|object|file|storage|blob|public|publishable|issue|project|row|lock|limit|rate|fair"
    r"|schedule|task|message|translation|order|duplicate"
)
_ABOUT_A_SECRET = re.compile(
    r"^(max|min|num|n)_|(^|_)(input|output|prompt|completion|total|cached|reasoning)_tokens$"
    r"|_(error|exception|warning|count|length|limit|budget|usage|used|type|name|ttl|at)$"
)

_added: set[str] = set()


def add_secret_names(*names: str) -> None:
    """Masks the values with these names too, in this process's pages, commands and log lines.

    "tax_id" also covers `taxId`, `X-Tax-Id` and `customer_tax_id`.
    """
    for name in names:
        if not (words := _words(checks.name("A secret's name", name))):
            raise ConfigError(f"A secret's name needs a letter or a digit, unlike {name!r}")
        _added.add(f"_{words}_")
    is_secret.cache_clear()


@lru_cache(4096)
def is_secret(name: str, *, in_prose: bool = False) -> bool:
    """In prose, a short word alone is most likely just that: "bad signature: too short"."""
    words = _words(name)
    if any(added in f"_{words}_" for added in _added):
        return True
    if _ABOUT_A_SECRET.search(words):
        return False
    if _SECRET.search(words):
        return True
    if key := _KEY.search(words):
        return not _HARMLESS_KEY.fullmatch(key[1])
    return bool(_SHORT_SECRET.search(words)) and ("_" in words or not in_prose)


def is_count(name: str, value: str) -> bool:
    """As `tokens=512` is, unlike `tokens=["a1", "b2"]`."""
    return value.isdigit() and name.lower().endswith("tokens")


def _words(name: str) -> str:
    between_words = r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+"
    return re.sub(between_words, "_", name).strip("_").lower()
