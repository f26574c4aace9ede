"""Makes the job of a task's `on_failure` from the arguments of one that has failed."""

from contextlib import suppress

import orjson

from aioqueue._api.task import Task
from aioqueue._api.templates import JobTemplate
from aioqueue._codec.decimals import dump_exactly, parse_exactly
from aioqueue._core.errors import ConfigError
from aioqueue._tasks.declarations import TaskDefinition
from aioqueue._tasks.new_jobs import NewJob


class FailureHandler:
    def __init__(self, failing: JobTemplate, definition: TaskDefinition, handler: object) -> None:
        if not (
            isinstance(handler, Task)
            and handler.template.backend is failing.backend
            and handler.template.can_be_stored
        ):
            raise ConfigError(
                f"Task {failing.name}: on_failure must be a task of this app, without conn or after"
            )
        self.name = handler.name
        self._task = definition
        self._handler = handler.template

    def check(self) -> None:
        handler, names = self._handler.definition, self._task.parameters
        if handler and names is not None:
            for name in handler.codec.required.difference(names):
                raise ConfigError(
                    f"Task {self._task.name}: its on_failure, {handler.name}, needs {name!r}, "
                    "which is not one of its parameters"
                )

    def job_for(self, stored: str) -> NewJob:
        """Never raises, and keeps each value as it is stored: one may be why the job failed."""
        codec, handler = self._task.codec, self._handler.definition
        arguments: dict[str, object] = {}
        with suppress(Exception):
            arguments |= parse_exactly(stored)
        for name in codec.defaults.keys() - arguments.keys():
            with suppress(Exception):
                arguments[name] = orjson.Fragment(codec.encode_argument(name, codec.defaults[name]))
        if handler and handler.parameters is not None:
            names = set(handler.parameters) - handler.codec.injected
            arguments = {name: value for name, value in arguments.items() if name in names}
        payload = "{}"
        with suppress(orjson.JSONEncodeError):  # such as a lone surrogate that came from SQL
            payload = dump_exactly(arguments).decode()
        return self._handler.stored_job(payload)
