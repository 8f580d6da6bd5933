"""A message from the events of its stream, and those events from a message."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from onceway._core import jsonio
from onceway._core.shapes import parsed
from onceway._wire.events import event
from onceway._wire.fields import Json
from onceway._wire.flow import rejoin

# For a type of block: each field that streams, with the type of its deltas.
_STREAMED = {
    "text": {"text": "text_delta"},
    "thinking": {"thinking": "thinking_delta", "signature": "signature_delta"},
}
_ENDING = ("stop_reason", "stop_sequence", "stop_details")


class _Block(Struct):
    input: Raw = Raw()


class _Message(Struct):
    content: list[_Block]


class Assembly:
    def __init__(self) -> None:
        self.message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}

    def add(self, given: Json) -> None:
        match given["type"]:
            case "content_block_delta":
                self._add_delta(given["index"], given["delta"])
            case "content_block_start":
                self._blocks[given["index"]] = dict(given["content_block"])
            case "message_start":
                self.message = dict(given["message"])
            case "message_delta":  # its counts are running totals
                counts = {name: each for name, each in (given.get("usage") or {}).items() if each is not None}
                more = {name: each for name, each in given.items() if name not in ("type", "delta", "usage")}
                self.message |= more | given["delta"] | {"usage": (self.message.get("usage") or {}) | counts}

    def whole(self) -> Json:
        """The `input` that a block streamed is JSON text that is set in as it came."""
        blocks = {index: dict(block) for index, block in self._blocks.items()}
        for (index, name), pieces in self._pieces.items():
            if name != "partial_json":
                blocks[index][name] = rejoin([blocks[index].get(name) or "", *pieces])
            elif text := rejoin(pieces):
                blocks[index]["input"] = jsonio.raw(text)
        return {**self.message, "content": [*(self.message.get("content") or ()), *blocks.values()]}

    def _add_delta(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        for name, value in delta.items():
            if name == "citation":
                block["citations"] = [*(block.get("citations") or ()), value]
            elif name != "type" and isinstance(value, str):
                self._pieces.setdefault((index, name), []).append(value)


def exact(body: bytes) -> Json:
    """A whole message, with each `input` as it was written, so that no number is rounded."""
    message: Json = jsonio.loads(body)
    try:
        written = msgspec.json.decode(body, type=_Message).content
    except (msgspec.DecodeError, UnicodeError):  # a lone surrogate, or an error in place of a message
        return message
    for block, each in zip(message["content"], written, strict=True):
        if len(each.input):
            block["input"] = each.input
    return message


def input_text(block: Json) -> str:
    given = block.get("input")
    return (bytes(given) if isinstance(given, Raw) else jsonio.dumps(given or {})).decode()


def decoded(block: Json) -> Json:
    return {**block, "input": parsed(input_text(block)) or {}} if "input" in block else block


def events_of(message: Json) -> Iterator[bytes]:
    ending = {name: message[name] for name in _ENDING if name in message}
    yield event("message_start", message={**message, **dict.fromkeys(ending), "content": []})
    for index, block in enumerate(message["content"]):
        empty, deltas = _split(block)
        yield event("content_block_start", index=index, content_block=block | empty)
        yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield event("content_block_stop", index=index)
    yield event("message_delta", delta=ending, usage=message.get("usage"))
    yield event("message_stop")


def _split(block: Json) -> tuple[Json, list[Any]]:
    if "input" in block:
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": input_text(block)}]
    streamed = _STREAMED.get(block["type"], {})
    deltas = [{"type": kind, name: block[name]} for name, kind in streamed.items() if block.get(name)]
    return dict.fromkeys(streamed, ""), deltas
