"""Stores a task's arguments and result, and restores them by its annotations."""

import inspect
import typing
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from typing import Annotated, Any, NoReturn, NotRequired

import orjson
import pydantic
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from aioqueue._codec import sealing
from aioqueue._codec.decimals import FractionQuoter, has_decimal
from aioqueue._codec.equality import base_type
from aioqueue._codec.keyring import NO_KEYS, Keyring, MissingKeyError
from aioqueue._codec.refusal import Refusal
from aioqueue._codec.values import (
    CONFIG,
    LARGEST_PAYLOAD,
    ValueCodec,
    check_size,
    encode_by_own_type,
    explain,
)
from aioqueue._core import depends, functions
from aioqueue._core.errors import (
    AioQueueError,
    ArgumentError,
    ConfigError,
    EnqueueError,
    ResultError,
)


class _Unstorable:
    """In place of the codec of a parameter that its default, a decorator or `Depends` fills."""

    plain_types: frozenset[type] = frozenset()
    has_secret = False

    def __init__(self, reason: str) -> None:
        self._reason = reason
        self.annotation = Annotated[Any, pydantic.AfterValidator(self._refuse_stored)]

    def encode(self, value: object) -> NoReturn:
        raise Refusal(self._reason)

    def _refuse_stored(self, value: object) -> NoReturn:
        raise ValueError(f"it {self._reason}")


class Codec:
    """Stores one function's arguments by name, and restores them by its annotations."""

    def __init__(
        self, task: str, function: Callable[..., object], keyring: Keyring = NO_KEYS
    ) -> None:
        self._task = task
        self._keyring = keyring
        self._function = function
        parameters = functions.signature(function).parameters.values()
        for parameter in parameters:
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise ConfigError(
                    f"Task {task}: arguments are stored by name, so the "
                    f"{parameter.kind.description} parameter {parameter.name!r} cannot be used"
                )
            # A decorator such as pydantic.validate_call may know what to do with it.
            if isinstance(parameter.default, FieldInfo) and not hasattr(function, "__wrapped__"):
                raise ConfigError(
                    f"Task {task}: the default of {parameter.name!r} would be passed as it is. "
                    "Write `name: Annotated[type, Field(...)] = default`."
                )
        self.rest = next((each.name for each in parameters if each.kind is each.VAR_KEYWORD), None)
        not_stored = depends.injected_names(function) | {self.rest}
        self.names = [each.name for each in parameters if each.name not in not_stored]

    @cached_property
    def injected(self) -> set[str]:
        """Looked for again, since an annotation may name an alias that is defined further down."""
        _ = self._annotations
        return depends.injected_names(self._function)

    @cached_property
    def _signature(self) -> inspect.Signature:
        """Without the dependencies."""
        whole = functions.signature(self._function)
        stored = [each for each in whole.parameters.values() if each.name not in self.injected]
        return whole.replace(parameters=stored)

    @cached_property
    def _optional(self) -> dict[str, Any]:
        parameters = self._signature.parameters.values()
        return {each.name: each.default for each in parameters if each.default is not each.empty}

    @cached_property
    def _positional(self) -> list[str]:
        parameters = self._signature.parameters.values()
        return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]

    @cached_property
    def required(self) -> frozenset[str]:
        return frozenset(self._signature.parameters.keys() - self._optional.keys() - {self.rest})

    def default_of(self, name: str) -> Any:
        return self._optional[name]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Of the parameters that a caller can pass. The others are no part of a key."""
        return {
            name: default
            for name, default in self._optional.items()
            if isinstance(self._codecs[name], ValueCodec)
        }

    def check(self) -> None:
        """Resolves the annotations, which otherwise waits until they are first needed."""
        _ = self._validate_json
        with suppress(Exception):  # only a job that returns something is told
            _ = self._result_codec

    def encode(self, args: Sequence[object], kwargs: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """Returns the JSON, and the arguments as the task will receive them."""
        arguments = dict(zip(self._positional, args))  # noqa: B905 - the keyword doubles the cost
        if kwargs:
            arguments.update(kwargs)
        if len(arguments) != len(args) + len(kwargs) or not arguments.keys() >= self.required:
            raise self._misfit(args, kwargs)

        codecs = self._codecs
        members = arguments
        name = ""
        try:
            for name, value in arguments.items():
                codec = codecs.get(name) or codecs.get(self.rest)
                if codec is None:
                    raise self._misfit(args, kwargs)
                if type(value) not in codec.plain_types or (
                    type(value) is int and value.bit_length() > 63
                ):
                    if members is arguments:
                        members = arguments.copy()
                    fragment, arguments[name] = codec.encode(value)
                    members[name] = orjson.Fragment(fragment)
            stored = orjson.dumps(members)
            if len(stored) > LARGEST_PAYLOAD:
                name = max(members, key=lambda each: len(orjson.dumps(members[each])))
                check_size(stored)
        except Refusal as refusal:
            raise EnqueueError(f"{self._task}: argument {name!r} {refusal}") from None
        except orjson.JSONEncodeError as error:
            name = next((each for each in members if not _is_json(members[each])), name)
            raise EnqueueError(f"{self._task}: argument {name!r}: {error}") from None
        except AioQueueError:
            raise
        except Exception as error:  # from the value's own validators or attributes
            kind = type(error).__name__
            raise EnqueueError(f"{self._task}: checking argument {name!r} raised {kind}") from error
        return stored.decode(), arguments

    def by_name(self, args: Sequence[object], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Some of a call's arguments. Raises TypeError if the function would not take them."""
        self._signature.bind_partial(*args, **kwargs)
        return dict(zip(self._positional, args, strict=False)) | kwargs

    def encode_argument(self, name: str, value: object) -> bytes:
        return (self._codecs.get(name) or self._codecs[self.rest]).encode(value)[0]

    def decode(self, stored: str) -> dict[str, Any]:
        try:
            return self._validate_json(stored, by_alias=False, by_name=True)
        except pydantic.ValidationError as error:
            raise ArgumentError(
                f"The stored arguments do not fit {self._task}: {explain(error)}"
            ) from None
        except MissingKeyError as refusal:
            raise ArgumentError(
                f"An argument of {self._task} {refusal}. Add its key, and retry the job."
            ) from None
        except Refusal as refusal:
            raise ArgumentError(
                f"The stored arguments do not fit {self._task}: {refusal}"
            ) from None

    def encode_result(self, value: object) -> str:
        try:
            return self._result_codec.encode(value)[0].decode()
        except Exception as problem:  # the job has succeeded, whatever its result's code raises
            raise ResultError(f"The result of {self._task} {problem}") from None

    def decode_result(self, stored: str) -> Any:
        try:
            return self._result_codec.decode(stored)
        except pydantic.ValidationError as error:
            raise ResultError(
                f"The stored result does not fit {self._task}: {explain(error, skip=1)}"
            ) from None
        except MissingKeyError as refusal:
            raise ResultError(f"The result of {self._task} {refusal}") from None

    def _misfit(self, args: Sequence[object], kwargs: dict[str, Any]) -> EnqueueError:
        reason = "the arguments do not fit its signature"
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            reason = str(error)
        return EnqueueError(f"{self._task}: {reason}")

    @cached_property
    def _annotations(self) -> dict[str, Any]:
        try:
            return typing.get_type_hints(self._function, include_extras=True)
        except Exception as error:
            raise ConfigError(
                f"Task {self._task}: its annotations cannot be resolved at run time: {error}"
            ) from None

    @cached_property
    def _codecs(self) -> dict[str | None, ValueCodec | _Unstorable]:
        codecs: dict[str | None, ValueCodec | _Unstorable] = {
            name: _Unstorable("is a dependency, which the worker supplies")
            for name in self.injected
        }
        for name in self._signature.parameters:
            annotation = self._annotations.get(name, Any)
            try:
                codecs[name] = ValueCodec(annotation, self._keyring)
            except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
                advice = "Pass an id, a dataclass or a pydantic model."
                if base := base_type(annotation):
                    advice = f"Annotate it as {base.__name__}."
                reason = f"is annotated {annotation!r}, which cannot be stored. {advice}"
                is_unknown_type = isinstance(error, pydantic.PydanticSchemaGenerationError)
                if not (is_unknown_type and name in self._optional):
                    raise ConfigError(f"Task {self._task}: parameter {name!r} {reason}") from None
                codecs[name] = _Unstorable(reason)
        return codecs

    @cached_property
    def _result_codec(self) -> ValueCodec:
        return ValueCodec(self._annotations.get("return", Any), self._keyring)

    @cached_property
    def _validate_json(self) -> Callable[..., dict[str, Any]]:
        fields = {name: codec.annotation for name, codec in self._codecs.items() if name}
        rest = {"extra_items": fields.pop(self.rest)} if self.rest else {"closed": True}
        fields |= {name: NotRequired[fields[name]] for name in (*self._optional, *self.injected)}
        arguments = typing.cast(Any, TypedDict)("Arguments", fields, **rest)
        adapter = pydantic.TypeAdapter(pydantic.with_config(CONFIG)(arguments))
        validate = adapter.validator.validate_json
        steps: list[Callable[[str], str]] = []
        if any(codec.has_secret for codec in self._codecs.values()):
            steps.append(self._unsealed)
        if has_decimal(adapter.core_schema):
            steps.append(FractionQuoter(adapter.core_schema).quote)
        if not steps:
            return validate
        return lambda stored, by_alias, by_name: validate(
            reduce(lambda text, step: step(text), steps, stored), by_alias=by_alias, by_name=by_name
        )

    def _unsealed(self, stored: str) -> str:
        def may_be_sealed(name: str) -> bool:
            codec = self._codecs.get(name) or self._codecs.get(self.rest)
            return codec is not None and codec.has_secret

        return sealing.unseal_arguments(self._keyring, stored, may_be_sealed)


def encode_untyped(task: str, arguments: dict[str, Any]) -> str:
    """For a task whose annotations are elsewhere: the worker checks what it receives."""
    members = {}
    for name, value in arguments.items():
        try:
            is_json = isinstance(value, orjson.Fragment)
            members[name] = value if is_json else orjson.Fragment(encode_by_own_type(value))
        except Refusal as refusal:
            raise EnqueueError(f"{task}: argument {name!r} {refusal}") from None
    stored = orjson.dumps(members)
    if len(stored) > LARGEST_PAYLOAD:
        raise EnqueueError(f"{task}: the arguments pass the limit of 4 MiB. Pass a reference.")
    return stored.decode()


def _is_json(value: object) -> bool:
    try:
        return bool(orjson.dumps(value))
    except orjson.JSONEncodeError:
        return False
