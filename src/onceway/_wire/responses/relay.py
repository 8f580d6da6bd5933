"""Pass a provider's Responses on."""

from collections.abc import Iterator, Sequence

from onceway._core import agents
from onceway._core.jsonio import dumps, loads
from onceway._wire.events import event, value_of
from onceway._wire.fields import Json
from onceway._wire.protocol import Headers
from onceway._wire.relaying import NamedEventRelay
from onceway._wire.responses.names import WRITTEN

_DONE = "response.output_item.done"
# An item's lists of parts, with the events that open and close each part.
_HOLDERS = {"summary": "response.reasoning_summary_part", "content": "response.content_part"}
# For a type of part: the field that holds its text, and the events that carry that.
_TEXTS = {
    "output_text": ("text", "response.output_text"),
    "refusal": ("refusal", "response.refusal"),
    "reasoning_text": ("text", "response.reasoning_text"),
    "summary_text": ("text", "response.reasoning_summary_text"),
}

_Event = tuple[str, Json]


class ResponsesRelay(NamedEventRelay):
    def __init__(self, headers: Headers) -> None:
        super().__init__(_DONE if agents.caller(headers).keeps_closed_parts else None)

    def as_whole(self, events: Sequence[bytes]) -> bytes:
        response = value_of(events[-1])["response"]
        done = [value_of(each)["item"] for each in events if each.startswith(b"event: %b\n" % _DONE.encode())]
        return dumps({**response, "output": response.get("output") or done})

    def as_events(self, body: bytes) -> Sequence[bytes]:
        told = enumerate(_events_of(loads(body)))
        return [event(kind, sequence_number=number, **fields) for number, (kind, fields) in told]


def _events_of(response: Json) -> Iterator[_Event]:
    yield "response.created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        field, kind = WRITTEN.get(item["type"], ("", ""))
        holders = [name for name in _HOLDERS if isinstance(item.get(name), list)]
        empty: Json = {name: [] for name in holders} | ({field: ""} if field else {})
        yield "response.output_item.added", {"output_index": index, "item": item | empty}
        at = {"item_id": item.get("id"), "output_index": index}
        if field:
            yield f"{kind}.delta", {**at, "delta": item.get(field)}
            yield f"{kind}.done", {**at, field: item.get(field)}
        for holder in holders:
            for number, part in enumerate(item[holder]):
                yield from _part_events(_HOLDERS[holder], part, {**at, f"{holder}_index": number})
        yield _DONE, {"output_index": index, "item": item}
    yield f"response.{response['status']}", {"response": response}


def _part_events(events: str, part: Json, at: Json) -> Iterator[_Event]:
    field, kind = _TEXTS.get(part.get("type", ""), ("", ""))
    yield f"{events}.added", {**at, "part": part | ({field: ""} if field else {})}
    if field:
        yield f"{kind}.delta", {**at, "delta": part.get(field), "logprobs": []}
        yield f"{kind}.done", {**at, field: part.get(field), "logprobs": []}
    yield f"{events}.done", {**at, "part": part}
