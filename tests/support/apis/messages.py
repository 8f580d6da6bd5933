"""Anthropic's Messages. A signature binds the system prompt, the tools and every earlier message."""

import json
import re

from tests.support.apis.base import INPUT, KEY, OUTPUT, UNKNOWN, Api, Gist, named, pieces

FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "stop_sequences"}
FIELDS |= {"thinking", "output_config", "metadata", "context_management", "temperature", "top_p", "top_k"}
FINISHES = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
ATTRIBUTION = "x-anthropic-billing-header:"


class MessagesApi(Api):
    kind, prefix, route = "anthropic", "", "/v1/messages"

    def error(self, message, kind):
        return {"type": "error", "error": {"type": kind.replace("server", "api"), "message": message}}

    def faults(self, headers, body):
        if headers.get("x-api-key") != KEY or "anthropic-version" not in headers:
            yield "The key or the version is missing."
        # Each beta brings fields of its own.
        if "max_tokens" not in body or (body.keys() - FIELDS and "anthropic-beta" not in headers):
            yield f"Missing or extra fields: {sorted(body)}"
        if json.dumps(body).count('"cache_control": {') > 4:
            yield "A maximum of 4 blocks with cache_control may be provided."
        waiting, used = [], set()
        for place, message in enumerate(body["messages"]):
            blocks = blocks_of(message["content"])
            if not blocks or any(not block.get("text", "x").strip() for block in blocks):
                yield "Content must not be empty."
            answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            if sorted(answered) != sorted(waiting) or any(
                "tool_use_id" not in b for b in blocks[: len(waiting)]
            ):
                yield "The results of all calls must open the next message."
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            if not all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", id) and id not in used for id in waiting):
                yield "A call's id is not valid, or not unique."
            used |= {*waiting}
            thoughts = [block for block in blocks if block["type"] == "thinking"]
            if any(
                each["signature"] != self.signature(each["thinking"], bound(body, place)) for each in thoughts
            ):
                yield "Invalid signature in a thinking block."
            if (
                self.signed_calls.intersection(waiting)
                and not thoughts
                and place >= len(body["messages"]) - 2
            ):
                yield "The last turn's thinking block is missing."

    def reply(self, said, body):
        content = []
        if said.reasoning:
            signature = self.sign(said.reasoning, bound(body, len(body["messages"])))
            content.append({"type": "thinking", "thinking": said.reasoning, "signature": signature})
        content += [{"type": "text", "text": said.text}] if said.text else []
        for id, name, arguments in self.calls(said):
            content.append({"type": "tool_use", "id": id, "name": name, "input": json.loads(arguments)})
        finish = said.finish or ("tool_calls" if said.calls else "stop")
        head = {
            "id": f"msg_{self.generations}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
        }
        ending = {"stop_reason": FINISHES.get(finish, finish), "stop_sequence": None}
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT}
        return {**head, "content": content, **ending, "usage": usage, **UNKNOWN}

    def events(self, reply, size, body):
        start = {
            **reply,
            "content": [],
            "stop_reason": None,
            "usage": {"input_tokens": INPUT, "output_tokens": 1},
        }
        events = [named("message_start", message=start), named("ping")]
        for index, block in enumerate(reply["content"]):
            if block["type"] == "tool_use":
                empty, written = {"input": {}}, pieces(json.dumps(block["input"]), size)
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in written]
            else:
                kind, empty = block["type"], {key: "" for key in block if key != "type"}
                deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind], size)]
                deltas += [
                    {"type": "signature_delta", "signature": block[key]} for key in empty if key != kind
                ]
            events.append(named("content_block_start", index=index, content_block=block | empty))
            events += [named("content_block_delta", index=index, delta=delta) for delta in deltas]
            events.append(named("content_block_stop", index=index))
        delta = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        return events, [
            named("message_delta", delta=delta, usage={"output_tokens": OUTPUT}),
            named("message_stop"),
        ]

    def gist(self, body):
        found = Gist(
            text_of(body.get("system", [])), most_output=body["max_tokens"], thinks="thinking" in body
        )
        found.tools = [tool["name"] for tool in body.get("tools", ())]
        found.schema = body.get("output_config", {}).get("format", {}).get("schema")
        for message in body["messages"]:
            for block in blocks_of(message["content"]):
                match block:
                    case {"type": "text", "text": text}:
                        found.history.append((message["role"], text))
                    case {"type": "tool_use", "name": name, "input": arguments}:
                        found.history.append(("call", name, arguments))
                    case {"type": "tool_result", "content": content}:
                        found.history.append(("result", text_of(content)))
                    case {"type": "image", "source": {"media_type": media_type, "data": data}}:
                        found.images.append(f"data:{media_type};base64,{data}")
                    case {"signature": signature}:
                        found.signatures.append(signature)
        return found


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(content):
    return "".join(block.get("text", "") for block in blocks_of(content))


def unmarked(blocks):
    return [{key: block[key] for key in block if key != "cache_control"} for block in blocks_of(blocks)]


def bound(body, place):
    """What a signature in the message at this place binds. It is also what the cache holds up to there."""
    system = [each for each in unmarked(body.get("system", [])) if not each["text"].startswith(ATTRIBUTION)]
    earlier = [(each["role"], unmarked(each["content"])) for each in body["messages"][:place]]
    return [system, unmarked(body.get("tools", [])), *earlier]
