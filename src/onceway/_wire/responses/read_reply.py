"""Build a reply from the events of Responses, or from its one document."""

from collections.abc import Sequence

from msgspec import structs

from onceway._core import jsonio
from onceway._core.messages import Call, Native, Opaque, Part, Reasoning, Text
from onceway._core.replies import RawReply, Usage
from onceway._core.shapes import at, word
from onceway._wire import custom_tools, errors, signatures
from onceway._wire.building import Expected, ReplyBuilder
from onceway._wire.fields import Json
from onceway._wire.responses import usage
from onceway._wire.responses.deltas import DELTAS
from onceway._wire.responses.names import WIRE, WRITTEN
from onceway._wire.responses.tools import SEARCH
from onceway._wire.transcript import Turn

_ENDINGS = frozenset({"response.completed", "response.incomplete", "response.failed", "response.done"})
_CUTS = {
    **dict.fromkeys(
        ("max_output_tokens", "max_tokens", "max_messages", "reasoning_deadline_exceeded"), "length"
    ),
    "content_filter": "content_filter",
}
_COMPACTIONS = ("compaction", "compaction_summary")
_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_THOUGHT_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_CALL_EVENTS = tuple(events for _, events in WRITTEN.values())
# Of built-in tools that the client runs, or has to approve.
_OTHER_CALLS = ("local_shell_call", "shell_call", "apply_patch_call", "computer_call", "mcp_approval_request")


class ResponsesReply(ReplyBuilder):
    wire, deltas = WIRE, DELTAS

    def __init__(self, expected: Expected) -> None:
        super().__init__(expected)
        self._done: list[Json] = []  # items
        self._streamed = Turn()  # only for the gaps between texts
        self._summary: tuple[object, object] = (None, None)  # the item and the part of the latest delta
        self._ready: list[Part] | None = None
        self._usage: Usage | None = None
        self._size = 0
        self._stored_as: str | None = None

    def _add_event(self, name: bytes, data: bytes) -> None:
        given = jsonio.loads(data)
        kind = given.get("type") or name.decode()
        if kind in ("keepalive", "ping"):
            return
        if kind == "error" or (not kind and given.get("error")):
            self.error = errors.error_words(data)
            return
        item = given["item"] if kind.startswith("response.output_item.") else {}
        if kind in _ENDINGS or kind.startswith(_CALL_EVENTS) or _is_for_the_client(item):
            self._hold()
        if "type" in given:
            self._keep(kind.encode(), data)
        if kind in _TEXT_DELTAS or kind in _THOUGHT_DELTAS:
            self._add_delta(kind, given)
        elif kind == "response.output_item.added":
            self._begin(item)
        elif kind == "response.output_item.done":
            self._done.append(item)
        elif kind in _ENDINGS:
            self._end({"status": kind.removeprefix("response."), **given["response"]})
        elif kind.endswith(".delta"):
            self._size += len(given.get("delta") or "")

    def _add_whole(self, body: bytes) -> None:
        response = jsonio.loads(body)
        if response.get("object") == "response.compaction":
            # Its other items are the client's own, which it has kept.
            made = [item for item in response["output"] if item.get("type") in _COMPACTIONS]
            response = {**response, "status": "completed", "output": made or response["output"]}
        if response.get("error") or "output" in response:
            self._end(response)
        self._size = sum(
            len(getattr(part, "text", "") or getattr(part, "arguments", "")) for part in self._parts()
        )

    def _begin(self, item: Json) -> None:
        if item.get("type") == "message":
            self._streamed.next_message()
        elif item.get("type") != "reasoning" and not _is_for_the_client(item):
            self._begun = True

    def _add_delta(self, kind: str, given: Json) -> None:
        if not isinstance(text := given["delta"], str):
            raise TypeError
        if kind in _TEXT_DELTAS:
            self._write(self._text, text and self._streamed.gap + text)
            self._streamed.note(Text(text))
            return
        before, self._summary = self._summary, (given.get("item_id"), given.get("summary_index"))
        follows = before != self._summary and before[0] == self._summary[0] and before[1] is not None
        self._write(self._reasoning, f"\n\n{text}" if follows else text)
        self._streamed.note(Reasoning(text))

    def _end(self, response: Json) -> None:
        status, reason = response.get("status"), at(response, "incomplete_details", "reason")
        if response.get("error") or status == "failed":
            self.error = errors.words_in(response.get("error")) or "the response failed"
        normal = "stop" if status in ("completed", "done") else str(status or "")
        self._finish = _CUTS.get(reason or "max_tokens", reason) if status == "incomplete" else normal
        final = response.get("output") or []
        turn = Turn()
        items = final if len(final) >= len(self._done) else self._done
        for item in items:
            if item["type"] == "message":
                turn.next_message()
            for part in self._parts_of(item):
                turn.add(part)
        if turn.has_calls and self._finish == "stop":
            self._finish = "tool_calls"
        elif self._finish == "stop" and self.expected.lenient and any(map(_is_a_refusal, items)):
            self._finish = "content_filter"
        self._ready = turn.parts or None
        self._usage, self._model = usage.read(response, items), response.get("model")
        self._stored_as = None if response.get("store") is False else word(response.get("id"))
        self.finished = self.done = True

    def _parts_of(self, item: Json) -> list[Part]:
        if item["type"] == "message":
            # The first of its texts stands for the whole item.
            texts = _texts(item.get("content"))
            return [Text(text, self._native({} if at else item)) for at, text in enumerate(texts)]
        if item["type"] == "reasoning":
            native = self._reasoning_native(item)
            text = "".join(_texts(item.get("content"))) or "\n\n".join(_texts(item.get("summary")))
            return [Reasoning(text, native) if text else Opaque(native)]
        if _is_for_the_client(item) and item["type"] not in _OTHER_CALLS:
            return [self._call(item)]
        return [Opaque(self._native(item))]

    def _reasoning_native(self, item: Json) -> Native:
        """It is encrypted anew for each event that holds it, and a client may send any of those back."""
        done = next((each for each in self._done if each.get("id") and each["id"] == item.get("id")), item)
        signed = (done.get("encrypted_content"), item.get("encrypted_content"))
        return self._native(done if signed[0] else item, *signed, signatures.of_id(item.get("id")))

    def _call(self, item: Json) -> Call:
        name, given = item.get("name") or "", item.get("arguments")
        if item["type"] == "custom_tool_call":
            given = custom_tools.arguments(item.get("input") or "")
        elif item["type"] == "tool_search_call":
            name = SEARCH
        if not isinstance(id := item.get("call_id"), str) or not id:
            self._convert()
            id = ""
        arguments = given if isinstance(given, str) else jsonio.dumps(given or {}).decode()
        flat = self.expected.flat_names.get((item.get("namespace") or "", name), name)
        return Call(id, str(flat), arguments, self._native(item) if id else None)

    def _parts(self) -> Sequence[Part]:
        return self._ready or self._so_far()

    def _completed(self, raw: RawReply) -> RawReply:
        items = [part.native.data for part in raw.parts if type(part) is Opaque]
        sealed = [item.get("encrypted_content") for item in items if item["type"] in _COMPACTIONS]
        return structs.replace(raw, stored_as=self._stored_as, compactions=signatures.ends(*sealed))

    def _read_usage(self) -> Usage | None:
        return self._usage

    def _other_bytes(self) -> int:
        return self._size


def _is_for_the_client(item: Json) -> bool:
    kind = item.get("type")
    return (
        kind in WRITTEN
        or kind in _OTHER_CALLS
        or (kind == "tool_search_call" and item.get("execution") == "client")
    )


def _is_a_refusal(item: Json) -> bool:
    parts = item.get("content")
    return isinstance(parts, list) and any(at(part, "refusal") for part in parts)


def _texts(parts: object) -> list[str]:
    listed = parts if isinstance(parts, list) else [{"text": parts}]
    return [text for part in listed if isinstance(text := at(part, "text") or at(part, "refusal"), str)]
