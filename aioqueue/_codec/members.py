"""Stores the jobs of a chunked task, each of which is one item of its function's list."""

import typing
from collections.abc import Sequence
from functools import cached_property
from types import NoneType
from typing import Any, Union

from aioqueue._codec.signatures import Codec
from aioqueue._core.errors import ConfigError

_LISTS = list, Sequence


class MemberCodec(Codec):
    @cached_property
    def _annotations(self) -> dict[str, Any]:
        annotations = super()._annotations.copy()
        first = self.names[0]
        annotations[first] = self._item(f"parameter {first!r}", annotations.get(first, Any))
        returned = [
            each for each in _choices(annotations.get("return", Any)) if each is not NoneType
        ]
        if returned:
            items = [self._item("result", each) for each in returned]
            kept = [choice for item in items for choice in _choices(item) if not _is_error(choice)]
            annotations["return"] = Union[*(kept or [None])]
        return annotations

    def _item(self, what: str, annotation: Any) -> Any:
        annotation = _unaliased(annotation)
        if annotation is not Any and (typing.get_origin(annotation) or annotation) not in _LISTS:
            raise ConfigError(
                f"Task {self._task} is chunked, so its {what} must be a list, not {annotation!r}"
            )
        return next(iter(typing.get_args(annotation)), Any)


def _unaliased(annotation: Any) -> Any:
    while isinstance(annotation, typing.TypeAliasType):
        annotation = annotation.__value__
    return annotation


def _choices(annotation: Any) -> list[Any]:
    union = _unaliased(annotation)
    if typing.get_origin(union) is not Union:
        return [annotation]
    return [choice for each in typing.get_args(union) for choice in _choices(each)]


def _is_error(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseException)
