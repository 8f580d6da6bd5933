"""DeepSeek's official API, simulated: strict about requests, and scripted like any `Upstream`.

    async with DeepSeekApi() as api:
        api.script(say(reasoning="Look first.", calls=[("read", {"path": "a.py"})]), say("Done."))
        ...  # send to api.origin, with the key KEY
        assert (api.generations, api.refused) == (2, [])

A refused request uses up no behaviour. Scripted reasoning is sent even with thinking off.
"""

import itertools
import re
from dataclasses import replace

from tests.support.upstream import SSE, Upstream, chunk, encode, say, status

KEY = "sk-7f3a9c1e5b2d48f6a0c7e9b1d3f5a284"
MODELS = ("deepseek-flash", "deepseek-v4-pro")
ALIASES = ("deepseek-v4-flash", "deepseek-v4-flash-vision-exp")
ROUTES = ("/chat/completions", "/v1/chat/completions", "/beta/chat/completions")
EFFORTS = (None, "none", "minimal", "low", "medium", "high", "xhigh", "ultra", "max")
MISSING_REASONING = "The `reasoning_content` in the thinking mode must be passed back to the API."
BYTES_PER_TOKEN = 4


def error(code, message, kind="invalid_request_error"):
    return status(code, {"error": {"message": message, "type": kind, "param": None, "code": kind}})


def no_balance():
    return error(402, "Insufficient Balance", "unknown_error")


def overflow():
    words = "This model's maximum context length is 1048576 tokens. However, you requested 1200000 tokens."
    return error(400, words)


def echo_key(code=401, *, clipped=None, key=KEY):
    """An error that quotes the key: whole, or ending after its first `clipped` characters."""
    if clipped is None:
        return error(code, f"Authentication Fails, Your api key: {key} is invalid", "authentication_error")
    return error(code, f"Authentication Fails, Your api key: {key[:clipped]}", "authentication_error")


def usage(hit=0, miss=0, output=0, reasoning=None):
    """The wire's object, for `say(usage=...)`."""
    counts = {
        "prompt_tokens": hit + miss,
        "completion_tokens": output,
        "total_tokens": hit + miss + output,
        "prompt_tokens_details": {"cached_tokens": hit},
        "prompt_cache_hit_tokens": hit,
        "prompt_cache_miss_tokens": miss,
    }
    if reasoning is not None:
        counts["completion_tokens_details"] = {"reasoning_tokens": reasoning}
    return counts


def queued(behaviour=None, beats=3, pause=0.001):
    """Keep-alives, as while a request waits its turn, and then the behaviour. With None they never end."""
    return _Queued(behaviour, beats, pause)


class _Queued:
    def __init__(self, behaviour, beats, pause):
        self.behaviour, self.beats, self.pause = behaviour, beats, pause

    def plan(self, up, body):
        plan = up.plan(self.behaviour or say(usage=None), body)
        beat = b": keep-alive\n\n" if plan.content_type == SSE else b"\n"
        chunks = [*[beat] * self.beats, *plan.chunks] if self.behaviour else itertools.repeat(beat)
        return replace(plan, chunks=chunks, pause=self.pause)


class DeepSeekApi(Upstream):
    """`refused` has the reason for each refusal. `generations` counts every POST, those too."""

    fingerprint = "fp_simulated_flash"
    prefix = ""

    def __init__(self, models=MODELS, *, key=KEY, port=0):
        super().__init__(models, port=port)
        self.key = key
        self.refused = []
        self.usages = []  # as worked out for each reply that was scripted without one
        funds = {"total_balance": "110.00", "granted_balance": "10.00", "topped_up_balance": "100.00"}
        self.balances = [{"currency": "CNY", **funds}]  # or set it to a `status(...)`
        self._cache = []

    def refusal(self, request, body):
        if request.path not in ROUTES:
            return self._refuse(404, "Not Found")
        if denial := self._denial(request):
            return denial
        if body.get("model") not in (*self.models, *ALIASES):
            return self._refuse(400, "Model Not Exist")
        fault = next(_faults(body, beta=request.path.startswith("/beta/")), None)
        return self._refuse(400, fault) if fault else None

    def lookup(self, request):
        if denial := self._denial(request):
            return denial
        if request.path != "/user/balance":
            return super().lookup(request)
        if not isinstance(self.balances, list):
            return self.balances
        return status(200, {"is_available": True, "balance_infos": self.balances})

    def call_id(self, position):
        return f"call_{position:02}_{next(self._call_numbers):024}"

    def usage(self, body, message):
        """A hit needs a whole stored prefix: an earlier prompt, with or without its reply."""
        prompt = _prompt(body, body["messages"])
        hit = _tokens(max((each for each in self._cache if prompt.startswith(each)), key=len, default=b""))
        self._cache += [prompt, prompt + _turn(body, message)]
        reasoning = _tokens(encode(message["reasoning_content"])) if "reasoning_content" in message else None
        output = _tokens(_turn({"tools": True}, message))
        self.usages.append(usage(hit, _tokens(prompt) - hit, output, reasoning))
        return self.usages[-1]

    def ending(self, body, finish, usage, head):
        return [chunk({"content": ""}, finish, **head, **({} if usage is None else {"usage": usage}))]

    def _denial(self, request):
        given = request.headers.get("Authorization", "")
        if given == f"Bearer {self.key}":
            return None
        return self._refuse(401, f"Authentication Fails, Your api key: ****{given[-4:]} is invalid")

    def _refuse(self, code, message):
        self.refused.append(message)
        return error(code, message)


def _tokens(data):
    return -(-len(data) // BYTES_PER_TOKEN)


def _prompt(body, messages):
    return encode([body["model"], body.get("tools")]) + b"".join(_turn(body, each) for each in messages)


def _turn(body, message):
    """Old reasoning is part of the prompt only with tools."""
    reasoning = message.get("reasoning_content") or "" if body.get("tools") else ""
    calls = [list(call["function"].values()) for call in message.get("tool_calls") or ()]
    return encode([message["role"], reasoning, message.get("content") or "", calls])


def _faults(body, *, beta):
    if re.search("[\ud800-\udfff]", "".join(_strings(body))):
        yield "Failed to parse the request body as JSON: unexpected end of hex escape"
    yield from _option_faults(body)
    yield from _tool_faults(body, beta)
    yield from _history_faults(body)


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(each)


def _thinks(body):
    if mode := body.get("thinking"):
        return mode["type"] != "disabled"
    return body.get("reasoning_effort") != "none"


def _option_faults(body):
    mode = body.get("thinking")
    if mode is not None and not (
        isinstance(mode, dict) and mode.get("type") in ("enabled", "disabled", "adaptive")
    ):
        yield "Failed to deserialize the request body: thinking"
    if body.get("reasoning_effort") not in EFFORTS:
        yield "Failed to deserialize the request body: reasoning_effort"
    if body.get("n") not in (None, 1):
        yield "Invalid n value (currently only n = 1 is supported)"
    if body.get("max_tokens") is not None and not 1 <= body["max_tokens"] <= 393_216:
        yield "Invalid max_tokens value, the valid range of max_tokens is [1, 393216]"
    if body.get("stream_options") is not None and not body.get("stream"):
        yield "stream_options should be set along with stream = true"
    if (body.get("response_format") or {}).get("type") not in (None, "text", "json_object"):
        yield "This response_format type is unavailable now"
    if _thinks(body) and body.get("tool_choice") not in (None, "auto", "none"):
        yield "Thinking mode does not support this tool_choice"


def _tool_faults(body, beta):
    functions = [tool["function"] for tool in body.get("tools") or ()]
    if len({function["name"] for function in functions}) < len(functions):
        yield "Tool names must be unique."
    if len({bool(function.get("strict")) for function in functions}) > 1:
        yield "Cannot use strict tool with non-strict tool in the same request"
    for function in functions:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,128}", function["name"]):
            yield "Invalid function name: string does not match pattern."
        if function.get("parameters", {"type": "object"}).get("type") != "object":
            yield "Invalid schema: it must be of type object."
        if function.get("strict") and not beta:
            yield "Strict mode needs the /beta route."
        if function.get("strict"):
            yield from _strict_faults(function.get("parameters", {}))


def _strict_faults(schema):
    if {"minLength", "maxLength", "minItems", "maxItems"} & set(schema):
        yield "Invalid strict schema: unsupported keyword."
    properties = schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == {*properties}
    if schema.get("type") == "object" and not closed:
        yield "Invalid strict schema: an object must require all of its properties and allow no others."
    inner = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for each in [*inner, schema.get("items")]:
        if isinstance(each, dict):
            yield from _strict_faults(each)


def _history_faults(body):
    messages = body.get("messages") or []
    if not messages:
        yield "Empty input messages"
    last_user = max((place for place, each in enumerate(messages) if each["role"] == "user"), default=-1)
    unanswered = set()
    for place, message in enumerate(messages):
        yield from _message_faults(body, message)
        needs_reasoning = _thinks(body) and (body.get("tools") or place > last_user)
        if message["role"] == "assistant" and needs_reasoning and message.get("reasoning_content") is None:
            yield MISSING_REASONING
        if message["role"] == "tool":
            if message.get("tool_call_id") not in unanswered:
                yield "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'"
            unanswered.discard(message.get("tool_call_id"))
        elif unanswered:
            break
        else:
            unanswered = {call["id"] for call in message.get("tool_calls") or ()}
    if unanswered:
        yield "An assistant message with 'tool_calls' must be followed by tool messages."


def _message_faults(body, message):
    content = message.get("content")
    if message["role"] not in ("system", "user", "assistant", "tool"):
        yield f"Failed to deserialize the request body: unknown variant `{message['role']}`"
    if content is None and not message.get("tool_calls"):
        yield "Invalid message: content or tool_calls must be set"
    kinds = {part["type"] for part in content} if isinstance(content, list) else set()
    if kinds - ({"text"} if body["model"] == "deepseek-v4-pro" else {"text", "image_url", "file"}):
        yield "This model does not support that kind of content"
