"""Turn a table of the config file into settings, or say which key is wrong and what it may be."""

import difflib
import json
import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

T = TypeVar("T")

_PLACE = re.compile(r" - at (?:`key` in )?`\$(.*)`$")
_STEP = re.compile(r"\.(\w+)|\[[^\]]*\]")
_FIELD = re.compile(r"Object (contains unknown|missing required) field `(.*)`", re.DOTALL)
_TYPE_FAULTS = ("Expected ", "Invalid ", "Number out of range")
_PLAIN: dict[type, str] = {
    inspect.BoolType: "true or false",
    inspect.StrType: "text in quotes",
    inspect.DecimalType: 'an amount such as "20.00"',
    inspect.DateType: "a date such as 2027-01-01",
    inspect.StructType: "a table",
    inspect.DictType: "a table",
}


class BadSetting(Exception):
    def __init__(self, key: str, complaint: str) -> None:
        super().__init__(complaint)
        self.key = key


def convert(table: object, kind: type[T], prefix: str = "") -> T:
    """`prefix` is the table's own dotted name."""
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        place = _PLACE.search(str(error))
        path, fault = (place[1], str(error)[: place.start()]) if place else ("", str(error))
        raise _explain(fault, f"{prefix}{path}".lstrip("."), _at(inspect.type_info(kind), path)) from None


def _explain(fault: str, key: str, expected: inspect.Type) -> BadSetting:
    table = next((each for each in _options(expected) if isinstance(each, inspect.StructType)), None)
    if table and (match := _FIELD.fullmatch(fault)):
        fields = {field.encode_name: field.type for field in table.fields}
        key = f"{key}.{match[2]}".lstrip(".")
        if match[2] in fields:
            return BadSetting(key, f"`{key}` is missing. It must be {_describe(fields[match[2]])}.")
        guess = "".join(f" Did you mean `{name}`?" for name in difflib.get_close_matches(match[2], fields, 1))
        return BadSetting(
            key, f"`{key}` is not a setting.{guess} Allowed there: {', '.join(sorted(fields))}."
        )
    if fault.startswith(_TYPE_FAULTS):
        return BadSetting(key, f"`{key}` must be {_describe(expected)}.")
    return BadSetting(key, f"in `{key}`, {fault}." if key else f"{fault}.")


def _at(kind: inspect.Type, path: str) -> inspect.Type:
    for step in _STEP.finditer(path):
        kind = next((inner for each in _options(kind) if (inner := _inside(each, step[1]))), kind)
    return kind


def _inside(kind: inspect.Type, name: str | None) -> inspect.Type | None:
    if isinstance(kind, inspect.StructType):
        return next((field.type for field in kind.fields if field.encode_name == name), None)
    if isinstance(kind, inspect.DictType):
        return kind.value_type
    return kind.item_type if isinstance(kind, inspect.CollectionType) else None


def _options(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.Metadata):
        return _options(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [option for member in kind.types for option in _options(member)]
    return [] if isinstance(kind, inspect.NoneType) else [kind]


def _describe(kind: inspect.Type) -> str:
    return ", or ".join(_describe_one(option) for option in _options(kind))


def _describe_one(kind: Any) -> str:
    if isinstance(kind, inspect.LiteralType):
        return "one of " + ", ".join(json.dumps(value) for value in kind.values)
    if isinstance(kind, inspect.CollectionType):
        return f"a list, each item {_describe(kind.item_type)}"
    if isinstance(kind, inspect.IntType | inspect.FloatType):
        bounds = {"above": kind.gt, "at least": kind.ge, "below": kind.lt, "at most": kind.le}
        limits = " and ".join(f"{word} {bound}" for word, bound in bounds.items() if bound is not None)
        noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
        return f"{noun}, {limits}" if limits else noun
    return _PLAIN.get(type(kind), "of another type")
