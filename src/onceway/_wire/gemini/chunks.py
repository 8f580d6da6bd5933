"""A Gemini stream is a run of replies, each with only what is new: as events, or in one JSON array."""

from collections.abc import Iterable

from onceway._wire import events
from onceway._wire.fields import Json
from onceway._wire.flow import rejoin
from onceway._wire.protocol import Framing

_TEXT_KEYS = frozenset({"text", "thought"})
_APPENDED = ("parts", "citationSources", "citations")


class AsArray(Framing):
    media_type = "application/json; charset=utf-8"

    def __init__(self) -> None:
        self._before = b"["

    def more(self, written: bytes) -> bytes:
        chunks = [events.data_of(each + b"\n\n") for each in written.split(b"\n\n") if each]
        if not chunks:
            return written
        before, self._before = self._before, b",\r\n"
        return before + self._before.join(chunks)

    def last(self, written: bytes) -> bytes:
        more = self.more(written)
        return more + (b"[]" if self._before == b"[" else b"]")


def event(data: bytes) -> bytes:
    return events.framed(b"", one_line(data))


def one_line(data: bytes) -> bytes:
    """The JavaScript SDK would take these characters for the end of a line."""
    data = data.replace(b"\r", b" ").replace(b"\n", b" ")
    if b"\xe2" in data:  # one byte is found far sooner than three
        data = data.replace(b"\xe2\x80\xa8", b"\\u2028").replace(b"\xe2\x80\xa9", b"\\u2029")
    return data


def joined(parts: Iterable[Json]) -> list[Json]:
    """With each run of plain text as one part. A signature has to stay on the very part that had it."""
    runs: list[list[Json]] = []
    for part in parts:
        last = runs[-1][0] if runs else {}
        if _is_plain(part) and _is_plain(last) and bool(part.get("thought")) == bool(last.get("thought")):
            runs[-1].append(part)
        elif not _is_plain(part) or part["text"]:
            runs.append([part])
    return [run[0] if len(run) == 1 else run[0] | {"text": rejoin(e["text"] for e in run)} for run in runs]


def whole(chunks: Iterable[Json]) -> Json:
    reply: Json = {}
    candidate: Json = {}
    for chunk in chunks:
        for each in chunk.pop("candidates", None) or ():
            _merge(candidate, each)
        _merge(reply, chunk)
    if parts := (candidate.get("content") or {}).get("parts"):
        candidate["content"]["parts"] = joined(parts) or parts[:1]
    return {"candidates": [candidate], **reply} if candidate else reply


def _is_plain(part: Json) -> bool:
    return isinstance(part.get("text"), str) and part.keys() <= _TEXT_KEYS


def _merge(into: Json, more: Json) -> None:
    for key, value in more.items():
        old = into.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            _merge(old, value)
        elif key in _APPENDED and isinstance(old, list) and isinstance(value, list):
            old += value
        elif old is None or value not in (None, "", []):
            into[key] = value
