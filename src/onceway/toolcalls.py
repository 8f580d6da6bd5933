"""The bridge's decoder of tool calls, for use without the bridge. It does no I/O.

Give a `Decoder` the tools, and then a model's text, whole or as it streams. It returns the text that is safe
to show, and at the end either every call of the reply, exact and valid, or the place where the reply fails.
"""

import json
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from onceway._core.messages import Tool, ToolChoice
from onceway._core.replies import RawReply
from onceway._toolcalls import judge
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.fault import line_and_column
from onceway._toolcalls.live import LiveText, Looping

__all__ = ["Accepted", "Call", "Decoder", "Delta", "Rejected", "Stream"]


@dataclass(frozen=True, slots=True)
class Call:
    """A call to an offered tool. `arguments` is a JSON object as text, so that no number is respelt."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Delta:
    """A part of the reply that is safe to show. The reasoning comes before the text."""

    text: str = ""
    reasoning: str = ""


@dataclass(frozen=True, slots=True)
class Accepted:
    """The whole reply. `rest` is the part of its text and reasoning that no `feed` has returned."""

    text: str
    reasoning: str
    calls: tuple[Call, ...]
    rest: Delta
    departures: tuple[str, ...]  # from the markup's own form, each of which leaves one reading


@dataclass(frozen=True, slots=True)
class Rejected:
    """No call of the reply may run. `detail` may quote the model; `reason` is fit to tell it what to mend."""

    reason: str
    detail: str
    offset: int | None  # in characters from the start of the reply, if the fault has a place
    line: int | None  # these two count from 1
    column: int | None


class Decoder:
    """Reads the replies to requests that offer `tools`. One decoder serves any number, in any thread.

    A tool is `{"type": "function", "function": {...}}`, or that inner object: a `name`, and a JSON Schema
    under `parameters` or `input_schema`. `tool_choice` is a mode, or `{"name": ...}` in either of those
    forms. `json_output` says that the request has a JSON `response_format`, under which JSON without a marker
    is an answer. Raises ValueError for a tool or a choice that cannot be used.
    """

    def __init__(
        self,
        tools: Iterable[Mapping[str, Any]],
        *,
        tool_choice: Literal["auto", "none", "required"] | Mapping[str, Any] = "auto",
        parallel_calls: bool = True,
        json_output: bool = False,
    ) -> None:
        self._catalogue = _compile([_tool(tool) for tool in tools])
        self._contract = judge.Contract(
            choice=_choice(tool_choice, self._catalogue),
            parallel=parallel_calls,
            validate="schema",
            decode_text=True,
            split_reasoning=True,
            wants_json=json_output,
        )

    def decode(self, text: str, finish_reason: str = "stop") -> Accepted | Rejected:
        """Judges a whole reply. Only "stop" and "tool_calls" are normal ends, and "length" is a cut."""
        return _verdict(text, finish_reason, self._contract, self._catalogue, Delta())

    def stream(self) -> "Stream":
        """Begins one reply that comes in chunks."""
        return Stream(self._contract, self._catalogue)


class Stream:
    """One reply, from `Decoder.stream`. The verdict is the same however the text is cut into chunks."""

    def __init__(self, contract: judge.Contract, catalogue: Catalogue) -> None:
        self.looping = False
        """The model has begun to repeat a call's framing. Stop it: the reply will be rejected."""
        self._contract, self._catalogue = contract, catalogue
        self._live = LiveText(contract.reading(catalogue))
        self._chunks: list[str] = []
        self._text: list[str] = []
        self._reasoning: list[str] = []

    def feed(self, chunk: str) -> Delta:
        """What has become safe to show. Only what could still be markup is held back."""
        if self.looping:
            return Delta()
        self._chunks.append(chunk)
        try:
            delta = Delta(self._live.feed(chunk), self._live.reasoning())
        except Looping:
            self.looping = True
            return Delta()
        self._text.append(delta.text)
        self._reasoning.append(delta.reasoning)
        return delta

    def finish(self, finish_reason: str = "stop") -> Accepted | Rejected:
        """Judges the reply, as `Decoder.decode` does."""
        shown = Delta("".join(self._text), "".join(self._reasoning))
        finish = "looping" if self.looping else finish_reason
        return _verdict("".join(self._chunks), finish, self._contract, self._catalogue, shown)


def _verdict(
    text: str, finish: str, contract: judge.Contract, catalogue: Catalogue, shown: Delta
) -> Accepted | Rejected:
    found = judge.judge(RawReply.of(finish=finish, text=text), contract, catalogue, seed=secrets.token_hex())
    if isinstance(found, judge.Rejected):
        return Rejected(found.reason, found.detail, found.offset, *line_and_column(text, found.offset))
    reply = found.reply
    calls = tuple(Call(call.id, call.name, call.arguments) for call in reply.calls)
    rest = Delta(reply.text[len(shown.text) :], reply.reasoning[len(shown.reasoning) :])
    return Accepted(reply.text, reply.reasoning, calls, rest, found.rules)


def _function(given: object) -> Mapping[str, Any]:
    function = given.get("function", given) if isinstance(given, Mapping) else None
    if isinstance(function, Mapping) and isinstance(function.get("name"), str):
        return function
    raise ValueError(f"a tool needs a name, and this has none: {given!r:.200}")


def _tool(given: Mapping[str, Any]) -> Tool:
    function = _function(given)
    schema = function.get("parameters", function.get("input_schema"))
    if not isinstance(schema, dict | None):
        raise ValueError(f"the schema of the tool {function['name']!r} is not a dict")
    try:
        return Tool(function["name"], parameters=json.loads(json.dumps(schema)))
    except TypeError as error:
        raise ValueError(f"the schema of the tool {function['name']!r} is not JSON: {error}") from None


def _compile(tools: list[Tool]) -> Catalogue:
    if len({tool.name for tool in tools}) < len(tools):
        raise ValueError("two tools have the same name")
    catalogue = Catalogue(tools)
    if catalogue.bad_schemas:
        bad = catalogue.bad_schemas[0]
        raise ValueError(f"the schema of the tool {tools[bad.index].name!r} is wrong: {bad.reason}")
    return catalogue


def _choice(given: object, catalogue: Catalogue) -> ToolChoice:
    match given:
        case "auto" | "none" | "required":
            return ToolChoice(given)
        case Mapping() if (name := _function(given)["name"]) in catalogue:
            return ToolChoice("named", name)
    raise ValueError('tool_choice must be "auto", "none", "required", or {"name": ...} for an offered tool')
