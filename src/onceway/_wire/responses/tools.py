"""Every kind of tool that a client runs, as a plain function; and a call of one, back in its own kind."""

import re
from collections.abc import Sequence
from itertools import compress

from msgspec import Struct

from onceway._core import jsonio, keys, limits
from onceway._core.messages import Call, Tool
from onceway._core.wording import figure
from onceway._wire import custom_tools, fields, quirks
from onceway._wire.built_in import BuiltIns
from onceway._wire.fields import Json, Place, invalid

SEARCH = "tool_search"

_LONGEST_NAME = 64
_TAG = 8
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")


class Name(Struct, frozen=True):
    """A tool, as the client knows it."""

    name: str
    namespace: str | None = None


class _Offer(Struct, frozen=True):
    kind: str
    entry: Json
    place: Place
    preface: str | None  # the description of its namespace


class Toolbox:
    """`offer` it every list of tools, then `settle` their names. After that it never changes."""

    def __init__(self, notes: set[str]) -> None:
        self._notes, self.built_ins = notes, BuiltIns(notes)
        self._offers: dict[Name, _Offer] = {}
        self._flat: dict[Name, str] = {}
        self._named: dict[str, Name] = {}
        self.tools: dict[Name, Tool] = {}
        self._schemas: list[Place] = []
        self._has_custom = False

    def offer(self, value: object, place: Place) -> list[Name]:
        """A tool that an earlier list offered is replaced, and keeps its position."""
        offers: dict[Name, _Offer] = {}
        for index, each in enumerate(fields.a_list(value, place, limits.TOOLS)):
            here = (*place, index)
            entry = fields.an_object(each, here)
            if entry.get("type") != "namespace":
                self._add(offers, entry, here)
                continue
            namespace = fields.a_name(entry.get("name"), (*here, "name"))
            preface = fields.maybe_text(entry.get("description"), (*here, "description"))
            for number, inner in enumerate(fields.a_list(entry.get("tools"), (*here, "tools"), limits.TOOLS)):
                there = (*here, "tools", number)
                self._add(
                    offers, fields.an_object(inner, there), there, namespace, None if number else preface
                )
        self._offers |= offers
        if len(self._offers) > limits.TOOLS:
            raise invalid(place, f"brings more tools than the bridge takes, which is {figure(limits.TOOLS)}")
        return list(offers)

    def settle(self) -> None:
        """A tool outside any namespace keeps its name. Others get the two names joined, or else a tag."""
        self._named = {name.name: name for name in self._offers if not name.namespace}
        for name in self._offers:
            if name.namespace:
                flat, salt = _joined(name), 0
                while flat in self._named:
                    flat, salt = _tagged(flat, name, salt), salt + 1
                self._named[flat], self._flat[name] = name, flat
                self._notes.add("flattened each namespace's tools")
        self.tools = {name: _tool(self.flat(name), offer) for name, offer in self._offers.items()}
        self._schemas = [(*offer.place, "parameters") for offer in self._offers.values()]
        self._has_custom = any(offer.kind != "function" for offer in self._offers.values())

    def flat(self, name: Name) -> str:
        """Also for a tool no longer on offer. OpenAI puts one that it searched for in a namespace."""
        if name in self._flat:
            return self._flat[name]
        return _joined(name) if name.namespace and Name(name.name) not in self._offers else name.name

    def flat_names(self) -> dict[tuple[str, str], str]:
        return {(name.namespace or "", name.name): flat for name, flat in self._flat.items()}

    def features(self, built_ins: BuiltIns) -> frozenset[str]:
        used = {
            quirks.NAMESPACES: bool(self._flat),
            quirks.CUSTOM_TOOLS: self._has_custom,
            quirks.BUILT_IN_TOOLS: bool(built_ins.kinds),
        }
        return frozenset([feature for feature, is_used in used.items() if is_used])

    def schemas(self, tools: dict[Name, Tool]) -> list[Place]:
        """Of some of its `tools`."""
        return (
            self._schemas if tools is self.tools else [*compress(self._schemas, map(tools.get, self.tools))]
        )

    def item(self, call: Call) -> Json:
        """The output item of a call, without its id and status."""
        name = self._named.get(call.name) or Name(call.name)
        kind = offer.kind if (offer := self._offers.get(name)) else "function"
        if kind == SEARCH:
            given = {"execution": "client", "arguments": _parsed(call.arguments)}
            return {"type": "tool_search_call", "call_id": call.id, **given}
        who = {"call_id": call.id, "name": name.name} | (
            {"namespace": name.namespace} if name.namespace else {}
        )
        if kind == "function":
            return {"type": "function_call", **who, "arguments": call.arguments}
        return {"type": "custom_tool_call", **who, "input": custom_tools.input_of(call.arguments)}

    def _add(
        self,
        offers: dict[Name, _Offer],
        entry: Json,
        place: Place,
        namespace: str | None = None,
        preface: str | None = None,
    ) -> None:
        kind = fields.a_name(entry.get("type", "function"), (*place, "type"))
        if kind == SEARCH and entry.get("execution") == "client":
            name = Name(SEARCH)
        elif kind in ("function", "custom"):
            name = Name(fields.a_name(entry.get("name"), (*place, "name")), namespace)
        else:
            self.built_ins.drop(kind)
            return
        if name in offers:
            raise invalid((*place, "name"), "is also the name of an earlier tool")
        if kind == "custom":
            self._notes.add(custom_tools.NOTE)
        offers[name] = _Offer(kind, entry, place, preface)


def _tool(name: str, offer: _Offer) -> Tool:
    entry, place = offer.entry, offer.place
    said = [offer.preface, fields.maybe_text(entry.get("description"), (*place, "description"))]
    if offer.kind == "custom":
        return custom_tools.as_function(name, _paragraphs(said), entry.get("format"))
    parameters = entry.get("parameters")
    strict = fields.maybe_flag(entry.get("strict"), (*place, "strict"))
    return Tool(
        name,
        _paragraphs(said),
        None if parameters is None else fields.an_object(parameters, (*place, "parameters")),
        strict or None,  # false is every provider's default
    )


def _paragraphs(said: Sequence[str | None]) -> str | None:
    return "\n\n".join(filter(None, said)) or None


def _joined(name: Name) -> str:
    joined = f"{(name.namespace or '').removesuffix('__')}__{name.name}"
    valid = _NOT_IN_NAMES.sub("_", joined)
    return joined if valid == joined and len(joined) <= _LONGEST_NAME else _tagged(valid, name)


def _tagged(flat: str, name: Name, salt: int = 0) -> str:
    """The end of a long name is kept, since it says what the tool does."""
    return f"{flat[-(_LONGEST_NAME - _TAG - 1) :]}_{keys.digest_of((name, salt))[-_TAG:]}"


def _parsed(arguments: str) -> object:
    try:
        return jsonio.loads(arguments)
    except ValueError:  # an integer of more digits than Python reads
        return arguments
