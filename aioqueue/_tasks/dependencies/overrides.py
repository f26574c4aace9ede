"""Takes the overrides of a task's dependencies to the child process that runs it."""

import pickle
from collections.abc import Mapping
from typing import TYPE_CHECKING

from aioqueue._core.errors import ConfigError
from aioqueue._tasks.dependencies.graph import Function, Graph

if TYPE_CHECKING:
    from aioqueue._codec.signatures import Codec


def pickled(
    task: str, function: Function, codec: Codec, overrides: Mapping[Function, Function]
) -> bytes:
    """Only those that the task uses: the others may be anything."""
    used = Graph(task, function, codec.names, overrides).overridden
    try:
        for dependency in used:
            if pickle.loads(pickle.dumps(dependency)) != dependency:  # so it would match nothing
                raise pickle.PicklingError(f"{dependency!r} has no name to be found by")
        return pickle.dumps(used)
    except Exception as error:
        raise _refusal(task, error) from None


def unpickled(task: str, overrides: bytes | None) -> dict[Function, Function]:
    try:
        return pickle.loads(overrides) if overrides else {}
    except Exception as error:
        raise _refusal(task, error) from error


def _refusal(task: str, error: Exception) -> ConfigError:
    return ConfigError(
        f"Task {task} has process=True, so an overridden dependency and its replacement must be "
        f"functions or classes at the top level of a module: {error}"
    )
