"""Lets an app's import go on past a bad declaration, so that `check` can list them all."""

import functools
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

from aioqueue._core.errors import AioQueueError

_PACKAGE = Path(__file__).parents[1]
_problems: ContextVar[list[str]] = ContextVar("aioqueue_problems")


class _Placeholder:
    """Stands in for a task, a call or a decorator that could not be made."""

    def __call__(self, *args: object, **kwargs: object) -> Self:
        return self

    using = prepare = __call__


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    token = _problems.set(problems)
    try:
        yield
    finally:
        _problems.reset(token)


def collect(error: AioQueueError, *given: object) -> Any:
    """Raises the error, unless problems are being collected: then it gives a placeholder.

    An error over a placeholder among the `given` values follows from one that is already listed.
    """
    problems = _problems.get(None)
    if problems is None:
        raise error
    if not any(isinstance(each, _Placeholder) for each in given):
        problems.append(place_in_app(traceback.extract_stack()) + str(error))
    return _Placeholder()


def collectable[**P, R](declare: Callable[P, R]) -> Callable[P, R]:
    """Passes a declaration's errors to `collect`."""

    @functools.wraps(declare)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return declare(*args, **kwargs)
        except AioQueueError as error:
            placeholder: R = collect(error, *args, *kwargs.values())
            return placeholder

    return call


def place_in_app(frames: traceback.StackSummary) -> str:
    """The innermost of these frames that is the user's, as a prefix for a message."""
    for frame in reversed(frames):
        path = Path(frame.filename)
        if not frame.filename.startswith("<") and not path.is_relative_to(_PACKAGE):
            shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
            return f"{shown}:{frame.lineno}: "
    return ""
