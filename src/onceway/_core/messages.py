"""What a client asks for, in terms that belong to no wire."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from onceway._core.errors import Stop

Role = Literal["system", "user", "assistant", "tool"]


class Text(Struct, frozen=True):
    text: str


class Reasoning(Struct, frozen=True):
    text: str


class Attachment(Struct, frozen=True):
    """A part of a message that is not text. `part` is its Chat Completions form."""

    kind: Literal["image", "audio", "file"]
    part: dict[str, Any]


class Call(Struct, frozen=True):
    """A tool call. `arguments` is JSON text, so that no value is altered on its way through."""

    id: str
    name: str
    arguments: str


class Message(Struct, frozen=True, omit_defaults=True):
    role: Role
    parts: tuple[str | Attachment, ...] = ()
    calls: tuple[Call, ...] = ()
    reasoning: str | None = None  # None: the client sent none, which differs from ""
    call_id: str | None = None  # the call that a tool message answers
    name: str | None = None
    loose: bool = False  # from a client that rewrites arguments, so calls are known by id and name alone

    @property
    def text(self) -> str:
        parts = self.parts
        if len(parts) == 1 and isinstance(parts[0], str):
            return parts[0]
        return "\n".join([part for part in parts if isinstance(part, str)])


def before_attachments(messages: Sequence[Message], start: int = 0) -> int:
    """How many messages come before the first attachment. It holds a dict, which requests must not share."""
    for index in range(start, len(messages)):
        for part in messages[index].parts:
            if not isinstance(part, str):
                return index
    return len(messages)


class Tool(Struct, frozen=True, omit_defaults=True):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None  # a JSON Schema; None takes any object
    strict: bool | None = None


class ToolChoice(Struct, frozen=True, omit_defaults=True):
    mode: Literal["auto", "none", "required", "named"] = "auto"
    name: str | None = None


class Request(Struct, frozen=True, kw_only=True):
    """One client request. None always means that the client did not say."""

    model: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice | None = None
    parallel_calls: bool | None = None
    # Every other field that can affect the answer, under its Chat Completions name.
    options: dict[str, Any] = {}
    # Fields that go on to an API but cannot affect the answer, so are no part of the request's identity.
    telemetry: dict[str, Any] = {}
    stream: bool = False
    loose_calls: bool = False  # this client will send the reply back as a `loose` message
    session: str | None = None
    acts_on_provider: bool = False  # a generation can change something there, as by an `mcp` tool
    provider_state: bool = False  # it refers to what one provider keeps, such as an earlier response
    # For the receipt: each field that the client sent, and what reading the request dropped or rewrote.
    fields: dict[str, Any] = {}
    notes: tuple[str, ...] = ()
    obstacle: Stop | None = None  # what it gets from a target that does not speak its wire


def thinking(options: dict[str, Any]) -> bool | None:
    """Whether a request's options turn reasoning on or off. `thinking` wins over `reasoning_effort`."""
    match options.get("thinking"), options.get("reasoning_effort"):
        case bool(wanted), _:
            return wanted
        case {"type": str(mode)}, _:
            return mode != "disabled"
        case _, str(effort):
            return effort != "none"
    return None


def wants_json(options: dict[str, Any]) -> bool:
    """Whether a request's options ask for an answer in JSON."""
    wanted = options.get("response_format")
    return isinstance(wanted, dict) and wanted.get("type") != "text"


def output_limit(options: dict[str, Any]) -> int | None:
    """The most output tokens that a request's options allow: the larger, if they give two limits."""
    limits = [options.get(name) for name in ("max_tokens", "max_completion_tokens")]
    return max((limit for limit in limits if isinstance(limit, int)), default=None)
