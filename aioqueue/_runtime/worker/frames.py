"""Frees the local variables that an error keeps alive."""

import gc
import traceback


def release(error: BaseException) -> None:
    """The tracebacks can still be printed afterwards.

    Errors and frames tend to form cycles, and the garbage collector goes by the number of
    objects, not by their size.
    """
    pending: list[BaseException | None] = [error]
    seen = set()
    while pending:
        current = pending.pop()
        if current is None or id(current) in seen:
            continue
        seen.add(id(current))
        pending += current.__cause__, current.__context__
        if isinstance(current, BaseExceptionGroup):
            pending += current.exceptions
        for frame, _ in traceback.walk_tb(current.__traceback__):
            # CPython tracks a frame once it has ended. `traceback.clear_frames` would also close
            # suspended coroutines, such as another job that has caught the same error.
            if gc.is_tracked(frame):
                frame.clear()
