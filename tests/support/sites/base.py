"""What the simulated chat sites share: accounts, a message tree, the script and the wire."""

import asyncio
import base64
import json
import secrets
import time
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.sites.behaviours import Held, Refuse, Reply, Wire, next_behaviour

ANSWER = "Hello from the site."
_PAGE = """<!doctype html><title>Sign in</title>
<input id="account" aria-label="Account"><button id="go">Sign in</button><p id="state"></p>
<script>
go.onclick = async () => {
  const response = await fetch("/sign-in", {method: "POST", body: account.value});
  for (const [key, value] of Object.entries(await response.json())) localStorage.setItem(key, value);
  state.textContent = "Signed in";
};
</script>"""


def encode(value):
    """UTF-8, with a lone surrogate as its escape."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def event(value, name=None):
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + encode(value) + b"\n\n"


def document(value, status=200, headers=None):
    return Wire([encode(value)], status, "application/json", headers or {})


def jwt(**claims):
    parts = [encode({"alg": "HS256"}), encode(claims), secrets.token_bytes(32)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


class No(Exception):
    """The site turns a request away."""

    def __init__(self, wire):
        self.wire = wire


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    cookies: dict
    body: bytes
    at: float

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Chat:
    id: str
    account: str
    model: str | None = None
    generations: list = field(default_factory=list)  # those that the site kept

    def find(self, reply_id):
        return next((each for each in self.generations if each.id == reply_id), None)


@dataclass(eq=False)
class Generation:
    """Ids are text, as in a Cursor. `reply` is None if the site kept none."""

    conversation: str
    parent: str | None
    id: str
    prompt: str
    model: str
    thinking: bool
    search: bool
    account: str
    at: float
    before: "Generation | None" = field(default=None, repr=False)
    reply: Reply | None = None

    @property
    def thread(self):
        """The prompts and replies on its branch, in order, up to and including its own prompt."""
        texts, earlier = [self.prompt], self.before
        while earlier:
            texts += [earlier.reply.text, earlier.prompt]
            earlier = earlier.before
        return texts[::-1]


class Site:
    """`violations` lists what the site turned away as malformed, which a sound adapter never causes."""

    kind: str
    model: str
    stream_type = "text/event-stream"
    opening = 1  # the chunks of a stream that tell the reply's id

    def __init__(self, clock=None):
        self.now = clock.now if clock else time.time
        self.requests, self.generations, self.chats, self.violations = [], [], [], []
        self.visits = 0  # to the sign-in page
        self.default = ANSWER
        self._script, self._side_script = deque(), deque()
        self._accounts = {}  # by token
        self._holds = []
        self.new_token()

    async def __aenter__(self):
        app = web.Application(client_max_size=64 * 2**20)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error):
        for hold in self._holds:
            hold.release()
        await self._runner.cleanup()

    def script(self, *behaviours):
        """For the next generations, in order. After them, `default` holds."""
        self._script.extend(behaviours)

    def script_side(self, *behaviours):
        """For the next calls that are not generations: a refusal, a wire, a hold, or None for as usual."""
        self._side_script.extend(behaviours)

    def new_token(self, account="alice"):
        """A valid token, which `token` also holds from now on. Earlier ones stay valid."""
        self.token = self._make_token(account)
        self._accounts[self.token] = account
        return self.token

    def expire(self):
        """Every token so far stops working."""
        self._accounts.clear()

    def _account(self, request):
        return self._accounts.get(request.headers.get("Authorization", "").removeprefix("Bearer "))

    def _new_chat(self, chat_id, account, model=None):
        self.chats.append(chat := Chat(chat_id, account, model))
        return chat

    def _chat(self, chat_id, account):
        return next((chat for chat in self.chats if chat.id == chat_id and chat.account == account), None)

    def _require(self, condition, what, wire):
        if not condition:
            self.violations.append(what)
            raise No(wire)

    async def _handle(self, raw):
        if raw.path in ("/", "/favicon.ico"):
            self.visits += raw.path == "/"
            return web.Response(text=_PAGE, content_type="text/html")
        if raw.path == "/sign-in":
            return self._sign_in(self.new_token(await raw.text()))
        body = await raw.read()
        request = Request(
            raw.method, raw.path, dict(raw.query), raw.headers, dict(raw.cookies), body, self.now()
        )
        self.requests.append(request)
        try:
            route = self._routes().get((raw.method, raw.path))
            self._require(route, f"unknown route {raw.path}", Wire([b"Not Found"], 404, "text/plain"))
            if route == self._completion:
                return await self._play(raw, *self._generate(*route(request)))
            return await self._play(raw, await self._side_call(route, request))
        except No as no:
            return await self._play(raw, no.wire)

    async def _side_call(self, route, request):
        behaviour = self._side_script.popleft() if self._side_script else None
        if isinstance(behaviour, Held):
            self._holds.append(behaviour)
            await behaviour.wait()
            behaviour = behaviour.behaviour
        if isinstance(behaviour, Refuse):
            return self._refusal(behaviour.name, None)
        return behaviour if isinstance(behaviour, Wire) else route(request)

    def _generate(self, chat, fields):
        before = chat.find(fields["parent"])
        generation = Generation(chat.id, account=chat.account, at=self.now(), before=before, **fields)
        self.generations.append(generation)
        behaviour, hold = next_behaviour(self._script, self.default, generation, self._holds)
        if isinstance(behaviour, Refuse):
            return self._refusal(behaviour.name, generation), hold
        if isinstance(behaviour, Wire):
            return behaviour, hold
        generation.reply = Reply(behaviour) if isinstance(behaviour, str) else behaviour
        chat.generations.append(generation)
        return self._wire(generation), hold

    def _wire(self, generation):
        reply = generation.reply
        opening, middle, ending = self._stream(generation, reply)
        if reply.unknown is not None:
            middle.append(self._unknown_frame(reply.unknown))
        if reply.late:
            ending.append(self._more_text(generation, reply.late))
        if (part := reply.cut_at) is None:
            return Wire([*opening, *middle, *ending])
        return Wire([*opening, *middle[: int(len(middle) * part)]], end="cut" if part else "drop")

    async def _play(self, raw, wire, hold=None):
        response = web.StreamResponse(status=wire.status, headers=wire.headers)
        response.content_type = wire.content_type or self.stream_type
        after = len(wire.chunks)
        if hold:
            after = min(self.opening, after - 1) if hold.after is None else hold.after
            after += len(wire.chunks) if hold.after is not None and after < 0 else 0
        try:
            if after > 0 and wire.end != "drop":
                await self._write(raw, response, wire.chunks[:after])
            if hold:
                await hold.wait()
            if wire.end != "drop":
                await self._write(raw, response, wire.chunks[max(after, 0) :])
            if wire.end == "open":
                self._holds.append(forever := Held(None, None))
                await forever.wait()
            if wire.end != "clean" and raw.transport:
                raw.transport.close()
        except ConnectionError:
            pass
        return response

    async def _write(self, raw, response, chunks):
        await response.prepare(raw)
        for chunk in chunks:
            await response.write(chunk)
        await asyncio.sleep(0)
