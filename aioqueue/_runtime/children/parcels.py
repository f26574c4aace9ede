"""Takes any value or error to another process, whether or not it can be pickled."""

import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from types import FunctionType, MemberDescriptorType, TracebackType
from typing import Any, NamedTuple, Self

from aioqueue._core.text import message_of
from aioqueue._tasks.origins import MAIN_NAMES

_PLAIN = (str, int, float, bool, type(None))
_LARGEST_VALUE = 2**20
_LONGEST_CHAIN = 50


class Parcel(NamedTuple):
    """A value that arrives as its `repr` if it cannot arrive as itself."""

    pickled: bytes | None
    stand_in: Any

    @classmethod
    def of(cls, value: object) -> Self:
        if type(value) in _PLAIN:
            return cls(None, value)
        text = f"<{type(value).__name__}>"
        with suppress(Exception):
            text = repr(value)[:_LARGEST_VALUE]
        return cls(_pickled(value), text)

    def open(self) -> Any:
        return _unpickled(self.pickled, self.stand_in)


@dataclass
class ErrorParcel:
    """An error with its frames, and those that it was raised from or groups."""

    pickled: bytes | None
    classes: list[bytes | None]
    """Its own first."""
    names: dict[str, str]
    message: str
    args: list[Parcel]
    attributes: dict[str, Parcel]
    frames: list[tuple[str, str, str, int]]
    hides_context: bool
    cause: ErrorParcel | None = None
    context: ErrorParcel | None = None
    members: list[ErrorParcel] = field(default_factory=list)

    @classmethod
    def of(cls, error: BaseException, outer: tuple[int, ...] = ()) -> ErrorParcel:
        def linked(other: BaseException | None) -> ErrorParcel | None:
            if other is None or id(other) in chain or len(chain) > _LONGEST_CHAIN:
                return None
            return cls.of(other, chain)

        kind, chain = type(error), (*outer, id(error))
        members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        frames, step = [], error.__traceback__
        while step:
            code, module = step.tb_frame.f_code, step.tb_frame.f_globals.get("__name__")
            frames.append((code.co_filename, str(module), code.co_name, step.tb_lineno or 0))
            step = step.tb_next
        return cls(
            pickled=None if members else _pickled(error),
            classes=[_pickled(each) for each in kind.__mro__ if issubclass(each, BaseException)],
            names={"__qualname__": kind.__qualname__, "__module__": kind.__module__},
            message=message_of(error),
            args=[Parcel.of(each) for each in error.args[: 1 if members else None]],
            attributes={name: Parcel.of(value) for name, value in _attributes(error).items()},
            frames=frames,
            hides_context=error.__suppress_context__,
            cause=linked(error.__cause__),
            context=None if error.__suppress_context__ else linked(error.__context__),
            members=[cls.of(each, chain) for each in members],
        )

    def open(self) -> BaseException:
        error = _unpickled(self.pickled, None)
        # Unpickling calls the class with `args`, which may not be what its `__init__` takes.
        if not isinstance(error, BaseException) or message_of(error) != self.message:
            error = self._rebuilt()
        error.__cause__ = self.cause.open() if self.cause else None
        error.__context__ = self.context.open() if self.context else None
        error.__suppress_context__ = self.hides_context
        return with_frames(error, self.frames)

    def _rebuilt(self) -> BaseException:
        """Of its own class if that is known here, and else of a namesake of its nearest one."""
        args = [each.open() for each in self.args]
        if self.members:
            args.append([each.open() for each in self.members])
        known = [_unpickled(each, None) for each in self.classes]
        with suppress(Exception):
            if message_of(error := self._instance(known[0], args)) == self.message:
                return error
        name, message = self.names["__qualname__"].rpartition(".")[2], self.message
        namespace = {**self.names, "__str__": lambda _: message}
        bases = [each for each in known if each]
        nearest = [a for a in bases if not any(b is not a and issubclass(b, a) for b in bases)]
        for choice in (nearest, *([each] for each in bases)):
            with suppress(Exception):  # some classes cannot be subclassed
                return self._instance(type(name, tuple(choice), namespace), args)
        return Exception(message)

    def _instance(self, kind: Any, args: list[Any]) -> BaseException:
        error: BaseException = kind.__new__(kind, *args)
        error.args = tuple(args)
        for name, value in self.attributes.items():
            with suppress(Exception):
                object.__setattr__(error, name, value.open())  # it may be a frozen dataclass
        return error


def _attributes(error: BaseException) -> dict[str, object]:
    """With those in slots, such as `errno`. An AttributeError's `obj` may be of any size."""
    slots = {
        name: value
        for kind in type(error).__mro__
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType) and name not in ("obj", "exceptions")
        if (value := getattr(error, name, None)) is not None
    }
    return slots | vars(error)


def with_frames(error: BaseException, frames: list[tuple[str, str, str, int]]) -> BaseException:
    """Gives it a real traceback, from the file, module, function and line of each frame."""
    step = None
    for file, module, function, line in reversed(frames):
        code = _empty.__code__.replace(co_filename=file, co_name=function, co_firstlineno=line)
        frame = FunctionType(code, {"__name__": module})().gi_frame
        step = TracebackType(step, frame, -1, line)  # with no instruction, no column is marked
    return error.with_traceback(step)


def _empty() -> Iterator[None]:
    """A generator has a frame without being run."""
    yield


class _Unpickler(pickle.Unpickler):
    """Imports nothing: that would block the loop, and load what only a child was to load."""

    def find_class(self, module: str, name: str) -> Any:
        if module in MAIN_NAMES:
            module = "__main__"
        if module not in sys.modules:
            raise pickle.UnpicklingError(module)
        return super().find_class(module, name)


def _pickled(value: object) -> bytes | None:
    with suppress(Exception):
        if len(pickled := pickle.dumps(value)) <= _LARGEST_VALUE:
            return pickled
    return None


def _unpickled(pickled: bytes | None, default: object) -> Any:
    if pickled is not None:
        with suppress(Exception):
            return _Unpickler(io.BytesIO(pickled)).load()
    return default
