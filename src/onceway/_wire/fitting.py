"""Fit a prompt to what a service takes, whatever its wire.

A message's new form depends on it and those before it alone, so that caches and signatures hold. One that
needs no change stays the same object, and so is forwarded as the client wrote it.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

from msgspec import structs

from onceway._core import jsonio, keys
from onceway._core.messages import BRIDGE, Attachment, Call, Content, Message, Part, Reasoning, Result, Text
from onceway._core.options import of_terms
from onceway._core.prompts import Prompt
from onceway._core.shapes import parsed
from onceway._wire import attachments, signatures
from onceway._wire.protocol import Api
from onceway._wire.quirks import Quirks

_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_]")
_NAME_STEM = 48
_ID_LENGTH = 9  # the only length that every service takes


class Fitting:
    """`prompt` is the result, and `names` has the client's own name for each tool that got another."""

    def __init__(self, prompt: Prompt, wire: str, api: Api, quirks: Quirks) -> None:
        self.prompt = prompt
        self.notes: set[str] = set()
        self.names: dict[str, str] = {}
        self._quirks = quirks
        self._ids: dict[str, list[str]] = {}  # for each id of the latest calls, those that they go under
        self._used: set[str] = set()
        forwarded = prompt.original is not None
        messages: Sequence[Message] = prompt.messages
        if forwarded and api.signs_reasoning:
            messages = [self._without_our_own(message, api) for message in messages]
        if quirks.late_system is False or (quirks.late_system is None and prompt.client_wire != wire):
            messages = self._without_late_system(messages)
        if quirks.late_system is False:
            messages = self._with_one_system(messages)
        if not forwarded or quirks.checks_history:
            messages = [self._mended(message) for message in messages]
            self._name_tools()
        if not forwarded:
            self._note_losses(wire, api)
        if not quirks.forced_choice_while_thinking:
            self._stop_thinking()
        if messages is not prompt.messages:
            self.prompt = structs.replace(self.prompt, messages=tuple(messages))

    def _without_our_own(self, message: Message, api: Api) -> Message:
        ours = [native for native in signatures.natives(message.parts) if native.issuer == BRIDGE]
        if not ours:
            return message
        self.notes.add("left out the reasoning and ids that the bridge itself had written")
        return structs.replace(signatures.disowned(message, ours, api.issued_keys))  # a copy is written anew

    def _note_losses(self, wire: str, api: Api) -> None:
        for part in (part for message in self.prompt.messages for part in message.parts):
            if (
                type(part) is Reasoning
                and api.signs_reasoning
                and not signatures.usable(part, wire, forwarded=False)
            ):
                self.notes.add("left out the history's reasoning that this provider had not written")
            if part.native and "cache_control" in part.native.data and not self._quirks.cache_marks:
                self.notes.add("dropped `cache_control`")

    def _without_late_system(self, messages: Sequence[Message]) -> Sequence[Message]:
        late = [at for at, message in enumerate(messages) if message.role == "system" and at]
        fitted = list(messages)
        for at in late:
            if fitted[at - 1].role != "system":
                marked = Text(f"<system-message>\n{messages[at].text}\n</system-message>")
                fitted[at] = Message("user", (marked, *messages[at].attachments))
                self.notes.add("sent each system message in mid-history as marked text of the user's")
        return fitted if late else messages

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
