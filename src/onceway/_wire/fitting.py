"""Fit a prompt to what a service takes, whatever its wire.

A message's new form depends on it and those before it alone, so that caches and signatures hold. One that
needs no change stays the same object, and so is forwarded as the client wrote it.
"""

import re
from collections.abc import Sequence
from itertools import chain, takewhile
from operator import attrgetter
from typing import NamedTuple

from msgspec import structs

from onceway._core import jsonio, keys
from onceway._core.messages import BRIDGE, Attachment, Call, Content, Message, Part, Reasoning, Result, Text
from onceway._core.options import of_terms
from onceway._core.prefix_cache import PrefixCache
from onceway._core.prompts import Prompt
from onceway._core.shapes import parsed
from onceway._wire import attachments, signatures
from onceway._wire.protocol import Api
from onceway._wire.quirks import Quirks

_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_]")
_NAME_STEM = 48
_ID_LENGTH = 9  # the only length that every service takes


class _Way(NamedTuple):
    """What is done to each message."""

    disowns: bool
    marks_late_system: bool
    mends: bool
    converts: bool


class _Fitted(NamedTuple):
    """What became of one message."""

    changed: Message | None
    notes: tuple[str, ...]
    names: tuple[tuple[str, str], ...]
    ids: tuple[str, ...]  # that its calls go under


_AS_IT_WAS = _Fitted(None, (), (), ())
Recent = dict[_Way, PrefixCache[Message, _Fitted]]


class Fitting:
    """`prompt` is the result, and `names` has the client's own name for each tool that got another.

    `recent` is one provider's, on one wire. It spares the messages that an earlier prompt began with.
    """

    def __init__(
        self, prompt: Prompt, wire: str, api: Api, quirks: Quirks, recent: Recent | None = None
    ) -> None:
        self.prompt = prompt
        self.notes: set[str] = set()
        self.names: dict[str, str] = {}
        self._wire, self._api, self._quirks = wire, api, quirks
        self._ids: dict[str, list[str]] = {}  # for each id of the latest calls, those that they go under
        self._used: set[str] = set()
        forwarded, late = prompt.original is not None, quirks.late_system
        self._way = way = _Way(
            disowns=prompt.original is not None and prompt.original.has_our_own and api.signs_reasoning,
            marks_late_system=late is False or (late is None and prompt.client_wire != wire),
            mends=not forwarded or quirks.checks_history,
            converts=not forwarded,
        )
        if any(way):
            recent = {} if recent is None else recent
            if way not in recent:
                recent[way] = PrefixCache(attrgetter("label"), spelling=jsonio.dumps)
            messages = self._messages(recent[way])
            joined = self._with_one_system(messages) if late is False else messages
            self.prompt = structs.replace(prompt, messages=tuple(joined))
        if way.mends:
            self._name_tools()
        if not quirks.forced_choice_while_thinking:
            self._stop_thinking()

    def _messages(self, cache: PrefixCache[Message, _Fitted]) -> list[Message]:
        given = self.prompt.messages
        results = cache.known(given)
        while results and given[len(results) - 1].role != "assistant":
            results.pop()
        del results[-1:]  # it goes on from a reply, since the ids of that are what later messages depend on
        self._used = set(chain.from_iterable(map(attrgetter("ids"), results)))
        messages = [each.changed or message for each, message in zip(results, given, strict=False)]
        for message in given[len(results) :]:
            late = bool(messages) and messages[-1].role != "system"
            results.append(fitted := self._fitted(message, late=late))
            messages.append(fitted.changed or message)
        cache.keep(given, results, self.prompt.size)
        self.notes = set(chain.from_iterable(map(attrgetter("notes"), results)))
        self.names = dict(chain.from_iterable(map(attrgetter("names"), results)))
        return messages

    def _fitted(self, given: Message, *, late: bool) -> _Fitted:
        message, self.notes, self.names = given, set(), {}
        if self._way.disowns:
            message = self._without_our_own(message)
        if self._way.marks_late_system and late and message.role == "system":
            marked = Text(f"<system-message>\n{message.text}\n</system-message>")
            message = Message("user", (marked, *message.attachments))
            self.notes.add("sent each system message in mid-history as marked text of the user's")
        if self._way.mends:
            message = self._mended(message)
        if self._way.converts:
            self._note_losses(given)
        ids = tuple(chain.from_iterable(self._ids.values())) if message.role == "assistant" else ()
        if message is given and not (self.notes or ids):
            return _AS_IT_WAS
        return _Fitted(
            None if message is given else message, tuple(self.notes), tuple(self.names.items()), ids
        )

    def _without_our_own(self, message: Message) -> Message:
        ours = [native for native in signatures.natives(message.parts) if native.issuer == BRIDGE]
        if not ours:
            return message
        self.notes.add("left out the reasoning and ids that the bridge itself had written")
        return structs.replace(
            signatures.disowned(message, ours, self._api.issued_keys)
        )  # a copy is written anew

    def _note_losses(self, message: Message) -> None:
        for part in message.parts:
            if (
                type(part) is Reasoning
                and self._api.signs_reasoning
                and not signatures.usable(part, self._wire, forwarded=False)
            ):
                self.notes.add("left out the history's reasoning that this provider had not written")
            if part.native and "cache_control" in part.native.data and not self._quirks.cache_marks:
                self.notes.add("dropped `cache_control`")

    def _with_one_system(self, messages: Sequence[Message]) -> Sequence[Message]:
        """To a template that wants it first, the second of two is in mid-history."""
        opening = [*takewhile(lambda message: message.role == "system", messages)]
        if len(opening) < 2:
            return messages
        self.notes.add("joined the first system messages into one")
        joined = Message("system", tuple([part for message in opening for part in message.content]))
        return [joined, *messages[len(opening) :]]

    def _mended(self, message: Message) -> Message:
        parts = message.parts
        if message.role == "assistant":
            self._ids = {}
            parts = tuple([self._call(part) if type(part) is Call else part for part in parts])
        elif self._ids and parts and type(first := parts[0]) is Result:
            parts = (self._result(first), *parts[1:])
        if parts is not message.parts and parts != message.parts:
            message = structs.replace(message, parts=parts)
        return message.with_attachments(self._attachment) if message.attachments else message

    def _call(self, call: Call) -> Part:
        id, name, arguments = self._id(call.id), self._name(call.name), call.arguments
        if not isinstance(parsed(arguments), dict):
            arguments = jsonio.dumps({"invalid_arguments": arguments}).decode()
            self.notes.add("wrapped a call's broken arguments in an object")
        if (id, name, arguments) == (call.id, call.name, call.arguments):
            return call
        return Call(id, name, arguments, call.native if call.native and call.native.signatures else None)

    def _result(self, result: Result) -> Part:
        ids = self._ids.get(result.call)
        id = ids.pop(0) if ids else result.call
        return result if id == result.call else structs.replace(result, call=id, native=None)

    def _id(self, given: str) -> str:
        if self._quirks.call_ids is None:
            return given
        id = given
        if given in self._used or not re.fullmatch(self._quirks.call_ids, given):
            id = keys.digest_of((given, len(self._used)))[-_ID_LENGTH:]
            self.notes.add("sent other ids for calls whose own the provider would refuse")
        self._used.add(id)
        self._ids.setdefault(given, []).append(id)
        return id

    def _name(self, given: str) -> str:
        if self._quirks.tool_names is None or re.fullmatch(self._quirks.tool_names, given):
            return given
        name = f"_{_NOT_IN_NAMES.sub('_', given)[-_NAME_STEM:]}_{keys.digest_of(given)[-8:]}"
        self.names[name] = given
        self.notes.add("sent other names for tools whose own the provider would refuse")
        return name

    def _name_tools(self) -> None:
        tools, choice = self.prompt.tools, self.prompt.tool_choice
        if self._quirks.tool_names is None or all(self._name(tool.name) == tool.name for tool in tools):
            return
        self.prompt = structs.replace(
            self.prompt,
            tools=tuple([structs.replace(tool, name=self._name(tool.name)) for tool in tools]),
            tool_choice=choice and structs.replace(choice, name=choice.name and self._name(choice.name)),
        )

    def _stop_thinking(self) -> None:
        choice, options = self.prompt.tool_choice, self.prompt.options
        if self.prompt.tools and choice and choice.mode in ("required", "named") and options.reasons is None:
            off = of_terms(options.terms | {"thinking": {"type": "disabled"}})
            self.prompt = structs.replace(self.prompt, options=off)
            self.notes.add("turned thinking off, since this provider takes a forced call only without it")

    def _attachment(self, attachment: Attachment) -> Content:
        if attachments.kind_of(attachment) in self._quirks.attachments:
            return attachment
        self.notes.add(f"put a placeholder for each {attachment.kind} that this provider does not take")
        return Text(f"[{attachment.kind} omitted: this model does not take it]")
