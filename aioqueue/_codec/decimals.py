"""Gets a JSON fraction to a Decimal with all its digits.

pydantic parses every fraction as a float. A string is read exactly, so the fractions that a schema
would give to a Decimal are put in quotes first.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import orjson

from aioqueue._codec.refusal import Refusal
from aioqueue._codec.schemas import Schema, nodes

_MAY_HOLD_A_FRACTION = re.compile(r"[.eE][-+]?[0-9]++\s*+[,\]}]")
_ANY: Schema = {"type": "any"}
_TAKE_FLOATS = {"float", "any", "function-plain"}


class _Fraction(str):
    """A JSON number with a point or an exponent, as it was written."""


def parse_exactly(text: str) -> Any:
    """JSON whose numbers `dump_exactly` writes as they were."""
    return json.loads(text, parse_float=_Fraction, parse_int=_integer)


def dump_exactly(value: object) -> bytes:
    return orjson.dumps(
        value, lambda fraction: orjson.Fragment(str(fraction)), orjson.OPT_PASSTHROUGH_SUBCLASS
    )


def _integer(text: str) -> object:
    return int(text) if len(text) < 19 else orjson.Fragment(text)  # orjson ends at 64 bits


def has_decimal(schema: object) -> bool:
    return any(node.get("type") == "decimal" for node in nodes(schema))


class FractionQuoter:
    def __init__(self, schema: Any) -> None:
        self._schema = schema
        self._definitions = {
            node["ref"]: node for node in nodes(schema) if isinstance(node.get("ref"), str)
        }
        self._leading_to_decimals = {
            id(node)
            for node in nodes(schema)
            if any(part.get("type") in ("decimal", "definition-ref") for part in nodes(node))
        }

    def quote(self, stored: str) -> str:
        if not _MAY_HOLD_A_FRACTION.search(stored):
            return stored
        try:
            return dump_exactly(self._quoted(parse_exactly(stored), [self._schema])).decode()
        except ValueError, orjson.JSONEncodeError, RecursionError:
            return stored  # pydantic refuses it too, and says why

    def _quoted(self, value: Any, schemas: list[Schema]) -> Any:
        """`schemas` are those that may read the value: more than one inside a union."""
        if not isinstance(value, _Fraction | list | dict):
            return value
        if self._leading_to_decimals.isdisjoint(map(id, schemas)):
            return value
        choices = [choice for schema in schemas for choice in self._choices(schema, value)]
        if isinstance(value, _Fraction):
            return _for_kinds(value, {choice["type"] for choice in choices})
        for key in range(len(value)) if isinstance(value, list) else value:
            inner = [schema for choice in choices if (schema := _member(choice, key))]
            value[key] = self._quoted(value[key], inner)
        return value

    def _choices(self, schema: Schema, value: object) -> Iterator[Schema]:
        """Looks through references, validators and unions."""
        inner: list[Any]
        match schema["type"]:
            case "definition-ref":
                inner = [self._definitions[schema["schema_ref"]]]
            case "union" | "tagged-union":
                listed = schema["choices"]
                listed = listed.values() if isinstance(listed, dict) else listed
                members = [each[0] if isinstance(each, tuple) else each for each in listed]
                choices = [choice for each in members for choice in self._choices(each, value)]
                yield from [each for each in choices if self._may_fit(each, value)] or choices
                return
            case "json-or-python":
                inner = [schema["json_schema"]]
            case "lax-or-strict":
                inner = [schema["lax_schema"], schema["strict_schema"]]
            case "chain":
                inner = schema["steps"][:1]
            case "call":
                inner = [schema["arguments_schema"]]
            case _ if "schema" in schema:
                inner = [schema["schema"]]
            case _:
                yield schema
                return
        for each in inner:
            yield from self._choices(each, value)

    def _may_fit(self, schema: Schema, value: object) -> bool:
        """Rules out a union's member by its tags and its required fields."""
        if not isinstance(value, dict):
            return True
        for name, field in _fields(schema).items():
            if name in value:
                choices = [*self._choices(field["schema"], None)]
                if all(
                    "expected" in each and value[name] not in each["expected"] for each in choices
                ):
                    return False
            elif field.get("required", True) and field["schema"]["type"] != "default":
                return False
        return True


def _for_kinds(fraction: _Fraction, kinds: set[str]) -> str:
    if "decimal" not in kinds or kinds & _TAKE_FLOATS:
        return fraction
    if "str" not in kinds:
        return str(fraction)
    # In quotes it would go to the `str`.
    if Decimal(repr(float(fraction))) != Decimal(fraction):
        raise Refusal("a fraction would lose digits in a union of Decimal and str")
    return fraction


def _fields(schema: Schema) -> dict[str, Schema]:
    fields = schema.get("fields") or schema.get("arguments_schema") or {}
    return fields if isinstance(fields, dict) else {field["name"]: field for field in fields}


def _member(schema: Schema, key: str | int) -> Schema | None:
    """The schema of an object's member or an array's item."""
    if schema["type"] in _TAKE_FLOATS:
        return _ANY
    fields = _fields(schema)
    member: Schema | None
    if isinstance(key, str):
        other = schema.get("extras_schema") or schema.get("values_schema")
        member = fields[key]["schema"] if key in fields else other
    elif isinstance(items := schema.get("items_schema"), dict):
        member = items
    else:
        items = items or [field["schema"] for field in fields.values()]
        position = min(key, schema.get("variadic_item_index", key))
        member = items[position] if position < len(items) else None
    return member
