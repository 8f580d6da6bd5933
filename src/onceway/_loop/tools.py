"""Typed Python functions as tools: their schemas, and the reading of a call's arguments."""

import functools
import inspect
import re
import typing
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import Any

import msgspec

from onceway._core import jsonio
from onceway._core.messages import Tool

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_DEFINITIONS = "#/$defs/"


class BadArguments(Exception):
    pass


class Function:
    """Raises TypeError for a function that cannot be described to a model."""

    def __init__(self, function: Callable[..., object]) -> None:
        inner = function.func if isinstance(function, functools.partial) else function
        name = getattr(inner, "__name__", type(inner).__name__)
        if not _NAME.fullmatch(name):
            raise TypeError(f"A tool's name is 1 to 64 ASCII letters, digits, _ or -, which {name} is not.")
        self._function = function
        self._parameters = _open_parameters(function, name)
        try:
            self._arguments = _struct(name, self._parameters)
            schema = _schema(self._arguments)
        except TypeError as error:
            raise TypeError(f"Tool {name} has a parameter whose type JSON cannot carry: {error}") from None
        self.tool = Tool(name, inspect.getdoc(inner), schema)

    def bind(self, arguments: str) -> Callable[[], object]:
        """The call, ready to make. Raises BadArguments."""
        try:
            given = jsonio.loads(arguments.strip() or "{}")
            values = msgspec.structs.astuple(msgspec.convert(given, self._arguments, dec_hook=_decode))
        except (ValueError, msgspec.ValidationError) as error:
            raise BadArguments(str(error)) from None
        by_place, by_name = [], {}
        for parameter, value in zip(self._parameters, values, strict=True):
            if parameter.kind is parameter.POSITIONAL_ONLY:
                by_place.append(parameter.default if value is msgspec.UNSET else value)
            elif value is not msgspec.UNSET:
                by_name[parameter.name] = value
        return functools.partial(self._function, *by_place, **by_name)


def by_name(functions: Iterable[Callable[..., object]]) -> dict[str, Function]:
    found: dict[str, Function] = {}
    for function in map(Function, functions):
        if found.setdefault(function.tool.name, function) is not function:
            raise ValueError(f"Two tools are named {function.tool.name}.")
    return found


def as_text(value: object) -> str:
    """What a tool returned, for the model: a string as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return jsonio.dumps(msgspec.to_builtins(value, enc_hook=_encode)).decode()


def _open_parameters(function: Callable[..., object], name: str) -> list[inspect.Parameter]:
    """Those that the model fills in. What a partial has bound is not the model's to change."""
    bound = function.keywords if isinstance(function, functools.partial) else {}
    try:
        parameters = inspect.signature(function, eval_str=True).parameters.values()
    except (NameError, ValueError) as error:
        raise TypeError(f"The signature of tool {name} cannot be read: {error}.") from None
    found = [parameter for parameter in parameters if parameter.name not in bound]
    for parameter in found:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise TypeError(f"Tool {name} must name each of its parameters, but has `{parameter}`.")
        if parameter.annotation is parameter.empty:
            raise TypeError(f"The parameter `{parameter.name}` of tool {name} needs a type annotation.")
    return found


def _struct(name: str, parameters: list[inspect.Parameter]) -> type[msgspec.Struct]:
    fields = [
        (
            each.name,
            _described(each.annotation),
            msgspec.NODEFAULT if each.default is each.empty else msgspec.UNSET,
        )
        for each in parameters
    ]
    return msgspec.defstruct(f"{name}_arguments", fields, kw_only=True, forbid_unknown_fields=True)


def _described(annotation: Any) -> Any:
    """In `Annotated[int, "words"]`, the words describe the parameter."""
    if typing.get_origin(annotation) is not typing.Annotated:
        return annotation
    kind, *notes = typing.get_args(annotation)
    notes = [msgspec.Meta(description=note) if isinstance(note, str) else note for note in notes]
    return typing.Annotated[kind, *notes]


def _schema(arguments: type[msgspec.Struct]) -> dict[str, Any]:
    """With the object at the top, where providers look for it."""
    whole = msgspec.json.schema(arguments, schema_hook=_describe)
    schema: dict[str, Any] = whole["$defs"].pop(whole["$ref"].removeprefix(_DEFINITIONS))
    del schema["title"]
    return {**schema, "$defs": whole["$defs"]} if whole["$defs"] else schema


def _describe(kind: type) -> dict[str, Any]:
    if not issubclass(kind, PurePath):
        raise NotImplementedError
    return {"type": "string"}


def _decode(kind: type, value: object) -> object:
    return kind(value)  # a path, as no other type has a schema


def _encode(value: object) -> str:
    if not isinstance(value, PurePath):
        raise TypeError(f"JSON cannot carry a {type(value).__name__}")
    return str(value)
