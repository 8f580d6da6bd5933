"""A scripted OpenAI-compatible server on loopback.

    async with Upstream() as up:
        up.script(status(503), say(calls=[("read", {"path": "a.py"})]))
        ...  # send to up.base_url
        assert up.generations == 2

Each behaviour serves streamed and whole requests. A callable `body -> behaviour` is a behaviour too.
"""

import asyncio
import itertools
import json
from collections import deque
from dataclasses import dataclass, field, replace

from aiohttp import web

SSE = "text/event-stream"
JSON = "application/json"
DONE = b"data: [DONE]\n\n"
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
ANSWER = "Hello from upstream."
A_CALL = ("read", {"path": "src/app.py"})


def encode(value):
    """UTF-8, with a lone surrogate as its escape."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def event(value):
    return b"data: " + encode(value) + b"\n\n"


def chunk(delta=None, finish=None, **fields):
    """One event of a stream, for `raw`. Without a delta or a finish it has no choices."""
    choices = (
        [{"index": 0, "delta": delta or {}, "finish_reason": finish}] if delta is not None or finish else []
    )
    return event({"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": choices, **fields})


@dataclass
class Plan:
    """A response, ready to play. `end` is "clean", "cut" (closed in mid-body) or "drop" (no byte at all)."""

    chunks: object = ()
    content_type: str = JSON
    status: int = 200
    headers: dict = field(default_factory=dict)
    end: str = "clean"
    pause: float = 0
    hold: "Held | None" = None

    def plan(self, up, body):
        return self


@dataclass
class Say:
    text: str
    calls: list
    reasoning: str
    finish: str | None
    usage: object
    piece: int
    broken: str | None = None  # how the response ends, half-way through

    def plan(self, up, body):
        message = up.message(self, body)
        finish = self.finish or ("tool_calls" if self.calls else "stop")
        usage = up.usage(body, message) if self.usage is ... else self.usage
        head = {"model": body.get("model"), "system_fingerprint": up.fingerprint, "created": 1}
        if self.broken:
            message, finish, usage = _halved(message), None, None
        if body.get("stream"):
            chunks = [chunk(delta, **head) for delta in _deltas(message, self.piece)]
            ending = [] if self.broken else [*up.ending(body, finish, usage, head), DONE]
            return Plan(chunks + ending, SSE, end=self.broken or "clean")
        choice = {"index": 0, "message": message, "finish_reason": finish}
        whole = {"id": "chatcmpl-1", "object": "chat.completion", **head, "choices": [choice]}
        data = encode(whole if usage is None else {**whole, "usage": usage})
        if self.broken:
            data = data[: data.rindex(b'"', 0, data.rindex(b'"finish_reason"'))]
        return Plan([data], end=self.broken or "clean")


@dataclass
class Held:
    behaviour: object
    after: int
    released: asyncio.Event = field(default_factory=asyncio.Event)
    reached: asyncio.Event = field(default_factory=asyncio.Event)  # set once a reply is waiting here

    def release(self):
        self.released.set()

    async def wait(self):
        self.reached.set()
        await self.released.wait()

    def plan(self, up, body):
        return replace(up.plan(self.behaviour, body), hold=self)


def say(text="", calls=(), reasoning="", finish=None, usage=..., piece=8):
    """A reply. A call is (name, arguments) or (name, arguments, id); arguments are a dict or raw text.

    `usage` is the wire's object, or None for none. `piece` is the number of characters in a delta.
    """
    return Say(text, list(calls), reasoning, finish, usage, piece)


def cut(text="", calls=None, reasoning="", piece=8):
    """The connection closes inside the last call's arguments, or with `calls=[]` inside the text."""
    return Say(text, [A_CALL] if calls is None else list(calls), reasoning, None, None, piece, "cut")


def early_end(text="", calls=None, reasoning="", piece=8):
    """As `cut`, but the HTTP body ends cleanly."""
    return replace(cut(text, calls, reasoning, piece), broken="clean")


def status(code, body=None, headers=None):
    """An HTTP status. `body` is bytes, text or a JSON value; by default an error in OpenAI's form."""
    if body is None:
        body = {"error": {"message": "The simulator says no.", "type": "simulated", "code": None}}
    data = body if isinstance(body, bytes) else body.encode() if isinstance(body, str) else encode(body)
    return Plan([data], status=code, headers=headers or {})


def drop():
    """Read the whole request, then close without a byte."""
    return Plan(end="drop")


def raw(chunks, content_type=SSE, *, end="clean", pause=0):
    """These bytes or strings, one write each and `pause` seconds apart. `end="cut"` closes after them."""
    data = [each.encode() if isinstance(each, str) else each for each in chunks]
    return Plan(data, content_type, end=end, pause=pause)


def held(behaviour, after=0):
    """Wait for `.release()`: before the headers, or in a stream after so many chunks (or all there are)."""
    return Held(behaviour, after)


def endless(text="and on ", pause=0.001):
    """Text without end. With "" it is keep-alives: comments in a stream, blank lines otherwise."""

    def behaviour(body):
        if body.get("stream"):
            beat = chunk({"content": text}) if text else b": keep-alive\n\n"
            return Plan(itertools.repeat(beat), SSE, pause=pause)
        start = [b'{"choices": [{"message": {"content": "'] if text else []
        return Plan(itertools.chain(start, itertools.repeat(encode(text)[1:-1] or b"\n")), pause=pause)

    return behaviour


class Upstream:
    """`requests` (decoded), `bodies` (bytes), `headers` and `paths` have one entry for each POST."""

    fingerprint = "fp_simulated"
    prefix = "/v1"

    def __init__(self, models=("m1",), *, port=0):
        self.models = list(models)  # ids or whole entries; or set it to a `status(...)`
        self.default = say(ANSWER)
        self.port = port
        self.requests, self.bodies, self.headers, self.paths = [], [], [], []
        self.lookups = []  # the path of each GET
        self.peers = set()  # one for each connection that brought a POST
        self.aborted = 0  # replies whose reader left before their last chunk
        self._script = deque()
        self._call_numbers = itertools.count(1)
        self._closing = False

    @property
    def generations(self):
        return len(self.requests)

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def base_url(self):
        return self.origin + self.prefix

    def script(self, *behaviours):
        self._script.extend(behaviours)

    async def __aenter__(self):
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/{path:.*}", self._post)
        app.router.add_get("/{path:.*}", self._get)
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]
        self._closing = False
        return self

    async def __aexit__(self, *error):
        self._closing = True
        await self._runner.cleanup()

    def close_connections(self):
        """As a server does with those that are idle."""
        for connection in self._runner.server.connections:
            connection.force_close()

    def plan(self, behaviour, body):
        while callable(behaviour):
            behaviour = behaviour(body)
        return behaviour.plan(self, body)

    # What a simulator of one particular API overrides.

    def refusal(self, request, body):
        """The answer to a request that is not let through to the script."""
        return None if request.path == f"{self.prefix}/chat/completions" else status(404)

    def lookup(self, request):
        if request.path != f"{self.prefix}/models":
            return status(404)
        if not isinstance(self.models, list):
            return self.models
        entries = [{"id": each, "object": "model"} if isinstance(each, str) else each for each in self.models]
        return status(200, {"object": "list", "data": entries})

    def call_id(self, position):
        return f"call_{next(self._call_numbers)}"

    def message(self, said, body):
        message = {"role": "assistant", "content": said.text or (None if said.calls else "")}
        if said.reasoning:
            message["reasoning_content"] = said.reasoning
        for position, (name, arguments, *given_id) in enumerate(said.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
            call_id = given_id[0] if given_id else self.call_id(position)
            call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}
            message.setdefault("tool_calls", []).append(call)
        return message

    def usage(self, body, message):
        return USAGE

    def ending(self, body, finish, usage, head):
        wanted = usage is not None and (body.get("stream_options") or {}).get("include_usage")
        return [chunk({}, finish, **head), *([chunk(usage=usage, **head)] if wanted else [])]

    async def _get(self, request):
        self.lookups.append(request.path)
        return await self._play(self.plan(self.lookup(request), {}), request)

    async def _post(self, request):
        data = await request.read()
        body = json.loads(data)
        self.bodies.append(data)
        self.headers.append(request.headers.copy())
        self.paths.append(request.path)
        self.peers.add(request.transport.get_extra_info("peername"))
        self.requests.append(body)
        behaviour = self.refusal(request, body) or (self._script.popleft() if self._script else self.default)
        return await self._play(self.plan(behaviour, body), request)

    async def _play(self, plan, request):
        response = web.StreamResponse(status=plan.status, headers={"Content-Type": plan.content_type})
        response.headers.update(plan.headers)
        try:
            still_held = await self._write(plan, request, response)
        except (asyncio.CancelledError, ConnectionError) as error:
            self.aborted += not self._closing
            if isinstance(error, ConnectionError):
                return response
            raise
        if still_held:
            await plan.hold.wait()
        if plan.end != "clean" and request.transport:
            request.transport.close()
        return response

    async def _write(self, plan, request, response):
        """True if the hold lies beyond the last chunk."""
        hold = plan.hold
        if hold and (hold.after == 0 or plan.content_type != SSE):
            hold = await hold.wait()
        if plan.end == "drop":
            return False
        await response.prepare(request)
        for number, data in enumerate(plan.chunks):
            if hold and number == hold.after:
                hold = await hold.wait()
            if plan.pause and number:
                await asyncio.sleep(plan.pause)
            await response.write(data)
        return hold is not None


def _pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text or ""), size)]


def _deltas(message, size):
    yield {"role": "assistant", "content": ""}
    for key in ("reasoning_content", "content"):
        yield from ({key: piece} for piece in _pieces(message.get(key), size))
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {"tool_calls": [{"index": index, **call, "function": {**call["function"], "arguments": ""}}]}
        for piece in _pieces(call["function"]["arguments"], size):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _halved(message):
    if calls := message.get("tool_calls"):
        holder, key = calls[-1]["function"], "arguments"
    else:
        holder, key = message, "content"
    holder[key] = holder[key][: len(holder[key]) // 2]
    return message
