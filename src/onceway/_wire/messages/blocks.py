"""The `system` and `messages` of a Messages request."""

from typing import Literal

from onceway._core import limits
from onceway._core.messages import Call
from onceway._wire import fields, transcript
from onceway._wire.fields import Json, Place, invalid
from onceway._wire.messages import call_ids
from onceway._wire.messages.inputs import Inputs
from onceway._wire.messages.tools import Toolbox
from onceway._wire.transcript import Part, Transcript

# Claude Code's first line. It varies from request to request, and would spoil every prefix cache.
_ATTRIBUTION = "x-anthropic-billing-header:"
_FAILED = "Error:"  # Chat Completions has no flag for a result that is an error
# With those that end in `_tool_result`: what Anthropic's servers left in a history that began there.
_SERVER_SIDE = ("redacted_thinking", "server_tool_use", "mcp_tool_use")

Block = tuple[str, Json, Place]  # its type first


class Blocks:
    def __init__(self, body: bytes, toolbox: Toolbox, history: Transcript) -> None:
        self._inputs, self._toolbox, self._history = Inputs(body), toolbox, history
        self.ids: set[str] = set()  # of the history's calls, as the client knows them

    def system(self, value: object) -> None:
        parts = [] if value is None else self._parts(value, ("system",))
        self._history.say("system", [self._without_attribution(part) for part in parts], ("system",))

    def messages(self, value: object) -> None:
        entries = fields.a_list(value, ("messages",), limits.MESSAGES)
        if not entries:
            raise invalid(("messages",), "must hold at least one message")
        for index, each in enumerate(entries):
            place = ("messages", index)
            entry = fields.an_object(each, place)
            role = entry.get("role")
            if role not in ("user", "assistant", "system"):
                raise invalid((*place, "role"), "must be one of user, assistant, system")
            blocks = _blocks(entry.get("content"), (*place, "content"))
            if role == "assistant":
                self._reply(blocks, index)
            else:
                self._said("user" if role == "user" else "system", blocks, place)

    def _reply(self, blocks: list[Block], message: int) -> None:
        self._history.next_message()
        for index, (kind, block, place) in enumerate(blocks):
            if kind == "text":
                self._history.text(_text(block, place), place)
            elif kind == "thinking":
                self._history.reasoning(_text(block, place, "thinking"), place)
            elif kind == "tool_use":
                self.ids.add(id := fields.a_name(block.get("id"), (*place, "id")))
                name = fields.a_name(block.get("name"), (*place, "name"))
                given = fields.an_object(block.get("input"), (*place, "input"))
                self._history.call(
                    Call(call_ids.inward(id), name, self._inputs.text(given, message, index)), place
                )
            elif kind in _SERVER_SIDE or kind.endswith("_tool_result"):
                self._history.drop("the history's redacted thinking and server-side tool blocks")
            else:
                raise invalid(
                    (*place, "type"), "must be one of text, thinking, tool_use, in an assistant message"
                )

    def _said(self, role: Literal["user", "system"], blocks: list[Block], place: Place) -> None:
        parts: list[Part] = []
        for kind, block, here in blocks:
            if kind == "tool_result":
                self._result(block, here)
            else:
                parts += self._part(kind, block, here)
        if parts or not blocks:
            self._history.say(role, parts, place)

    def _result(self, block: Json, place: Place) -> None:
        id = fields.a_name(block.get("tool_use_id"), (*place, "tool_use_id"))
        parts = [] if block.get("content") is None else self._parts(block["content"], (*place, "content"))
        if fields.maybe_flag(block.get("is_error"), (*place, "is_error")):
            parts = _as_error(parts)
            self._history.notes.add(f"sent `is_error` as the word `{_FAILED}`")
        self._history.result(call_ids.inward(id), parts, (*place, "tool_use_id"))

    def _parts(self, content: object, place: Place) -> list[Part]:
        return [part for block in _blocks(content, place) for part in self._part(*block)]

    def _part(self, kind: str, block: Json, place: Place) -> list[Part]:
        match kind:
            case "text":
                return [_text(block, place)]
            case "image":
                return [transcript.image(_address(block.get("source"), (*place, "source")))]
            case "document":
                return self._document(block, place)
            case "search_result":
                return [*_captions(block, place, "title", "source"), *self._content(block, place)]
            case "tool_reference":
                return [self._toolbox.reveal(fields.a_name(block.get("tool_name"), (*place, "tool_name")))]
            case "tool_addition" | "tool_removal":
                return [*self._toolbox.change(block, place)]
        raise invalid((*place, "type"), "must be one of text, image, document, search_result, tool_result")

    def _document(self, block: Json, place: Place) -> list[Part]:
        captions, place = _captions(block, place, "title", "context"), (*place, "source")
        source = fields.an_object(block.get("source"), place)
        match source.get("type"):
            case "text":
                return [*captions, _text(source, place, "data")]
            case "content":
                return [*captions, *self._content(source, place)]
            case "base64":
                return [
                    *captions,
                    transcript.file(filename="document.pdf", file_data=_address(source, place)),
                ]
        raise invalid((*place, "type"), "must be one of base64, text, content")

    def _content(self, holder: Json, place: Place) -> list[Part]:
        return self._parts(holder.get("content"), (*place, "content"))

    def _without_attribution(self, part: Part) -> Part:
        if isinstance(part, str) and part.startswith(_ATTRIBUTION):
            self._history.drop("Claude Code's attribution line")
            return part.partition("\n")[2].lstrip("\n")
        return part


def _blocks(content: object, place: Place) -> list[Block]:
    if isinstance(content, str):
        return [("text", {"text": content}, place)]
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


def _captions(block: Json, place: Place, *names: str) -> list[str]:
    return [text for name in names if (text := fields.maybe_text(block.get(name), (*place, name)))]


def _address(value: object, place: Place) -> str:
    source = fields.an_object(value, place)
    if source.get("type") == "url":
        return fields.a_name(source.get("url"), (*place, "url"))
    if source.get("type") != "base64":
        raise invalid((*place, "type"), "must be base64 or url")
    media = fields.a_name(source.get("media_type"), (*place, "media_type"))
    return f"data:{media};base64,{fields.a_name(source.get('data'), (*place, 'data'))}"


def _as_error(parts: list[Part]) -> list[Part]:
    match parts:
        case [str(first), *rest]:
            return [first if first.startswith(_FAILED) else f"{_FAILED} {first}", *rest]
    return [f"{_FAILED} the call failed.", *parts]
