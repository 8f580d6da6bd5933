"""What a client asks for, in terms that belong to no wire. A message is an ordered list of parts."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, Literal, Self

from msgspec import Struct, structs

from onceway._core.errors import Stop
from onceway._core.options import Options

Role = Literal["system", "user", "assistant", "tool"]

BRIDGE = "(the bridge)"  # the issuer of what no provider issued


class Echo(IntEnum):
    """How faithfully a client sends a reply's calls back. They are recognised by what it keeps."""

    EXACT = 0
    NO_ARGUMENTS = 1  # it rewrites them
    NO_IDS = 2  # it drops them, or makes its own


class Native(Struct, frozen=True, omit_defaults=True):
    """A part as one wire spells it, for what no core type says: a signature, a citation, a cache mark.

    `data` is shared between requests, and is never changed.
    """

    wire: str
    data: dict[str, Any]
    issuer: str | None = None  # the provider that wrote it; None: it came with a client's request
    signatures: tuple[str, ...] = ()  # the end of each one in `data`, by which its issuer is found again


class Text(Struct, frozen=True, omit_defaults=True, tag="text"):
    text: str
    native: Native | None = None
    gap: str | None = None  # what joins it to the text before, as one; None: it stands on a line of its own


class Reasoning(Struct, frozen=True, omit_defaults=True, tag="reasoning"):
    text: str
    native: Native | None = None


class PlainCall(Struct, frozen=True):
    """A call as keys, reports and release 0.1.0's stored replies have it."""

    id: str
    name: str
    arguments: str


class Call(Struct, frozen=True, omit_defaults=True, tag="call"):
    """A tool call. `arguments` is JSON text, so that no value is altered on its way through."""

    id: str
    name: str
    arguments: str
    native: Native | None = None

    @property
    def plain(self) -> PlainCall:
        return PlainCall(self.id, self.name, self.arguments)


class Attachment(Struct, frozen=True, omit_defaults=True, tag="attachment"):
    """What is not text. `part` is its Chat Completions form, which step keys are made from."""

    kind: Literal["image", "audio", "file"]
    part: dict[str, Any]
    native: Native | None = None


class Result(Struct, frozen=True, omit_defaults=True, tag="result"):
    """What a call gave. It is the first part of a message of the role `tool`."""

    call: str
    content: tuple[Text | Attachment, ...] = ()
    failed: bool = False
    native: Native | None = None


class Opaque(Struct, frozen=True, omit_defaults=True, tag="opaque"):
    """What only its own wire can say, such as a server tool's result or redacted thinking."""

    native: Native
    shown: bool = False  # it is signed, and yet is output, such as an image


Content = Text | Attachment
Part = Text | Reasoning | Call | Result | Attachment | Opaque


def in_order(text: str = "", reasoning: str | None = None, calls: Sequence[Call] = ()) -> tuple[Part, ...]:
    """The parts of a reply from a source that knows no order but this one."""
    return (*(() if reasoning is None else (Reasoning(reasoning),)), *((Text(text),) if text else ()), *calls)


def text_in(parts: Sequence[Part]) -> str:
    if len(parts) == 1 and type(parts[0]) is Text:
        return parts[0].text
    pieces: list[str] = []
    for part in parts:
        if type(part) is Text:
            pieces += ("\n" if part.gap is None else part.gap, part.text)
    return "".join(pieces[1:])


def calls_in(parts: Sequence[Part]) -> tuple[Call, ...]:
    return tuple([part for part in parts if type(part) is Call])


def reasoning_in(parts: Sequence[Part]) -> str | None:
    thoughts = [part.text for part in parts if type(part) is Reasoning]
    return "".join(thoughts) if thoughts else None


class Message(Struct, frozen=True, omit_defaults=True):
    role: Role
    parts: tuple[Part, ...] = ()
    name: str | None = None
    echo: Echo = Echo.EXACT

    @classmethod
    def of(cls, role: Role, text: str = "", calls: Sequence[Call] = (), reasoning: str | None = None) -> Self:
        return cls(role, in_order(text, reasoning, calls))

    @classmethod
    def result(cls, call: str, text: str, name: str | None = None) -> Self:
        return cls("tool", (Result(call, (Text(text),)),), name)

    @property
    def content(self) -> Sequence[Content]:
        """Its text and attachments, or its result's."""
        if self.parts and type(first := self.parts[0]) is Result:
            return first.content
        return [part for part in self.parts if isinstance(part, Text | Attachment)]

    @property
    def text(self) -> str:
        parts = self.parts
        return text_in(parts[0].content if parts and type(parts[0]) is Result else parts)

    @property
    def attachments(self) -> Sequence[Attachment]:
        parts = self.parts
        held: Sequence[Part] = parts[0].content if parts and type(parts[0]) is Result else parts
        return [part for part in held if type(part) is Attachment] if Attachment in map(type, held) else ()

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple([e for e in self.parts if type(e) is Call]) if self.role == "assistant" else ()

    @property
    def reasoning(self) -> str | None:
        """None: the client sent none, which differs from ""."""
        return reasoning_in(self.parts)

    @property
    def call_id(self) -> str | None:
        """The call that a tool message answers."""
        parts = self.parts
        return parts[0].call if parts and type(parts[0]) is Result else None

    @property
    def label(self) -> object:
        """Quick to hash, and enough to tell most messages apart."""
        match self.parts[-1:]:
            case (Text(text=label) | Reasoning(text=label) | Call(id=label) | Result(call=label),):
                return label
        return None

    def with_reasoning(self, text: str | None) -> Self:
        rest = [part for part in self.parts if type(part) is not Reasoning]
        return structs.replace(self, parts=(*in_order(reasoning=text), *rest))

    def with_attachments(self, change: Callable[[Attachment], Content]) -> Self:
        """The message itself, if nothing changes."""

        def changed(part: Any) -> Any:
            if type(part) is Result:
                return structs.replace(part, content=tuple(map(changed, part.content)))
            return change(part) if type(part) is Attachment else part

        parts = tuple(map(changed, self.parts))
        return self if parts == self.parts else structs.replace(self, parts=parts)


class Tool(Struct, frozen=True, omit_defaults=True):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None  # a JSON Schema; None takes any object
    strict: bool | None = None


class ToolChoice(Struct, frozen=True, omit_defaults=True):
    mode: Literal["auto", "none", "required", "named"] = "auto"
    name: str | None = None


# A message, and the entries of the client's history that it was read from: the first, and the last plus one.
Span = tuple[Message, int, int]


class Original(Struct, frozen=True, kw_only=True):
    """A request as its client wrote it, which is what a provider of the same wire gets."""

    wire: str
    body: bytes
    document: dict[str, Any]  # the body, decoded
    written: dict[str, Any] | None = None  # each of its fields in the client's bytes, if those are at hand
    below: str = ""  # its route, below the wire's own
    headers: dict[str, str] = {}  # those that go along
    messages: Sequence[Message]  # a prompt with these very messages has the client's history unchanged
    spans: Sequence[Span] | None = None  # None: each message was read from one entry
    spare: Sequence[int] = ()  # entries that no message stands for, and that no provider is to get
    has_our_own: bool = False  # some of its parts are what the bridge itself issued
    # What its reply is held to.
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice | None = None
    has_unseen_tools: bool = False  # the provider knows more that the client runs, so the client checks calls
    flat_names: dict[tuple[str, str], str] = {}  # of the tools in a namespace
    features: frozenset[str] = frozenset()  # those of its wire that not every service has
    notes: tuple[str, ...] = ()  # those of the request that hold even when it is forwarded
    identity: Callable[[], object] | None = (
        None  # gives what can affect the answer, and no part or option says
    )


class Request(Struct, frozen=True, kw_only=True):
    """One client request. None always means that the client did not say."""

    model: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice | None = None
    parallel_calls: bool | None = None
    options: Options = Options()
    # Fields that go on to an API but cannot affect the answer, so are no part of the request's identity.
    telemetry: dict[str, Any] = {}
    stream: bool = False
    echo: Echo = Echo.EXACT  # how this client will send the reply back
    summarises: bool = False  # the reply will take the place of the history
    session: str | None = None
    acts_on_provider: bool = False  # a generation can change something there, as by an `mcp` tool
    provider_state: bool = False  # it refers to what one provider keeps, such as an earlier response
    follows: str | None = None  # that response's id
    compactions: Sequence[str] = ()  # in its history: the end of the signature of each that a provider made
    # For the receipt: each field that the client sent, and what converting the request drops or rewrites.
    fields: dict[str, Any] = {}
    notes: tuple[str, ...] = ()
    original: Original | None = None
    obstacle: Stop | None = None  # what it gets from a target that does not speak its wire
    unpaired: Stop | None = None  # what it gets from one that takes no mended calls and results
