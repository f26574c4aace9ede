"""Looks at the functions that users hand over."""

import inspect
import sys
from collections.abc import Callable

if sys.version_info >= (3, 14):
    from annotationlib import Format

    def signature(function: Callable[..., object]) -> inspect.Signature:
        """Its annotations may name classes that are not defined yet."""
        return inspect.signature(function, annotation_format=Format.FORWARDREF)

else:
    signature = inspect.signature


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
