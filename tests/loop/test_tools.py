import enum
import functools
import json
import socket
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import jsonschema_rs
import pytest

from onceway._loop.tools import BadArguments, Function, as_text, by_name


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Point:
    x: float
    near: "list[Point]"


def draw(
    points: "list[Point]",
    width: int = 1,
    /,
    colour: Colour | None = None,
    *,
    title: Annotated[str, "Shown on top."] = "",
    style: Literal["thin", "bold"] = "thin",
    on: date | None = None,
    into: Path = Path("out"),
):
    """Draw points."""
    return points, width, colour, title, style, on, into


def test_a_signature_becomes_a_schema_and_arguments_become_its_types():
    function = Function(draw)
    arguments = {"points": [{"x": 1, "near": []}], "colour": "red", "on": "2026-01-02", "into": "a/b"}
    schema = function.tool.parameters
    assert (function.tool.name, function.tool.description) == ("draw", "Draw points.")
    assert (schema["type"], schema["required"]) == ("object", ["points"])
    assert schema["properties"]["title"]["description"] == "Shown on top."
    assert jsonschema_rs.is_valid(schema, arguments)
    assert not jsonschema_rs.is_valid(schema, {"points": [{"x": "1", "near": []}]})
    drawn = function.bind(json.dumps(arguments))()
    assert drawn == ([Point(1.0, [])], 1, Colour.RED, "", "thin", date(2026, 1, 2), Path("a/b"))
    assert json.loads(as_text(drawn))[:3] == [[{"x": 1.0, "near": []}], 1, "red"]


@pytest.mark.parametrize(
    "more", [{"into": 3}, {"style": "wavy"}, {"on": "soon"}, {"\ud83d": 1}, {"style": "\ud83d"}]
)
def test_a_value_of_the_wrong_type_is_refused(more):
    with pytest.raises(BadArguments):
        Function(draw).bind(json.dumps({"points": [], **more}))


def test_what_a_partial_has_bound_is_out_of_the_models_reach():
    def read(name: str, root):
        return root, name

    function = Function(functools.partial(read, root="/safe"))
    assert list(function.tool.parameters["properties"]) == ["name"]
    assert function.bind('{"name": "a"}')() == ("/safe", "a")
    with pytest.raises(BadArguments, match="root"):
        function.bind('{"name": "a", "root": "/"}')


def test_methods_and_callable_objects_are_tools():
    class Counter:
        def __call__(self, by: int):
            return by

        def reset(self):
            return None

    found = by_name([Counter(), Counter().reset])
    assert found["Counter"].bind('{"by": 2}')() == 2
    assert as_text(found["reset"].bind("")()) == "null"


def untyped(a): ...
def starred(*a: int): ...
def unsendable(a: socket.socket): ...
def unresolved(a: "Missing"): ...  # noqa: F821


@pytest.mark.parametrize("function", [untyped, starred, unsendable, unresolved, lambda: 0])
def test_a_function_that_cannot_be_described_is_refused_by_name(function):
    with pytest.raises(TypeError, match=function.__name__):
        Function(function)


def test_two_tools_cannot_share_a_name():
    with pytest.raises(ValueError, match="draw"):
        by_name([draw, draw])
