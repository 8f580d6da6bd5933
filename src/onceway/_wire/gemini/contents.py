"""The `systemInstruction` and `contents` of a Gemini request."""

import mimetypes
import re
from collections import deque
from functools import partial

from onceway._core import jsonio, limits
from onceway._core.messages import Call, Content, Echo, Native, Opaque, Reasoning, Result, Text
from onceway._core.shapes import unbase64
from onceway._wire import attachments, fields, options
from onceway._wire.checkpoints import State
from onceway._wire.documents import Document
from onceway._wire.fields import Json, Place, invalid
from onceway._wire.gemini.names import WIRE, repeated, section, signature_ends, standard_base64
from onceway._wire.gemini.tools import Toolbox
from onceway._wire.transcript import Transcript

_USERS = ("user", "function", "tool", "system", "")
_MODELS = ("model", "assistant")
_UPLOADED = re.compile(r"https://generativelanguage\.googleapis\.com/|(?!https?://)")
_PDF = "application/pdf"
_BEFORE_THE_HISTORY = ("systemInstruction", "system_instruction", "tools", "toolConfig", "tool_config")


class Contents(State):
    """Most calls have no id, so they get one from their place, and a result finds its call by name."""

    def __init__(self, given: Json) -> None:
        self.history = Transcript(Echo.NO_IDS)
        self.toolbox = Toolbox(given, self.history.notes)
        self._calls = 0
        self._open: dict[str, deque[str]] = {}  # the ids of the latest batch that have no result, by name
        self._answered = False
        self.has_uploads = False
        place = ("systemInstruction",)
        parts = _parts(section(given.get("systemInstruction"), place), place)
        self.history.say("system", [self._content(*part) for part in parts], place)

    @classmethod
    def of(cls, document: Document, given: Json) -> "Contents":
        """`given` has the document's fields in camelCase."""
        if not (entries := repeated(given.get("contents"), ("contents",), limits.MESSAGES)):
            raise invalid(("contents",), "must hold at least one message")
        return document.walk(entries, partial(cls, given), cls._entry, document.context(*_BEFORE_THE_HISTORY))

    @property
    def settled(self) -> bool:
        return self.history.settled and not self._open

    def _entry(self, index: int, value: object) -> None:
        place, self.history.entry = ("contents", index), index
        entry = fields.an_object(value, place)
        role = (fields.maybe_text(entry.get("role"), (*place, "role")) or "").lower()
        if role not in (*_USERS, *_MODELS):
            raise invalid((*place, "role"), "must be user or model")
        said: list[Content] = []
        for given, native, here in _parts(entry, place):
            if "functionResponse" in given:
                self._result(given["functionResponse"], native, (*here, "functionResponse"))
            elif role in _MODELS:  # a chat helper keeps each streamed chunk as a content of its own
                self.history.add(self._reply_part(given, native, here), here)
            else:
                said.append(self._content(given, native, here))
        if said:
            self.history.say("system" if role == "system" else "user", said, place)

    def _reply_part(self, given: Json, native: Native, place: Place) -> Text | Reasoning | Call | Opaque:
        if "functionCall" in given:
            return self._call(given["functionCall"], native, (*place, "functionCall"))
        if "text" in given:
            text = _text(given, native, place)
            return Reasoning(text.text, native) if given.get("thought") else text
        self.history.drop("the history's generated media and server-side tool parts")
        return Opaque(native)

    def _call(self, value: object, native: Native, place: Place) -> Call:
        call = section(value, place)
        name = fields.a_name(call.get("name"), (*place, "name"))
        arguments = fields.an_object(call.get("args", {}), (*place, "args"))
        self._calls += 1
        id = fields.maybe_text(call.get("id"), (*place, "id")) or f"call_ow{self._calls}"
        if self._answered:
            self._open.clear()
            self._answered = False
        self._open.setdefault(name, deque()).append(id)
        return Call(id, name, jsonio.dumps(arguments).decode(), native)

    def _result(self, value: object, native: Native, place: Place) -> None:
        given = section(value, place)
        name = fields.maybe_text(given.get("name"), (*place, "name")) or ""
        id = fields.maybe_text(given.get("id"), (*place, "id")) or ""
        if waiting := self._open.get(name):
            waiting.remove(id := id if id in waiting else waiting[0])
            if not waiting:
                del self._open[name]
        self._answered = True
        text, failed = _outcome(given.get("response", {}))
        content = (Text(text), *[self._content(*part) for part in _parts(given, place)])
        self.history.result(Result(id, content, failed, native), place)

    def _content(self, given: Json, native: Native, place: Place) -> Content:
        if "text" in given:
            return _text(given, native, place)
        if "inlineData" in given:
            return self._inline(given["inlineData"], native, (*place, "inlineData"))
        if "fileData" in given:
            return self._addressed(given["fileData"], native, (*place, "fileData"))
        return self.history.unknown(native, place, "must hold text, inlineData, fileData or functionResponse")

    def _inline(self, value: object, native: Native, place: Place) -> Content:
        blob = section(value, place)
        media = fields.a_name(blob.get("mimeType"), (*place, "mimeType"))
        data = standard_base64(fields.a_text(blob.get("data", ""), (*place, "data")))
        kind, _, subtype = media.partition("/")
        if kind == "image":
            return attachments.image(f"data:{media};base64,{data}", native=native)
        if kind == "audio":
            return attachments.audio(subtype, data, native)
        if media == _PDF:
            return attachments.file(native, filename="document.pdf", file_data=f"data:{media};base64,{data}")
        if kind == "text" or subtype == "json":
            return Text(unbase64(data).decode(errors="replace"), native)
        return self._placeholder(media, native)

    def _addressed(self, value: object, native: Native, place: Place) -> Content:
        given = section(value, place)
        address = fields.a_name(given.get("fileUri"), (*place, "fileUri"))
        if _UPLOADED.match(address):
            self.has_uploads = True
            return self.history.unknown(native, (*place, "fileUri"), "names a file that only Google has")
        media = fields.maybe_text(given.get("mimeType"), (*place, "mimeType")) or media_type_of(address)
        if media.startswith("image/"):
            return attachments.image(address, native=native)
        return (
            attachments.file(native, file_url=address) if media == _PDF else self._placeholder(media, native)
        )

    def _placeholder(self, media: str, native: Native) -> Text:
        self.history.notes.add("put a placeholder for each file of a type that only Gemini takes")
        return Text(f"[{options.shown(media) or 'file'} omitted: this model does not take it]", native)


def media_type_of(address: str) -> str:
    """By its ending; "" if that does not tell."""
    return mimetypes.types_map.get("." + address.partition("?")[0].rpartition(".")[2].lower(), "")


def _parts(holder: Json, place: Place) -> list[tuple[Json, Native, Place]]:
    parts = []
    for index, part in enumerate(repeated(holder.get("parts"), (*place, "parts"))):
        here = (*place, "parts", index)
        given = section(fields.an_object(part, here), here)
        parts.append((given, Native(WIRE, part, signatures=signature_ends(part)), here))
    return parts


def _text(given: Json, native: Native, place: Place) -> Text:
    return Text(fields.a_text(given["text"], (*place, "text")), native if len(given) > 1 else None)


def _outcome(response: object) -> tuple[str, bool]:
    """What a model of another wire is told, and whether the call failed."""
    match response:
        case {"output": str(text), **rest} | {"result": str(text), **rest} if not rest:
            return text, False
        case {"error": str(text), **rest} if not rest:
            return f"Error: {text}", True
    return jsonio.dumps(response).decode(), False
