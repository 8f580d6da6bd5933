"""The real `openai`, `anthropic` and `google-genai` SDKs at their default retries, behind one interface.

    async with Responses(world, stream=True) as sdk:
        turn = await sdk.ask("hello", tools=TOOLS)
        turn = await sdk.ask([user("hello"), *turn.with_results()], tools=TOOLS)

Tools are given in the form of Chat Completions. A stream is read through the SDK's own stream helper.
"""

import base64
import json
import ssl
from dataclasses import dataclass, field
from types import SimpleNamespace

import anthropic
import openai

from tests.support.world import API_TOKEN, user


@dataclass
class Turn:
    """What the client ended up with. Calls and text that came before an error are in it too."""

    text: str = ""
    reasoning: str = ""
    calls: list = field(default_factory=list)  # (name, parsed arguments)
    ids: list = field(default_factory=list)
    finish: str | None = None  # in the wire's own word
    code: str | None = None  # the stop's own, wherever the wire puts it
    message: str = ""
    retryable: bool = False
    status: int = 200
    headers: object = None
    final: object = None  # the SDK's own object
    events: list = field(default_factory=list)
    echo: list = field(default_factory=list)  # the reply, as a client puts it into its history
    results: object = None
    unread: str = ""  # the body, from an SDK whose own types leave some of it out

    @property
    def replayed(self):
        return self.headers.get("x-onceway-replayed") == "true"

    @property
    def body(self):
        """All that the SDK read, as text."""
        return repr((self.events, self.final)) + self.unread

    def with_results(self, result="done"):
        return [*self.echo, *self.results(self.ids, result)]


class Sdk:
    """`sends` counts the HTTP requests, the SDK's own retries included. `events` are the stream's so far."""

    tries = 3  # for a busy server

    def __init__(self, world, *, stream=False, token=API_TOKEN):
        self.stream, self.model = stream, world.model
        self.sends, self.responses, self.events = 0, [], []
        hooks = {"request": [self._sent], "response": [self._answered]}
        # A context without certificates is quick to make, and plain HTTP needs none.
        options = {
            "event_hooks": hooks,
            "trust_env": False,
            "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        }
        self.client = self.connect(world, token, self.package.DefaultAsyncHttpxClient(**options))

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        await self.client.close()

    async def ask(self, history="hello", *, tools=None, stream=None, headers=None, **fields):
        turn = Turn(results=self.results)
        self.events = turn.events
        history = [user(history)] if isinstance(history, str) else history
        given = {"model": self.model, "extra_headers": headers, **self.request(history), **fields}
        if tools:
            given["tools"] = [self.tool(each["function"]) if "function" in each else each for each in tools]
        try:
            if self.stream if stream is None else stream:
                async with self.route.stream(**given) as events:
                    async for event in events:
                        turn.events.append(event)
                        self.watch(turn, event)
                    turn.final = await self.final(turn, events)
            else:
                turn.final = await self.route.create(**given)
        except self.package.APIError as error:
            if not isinstance(error.body, dict):  # the bridge gave no error of its own
                raise
            details = error.body.get("error", error.body)
            turn.code, turn.message = details["code"], details["message"]
            turn.retryable = details.get("retryable", False)
        if turn.final:
            self.read(turn, turn.final)
        turn.status, turn.headers = self.responses[-1].status_code, self.responses[-1].headers
        return turn

    async def _sent(self, request):
        self.sends += 1

    async def _answered(self, response):
        self.responses.append(response)


class Chat(Sdk):
    package, path = openai, "/v1/chat/completions"
    finishes, declined = ("stop", "tool_calls", "length"), "content_filter"

    def connect(self, world, token, http):
        return openai.AsyncOpenAI(base_url=world.base_url, api_key=token, http_client=http)

    @property
    def route(self):
        return self.client.chat.completions

    def request(self, history):
        return {"messages": history}

    def with_everything(self, system, text, image, schema, most):
        """The arguments of `ask` for a request with all of these, and with reasoning."""
        said = [{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": image}}]
        form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        more = {"max_tokens": most, "reasoning_effort": "low", "extra_body": {"response_format": form}}
        return {"history": [{"role": "system", "content": system}, user(said)], **more}

    def tool(self, function):
        return {"type": "function", "function": function}

    def results(self, ids, result):
        return [{"role": "tool", "tool_call_id": id, "content": result} for id in ids]

    def watch(self, turn, event):
        for choice in event.chunk.choices if event.type == "chunk" else ():
            turn.text += choice.delta.content or ""
            turn.calls += choice.delta.tool_calls or []

    async def final(self, turn, events):
        return events.current_completion_snapshot

    def read(self, turn, final):
        message, turn.finish = final.choices[0].message, final.choices[0].finish_reason
        calls = message.tool_calls or []
        turn.text, turn.reasoning = message.content or "", getattr(message, "reasoning_content", "")
        turn.calls = [(call.function.name, json.loads(call.function.arguments)) for call in calls]
        turn.ids, turn.echo = [call.id for call in calls], [message.model_dump(exclude_none=True)]


class Responses(Chat):
    path = "/v1/responses"
    finishes, declined = ("completed", "completed", "incomplete"), "incomplete"

    @property
    def route(self):
        return self.client.responses

    def request(self, history):
        return {"input": history}

    def with_everything(self, system, text, image, schema, most):
        said = [{"type": "input_text", "text": text}, {"type": "input_image", "image_url": image}]
        form = {"format": {"type": "json_schema", "name": "answer", "schema": schema}}
        more = {"max_output_tokens": most, "reasoning": {"effort": "low"}, "text": form}
        return {"history": [user(said)], "instructions": system, **more}

    def tool(self, function):
        return {"type": "function", **function}

    def results(self, ids, result):
        return [{"type": "function_call_output", "call_id": id, "output": result} for id in ids]

    def watch(self, turn, event):
        if event.type == "response.output_text.delta":
            turn.text += event.delta
        elif event.type == "response.output_item.added" and event.item.type.endswith("_call"):
            turn.calls.append(event.item)

    async def final(self, turn, events):
        last = turn.events[-1]
        if last.type == "response.failed":
            turn.code, turn.message = last.response.error.type, last.response.error.message
            turn.retryable = last.response.error.retryable
            return None
        return last.response if last.type == "response.incomplete" else await events.get_final_response()

    def read(self, turn, final):
        assert turn.text in ("", final.output_text), "the deltas differ from the final text"
        calls = [item for item in final.output if item.type.endswith("_call")]
        thoughts = [
            part for item in final.output if item.type == "reasoning" for part in item.content or item.summary
        ]
        turn.text, turn.reasoning = final.output_text, "".join(part.text for part in thoughts)
        turn.calls = [
            (call.name, json.loads(call.arguments)) for call in calls if call.type == "function_call"
        ]
        turn.ids, turn.finish = [call.call_id for call in calls], final.status
        turn.echo = [item.model_dump(exclude_none=True, warnings=False) for item in final.output]


class Messages(Sdk):
    package, path = anthropic, "/v1/messages"
    finishes, declined = ("end_turn", "tool_use", "max_tokens"), "refusal"

    def connect(self, world, token, http):
        return anthropic.AsyncAnthropic(base_url=world.origin, api_key=token, http_client=http)

    @property
    def route(self):
        return self.client.messages

    def request(self, history):
        return {"messages": history, "max_tokens": 1024}

    def with_everything(self, system, text, image, schema, most):
        source = {"type": "base64", "media_type": "image/png", "data": image.partition(",")[2]}
        said = [{"type": "text", "text": text}, {"type": "image", "source": source}]
        more = {"max_tokens": most, "thinking": {"type": "enabled", "budget_tokens": 1024}}
        form = {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
        return {"history": [user(said)], "system": system, "extra_body": form, **more}

    def tool(self, function):
        given = {"name": function["name"], "description": function["description"]}
        return {**given, "input_schema": function["parameters"]}

    def results(self, ids, result):
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": result} for id in ids]
        return [user(blocks)] if blocks else []

    def watch(self, turn, event):
        if event.type == "text":
            turn.text += event.text
        elif event.type == "content_block_start" and event.content_block.type == "tool_use":
            turn.calls.append(event.content_block)

    async def final(self, turn, events):
        return await events.get_final_message()

    def read(self, turn, final):
        calls = [block for block in final.content if block.type == "tool_use"]
        turn.text = "".join(block.text for block in final.content if block.type == "text")
        turn.reasoning = "".join(block.thinking for block in final.content if block.type == "thinking")
        turn.calls, turn.ids = [(call.name, call.input) for call in calls], [call.id for call in calls]
        blocks = [block.model_dump(exclude_none=True, warnings=False) for block in final.content]
        turn.finish, turn.echo = final.stop_reason, [{"role": "assistant", "content": blocks}]


class Gemini(Sdk):
    """Like its chat helper, this keeps each streamed chunk as a content."""

    package, path = openai, "/v1beta/models"  # of that package, only the HTTP client is used
    finishes, declined = ("STOP", "STOP", "MAX_TOKENS"), "SAFETY"
    tries = 1

    def __init__(self, world, *, version="v1", **options):
        self.version, self._called, self._headers = version, {}, {}
        super().__init__(world, **options)

    def connect(self, world, token, http):
        from google import genai  # it takes a second or two

        quick = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}
        options = {"base_url": world.origin, "api_version": self.version, "httpx_async_client": http}
        options |= {"client_args": quick, "async_client_args": quick | {"ssl": quick["verify"]}}
        self.api_error, self._client = (
            genai.errors.APIError,
            genai.Client(api_key=token, http_options=options),
        )
        return SimpleNamespace(models=self._client.aio.models, close=http.aclose)

    async def ask(self, history="hello", *, tools=None, stream=None, headers=None, model=None, **config):
        turn = Turn(results=self.results)
        self.events = turn.events
        self._headers = headers or {}
        http_options = {"extra_body": config.pop("extra_body", None)}
        config = {"thinking_config": {"include_thoughts": True}, "http_options": http_options, **config}
        if tools:
            config["tools"] = [{"function_declarations": [self.tool(each["function"]) for each in tools]}]
        contents = [self.content(each) for each in ([user(history)] if isinstance(history, str) else history)]
        given = {"model": model or self.model, "contents": contents, "config": config}
        try:
            if self.stream if stream is None else stream:
                async for chunk in await self.client.models.generate_content_stream(**given):
                    self.watch(turn, chunk)
            else:
                self.watch(turn, await self.client.models.generate_content(**given))
            turn.final = turn.events[-1]
        except self.api_error as error:
            details = error.details["error"]
            turn.code, turn.message = details["details"][0]["reason"], details["message"]
            turn.retryable = details["retryable"]
        turn.unread = self._read.decode()
        turn.status, turn.headers = self.responses[-1].status_code, self.responses[-1].headers
        return turn

    async def _sent(self, request):
        """The SDK would put its own name before a `User-Agent`."""
        await super()._sent(request)
        request.headers.update(self._headers)

    async def _answered(self, response):
        """The SDK's own types drop unknown fields and decode signatures, so the bytes are kept too."""
        await super()._answered(response)
        read, self._read = response.aiter_bytes, (seen := bytearray())

        async def reading(*given):
            async for data in read(*given):
                seen.extend(data)
                yield data

        response.aiter_bytes = reading

    def content(self, message):
        if "parts" in message:
            return message
        return {
            "role": message["role"].replace("assistant", "model"),
            "parts": [{"text": message["content"]}],
        }

    def with_everything(self, system, text, image, schema, most):
        blob = {"mime_type": "image/png", "data": base64.b64decode(image.partition(",")[2])}
        return {
            "history": [{"role": "user", "parts": [{"text": text}, {"inline_data": blob}]}],
            "system_instruction": system,
            "response_mime_type": "application/json",
            "response_json_schema": schema,
            "max_output_tokens": most,
            "thinking_config": {"thinking_level": "low"},
        }

    def tool(self, function):
        given = {"name": function["name"], "description": function["description"]}
        return {**given, "parameters_json_schema": function["parameters"]}

    def results(self, ids, result):
        answers = [{**self._called.get(id, {"name": id}), "response": {"output": result}} for id in ids]
        return [{"role": "user", "parts": [{"function_response": each} for each in answers]}] if ids else []

    def watch(self, turn, chunk):
        (candidate,) = chunk.candidates
        turn.events.append(chunk)
        turn.echo.append(candidate.content.model_dump(exclude_none=True))
        turn.finish = candidate.finish_reason and candidate.finish_reason.value
        for part in candidate.content.parts:
            turn.text += "" if part.thought else part.text or ""
            turn.reasoning += part.text if part.thought else ""
            if call := part.function_call:
                turn.ids.append(call.id or f"{call.name} {len(turn.ids)}")
                turn.calls.append((call.name, call.args))
                self._called[turn.ids[-1]] = {"id": call.id, "name": call.name}


SDKS = (Chat, Responses, Messages, Gemini)
