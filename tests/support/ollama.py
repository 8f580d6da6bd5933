"""Ollama as version 0.24.0 behaves without a GPU. A word is a token, and the script is `Upstream`'s."""

import json

from aiohttp import web

from tests.support.upstream import Plan, Say, Upstream, encode, status

DEFAULT_WINDOW = 4096


class Ollama(Upstream):
    """`cut` counts the histories that it has truncated in silence."""

    def __init__(self, *, trained=131_072, capabilities=("completion", "tools"), parameters="", port=0):
        super().__init__([{"id": "m1:latest", "created": 1, "owned_by": "library"}], port=port)
        info = {"general.architecture": "any", "any.context_length": trained}
        self.shown = {
            "m1:latest": {"capabilities": capabilities, "parameters": parameters, "model_info": info}
        }
        self.loaded, self.cut = [], 0

    def lookup(self, request):
        own = {"/api/version": {"version": "0.24.0"}, "/api/ps": {"models": self.loaded}}
        return status(200, own[request.path]) if request.path in own else super().lookup(request)

    def refusal(self, request, body):
        native = request.path == "/api/chat"
        window = body.get("options", {}).get("num_ctx", DEFAULT_WINDOW) if native else DEFAULT_WINDOW
        if sum(len(str(message["content"]).split()) for message in body["messages"]) > window:
            if native and body.get("truncate") is False:
                return status(400, {"error": "the input length exceeds the context length"})
            self.cut += 1
        if body.get("think") not in (None, False, True, "low", "medium", "high", "max"):
            return status(400, {"error": "invalid think value"})
        if body.get("think") and "thinking" not in self._model(body)["capabilities"]:
            return status(400, {"error": '"m1" does not support thinking'})
        return None

    def plan(self, behaviour, body):
        if not (isinstance(behaviour, Say) and "options" in body):
            return super().plan(behaviour, body)
        calls = [{"id": self.call_id(0), "function": {"name": n, "arguments": a}} for n, a in behaviour.calls]
        said = {"thinking": behaviour.reasoning, "content": behaviour.text, "tool_calls": calls}
        end = {
            "done": True,
            "done_reason": behaviour.finish or "stop",
            "prompt_eval_count": 10,
            "eval_count": 5,
        }
        if not body["stream"]:
            return Plan([encode({"message": said, **end})])
        lines = [{"message": {key: value}, "done": False} for key, value in said.items() if value]
        data = b"".join(encode(line) + b"\n" for line in [*lines, {"message": {}, **end}])
        return Plan([data[at : at + 37] for at in range(0, len(data), 37)], "application/x-ndjson")

    async def _post(self, request):
        if request.path != "/api/show":
            return await super()._post(request)
        self.lookups.append(request.path)
        return web.json_response(self._model(json.loads(await request.read())))

    def _model(self, body):
        return self.shown.get(body["model"]) or self.shown[f"{body['model']}:latest"]
