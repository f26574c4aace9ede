"""Finds secrets in text: by the name before them, their place in a URL, or their form.

Anyone may have written the text, so no pattern may take more than linear time.
"""

import re
from collections.abc import Iterable, Iterator

from aioqueue._core.masking.names import is_count, is_secret

MASK = "******"

Span = tuple[int, int]

# name=, name:, "name":, \"name\": within a JSON string, and ('name', as in a list of headers.
_NAME = re.compile(
    r"""(?<![\w-])([\w-]{1,100}+)(?:(\\*+["'])\]?[ \t]*+[:=,]|[ \t]*+(=|:(?!//)))(?!=)>?[ \t]*+"""
)
_PAIR_OPENING = re.compile(r"""[(\[]b?\\*["']$""")
_VALUE = re.compile(
    r"""
    b?(?P<quote>\\*+["'])(?P<quoted>.*?)(?:(?<!\\)(?P=quote)|$)
    | \[[^\]]*+\]? | \{[^}]*+\}? | \([^)]*+\)?
    | (?:(?i:bearer|basic|token|bot)[ ]++)?(?:[^\s&;,"'\\)}]|[,)}\\](?=\w))++
    """,
    re.VERBOSE | re.MULTILINE,
)
_REST_OF_LINE = re.compile(r"""[^\s"'][^\n]*""")
_HEADERS_WITH_PARTS = ("authorization", "proxy-authorization", "cookie", "set-cookie")
_SECRET_IN_A_QUERY = ("key", "sig", "code")

# It stops short of a further URL, as in a list or a parameter.
_URL = re.compile(r"""(?<![\w+])([\w+]{1,30}+):\\?/\\?/((?:(?!\b[\w+]{1,30}+://)[^\s"])++)""")
_WEB_SCHEME = re.compile(r"(?i)(.*\+)?(http|ws)s?")
_SCHEME_WITH_USERS = re.compile(r"(?i)postgres|mysql|mongodb|amqp|s?ftp|(git\+)?ssh")
_WEB_HOST = re.compile(r"(?:[^:/?#@]*+|\[[^\]]*+\])(?::\d*+)?[/?#]")

_FORMS = re.compile(
    r"""
    \b(?: [Bb]earer[ ]++(?P<bearer>(?![a-z]{1,15}\b(?![-.~+/]\w))[\w.~+/=-]++)
        | eyJ[\w-]{8,}+(?:\.[\w-]*+){0,4}
        | (?:[sr]k_(?:live|test)_|whsec_|sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-)[\w-]{10,}+
        | A[KS]IA[A-Z0-9]{16}\b
        | PRIVATE[ ]KEY-----(?P<pem>(?:[^-]|-(?!----))++)(?=-----END|\Z)
    )
    | hooks\.slack\.com/services/(?P<slack>[\w/]++)
    """,
    re.VERBOSE,
)


def masked(text: str) -> str:
    return covered(text, secrets_in(text))


def covered(text: str, spans: Iterable[Span]) -> str:
    """Spans that overlap get one mask."""
    parts: list[str] = []
    position = 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start > position or not parts:
            parts += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*parts, text[position:]])


def secrets_in(text: str) -> Iterator[Span]:
    yield from _named(text)
    if "@" in text:
        yield from _in_urls(text)
    for match in _FORMS.finditer(text):
        yield match.span(match.lastgroup or 0)


def _named(text: str) -> Iterator[Span]:
    position = 0
    while match := _NAME.search(text, position):
        position = match.end()
        if not _introduces_secret(match):
            continue
        is_header = match[3] == ":" and match[1].lower() in _HEADERS_WITH_PARTS
        if is_header and (line := _REST_OF_LINE.match(text, position)):
            yield line.span()
            position = line.end()
        elif value := _VALUE.match(text, position):
            if not is_count(match[1], value[0]):
                yield value.span("quoted" if value["quote"] else 0)
            position = value.end()


def _introduces_secret(match: re.Match[str]) -> bool:
    name, start = match[1], match.start()
    if name.lower() in _SECRET_IN_A_QUERY and match.string.endswith(("?", "&"), 0, start):
        return True
    if not is_secret(name, in_prose=match[3] == ":"):
        return False
    is_listed = match[0].rstrip().endswith(",")
    return not is_listed or bool(_PAIR_OPENING.search(match.string[max(0, start - 8) : start]))


def _in_urls(text: str) -> Iterator[Span]:
    for url in _URL.finditer(text):
        scheme, rest, start = url[1], url[2], url.start(2)
        if _WEB_SCHEME.fullmatch(scheme):
            # A token goes in place of the user as often as in place of the password.
            if not _WEB_HOST.match(rest):
                authority = rest.partition("/")[0]
                yield start, start + (authority if "@" in authority else rest).rfind("@")
        else:
            # People leave "@" and "/" in a database's password unescaped.
            credentials = rest.rpartition("@")[0]
            user, colon, _ = credentials.partition(":")
            if colon and "/" not in user:
                yield start + len(user) + 1, start + len(credentials)
            elif "/" not in user and not _SCHEME_WITH_USERS.match(scheme):
                yield start, start + len(credentials)
