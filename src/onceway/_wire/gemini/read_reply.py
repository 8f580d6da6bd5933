"""Build a reply from Gemini's chunks, or from its one document."""

from collections.abc import Sequence

from msgspec import structs

from onceway._core import jsonio
from onceway._core.messages import Call, Native, Opaque, Part, Reasoning, Text
from onceway._core.replies import MALFORMED_CALL, RawReply, Usage
from onceway._core.shapes import at
from onceway._wire import errors
from onceway._wire.building import Expected, ReplyBuilder
from onceway._wire.fields import Json
from onceway._wire.gemini import chunks, models, usage
from onceway._wire.gemini.deltas import DELTAS
from onceway._wire.gemini.names import SIGNATURE_KEYS, WIRE, signature_ends

_FILTERS = ("SAFETY", "RECITATION", "PROHIBITED_CONTENT")
_FINISHES = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "FINISH_REASON_UNSPECIFIED": "",
    **dict.fromkeys((*_FILTERS, *(f"IMAGE_{each}" for each in _FILTERS)), "content_filter"),
    **dict.fromkeys(("BLOCKLIST", "SPII", "LANGUAGE", "MODEL_ARMOR", "ESCALATION"), "content_filter"),
    **dict.fromkeys(
        ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"), MALFORMED_CALL
    ),
}
_SILENT_KEYS = SIGNATURE_KEYS | {"thought"}


class GeminiReply(ReplyBuilder):
    wire, deltas = WIRE, DELTAS

    def __init__(self, expected: Expected) -> None:
        super().__init__(expected)
        self._given: list[Json] = []
        self._usage = {}
        self._queries: set[str] = set()
        self._candidates: set[int] = set()
        self._words = ""  # on an abnormal end
        self._has_calls = False
        self._size = 0

    def _add_event(self, name: bytes, data: bytes) -> None:
        chunk = jsonio.loads(data)
        if chunk.get("error"):
            self.error = errors.error_words(data)
            return
        if _waits(chunk):
            self._hold()
        self._keep(b"", data)
        self._add_chunk(chunk)

    def _one_line(self, data: bytes) -> bytes:
        return chunks.one_line(data)

    def _add_whole(self, body: bytes) -> None:
        given = jsonio.loads(body)
        for chunk in given if isinstance(given, list) else [given]:
            if chunk.get("error"):
                self.error = errors.error_words(jsonio.dumps(chunk))
                return
            self._add_chunk(chunk)

    def _add_chunk(self, chunk: Json) -> None:
        self._usage |= chunk.get("usageMetadata") or {}  # running totals
        self._model = chunk.get("modelVersion") or self._model
        if at(chunk, "promptFeedback", "blockReason"):
            self._finish, self.finished = "content_filter", True
        for place, candidate in enumerate(chunk.get("candidates") or ()):
            self._candidates.add(candidate.get("index") or place)
            self._queries.update(at(candidate, "groundingMetadata", "webSearchQueries") or ())
            for part in _parts_of(candidate):
                self._add_part(part)
            if finish := self._finish_for(candidate.get("finishReason") or ""):
                self._finish, self.finished = finish, True
                self._words = str(candidate.get("finishMessage") or "")

    def _add_part(self, part: Json) -> None:
        self._given.append(part)
        if "functionCall" not in part and isinstance(text := part.get("text"), str):
            self._write(self._reasoning if part.get("thought") else self._text, text)
            return
        self._size += len(jsonio.dumps(part))
        self._has_calls |= "functionCall" in part
        self._begun |= "functionCall" not in part and self._live is None

    def _finish_for(self, reason: str) -> str:
        if reason == "CONTINUATION":  # only a client that gets the token can go on
            return "stop" if self._relays else "length"
        return _FINISHES.get(reason.upper(), reason)

    def _parts(self) -> Sequence[Part]:
        return list(map(self._part, chunks.joined(self._given)))

    def _part(self, part: Json) -> Part:
        native = Native(WIRE, part, self.expected.issuer, signature_ends(part))
        match part:
            case {"functionCall": call}:
                id, name, arguments = at(call, "id"), at(call, "name"), at(call, "args")
                id, name = (each if isinstance(each, str) else "" for each in (id, name))
                written = jsonio.dumps({} if arguments is None else arguments).decode()
                return Call(id, name, written, native if id or len(part) > 1 else None)
            case {"text": str(text)} if part.get("thought"):
                return Reasoning(text, native)
            case {"text": str(text)}:
                return Text(text, native if part.keys() - {"text", "thought"} else None, gap="")
        return Opaque(native, shown=bool(part.keys() - _SILENT_KEYS))

    def _completed(self, raw: RawReply) -> RawReply:
        abnormal = raw.finish not in ("stop", "length", "content_filter")
        media = not self._relays and any("inlineData" in part for part in self._given)
        return structs.replace(
            raw,
            finish="tool_calls" if raw.finish == "stop" and self._has_calls else raw.finish,
            choices=len(self._candidates) or 1,
            detail=raw.detail or (errors.safe(self._words, self.expected.secrets) if abnormal else ""),
            skipped=("inlineData",) if media else (),
        )

    def _read_usage(self) -> Usage | None:
        """Before the end, the counts are only those so far."""
        searches = len(self._queries - {""})
        if searches and models.is_before_3(str(self._model)):
            searches = 1
        return usage.read(self._usage, searches or None) if self._finish else None

    def _other_bytes(self) -> int:
        return self._size


def _parts_of(candidate: Json) -> list[Json]:
    return (candidate.get("content") or {}).get("parts") or []


def _waits(chunk: Json) -> bool:
    """For the judge: a call, or an ending."""
    return bool(at(chunk, "promptFeedback", "blockReason")) or any(
        candidate.get("finishReason") not in (None, "", "FINISH_REASON_UNSPECIFIED")
        or any("functionCall" in part for part in _parts_of(candidate))
        for candidate in chunk.get("candidates") or ()
    )
