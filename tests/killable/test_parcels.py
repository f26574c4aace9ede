import asyncio
import pickle
import threading
import traceback
from dataclasses import dataclass

import pytest

from aioqueue._runtime.children.parcels import ErrorParcel


def sent(error):
    return pickle.loads(pickle.dumps(ErrorParcel.of(error))).open()


@dataclass(frozen=True)
class Frozen(Exception):
    page: int


class Formatted(Exception):
    def __init__(self, page):
        super().__init__(f"page {page}")


def errors():
    class Unparsable(SyntaxError): ...

    class Missing(FileNotFoundError, KeyError): ...

    noted, circle = KeyError(threading.Lock()), ValueError("circle")
    noted.add_note("a note")
    circle.__context__ = circle
    return [
        *(Frozen(3), Formatted(3), noted, circle, asyncio.CancelledError()),
        Unparsable("torn", ("page.xml", 3, 1, "<a")),
        Missing(2, "gone", "page.xml"),
        UnicodeDecodeError("utf8", b"\xff", 0, 1, "torn"),
        BaseExceptionGroup("pages", [SystemExit(3), ExceptionGroup("inner", [Formatted(4)])]),
    ]


@pytest.mark.parametrize("error", errors(), ids=lambda error: type(error).__name__)
def test_an_error_reads_and_matches_as_it_did(error):
    arrived = sent(error)
    assert traceback.format_exception(arrived) == traceback.format_exception(error)
    for kind in type(error).__mro__:
        assert isinstance(arrived, kind) or "<locals>" in kind.__qualname__
