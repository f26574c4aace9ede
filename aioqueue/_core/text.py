"""Makes any text or error safe to print and to store."""

import re
import traceback
from collections.abc import Callable
from types import TracebackType

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_DETAILED = (BaseExceptionGroup, SyntaxError)
"""Their text says more than their message."""
_MOST_TEXTS = 256
_texts: dict[tuple[object, ...], str] = {}


def printable(text: str, longest: int | None = None) -> str:
    """Escapes what PostgreSQL refuses or a terminal would obey, and keeps a long text's ends."""
    if longest is not None and len(text) > longest:
        half = longest // 2
        text = f"{text[:half]} [{len(text) - 2 * half:,} characters cut] {text[-half:]}"
    if text.isprintable():  # several times faster than the search
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def message_of(error: BaseException) -> str:
    try:
        return printable(str(error), 2000)
    except BaseException:
        return "<the error cannot be printed>"


def traceback_of(error: BaseException, skipped: tuple[str, ...] = ()) -> str:
    """As text: handed an exception, some log renderers print local variables, secrets and all.

    It starts at the first frame whose file's path begins with none of `skipped`.
    """
    try:
        first = error.__traceback__
        while first and first.tb_frame.f_code.co_filename.startswith(skipped):
            first = first.tb_next
        if error.__cause__ or error.__context__ or isinstance(error, _DETAILED):
            return printable("".join(traceback.format_exception(None, error, first)), 16_000)
        path = _path_of(first)
        key = path, type(error), hash(str(error)), repr(getattr(error, "__notes__", None))
        return _remembered(key, lambda: _format(error, first, path))
    except BaseException:
        return "<the traceback cannot be printed>"


def _format(error: BaseException, first: TracebackType | None, path: tuple[object, ...]) -> str:
    stack = _remembered(path, lambda: "".join(traceback.format_tb(first)))
    heading = "Traceback (most recent call last):\n" if stack else ""
    return printable("".join([heading, stack, *traceback.format_exception_only(error)]), 16_000)


def _path_of(step: TracebackType | None) -> tuple[object, ...]:
    steps = []
    while step:
        steps.append((step.tb_frame.f_code.co_filename, step.tb_lineno, step.tb_lasti))
        step = step.tb_next
    return tuple(steps)


def _remembered(key: tuple[object, ...], make: Callable[[], str]) -> str:
    """Formatting costs far more than a small job, and an outage repeats one error many times."""
    if (text := _texts.get(key)) is None:
        if len(_texts) >= _MOST_TEXTS:
            _texts.clear()
        text = _texts[key] = make()
    return text
