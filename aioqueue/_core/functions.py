"""Looks at the functions that users hand over."""

import inspect
from annotationlib import Format
from collections.abc import Callable


def signature(function: Callable[..., object]) -> inspect.Signature:
    """Its annotations may name classes that are not defined yet."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def takes(function: Callable[..., object], count: int) -> bool:
    """Whether it can be called with so many positional arguments."""
    try:
        signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # some built-ins have no signature
        pass
    return True


def is_generator(function: object) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
