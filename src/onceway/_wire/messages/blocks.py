"""The `system` and `messages` of a Messages request."""

from functools import partial
from typing import Literal

from onceway._core import jsonio, limits
from onceway._core.messages import BRIDGE, Call, Content, Echo, Native, Opaque, Reasoning, Result, Text
from onceway._wire import attachments, fields, signatures
from onceway._wire.checkpoints import State, Step
from onceway._wire.documents import Document
from onceway._wire.fields import Json, Place, invalid
from onceway._wire.messages import call_ids
from onceway._wire.messages.inputs import Inputs
from onceway._wire.messages.names import OUR_SIGNATURE, WIRE
from onceway._wire.messages.tools import Toolbox
from onceway._wire.transcript import Transcript

# Claude Code's first line. It varies from request to request, and would spoil every prefix cache.
_ATTRIBUTION = "x-anthropic-billing-header:"
_FAILED = "Error:"  # Chat Completions has no flag for a result that is an error
# With those that end in `_tool_result`: what Anthropic's servers left in a history that began there.
_SERVER_SIDE = ("redacted_thinking", "server_tool_use", "mcp_tool_use")
_USE_KEYS = 4  # its type, id, name and input

Block = tuple[str, Json, Place]  # its type first


class Blocks(State):
    def __init__(self, document: Json, echo: Echo) -> None:
        self.history = Transcript(echo)
        self.toolbox = Toolbox(document.get("tools"), self.history.notes)
        self.ids: set[str] = set()  # of the history's calls, as the client knows them
        self._marked = False
        parts = [] if document.get("system") is None else self._parts(document["system"], ("system",))
        self.history.say("system", [self._without_attribution(part) for part in parts], ("system",))

    @classmethod
    def of(cls, document: Document, echo: Echo) -> "Blocks":
        entries = fields.a_list(document.values.get("messages"), ("messages",), limits.MESSAGES)
        if not entries:
            raise invalid(("messages",), "must hold at least one message")
        context = document.context("tools"), document.derived("system", _without_what_varies), echo
        step: Step[Blocks] = partial(cls._entry, document=document)
        return document.walk(entries, partial(cls, document.values, echo), step, context)

    @property
    def settled(self) -> bool:
        """A cache mark moves on with the next step, so a copy that has read one would serve nobody."""
        return self.history.settled and not self._marked

    def _entry(self, index: int, value: object, document: Document) -> None:
        place, self.history.entry = ("messages", index), index
        entry = fields.an_object(value, place)
        role = entry.get("role")
        if role not in ("user", "assistant", "system"):
            raise invalid((*place, "role"), "must be one of user, assistant, system")
        sets_options = role == "system" and "content" not in entry and "output_config" in entry
        blocks = [] if sets_options else _blocks(entry.get("content"), (*place, "content"))
        self._marked = bool(blocks) and "cache_control" in blocks[-1][1]
        if role == "assistant":
            self._reply(blocks, Inputs(document, index))
        else:
            self._said("user" if role == "user" else "system", blocks, place)

    def _reply(self, blocks: list[Block], inputs: Inputs) -> None:
        self.history.next_message()
        for index, (kind, block, place) in enumerate(blocks):
            if kind == "text":
                self.history.add(_as_text(block, place), place)
            elif kind == "thinking":
                self.history.add(
                    Reasoning(_text(block, place, "thinking"), _signed(block, "signature")), place
                )
            elif kind == "tool_use":
                self.history.add(self._call(block, place, inputs, index), place)
            else:
                if kind not in _SERVER_SIDE and not kind.endswith("_tool_result"):
                    kinds = "must be one of text, thinking, tool_use, in an assistant message"
                    self.history.bar((*place, "type"), kinds)
                self.history.drop("the history's redacted thinking and server-side tool blocks")
                self.history.add(Opaque(_signed(block, "data")), place)

    def _call(self, block: Json, place: Place, inputs: Inputs, index: int) -> Call:
        self.ids.add(id := fields.a_name(block.get("id"), (*place, "id")))
        name = fields.a_name(block.get("name"), (*place, "name"))
        arguments = inputs.text(fields.an_object(block.get("input"), (*place, "input")), index)
        own = call_ids.inward(id)
        return Call(
            own, name, arguments, None if own == id and len(block) == _USE_KEYS else Native(WIRE, block)
        )

    def _said(self, role: Literal["user", "system"], blocks: list[Block], place: Place) -> None:
        parts: list[Content] = []
        for kind, block, here in blocks:
            if kind == "tool_result":
                self._result(block, here)
            else:
                parts += self._part(kind, block, here)
        if parts or not blocks:
            self.history.say(role, parts, place)

    def _result(self, block: Json, place: Place) -> None:
        id = fields.a_name(block.get("tool_use_id"), (*place, "tool_use_id"))
        parts = [] if block.get("content") is None else self._parts(block["content"], (*place, "content"))
        self.history.pairs_loosely |= block.get("status") == "running"  # another result follows
        if failed := bool(fields.maybe_flag(block.get("is_error"), (*place, "is_error"))):
            parts = _as_error(parts)
            self.history.notes.add(f"sent `is_error` as the word `{_FAILED}`")
        result = Result(call_ids.inward(id), tuple(parts), failed, Native(WIRE, block))
        self.history.result(result, (*place, "tool_use_id"))

    def _parts(self, content: object, place: Place) -> list[Content]:
        return [part for block in _blocks(content, place) for part in self._part(*block)]

    def _part(self, kind: str, block: Json, place: Place) -> list[Content]:
        match kind:
            case "text":
                return [_as_text(block, place)]
            case "image":
                return [self._image(block, (*place, "source"))]
            case "document":
                return self._document(block, place)
            case "search_result":
                return [*_captions(block, place, "title", "source"), *self._content(block, place)]
            case "tool_reference":
                return [
                    Text(self.toolbox.reveal(fields.a_name(block.get("tool_name"), (*place, "tool_name"))))
                ]
            case "tool_addition" | "tool_removal":
                return [*map(Text, self.toolbox.change(block, place))]
        kinds = "must be one of text, image, document, search_result, tool_result"
        return [self.history.unknown(Native(WIRE, block), (*place, "type"), kinds)]

    def _image(self, block: Json, place: Place) -> Content:
        source, native = fields.an_object(block.get("source"), place), Native(WIRE, block)
        if source.get("type") not in ("base64", "url"):
            return self.history.unknown(native, (*place, "type"), "must be base64 or url")
        return attachments.image(_address(source, place), native=native)

    def _document(self, block: Json, place: Place) -> list[Content]:
        captions, place = _captions(block, place, "title", "context"), (*place, "source")
        source, native = fields.an_object(block.get("source"), place), Native(WIRE, block)
        match source.get("type"):
            case "text":
                return [*captions, Text(_text(source, place, "data"))]
            case "content":
                return [*captions, *self._content(source, place)]
            case "base64":
                url = _address(source, place)
                return [*captions, attachments.file(native, filename="document.pdf", file_data=url)]
            case "url":
                return [*captions, attachments.file(native, file_url=_address(source, place))]
        return [self.history.unknown(native, (*place, "type"), "must be one of base64, url, text, content")]

    def _content(self, holder: Json, place: Place) -> list[Content]:
        return self._parts(holder.get("content"), (*place, "content"))

    def _without_attribution(self, part: Content) -> Content:
        if isinstance(part, Text) and part.text.startswith(_ATTRIBUTION):
            self.history.drop("Claude Code's attribution line")
            return Text(part.text.partition("\n")[2].lstrip("\n"))
        return part


def _without_what_varies(system: object) -> bytes:
    """Equal for two system prompts only if they read alike."""
    match system:
        case [{"type": "text", "text": str(text)}, *rest] if text.startswith(_ATTRIBUTION):
            return b"%b,%b" % (jsonio.dumps(text.partition("\n")[2]), jsonio.dumps(rest))
    return jsonio.dumps(system)


def _blocks(content: object, place: Place) -> list[Block]:
    if isinstance(content, str):
        return [("text", {"type": "text", "text": content}, place)]
    if not isinstance(content, list):
        raise invalid(place, "must be a string or a list of blocks")
    blocks = []
    for index, each in enumerate(content):
        here = (*place, index)
        block = fields.an_object(each, here)
        blocks.append((fields.a_name(block.get("type"), (*here, "type")), block, here))
    return blocks


def _text(block: Json, place: Place, name: str = "text") -> str:
    return fields.a_text(block.get(name), (*place, name))


def _as_text(block: Json, place: Place) -> Text:
    return Text(_text(block, place), Native(WIRE, block) if len(block) > 2 else None)


def _signed(block: Json, name: str) -> Native:
    if block.get(name) == OUR_SIGNATURE:
        return Native(WIRE, block, BRIDGE)
    return Native(WIRE, block, signatures=signatures.ends(block.get(name)))


def _captions(block: Json, place: Place, *names: str) -> list[Text]:
    return [Text(text) for name in names if (text := fields.maybe_text(block.get(name), (*place, name)))]


def _address(source: Json, place: Place) -> str:
    if source["type"] == "url":
        return fields.a_name(source.get("url"), (*place, "url"))
    media = fields.a_name(source.get("media_type"), (*place, "media_type"))
    return f"data:{media};base64,{fields.a_name(source.get('data'), (*place, 'data'))}"


def _as_error(parts: list[Content]) -> list[Content]:
    match parts:
        case [Text(text=first), *rest]:
            return [Text(first if first.startswith(_FAILED) else f"{_FAILED} {first}"), *rest]
    return [Text(f"{_FAILED} the call failed."), *parts]
