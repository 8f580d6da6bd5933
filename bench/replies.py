"""What a client holds once a reply has ended, put together from its chunks or its one document."""

import json
from dataclasses import dataclass, field


@dataclass
class Reply:
    text: str = ""
    calls: dict[int, str] = field(default_factory=dict)  # the arguments of each
    finish: str | None = None

    def add(self, document):
        for choice in document.get("choices") or ():
            part = choice.get("delta") or choice.get("message") or {}
            self.text += part.get("content") or ""
            for place, call in enumerate(part.get("tool_calls") or ()):
                index = call.get("index", place)
                self.calls[index] = self.calls.get(index, "") + (call["function"].get("arguments") or "")
            self.finish = choice.get("finish_reason") or self.finish


def read(body, streamed, wire="Chat"):
    """None for a stream that lacks its end."""
    documents = [line[5:].strip() for line in body.splitlines() if line.startswith(b"data:")]
    if streamed and (not documents or (wire == "Chat" and documents.pop() != b"[DONE]")):
        return None
    return _READERS[wire]([json.loads(each) for each in (documents if streamed else [body])])


def _chat(chunks):
    reply = Reply()
    for chunk in chunks:
        reply.add(chunk)
    return reply


def _messages(events):
    deltas = [(each["index"], each["delta"]) for each in events if each["type"] == "content_block_delta"]
    calls = [each["index"] for each in events if each.get("content_block", {}).get("type") == "tool_use"]
    if events[-1]["type"] != "message_stop" or events[-2]["delta"]["stop_reason"] != "tool_use":
        return None
    arguments = ["".join(delta["partial_json"] for at, delta in deltas if at == call) for call in calls]
    return _with_calls([delta.get("text", "") for _, delta in deltas], arguments)


def _responses(events):
    if events[-1]["type"] != "response.completed":
        return None
    items = [each["item"] for each in events if each["type"] == "response.output_item.done"]
    texts = [each["delta"] for each in events if each["type"] == "response.output_text.delta"]
    return _with_calls(texts, [item["arguments"] for item in items if item["type"] == "function_call"])


def _gemini(chunks):
    if chunks[-1]["candidates"][0].get("finishReason") != "STOP":
        return None
    parts = [part for chunk in chunks for part in chunk["candidates"][0]["content"]["parts"]]
    arguments = [json.dumps(part["functionCall"]["args"]) for part in parts if "functionCall" in part]
    return _with_calls([part.get("text", "") for part in parts], arguments)


def _with_calls(texts, arguments):
    return Reply("".join(texts), dict(enumerate(arguments)), "tool_calls")


_READERS = {"Chat": _chat, "Messages": _messages, "Responses": _responses, "Gemini": _gemini}
