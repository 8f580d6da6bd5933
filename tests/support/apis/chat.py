"""Chat Completions, with a signature on the first call as Google's endpoint has."""

import json

from tests.support.apis.base import INPUT, KEY, OUTPUT, UNKNOWN, Api, Gist, pieces
from tests.support.upstream import DONE, chunk


class ChatApi(Api):
    kind, route = "openai", "/chat/completions"

    def faults(self, headers, body):
        if headers.get("Authorization") != f"Bearer {KEY}":
            yield "Incorrect API key."
        waiting = set()
        for message in body["messages"]:
            if message["role"] == "tool":
                if message["tool_call_id"] not in waiting:
                    yield "A result answers no call."
                waiting.discard(message["tool_call_id"])
                continue
            if waiting:
                yield "A call has no result."
            calls = message.get("tool_calls") or ()
            waiting = {call["id"] for call in calls}
            for call in calls[:1]:
                if _signature(call) != (
                    self.signature(call["id"]) if call["id"] in self.signed_calls else None
                ):
                    yield "A call's signature is missing or invalid."

    def reply(self, said, body):
        message = {"role": "assistant", "content": said.text or None}
        message |= {"reasoning_content": said.reasoning} if said.reasoning else {}
        for id, name, arguments in self.calls(said):
            call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            if said.reasoning and "tool_calls" not in message:
                call["extra_content"] = {"google": {"thought_signature": self.sign(id)}}
            message.setdefault("tool_calls", []).append(call)
        finish = said.finish or ("tool_calls" if said.calls else "stop")
        usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": body["model"]}
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        return {**head, "choices": choices, "usage": usage, **UNKNOWN}

    def events(self, reply, size, body):
        (choice,), head = reply["choices"], {"created": 1, "model": reply["model"], **UNKNOWN}
        message, deltas = choice["message"], [{"role": "assistant"}]
        for key in ("reasoning_content", "content"):
            deltas += [{key: piece} for piece in pieces(message.get(key) or "", size)]
        for index, call in enumerate(message.get("tool_calls", ())):
            function = call["function"]
            deltas.append(
                {"tool_calls": [{"index": index, **call, "function": {**function, "arguments": ""}}]}
            )
            for piece in pieces(function["arguments"], size):
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        ending = [*self.ending(body, choice["finish_reason"], reply["usage"], head), DONE]
        return [chunk(delta, **head) for delta in deltas], ending

    def gist(self, body):
        found = Gist(
            most_output=body.get("max_tokens"), thinks="reasoning_effort" in body or "thinking" in body
        )
        found.tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        found.schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        for message in body["messages"]:
            content = message.get("content") or []
            parts = [{"text": content}] if isinstance(content, str) else content
            text = "".join(part.get("text", "") for part in parts)
            found.images += [part["image_url"]["url"] for part in parts if "image_url" in part]
            if message["role"] == "system":
                found.system += text
            elif text:
                found.history.append(("result" if message["role"] == "tool" else message["role"], text))
            for call in message.get("tool_calls") or ():
                found.history.append(
                    ("call", call["function"]["name"], json.loads(call["function"]["arguments"]))
                )
                found.signatures += filter(None, [_signature(call)])
        return found


def _signature(call):
    return call.get("extra_content", {}).get("google", {}).get("thought_signature")
