"""The real `openai` and `anthropic` SDKs at their default retries, behind one interface.

    async with Responses(world, stream=True) as sdk:
        turn = await sdk.ask("hello", tools=TOOLS)
        turn = await sdk.ask([user("hello"), *turn.with_results()], tools=TOOLS)

Tools are given in the form of Chat Completions. A stream is read through the SDK's own stream helper.
"""

import json
import ssl
from dataclasses import dataclass, field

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

    @property
    def replayed(self):
        return self.headers.get("x-onceway-replayed") == "true"

    @property
    def body(self):
        """All that the SDK read, as text."""
        return repr((self.events, self.final))

    def with_results(self, result="done"):
        return [*self.echo, *self.results(self.ids, result)]


class Sdk:
    """`sends` counts the HTTP requests, the SDK's own retries included. `events` are the stream's so far."""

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


SDKS = (Chat, Responses, Messages)
