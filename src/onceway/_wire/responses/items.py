"""The `input` of a Responses request."""

import re
from collections.abc import Callable
from functools import partial
from itertools import compress, count
from typing import Any

from onceway._core import jsonio, limits
from onceway._core.messages import BRIDGE, Attachment, Call, Content, Native, Opaque, Reasoning, Result, Text
from onceway._wire import attachments, custom_tools, fields, signatures
from onceway._wire.checkpoints import State
from onceway._wire.documents import Document
from onceway._wire.fields import Json, Place, invalid
from onceway._wire.responses import sealed
from onceway._wire.responses.names import OUR_IDS, WIRE
from onceway._wire.responses.tools import SEARCH, Name, Toolbox
from onceway._wire.transcript import Transcript

_WHOLE_HISTORY = (
    "this model's provider keeps no responses, so send the whole history as `input`, with `store: false`"
)

_STATEFUL = ("previous_response_id", "conversation", "background", "prompt")
_ITEMS_IN_A_MESSAGE = 3  # reasoning, text and a call
_BRING_TOOLS = ("additional_tools", "tool_search_output")
# What a server's own tools left in a history that began elsewhere.
_SERVER_SIDE = frozenset(
    {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"}
    | {"mcp_call", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response"}
    | {"clock_call", "clock_call_output", "current_time_reminder", "reasoning_deadline"}
)
# Each kind of part that is text, and the field that holds it.
_TEXTS = {
    "input_text": "text",
    "output_text": "text",
    "text": "text",
    "refusal": "refusal",
    "encrypted_content": "encrypted_content",  # one Codex agent's words to another: only OpenAI encrypts them
}
_INLINE_AUDIO = re.compile(r"data:audio/([\w.+-]+)[^,]*;base64,")
_UNCALLED = "The client added this output, which answers no call:"
_SUM_UP = (
    "Write a summary of this conversation. It will replace everything above, and whoever goes on will have "
    "nothing else. Keep what the user asked for, in their own words where those matter; the decisions and "
    "constraints; what has been done, with the names of files and what commands showed; and what is left to "
    "do. Call no tool, and write nothing but the summary."
)
_SUMMARY = "The earlier part of this conversation was compacted. This is its summary:"
_UNREADABLE = (
    "[The earlier part of this conversation was compacted by another provider, and cannot be read here.]"
)


class Items(State):
    """Items may bring tools. Those are offered first, since they may change the name of any call."""

    def __init__(self, document: Json, kept: list[str], brought: dict[int, object]) -> None:
        self.history = Transcript()
        self.toolbox = toolbox = Toolbox(self.history.notes)
        self.built_ins = toolbox.built_ins  # `tool_choice` may add to them
        self.refers = bool(kept)  # to what a provider keeps
        self.compacts = False
        self.was_compacted = False  # by a provider
        self.compactions: list[str] = []  # the end of each one's signature
        self.changes_tools = False
        for name in kept:
            instead = "this model's provider keeps no templates, so send `instructions`"
            self.history.bar((name,), f"is not supported: {instead if name == 'prompt' else _WHOLE_HISTORY}")
        toolbox.offer(document.get("tools"), ("tools",))
        self._brought = {at: toolbox.offer(tools, ("input", at, "tools")) for at, tools in brought.items()}
        toolbox.settle()
        if instructions := fields.maybe_text(document.get("instructions"), ("instructions",)):
            self.history.say("system", [Text(instructions)], ("instructions",))

    @classmethod
    def of(cls, document: Document) -> "Items":
        values = document.values
        given = values.get("input")
        if given is not None and not isinstance(given, str | list):
            raise invalid(("input",), "must be a string or a list of items")
        listed = [{"role": "user", "content": given}] if isinstance(given, str) else given
        items = fields.a_list(listed, ("input",), _ITEMS_IN_A_MESSAGE * limits.MESSAGES)
        kept = [name for name in _STATEFUL if values.get(name) is not None and values[name] is not False]
        brought = {at: items[at].get("tools") for at in compress(count(), document.scan(_brings_tools))}
        context = document.context("tools", "instructions"), kept, {at: document.entry(at) for at in brought}
        return document.walk(items, partial(cls, values, kept, brought), cls._entry, context)

    @property
    def settled(self) -> bool:
        return self.history.settled

    def ask_for_a_summary(self) -> None:
        self.history.entry += 1
        self._trigger({}, ("input",))

    def _entry(self, index: int, value: object) -> None:
        place, self.history.entry = ("input", index), index
        item = fields.an_object(value, place)
        given = item.get("type") or ("item_reference" if item.keys() - {"type"} == {"id"} else "message")
        kind = fields.a_name(given, (*place, "type"))
        # A `local_shell_call` may be answered as a function's is.
        self.history.pairs_loosely |= item.get("async") is True or kind == "local_shell_call"
        self.changes_tools |= kind == "configuration_update" and "tools" in item
        if writer := _WRITERS.get(kind):
            writer(self, item, place)
            return
        if kind in _SERVER_SIDE:
            self.history.drop(f"the history's `{kind}` items")
        elif kind == "item_reference":
            self.refers = True
            self.history.bar(place, f"refers to a stored item, but {_WHOLE_HISTORY}")
        elif kind != "additional_tools":
            self.history.bar((*place, "type"), f"must be one of {', '.join(_WRITERS)}")
        self._opaque(item, place)

    def _trigger(self, item: Json, place: Place) -> None:
        self.compacts = True
        self.history.notes.add("asked the model for a summary, without tools, in place of a compaction")
        self.history.say("user", [Text(_SUM_UP)], place)

    def _opaque(self, item: Json, place: Place) -> None:
        self.history.add(Opaque(Native(WIRE, item)), place)

    def _message(self, item: Json, place: Place) -> None:
        role, parts = item.get("role"), self._parts(item.get("content"), (*place, "content"))
        if role == "user":
            self.history.say("user", parts, place)
        elif role in ("system", "developer"):
            if role == "developer":
                self.history.notes.add("sent the role `developer` as `system`")
            self.history.say("system", parts, place)
        elif role != "assistant":
            raise invalid((*place, "role"), "must be one of system, developer, user, assistant")
        else:
            self.history.next_message()
            for index, part in enumerate(parts):
                native = Native(WIRE, {}) if index else _native(item)
                if not isinstance(part, Text):
                    self.history.bar((*place, "content", index), "must be text, in an assistant message")
                self.history.add(Text(part.text, native) if type(part) is Text else Opaque(native), place)

    def _agent_message(self, item: Json, place: Place) -> None:
        self.history.say("user", self._parts(item.get("content"), (*place, "content")), place)
        self.history.notes.add("sent another agent's message as the user's")

    def _compaction(self, item: Json, place: Place) -> None:
        if (summary := sealed.opened(item.get("encrypted_content"))) is not None:
            self.history.say("user", [Text(f"{_SUMMARY}\n\n{summary}", Native(WIRE, {}, BRIDGE))], place)
        else:
            self.was_compacted = True
            self.history.notes.add("put a placeholder for another provider's compaction")
            self.compactions += (signed := signatures.ends(item.get("encrypted_content")))
            self.history.say("user", [Text(_UNREADABLE, Native(WIRE, {}, signatures=signed))], place)

    def _reasoning(self, item: Json, place: Place) -> None:
        content, summary = (_texts(item.get(name), (*place, name)) for name in ("content", "summary"))
        opened = sealed.opened(encrypted := item.get("encrypted_content"))
        native = (
            _native(item, encrypted, (encrypted or content) and signatures.of_id(item.get("id")))
            if opened is None
            else Native(WIRE, item, BRIDGE)
        )
        if (whole := "".join(content) or opened) or content or summary:
            self.history.add(Reasoning(whole or "\n\n".join(summary), native), place)
        else:
            self.history.drop("reasoning that holds no text")
            self.history.add(Opaque(native), place)

    def _function_call(self, item: Json, place: Place) -> None:
        arguments = fields.maybe_text(item.get("arguments"), (*place, "arguments"))
        self._call(item, place, self.toolbox.flat(name_in(item, place)), arguments or "{}")

    def _custom_call(self, item: Json, place: Place) -> None:
        arguments = custom_tools.arguments(_text(item, place, "input"))
        self._call(item, place, self.toolbox.flat(name_in(item, place)), arguments)

    def _output(self, item: Json, place: Place) -> None:
        parts = self._parts(item.get("output"), (*place, "output"))
        if item.get("call_id") in (None, ""):  # as Codex's app writes for a scheduled task
            self.history.notes.add("sent an output that names no call as the user's text")
            self.history.say("user", [Text(_UNCALLED), *parts], place)
        else:
            self._result(item, place, parts)

    def _search_call(self, item: Json, place: Place) -> None:
        if item.get("execution") == "server":
            self._opaque(item, place)
        else:
            self._call(item, place, SEARCH, jsonio.dumps(item.get("arguments") or {}).decode())

    def _search_output(self, item: Json, place: Place) -> None:
        if item.get("execution") == "server":
            self._opaque(item, place)
            return
        found = ", ".join(map(self.toolbox.flat, self._brought[int(place[-1])]))
        self._result(
            item, place, [Text(f"These tools can now be called: {found}." if found else "No tool was found.")]
        )

    def _call(self, item: Json, place: Place, name: str, arguments: str) -> None:
        self.history.add(Call(_call_id(item, place), name, arguments, _native(item)), place)

    def _result(self, item: Json, place: Place, parts: list[Content]) -> None:
        result = Result(_call_id(item, place), tuple(parts), native=Native(WIRE, item))
        self.history.result(result, (*place, "call_id"))

    def _parts(self, content: object, place: Place) -> list[Content]:
        if isinstance(content, str):
            return [Text(content)]
        if not isinstance(content, list):
            raise invalid(place, "must be a string or a list of parts")
        return [self._part(part, (*place, index)) for index, part in enumerate(content)]

    def _part(self, value: object, place: Place) -> Content:
        part = fields.an_object(value, place)
        kind = fields.a_name(part.get("type"), (*place, "type"))
        if kind in _TEXTS:
            return Text(_text(part, place, _TEXTS[kind]))
        native = Native(WIRE, part)
        if kind == "input_image" and part.get("file_id") and not part.get("image_url"):
            instead = "is not supported: send the content itself, as `image_url`"
            return self.history.unknown(native, (*place, "file_id"), instead)
        if kind == "input_image":
            url = fields.a_name(part.get("image_url"), (*place, "image_url"))
            return attachments.image(url, part.get("detail"), native)
        if kind == "input_file":
            return _file(native, place)
        if kind == "input_audio":
            return self._audio(native, place)
        kinds = "must be one of input_text, output_text, input_image, input_file, input_audio"
        return self.history.unknown(native, (*place, "type"), kinds)

    def _audio(self, native: Native, place: Place) -> Content:
        address, given = native.data.get("audio_url"), native.data.get("input_audio")
        if isinstance(address, str) and (found := _INLINE_AUDIO.match(address)):
            return attachments.audio(found[1], address[found.end() :], native)
        if address or native.data.get("file_id"):
            return self.history.unknown(native, (*place, "audio_url"), "must hold the audio itself")
        sound = fields.an_object(given, (*place, "input_audio"))
        return Attachment("audio", {"type": "input_audio", "input_audio": sound})


_WRITERS: dict[str, Callable[[Items, Json, Place], None]] = {
    "message": Items._message,
    "agent_message": Items._agent_message,
    "reasoning": Items._reasoning,
    "compaction": Items._compaction,
    "compaction_summary": Items._compaction,
    "compaction_trigger": Items._trigger,
    "function_call": Items._function_call,
    "function_call_output": Items._output,
    "custom_tool_call": Items._custom_call,
    "custom_tool_call_output": Items._output,
    "tool_search_call": Items._search_call,
    "tool_search_output": Items._search_output,
}


def _brings_tools(_: object, item: object) -> bool:
    return type(item) is dict and item.get("type") in _BRING_TOOLS


def name_in(item: Json, place: Place) -> Name:
    namespace = fields.maybe_text(item.get("namespace"), (*place, "namespace"))
    return Name(fields.a_name(item.get("name"), (*place, "name")), namespace or None)


def _call_id(item: Json, place: Place) -> str:
    return fields.a_name(item.get("call_id"), (*place, "call_id"))


def _native(item: Json, *signed: object) -> Native:
    if isinstance(id := item.get("id"), str) and OUR_IDS.fullmatch(id):
        return Native(WIRE, item, BRIDGE)
    return Native(WIRE, item, signatures=signatures.ends(*signed))


def _file(native: Native, place: Place) -> Attachment:
    names = ("filename", "file_data", "file_id", "file_url")
    given = {name: fields.maybe_text(native.data.get(name), (*place, name)) for name in names}
    if given["file_data"]:
        del given["file_url"]
    elif not (given["file_id"] or given["file_url"]):
        fields.a_name(given["file_data"], (*place, "file_data"))
    return attachments.file(native, **given)


def _texts(parts: object, place: Place) -> list[str]:
    return [_text(part, (*place, index), "text") for index, part in enumerate(fields.a_list(parts, place))]


def _text(holder: Any, place: Place, name: str) -> str:
    return fields.a_text(fields.an_object(holder, place).get(name), (*place, name))
