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


def read(body, streamed):
    """None for a stream that lacks its end."""
    documents, reply = [body], Reply()
    if streamed:
        documents = [line[5:].strip() for line in body.splitlines() if line.startswith(b"data:")]
        if not documents or documents.pop() != b"[DONE]":
            return None
    for document in documents:
        reply.add(json.loads(document))
    return reply
