"""Google's generateContent. As with Gemini 3, calls have no id, and a batch's first has the signature."""

import base64
import json
import re
from itertools import chain, groupby
from operator import itemgetter

from tests.support.apis.base import INPUT, KEY, OUTPUT, UNKNOWN, Api, Gist, pieces
from tests.support.upstream import event, status

FIELDS = {"contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings"}
FINISHES = {None: "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
STAND_IN = "skip_thought_signature_validator"
_ROUTE = re.compile(r"/v1beta/models/([^:]+):(generateContent|streamGenerateContent\?alt=sse)")


class GeminiApi(Api):
    kind, prefix, route = "gemini", "", "/v1beta/models"

    def __init__(self, models=("m1",)):
        super().__init__(models)
        self._signed = {}  # the part that each signature was on
        self._asked = {}

    def error(self, message, kind):
        code, name = (500, "INTERNAL") if kind == "server_error" else (400, "INVALID_ARGUMENT")
        return {"error": {"code": code, "message": message, "status": name}}

    def refusal(self, request, body):
        if not (route := _ROUTE.fullmatch(request.path_qs)):
            return status(404)
        self._asked = {"model": route[1], "stream": route[2] != "generateContent"}
        return super().refusal(request, body)

    def plan(self, behaviour, body):
        return super().plan(behaviour, body | self._asked)

    def faults(self, headers, body):
        if headers.get("x-goog-api-key") != KEY:
            yield "API key not valid."
        if unknown := body.keys() - FIELDS:
            yield f"Unknown name {sorted(unknown)}"
        if "additionalProperties" in json.dumps([each.get("parameters") for each in declarations(body)]):
            yield "Unknown name additionalProperties"
        waiting = []
        if not all(each["role"] in ("user", "model") and each["parts"] for each in body["contents"]):
            yield "A content needs a valid role, and parts."
        for parts in _turns(body["contents"]):
            if [_named(part["functionResponse"]) for part in parts if "functionResponse" in part] != waiting:
                yield "The function responses are not those of the function calls before them."
            calls = [part for part in parts if "functionCall" in part]
            waiting = [_named(part["functionCall"]) for part in calls]
            if calls and "thoughtSignature" not in calls[0]:
                yield "Function call is missing a thought_signature."
            if any(self._signed.get(each) != _said(part) for part in parts if (each := _signature(part))):
                yield "Corrupted thought signature."

    def reply(self, said, body):
        parts = [{"text": said.reasoning, "thought": True}] if said.reasoning else []
        parts += [{"text": said.text}] if said.text else []
        calls = [
            {"functionCall": {"name": name, "args": json.loads(given)}} for _, name, given in self.calls(said)
        ]
        if calls or said.reasoning:
            calls = calls or [{"text": ""}]
            digest = bytes.fromhex(self.signature(len(self.issued)))
            self.issued.append(base64.b64encode(digest + b"\xff\xfb\xef\xff\xff").decode())  # with + / and =
            self._signed[self.issued[-1]] = _said(calls[0])
            calls[0]["thoughtSignature"] = self.issued[-1]
        content = {"role": "model", "parts": parts + calls}
        candidate = {"content": content, "finishReason": FINISHES.get(said.finish, said.finish), "index": 0}
        usage = {"promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT, "totalTokenCount": INPUT + OUTPUT}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": body["model"], **UNKNOWN}

    def events(self, reply, size, body):
        def chunk(part, **more):
            return event(reply | {"candidates": [{"content": {"role": "model", "parts": [part]}, **more}]})

        (candidate,), chunks = reply["candidates"], []
        for part in candidate["content"]["parts"]:
            texts = [{"text": piece} for piece in pieces(part.get("text", ""), size)]
            chunks += [chunk(part | text) for text in texts or [{}]]
        return chunks, [chunk({"text": ""}, finishReason=candidate["finishReason"])]

    def gist(self, body):
        config, system = body.get("generationConfig", {}), body.get("systemInstruction", {}).get("parts", ())
        found = Gist("".join(part["text"] for part in system), most_output=config.get("maxOutputTokens"))
        found.tools = [each["name"] for each in declarations(body)]
        found.schema, found.thinks = config.get("responseJsonSchema"), "thinkingConfig" in config
        for content in body["contents"]:
            for part in content["parts"]:
                found.signatures += filter(None, [_signature(part)])
                match part:
                    case {"text": text} if text and not part.get("thought"):
                        found.history.append((content["role"].replace("model", "assistant"), text))
                    case {"functionCall": call}:
                        found.history.append(("call", call["name"], call["args"]))
                    case {"functionResponse": {"response": response}}:
                        found.history.append(("result", response.get("output")))
                    case {"inlineData": blob}:
                        media_type = blob.get("mimeType") or blob["mime_type"]
                        found.images.append(f"data:{media_type};base64,{_standard(blob['data'])}")
        return found


def declarations(body):
    return [each for tool in body.get("tools", ()) for each in tool.get("functionDeclarations", ())]


def _turns(contents):
    """The model's contents in a row are one turn."""
    for role, run in groupby(contents, itemgetter("role")):
        each = [content["parts"] for content in run]
        yield from [list(chain(*each))] if role == "model" else each


def _standard(text):
    return text.replace("-", "+").replace("_", "/")


def _signature(part):
    given = part.get("thoughtSignature", STAND_IN)
    return None if given == STAND_IN else _standard(given)


def _named(call):
    return call["name"], call.get("id")


def _said(part):
    call = part.get("functionCall")
    return (call["name"], call["args"]) if call else part.get("text")
