"""Makes any text or error safe to print and to store."""

import re
import traceback
from types import TracebackType

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_MOST_STACKS = 256
_stacks: dict[tuple[object, ...], str] = {}


def printable(text: str, longest: int | None = None) -> str:
    """Escapes what PostgreSQL refuses or a terminal would obey, and keeps a long text's ends."""
    if longest is not None and len(text) > longest:
        half = longest // 2
        text = f"{text[:half]} [{len(text) - 2 * half:,} characters cut] {text[-half:]}"
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def message_of(error: BaseException) -> str:
    try:
        return printable(str(error), 2000)
    except BaseException:
        return "<the error cannot be printed>"


def traceback_of(error: BaseException) -> str:
    """As text: handed an exception, some log renderers print local variables, secrets and all."""
    try:
        if error.__cause__ or error.__context__ or isinstance(error, BaseExceptionGroup):
            lines = traceback.format_exception(error)
        else:
            lines = [_stack_of(error.__traceback__), *traceback.format_exception_only(error)]
        return printable("".join(lines), 16_000)
    except BaseException:
        return "<the traceback cannot be printed>"


def _stack_of(start: TracebackType | None) -> str:
    """Formatting a stack costs far more than a small job, and an outage repeats one many times."""
    steps, step = [], start
    while step:
        steps.append((step.tb_frame.f_code.co_filename, step.tb_lineno, step.tb_lasti))
        step = step.tb_next
    path = tuple(steps)
    if path not in _stacks:
        if len(_stacks) >= _MOST_STACKS:
            _stacks.clear()
        _stacks[path] = "".join(
            ["Traceback (most recent call last):\n", *traceback.format_tb(start)]
        )
    return _stacks[path] if path else ""
