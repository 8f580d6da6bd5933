"""GBNF grammars that hold a model to the shape of a JSON Schema, or of hermes calls.

A grammar covers types, properties, items, enums, unions and local references. Where a schema says more,
or something else, the grammar allows more: the judge has the last word. The runtime's own converter
refuses many schemas that clients send, which would leave their tools unusable.
"""

import json
from collections.abc import Sequence
from typing import Any

from onceway._core.messages import Tool

OPENER = "<tool_call>"
_MOST_CALLS = 16  # in one reply; a small model may otherwise go on calling until the output limit
_DEEPEST = 24
_JSON = r"""
value ::= object | array | string | number | boolean | null
object ::= "{" ws (string ":" ws value ("," ws string ":" ws value)* ws)? "}"
array ::= "[" ws (value ("," ws value)* ws)? "]"
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
number ::= integer ("." [0-9]{1,32})? ([eE] [-+]? [0-9]{1,2})?
integer ::= "-"? ("0" | [1-9] [0-9]{0,63})
boolean ::= "true" | "false"
null ::= "null"
ws ::= | " " | "\n" " "{0,24}
"""


def for_calls(tools: Sequence[Tool], *, several: bool) -> str:
    rules = _Rules()
    calls = []
    for tool in tools:
        head = _literal(f'{{"name": {json.dumps(tool.name, ensure_ascii=False)}, "arguments": ')
        schema = {"type": "object"} | (tool.parameters or {})
        calls.append(f"{head} {_Schema(schema, rules).rule()}")
    call = rules.add(rf'"{OPENER}\n" ({" | ".join(calls)}) "}}\n</tool_call>"')
    return rules.grammar(rf'{call} ("\n" {call}){{0,{_MOST_CALLS - 1}}}' if several else call)


def for_value(schema: Any) -> str:
    rules = _Rules()
    return rules.grammar(_Schema(schema, rules).rule())


class _Rules:
    def __init__(self) -> None:
        self.bodies: dict[str, str] = {}

    def add(self, body: str) -> str:
        name = f"r{len(self.bodies)}"
        self.bodies[name] = body
        return name

    def grammar(self, root: str) -> str:
        return "\n".join(f"{name} ::= {body}" for name, body in {"root": root, **self.bodies}.items()) + _JSON


class _Schema:
    """Adds the rules for one schema document."""

    def __init__(self, document: Any, rules: _Rules) -> None:
        self._document = document
        self._rules = rules
        self._references: dict[str, str] = {}
        self._begun: dict[str, int] = {}  # references being written, and the nesting at which each began
        self._nesting = 0
        self._depth = 0

    def rule(self) -> str:
        return self._value(self._document)

    def _value(self, schema: Any) -> str:
        if not isinstance(schema, dict) or self._depth >= _DEEPEST:
            return "value"
        self._depth += 1
        options = self._options(schema)
        self._depth -= 1
        return self._rules.add(" | ".join(options) or "value")

    def _member(self, schema: Any) -> str:
        self._nesting += 1
        rule = self._value(schema)
        self._nesting -= 1
        return rule

    def _options(self, schema: dict[str, Any]) -> list[str]:
        match schema:
            case {"const": value}:
                return [_json_literal(value)]
            case {"enum": list(values)}:
                return [_json_literal(value) for value in values]
            case {"$ref": str(reference)}:
                return [self._reference(reference)]
            case {"type": list(kinds)}:
                return [self._typed(kind, schema) for kind in kinds]
            case {"type": kind}:
                return [self._typed(kind, schema)]
            case {"properties": _}:
                return [self._object(schema)]
            case {"anyOf": list(branches)} | {"oneOf": list(branches)} | {"allOf": [_] as branches}:
                return [self._value(branch) for branch in branches]
        return []

    def _typed(self, kind: object, schema: dict[str, Any]) -> str:
        if kind == "object":
            return self._object(schema)
        if kind == "array" and "prefixItems" not in schema:
            item = self._member(schema.get("items"))
            return f'"[" ws ({item} ("," ws {item})* ws){"" if schema.get("minItems") else "?"} "]"'
        return str(kind) if kind in ("array", "string", "number", "integer", "boolean", "null") else "value"

    def _object(self, schema: dict[str, Any]) -> str:
        """The declared properties, in their order. Each is there if it is required, and else may be."""
        declared, required = schema.get("properties"), schema.get("required")
        elsewhere = ("allOf", "anyOf", "oneOf", "if", "patternProperties", "additionalProperties")
        if not isinstance(declared, dict) or any(schema.get(keyword) for keyword in elsewhere):
            return "object"
        required = dict.fromkeys(map(str, required if isinstance(required, list) else ()), True)
        # `first` matches the properties from here on when none has been written, and `rest` when one has.
        first = rest = '""'
        for name, member in reversed((declared | required | declared).items()):
            pair = f'{_json_literal(name)} ":" ws {self._member(member)} {rest}'
            first = self._rules.add(pair if name in required else f"{pair} | {first}")
            rest = self._rules.add(f'"," ws {pair}' if name in required else f'"," ws {pair} | {rest}')
        return f'"{{" ws {first} ws "}}"'

    def _reference(self, reference: str) -> str:
        if self._begun.get(reference) == self._nesting:  # a circle that no bracket breaks
            return "value"
        if reference not in self._references:
            name = self._references[reference] = self._rules.add("")
            self._begun[reference] = self._nesting
            self._rules.bodies[name] = self._value(self._resolve(reference))
            del self._begun[reference]
        return self._references[reference]

    def _resolve(self, reference: str) -> Any:
        root, *steps = reference.split("/")
        found = self._document if root == "#" else None
        for step in steps:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found


def _json_literal(value: object) -> str:
    return _literal(json.dumps(value, ensure_ascii=False))


def _literal(text: str) -> str:
    """JSON text has no raw control characters, so quoting it as JSON again is also valid GBNF."""
    return json.dumps(text.encode(errors="backslashreplace").decode(), ensure_ascii=False)
