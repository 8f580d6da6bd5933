"""OpenAI's Responses, which keeps nothing here but the ids of its responses."""

import json

from tests.support.apis.base import INPUT, KEY, OUTPUT, UNKNOWN, Api, Gist, named, pieces

FIELDS = {"model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream", "store"}
FIELDS |= {
    "include",
    "reasoning",
    "text",
    "max_output_tokens",
    "temperature",
    "top_p",
    "previous_response_id",
}
FIELDS |= {"prompt_cache_key", "client_metadata", "metadata", "service_tier", "user", "max_tool_calls"}
CUTS = {"length": "max_output_tokens", "content_filter": "content_filter"}


class ResponsesApi(Api):
    kind, route = "responses", "/responses"

    def faults(self, headers, body):
        if headers.get("Authorization") != f"Bearer {KEY}":
            yield "Incorrect API key."
        if unknown := body.keys() - FIELDS:
            yield f"Unknown parameter: {sorted(unknown)}"
        items, reasoned = items_of(body), False
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                reasoned = True
                if item.get("encrypted_content") != self.signature(text_of(item["summary"])):
                    yield "invalid_encrypted_content"
                if following.get("type") != "function_call" and following.get("role") != "assistant":
                    yield "A reasoning item was provided without its required following item."
            elif item.get("type") == "function_call":
                if item["call_id"] in self.signed_calls and not reasoned:
                    yield "A call was provided without its required reasoning item."
                if not item.get("id", f"fc_{self._secret}").startswith(f"fc_{self._secret}"):
                    yield "No item has that id."
            elif item.get("role") != "assistant":
                reasoned = False
        calls, outputs = (
            sorted(item["call_id"] for item in items if item.get("type") == kind)
            for kind in ("function_call", "function_call_output")
        )
        if calls != outputs and "previous_response_id" not in body:
            yield "The calls and their outputs do not match."

    def reply(self, said, body):
        output, stem = [], f"{self._secret}{self.generations}"
        if said.reasoning:
            summary = [{"type": "summary_text", "text": said.reasoning}]
            sealed = {"summary": summary, "encrypted_content": self.sign(said.reasoning)}
            output.append({"type": "reasoning", "id": f"rs_{stem}", **sealed})
        if said.text:
            content = [{"type": "output_text", "text": said.text, "annotations": []}]
            spoken = {"role": "assistant", "status": "completed", "content": content}
            output.append({"type": "message", "id": f"msg_{stem}", **spoken})
        for id, name, arguments in self.calls(said):
            call = {"call_id": id, "name": name, "arguments": arguments, "status": "completed"}
            output.append({"type": "function_call", "id": f"fc_{stem}{len(output)}", **call})
        cut = CUTS.get(said.finish)
        ending = {
            "status": "incomplete" if cut else "completed",
            "incomplete_details": cut and {"reason": cut},
        }
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        head = {"id": f"resp_{stem}", "object": "response", "created_at": 1, "model": body["model"]}
        return {**head, **ending, "error": None, "output": output, "usage": usage, **UNKNOWN}

    def events(self, reply, size, body):
        told = [
            (
                "response.created",
                {"response": {**reply, "status": "in_progress", "output": [], "usage": None}},
            )
        ]
        for index, item in enumerate(reply["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            field = {"reasoning": "summary", "message": "content", "function_call": "arguments"}[item["type"]]
            empty = {**item, field: type(item[field])()}
            told.append(("response.output_item.added", {"output_index": index, "item": empty}))
            kind, text = "response.function_call_arguments", item[field]
            if field != "arguments":
                (part,), at = item[field], {**at, f"{field}_index": 0}
                opened = "response.content_part" if field == "content" else "response.reasoning_summary_part"
                told.append((f"{opened}.added", {**at, "part": {**part, "text": ""}}))
                kind = "response.output_text" if field == "content" else "response.reasoning_summary_text"
                text, at = part["text"], {**at, "logprobs": []}
            told += [(f"{kind}.delta", {**at, "delta": piece}) for piece in pieces(text, size)]
            told.append(("response.output_item.done", {"output_index": index, "item": item}))
        told.append((f"response.{reply['status']}", {"response": reply}))
        events = [named(kind, sequence_number=number, **fields) for number, (kind, fields) in enumerate(told)]
        return events[:-1], events[-1:]

    def gist(self, body):
        found = Gist(body.get("instructions", ""), most_output=body.get("max_output_tokens"))
        found.tools, found.thinks = [tool.get("name") for tool in body.get("tools", ())], "reasoning" in body
        found.schema = body.get("text", {}).get("format", {}).get("schema")
        for item in items_of(body):
            match item:
                case {"type": "reasoning"}:
                    found.signatures.append(item["encrypted_content"])
                case {"type": "function_call"}:
                    found.history.append(("call", item["name"], json.loads(item["arguments"])))
                case {"type": "function_call_output"}:
                    found.history.append(("result", text_of(item["output"])))
                case {"role": "system" | "developer"}:
                    found.system += text_of(item["content"])
                case {"role": role, "content": content}:
                    found.history.append((role, text_of(content)))
                    parts = content if isinstance(content, list) else ()
                    found.images += [part["image_url"] for part in parts if "image_url" in part]
        return found


def items_of(body):
    given = body["input"]
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
