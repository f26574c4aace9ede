"""Lets an app's import go on past a bad declaration, so that `check` can list them all."""

import functools
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from aioqueue.app import AioQueue
from aioqueue.cli.target import place_in_app
from aioqueue.errors import AioQueueError
from aioqueue.policies import Limit, Rate, Retry, Unique
from aioqueue.task import Task

_DECLARING: dict[type, tuple[str, ...]] = {
    AioQueue: ("task", "remote", "recurring", "resources", "around", "on"),
    Task: ("using", "prepare"),
    Retry: ("__post_init__",),
    Limit: ("__post_init__",),
    Rate: ("__post_init__",),
    Unique: ("__post_init__",),
}


class _Refused:
    """Stands in for a task, a call or a decorator that could not be made."""

    def __call__(self, *args: object, **kwargs: object) -> Self:
        return self

    using = prepare = __call__


@contextmanager
def collected(problems: list[str]) -> Iterator[None]:
    with ExitStack() as stack:
        for owner, names in _DECLARING.items():
            for name in names:
                method = getattr(owner, name)
                stack.callback(setattr, owner, name, method)
                setattr(owner, name, _forgiving(method, problems))
        yield


def _forgiving(method: Callable[..., Any], problems: list[str]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not any(isinstance(each, _Refused) for each in (*args, *kwargs.values())):
            try:
                return method(*args, **kwargs)
            except AioQueueError as error:
                problems.append(place_in_app(traceback.extract_stack()) + str(error))
        return _Refused()

    return call
