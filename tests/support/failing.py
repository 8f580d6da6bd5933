"""A provider that fails every time, in the wire of whoever calls it, so that each client can call it too."""

from tests.support.connected import is_step
from tests.support.upstream import DONE, SSE, Plan, Upstream, chunk, encode, say, status

TEXT = "Let me see"
_PAUSE = 0.05  # or a reader may see the drop before the last bytes


def _event(kind, **fields):
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), encode({"type": kind, **fields}))


def _chat(length):
    return [chunk({"role": "assistant", "content": TEXT}), *([chunk({}, "length"), DONE] if length else [])]


def _messages(length):
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m1", "content": []}
    events = [
        _event("message_start", message=message | {"usage": usage}),
        _event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        _event("content_block_delta", index=0, delta={"type": "text_delta", "text": TEXT}),
        _event("content_block_stop", index=0),
        _event("message_delta", delta={"stop_reason": "max_tokens"}, usage=usage),
        _event("message_stop"),
    ]
    return events if length else events[:3]


def _responses(length):
    response = {"id": "resp_1", "object": "response", "output": []}
    item = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
    part, at = (
        {"type": "output_text", "text": ""},
        {"item_id": "msg_1", "output_index": 0, "content_index": 0},
    )
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    events = [
        _event("response.created", response=response),
        _event("response.output_item.added", output_index=0, item=item),
        _event("response.content_part.added", **at, part=part),
        _event("response.output_text.delta", **at, delta=TEXT),
        _event("response.output_item.done", output_index=0, item=item | {"content": [part | {"text": TEXT}]}),
        _event("response.incomplete", response=response | cut),
    ]
    return events if length else events[:4]


_STREAMS = {"/v1/chat/completions": _chat, "/v1/messages": _messages, "/v1/responses": _responses}


class Failing(Upstream):
    """`how` is "502", "cut" (after some text) or "length". `steps` leaves out the requests for a title."""

    model = "m1"

    def __init__(self, how):
        super().__init__()
        self.how = how

    @property
    def steps(self):
        return sum(map(is_step, self.requests))

    def refusal(self, request, body):
        if request.path not in _STREAMS:
            return status(404)
        if not is_step(body):
            return say("A title")
        if self.how == "502":
            return status(502)
        if not body.get("stream"):
            return Plan([b'{"id": "1", ', b" "], end="cut", pause=_PAUSE)
        events = _STREAMS[request.path](self.how == "length")
        return Plan(
            [b"".join(events), b": \n\n"], SSE, end="cut" if self.how == "cut" else "clean", pause=_PAUSE
        )
