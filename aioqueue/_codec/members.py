"""Stores the jobs of a chunked task, each of which is one item of its function's list."""

import typing
from collections.abc import Sequence
from functools import cached_property
from types import NoneType, UnionType
from typing import Any, Union

from aioqueue._codec.signatures import Codec
from aioqueue._core.errors import ConfigError


class MemberCodec(Codec):
    @cached_property
    def _annotations(self) -> dict[str, Any]:
        annotations = super()._annotations.copy()
        first = self.names[0]
        annotations[first] = self._item(f"parameter {first!r}", annotations.get(first, Any))
        if (returned := annotations.get("return", Any)) is not NoneType:
            annotations["return"] = _without_errors(self._item("result", returned))
        return annotations

    def _item(self, what: str, annotation: Any) -> Any:
        if annotation in (Any, list, Sequence):
            return Any
        if typing.get_origin(annotation) not in (list, Sequence):
            raise ConfigError(
                f"Task {self._task} is chunked, so its {what} must be a list, not {annotation!r}"
            )
        return typing.get_args(annotation)[0]


def _without_errors(annotation: Any) -> Any:
    is_union = typing.get_origin(annotation) in (Union, UnionType)
    kept = tuple(
        choice
        for choice in (typing.get_args(annotation) if is_union else (annotation,))
        if not (isinstance(choice, type) and issubclass(choice, BaseException))
    )
    return Union[kept or (None,)]  # noqa: UP007 - the operator takes no tuple
