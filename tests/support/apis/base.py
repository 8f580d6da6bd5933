"""What the simulated APIs share."""

import hashlib
import json
import secrets
from dataclasses import dataclass, field, replace

from tests.support.upstream import SSE, Plan, Say, Upstream, encode, say, status
from tests.support.world import HOLDING

KEY, KEY_VARIABLE = "sk-simulated-0123456789abcdef", "SIMULATED_KEY"
INPUT, OUTPUT = 10, 5
UNKNOWN = {"from_the_future": {"n": 1}}  # in every reply, for a client of the same wire to get


@dataclass
class Gist:
    """What a request says, in no wire's terms."""

    system: str = ""
    history: list = field(default_factory=list)  # (role, text), ("call", name, arguments), ("result", text)
    images: list = field(default_factory=list)  # as addresses
    tools: list = field(default_factory=list)  # their names
    schema: object = None
    most_output: int | None = None
    thinks: bool = False
    signatures: list = field(default_factory=list)


def fails(text=""):
    """An error event after this text. In a whole reply, only the error."""
    return replace(say(text), broken="error")


def named(kind, **fields):
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), encode({"type": kind, **fields}))


def pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


class Api(Upstream):
    """`refused` has the reason for each refusal. `generations` counts every POST, those too."""

    kind = route = ""

    def __init__(self, models=("m1",)):
        super().__init__(models)
        self.refused = []
        self.issued = []  # signatures
        self.signed_calls = set()  # the ids of the calls that came with one
        self._secret = secrets.token_hex(8)

    def table(self, **settings):
        given = {"kind": self.kind, "base_url": self.base_url, "api_key_env": KEY_VARIABLE}
        return {**given, "models": self.models, **HOLDING, **settings}

    def signature(self, *signed):
        return hashlib.sha256(json.dumps([self._secret, *signed], sort_keys=True).encode()).hexdigest()

    def sign(self, *signed):
        self.issued.append(self.signature(*signed))
        return self.issued[-1]

    def refusal(self, request, body):
        if not request.path.startswith(self.prefix + self.route):
            return status(404)
        if fault := next(self.faults(request.headers, body), None):
            self.refused.append(fault)
            return status(400, self.error(fault, "invalid_request_error"))
        return None

    def error(self, message, kind):
        return {"error": {"message": message, "type": kind, "code": None}}

    def plan(self, behaviour, body):
        while callable(behaviour):
            behaviour = behaviour(body)
        if not isinstance(behaviour, Say):
            return behaviour.plan(self, body)
        reply, broken = self.reply(behaviour, body), behaviour.broken
        failure = self.error("The server had an error.", "server_error")
        end = "cut" if broken == "cut" else "clean"
        if not body.get("stream"):
            data = encode(failure if broken == "error" else reply)
            return Plan([data[:-9] if broken in ("cut", "clean") else data], end=end)
        events, ending = self.events(reply, behaviour.piece, body)
        if broken == "error":
            return Plan([*events, b"event: error\ndata: %b\n\n" % encode({"type": "error", **failure})], SSE)
        return Plan(events[:-1] if broken else events + ending, SSE, end=end)

    def calls(self, said):
        """(id, name, arguments as text) of each."""
        for position, (name, arguments, *id) in enumerate(said.calls):
            id = id[0] if id else f"{self.call_id(position)}_{self._secret[:4]}"
            self.signed_calls |= {id} if said.reasoning else set()
            yield id, name, arguments if isinstance(arguments, str) else json.dumps(arguments)
